#include "probe_socket.hpp"

#include <infiniband/verbs.h>
#include <linux/errqueue.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <array>
#include <ctime>

#include "socket_address.hpp"

namespace fabscope::transport {
namespace {

// From linux/in6.h, which older C libraries cannot include beside their own.
constexpr int ipv6_flowinfo_send = 33;
constexpr int ecn_bits = 3;

// Shorter than a base transport header (12 bytes), so it is no packet of any queue pair.
struct ProbePayload {
  std::uint8_t opcode = 0xff;  // none of the standard's
  std::uint8_t ttl = 0;
  std::uint16_t unused = 0;
  std::uint32_t sent_us = 0;
};

// Only differences count, so it may wrap.
std::uint32_t wrapped_us(const timespec& time) { return time.tv_sec * 1'000'000 + time.tv_nsec / 1000; }

bool set_socket_option(const Socket& socket, int level, int option, int value) {
  return setsockopt(socket.descriptor(), level, option, &value, sizeof value) == 0;
}

AddressBytes offender_of(const unsigned char* data, bool ipv4) {
  AddressBytes address{};
  sockaddr_in6 offender{};
  std::memcpy(&offender, data + sizeof(sock_extended_err), ipv4 ? sizeof(sockaddr_in) : sizeof offender);
  if (ipv4) {
    sockaddr_in short_form{};
    std::memcpy(&short_form, &offender, sizeof short_form);
    address[10] = address[11] = 0xff;
    std::memcpy(&address[12], &short_form.sin_addr, sizeof short_form.sin_addr);
  } else {
    std::memcpy(address.data(), &offender.sin6_addr, address.size());
  }
  return address;
}

}  // namespace

ProbeSocket::ProbeSocket(const FlowAddress& flow, bool as_the_flow)
    : flow_(&flow),
      ipv4_(is_ipv4(flow.source)),
      socket_(::socket(ipv4_ ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const int level = ipv4_ ? IPPROTO_IP : IPPROTO_IPV6;
  // A queue pair leaves by its GID's interface, whatever the routes prefer. Binding to a device needed
  // privilege before Linux 5.7.
  if (setsockopt(socket_.descriptor(), SOL_SOCKET, SO_BINDTODEVICE, flow.interface.c_str(),
                 flow.interface.size()) != 0) {
    set_socket_option(socket_, level, ipv4_ ? int{IP_UNICAST_IF} : IPV6_UNICAST_IF,
                      static_cast<int>(htonl(if_nametoindex(flow.interface.c_str()))));
  }
  set_socket_option(socket_, level, ipv4_ ? IP_TOS : IPV6_TCLASS, flow.traffic_class & ~ecn_bits);
  set_socket_option(socket_, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  // Flows to different partners may have one source port. Connecting tells their replies apart.
  if (as_the_flow) set_socket_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
  if (as_the_flow && !ipv4_) set_socket_option(socket_, level, ipv6_flowinfo_send, 1);
  SocketAddress source(flow.source, as_the_flow ? ibv_flow_label_to_udp_sport(flow.flow_label) : 0);
  SocketAddress destination(flow.destination, roce_udp_port);
  const bool ready =
      set_socket_option(socket_, level, ipv4_ ? IP_RECVERR : IPV6_RECVERR, 1) &&
      bind(socket_.descriptor(), source.get(), source.size_bytes()) == 0 &&
      (!as_the_flow || ::connect(socket_.descriptor(), destination.get(), destination.size_bytes()) == 0);
  if (!ready) socket_ = Socket();
}

void ProbeSocket::send(std::uint8_t ttl, std::uint16_t destination_port) {
  if (!set_socket_option(socket_, ipv4_ ? IPPROTO_IP : IPPROTO_IPV6, ipv4_ ? IP_TTL : IPV6_UNICAST_HOPS, ttl))
    return;
  SocketAddress destination(flow_->destination, destination_port);
  destination.set_flow_label(flow_->flow_label);
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const ProbePayload payload{.ttl = ttl, .sent_us = wrapped_us(now)};
  // A reply that has not been read fails one call. A probe that fails again is lost like any other.
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (sendto(socket_.descriptor(), &payload, sizeof payload, 0, destination.get(),
               destination.size_bytes()) >= 0)
      return;
  }
}

std::optional<IcmpReply> ProbeSocket::read() {
  while (true) {
    ProbePayload payload;
    iovec quoted{&payload, sizeof payload};
    SocketAddress destination(flow_->destination, 0);
    alignas(cmsghdr) std::array<char, 256> control{};
    msghdr message{};
    message.msg_name = destination.get();
    message.msg_namelen = destination.size_bytes();
    message.msg_iov = &quoted;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const ssize_t quoted_bytes = recvmsg(socket_.descriptor(), &message, MSG_ERRQUEUE);
    if (quoted_bytes < 0) return std::nullopt;
    std::optional<IcmpReply> reply;
    timespec arrived{};
    for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
      if (part->cmsg_level == SOL_SOCKET) {
        if (part->cmsg_type == SCM_TIMESTAMPNS) std::memcpy(&arrived, CMSG_DATA(part), sizeof arrived);
        continue;
      }
      if (part->cmsg_type != (ipv4_ ? IP_RECVERR : IPV6_RECVERR)) continue;
      sock_extended_err error{};
      std::memcpy(&error, CMSG_DATA(part), sizeof error);
      if (error.ee_origin != (ipv4_ ? SO_EE_ORIGIN_ICMP : SO_EE_ORIGIN_ICMP6)) continue;
      reply = {offender_of(CMSG_DATA(part), ipv4_),
               error.ee_type == (ipv4_ ? ICMP_TIME_EXCEEDED : ICMP6_TIME_EXCEEDED), destination.port()};
    }
    if (!reply) continue;
    if (quoted_bytes == sizeof payload) {
      reply->ttl = payload.ttl;
      reply->round_trip_us = wrapped_us(arrived) - payload.sent_us;
    }
    return reply;
  }
}

}  // namespace fabscope::transport
