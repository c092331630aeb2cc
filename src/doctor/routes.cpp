#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <optional>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/doctor/facts.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"

namespace fabscope {
namespace {

struct RouteQuestion {
  AddressBytes source{};
  AddressBytes destination{};
  std::string interface;
};

struct RouteAnswer {
  bool unroutable = false;
  std::uint32_t interface_index = 0;  // 0 if unknown, or if the destination is this host
};

// What `ip route get` asks.
class RoutingTable {
 public:
  RoutingTable() : handle_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)) {}
  RoutingTable(const RoutingTable&) = delete;
  RoutingTable& operator=(const RoutingTable&) = delete;
  ~RoutingTable() {
    if (handle_ >= 0) close(handle_);
  }

  // `bound_index` restricts the route to one interface, as RDMA does; 0 does not.
  [[nodiscard]] RouteAnswer ask(const RouteQuestion& question, std::uint32_t bound_index) const {
    const bool ipv4 = is_ipv4(question.source);
    const std::size_t address_bytes = ipv4 ? 4 : 16;
    Message message{};
    message.header = {
        .nlmsg_len = NLMSG_LENGTH(sizeof(rtmsg)), .nlmsg_type = RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST};
    message.route.rtm_family = ipv4 ? AF_INET : AF_INET6;
    message.route.rtm_dst_len = message.route.rtm_src_len = address_bytes * 8;
    append(message, RTA_DST, &question.destination[16 - address_bytes], address_bytes);
    append(message, RTA_SRC, &question.source[16 - address_bytes], address_bytes);
    if (bound_index != 0) {
      // Without the flag, the kernel assumes that any address is on a bound interface's wire.
      message.route.rtm_flags = RTM_F_FIB_MATCH;
      append(message, RTA_OIF, &bound_index, sizeof bound_index);
    }
    // The kernel has answered by the time send() returns.
    if (send(handle_, &message, message.header.nlmsg_len, 0) < 0) return {};
    const ssize_t size = recv(handle_, &message, sizeof message, MSG_DONTWAIT);
    return size < static_cast<ssize_t>(NLMSG_LENGTH(sizeof(rtmsg))) ? RouteAnswer{}
                                                                    : read_answer(message, size);
  }

 private:
  struct Message {
    nlmsghdr header;
    rtmsg route;
    std::array<std::uint8_t, 4096> attributes;
  };
  static constexpr std::size_t fixed_bytes = offsetof(Message, attributes);

  static void append(Message& message, std::uint16_t type, const void* value, std::size_t size_bytes) {
    const rtattr head{static_cast<std::uint16_t>(RTA_LENGTH(size_bytes)), type};
    std::uint8_t* end = &message.attributes[message.header.nlmsg_len - fixed_bytes];
    std::memcpy(end, &head, sizeof head);
    std::memcpy(end + sizeof head, value, size_bytes);
    message.header.nlmsg_len += RTA_SPACE(size_bytes);
  }

  static RouteAnswer read_answer(const Message& message, std::size_t size_bytes) {
    RouteAnswer answer;
    if (message.header.nlmsg_type == NLMSG_ERROR) {
      int error = 0;
      std::memcpy(&error, &message.route, sizeof error);
      answer.unroutable = error == -ENETUNREACH || error == -EHOSTUNREACH || error == -EACCES;
      return answer;
    }
    if (message.route.rtm_type == RTN_LOCAL) return answer;
    rtattr head{};
    for (std::size_t at = 0; fixed_bytes + at + RTA_LENGTH(4) <= size_bytes; at += RTA_ALIGN(head.rta_len)) {
      std::memcpy(&head, &message.attributes[at], sizeof head);
      if (head.rta_len < sizeof head) break;
      if (head.rta_type == RTA_OIF)
        std::memcpy(&answer.interface_index, &message.attributes[at + sizeof head], 4);
    }
    return answer;
  }

  int handle_;
};

// None where the pair does not go through IP routing, or has no addresses.
std::optional<RouteQuestion> route_question(const Endpoint& local, const Endpoint& peer,
                                            const AddressSettings& settings, Transport transport) {
  if (!capabilities_of(transport).chooses_path || local.link_layer == LinkLayer::iwarp) {
    const IpPath path = choose_ip_path(local, peer, settings);
    if (!path.outcome.ok()) return std::nullopt;
    return RouteQuestion{path.source.value, path.destination.value, path.source.interface};
  }
  if (local.link_layer != LinkLayer::roce) return std::nullopt;
  const VerbsPath path = choose_verbs_path(local, peer, settings);
  const GidEntry& gid = path.source_gid;
  if (!path.outcome.ok() || gid.type != GidType::roce_v2 || is_link_local(gid.value)) return std::nullopt;
  return RouteQuestion{gid.value, path.destination_gid.value, gid.interface};
}

}  // namespace

RouteCheck check_routes(const Endpoint& local, const std::vector<Endpoint>& all,
                        const AddressSettings& settings, Transport transport) {
  RouteCheck check{.endpoint = local.name()};
  if (local.rail == no_rail || local.state != PortState::active) return check;
  const RoutingTable table;
  for (const Endpoint& peer : all) {
    if (peer.rail != local.rail || peer.state != PortState::active || peer.host == local.host) continue;
    const auto question = route_question(local, peer, settings, transport);
    const std::uint32_t index = question ? if_nametoindex(question->interface.c_str()) : 0;
    if (!question || index == 0) continue;
    ++check.peers;
    const RouteAnswer unbound = table.ask(*question, 0);
    if (!unbound.unroutable && (unbound.interface_index == 0 || unbound.interface_index == index)) continue;
    std::array<char, IF_NAMESIZE> name{};
    if (table.ask(*question, index).unroutable) {
      if (check.unroutable++ == 0) check.unroutable_peer = peer.name();
    } else if (if_indextoname(unbound.interface_index, name.data()) != nullptr) {
      check.detour = name.data();
    }
  }
  return check;
}

}  // namespace fabscope
