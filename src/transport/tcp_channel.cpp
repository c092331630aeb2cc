#include "tcp_channel.hpp"

#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <cerrno>

#include "fabscope/core/random.hpp"
#include "socket_address.hpp"

namespace fabscope::transport {
namespace {

struct TcpOffer {
  std::uint16_t listening_port = 0;
  std::uint64_t token = 0;  // tells the partner from a stray caller; its lowest bit names the socket
};

void check_socket(long result, Stage stage, End end = End::unknown) {
  if (result < 0) throw SetupFailure(errno_failure(Status::connect_failed, stage, errno, end));
}

void await_socket(const Socket& socket, short events, const Deadline& deadline) {
  pollfd wanted{.fd = socket.descriptor(), .events = events};
  while (::poll(&wanted, 1, deadline.milliseconds_left()) <= 0) {
    if (deadline.passed()) throw SetupFailure(failure(Status::timeout, Stage::connect));
  }
}

template <class Value>
void set_option(const Socket& socket, int level, int name, Value value) {
  check_socket(setsockopt(socket.descriptor(), level, name, &value, sizeof value), Stage::setup, End::source);
}

class TcpPort final : public Port {
 public:
  TcpPort(Endpoint self, Settings settings) : self_(std::move(self)), settings_(std::move(settings)) {}

  void prepare(const std::vector<ConnectionRequest>& requests) override {
    std::size_t half_bytes = tcp_chunk_bytes;
    for (const ConnectionRequest& request : requests)
      half_bytes = std::max<std::size_t>(half_bytes, request.needs.max_size_bytes);
    if (buffer_.size_bytes() >= 2 * half_bytes) return;
    buffer_ = Buffer(2 * half_bytes, self_.numa_node, settings_.measure.huge_pages);
    fill_payload({buffer_.data(), buffer_.size_bytes() / 2});
  }

  std::shared_ptr<Channel> open(const ConnectionRequest& request, std::size_t /*index*/) override {
    if (!is_up()) throw SetupFailure(failure(Status::port_down, Stage::setup, Reason::none, End::source));
    const std::size_t half_bytes = buffer_.size_bytes() / 2;
    return std::make_shared<TcpChannel>(
        self_, settings_, request,
        TcpMemory{{buffer_.data(), half_bytes}, {buffer_.data() + half_bytes, half_bytes}});
  }

  bool is_up() override {
    ifreq query{};
    self_.device.copy(query.ifr_name, IFNAMSIZ - 1);
    if (ioctl(queries_.descriptor(), SIOCGIFFLAGS, &query) != 0) return errno != ENODEV;
    return (query.ifr_flags & IFF_RUNNING) != 0;
  }

  std::vector<Event> read_events() override {
    const bool up = is_up();
    if (std::exchange(was_up_, up) == up) return {};
    return {{.kind = up ? EventKind::port_up : EventKind::port_down,
             .detail = up ? "interface up" : "interface down"}};
  }

 private:
  Endpoint self_;
  Settings settings_;
  Buffer buffer_;
  Socket queries_{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  bool was_up_ = is_up();
};

}  // namespace

std::unique_ptr<Port> make_tcp_port(const Endpoint& self, const Settings& settings) {
  return std::make_unique<TcpPort>(self, settings);
}

TcpChannel::TcpChannel(const Endpoint& self, const Settings& settings, const ConnectionRequest& request,
                       TcpMemory memory)
    : measure_(settings.measure),
      path_(choose_ip_path(self, request.peer, settings.address)),
      traffic_class_(settings.address.traffic_class),
      connects_(request.connects),
      one_stream_(request.needs.queue_pairs == 1),
      token_(mix_bits(ticks_now()) << 1),
      memory_(memory) {
  if (!path_.outcome.ok()) throw SetupFailure(path_.outcome);
  if (measure_.verify && request.needs.tests != 0) {
    own_sink_ = Buffer(memory.sink.size(), self.numa_node, false);
    memory_.sink = {own_sink_.data(), memory.sink.size()};
  }
  if (connects_) return;
  listener_ = bound_socket();
  check_socket(listen(listener_.descriptor(), 8), Stage::setup, End::source);
  SocketAddress bound(path_.source.value, 0);
  socklen_t size_bytes = bound.size_bytes();
  check_socket(getsockname(listener_.descriptor(), bound.get(), &size_bytes), Stage::setup, End::source);
  listening_port_ = bound.port();
}

wire::Bytes TcpChannel::offer() const { return wire::encode(TcpOffer{listening_port_, token_}); }

// Accepted sockets inherit all this from the listener.
Socket TcpChannel::bound_socket() const {
  SocketAddress address(path_.source.value, 0);
  Socket socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  check_socket(socket.descriptor(), Stage::setup, End::source);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // A reset on closing leaves no port waiting, of which a long sweep would run out.
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  if (traffic_class_ != 0) {
    const bool ipv4 = address.family() == AF_INET;
    set_option<int>(socket, ipv4 ? IPPROTO_IP : IPPROTO_IPV6, ipv4 ? IP_TOS : IPV6_TCLASS, traffic_class_);
  }
  // Keeps rails that share a subnet on their own wires. Kernels before 5.7 allow it only to root.
  if (const std::string& name = path_.source.interface; path_.source.value != path_.destination.value) {
    setsockopt(socket.descriptor(), SOL_SOCKET, SO_BINDTODEVICE, name.c_str(), name.size());
  }
  check_socket(bind(socket.descriptor(), address.get(), address.size_bytes()), Stage::address, End::source);
  return socket;
}

void TcpChannel::connect(const wire::Bytes& peer_offer, const Deadline& deadline) {
  if (!connects_) return;
  const auto offer = wire::decode<TcpOffer>(peer_offer);
  for (std::size_t index = 0; index < sockets_.size(); ++index) {
    sockets_[index] = call(offer.listening_port, offer.token + index, deadline);
  }
}

Socket TcpChannel::call(std::uint16_t port, std::uint64_t token, const Deadline& deadline) const {
  Socket socket = bound_socket();
  SocketAddress peer(path_.destination.value, port);
  if (::connect(socket.descriptor(), peer.get(), peer.size_bytes()) != 0 && errno != EINPROGRESS)
    check_socket(-1, Stage::connect);
  await_socket(socket, POLLOUT, deadline);
  // This also reports a connection that failed.
  check_socket(::send(socket.descriptor(), &token, sizeof token, MSG_NOSIGNAL), Stage::connect);
  return socket;
}

bool TcpChannel::answer() {
  Socket accepted(accept4(listener_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (accepted.descriptor() >= 0) {
    callers_.push_back(std::move(accepted));
  } else if (errno != EAGAIN && errno != ECONNABORTED) {
    check_socket(-1, Stage::connect, End::source);
  }
  for (Socket& caller : callers_) {
    std::uint64_t token = 0;
    const long bytes = recv(caller.descriptor(), &token, sizeof token, 0);
    if (bytes < 0 && errno == EAGAIN) continue;
    Socket heard = std::move(caller);
    if (bytes == sizeof token && token - token_ < sockets_.size())
      sockets_[token - token_] = std::move(heard);
  }
  std::erase_if(callers_, [](const Socket& caller) { return caller.descriptor() < 0; });
  if (sockets_[0].descriptor() < 0 || sockets_[1].descriptor() < 0) return false;
  listener_ = Socket();
  return true;
}

Outcome TcpChannel::supports(Test test, std::uint32_t /*size_bytes*/) const {
  if (!one_stream_) return failure(Status::unsupported, Stage::setup, Reason::no_queue_pair_type);
  if (test == Test::send_lat || test == Test::send_bw) return {};
  return failure(Status::unsupported, Stage::setup, Reason::test_not_on_connection);
}

bool TcpChannel::check_payload(const ConnectionWork& work) {
  // A ping's first byte says whether more follow.
  const std::size_t offset = work.test == Test::send_lat ? 1 : 0;
  const std::span<std::uint8_t> arrived = memory_.sink.subspan(offset, work.size_bytes - offset);
  const bool intact = !work.incoming || is_payload(arrived, offset);
  std::ranges::fill(arrived, 0);
  return intact;
}

std::size_t TcpChannel::send(const Socket& socket, std::span<const std::uint8_t> head,
                             std::span<const std::uint8_t> body) {
  std::array pieces{iovec{const_cast<std::uint8_t*>(head.data()), head.size()},
                    iovec{const_cast<std::uint8_t*>(body.data()), body.size()}};
  const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  return moved(sendmsg(socket.descriptor(), &message, MSG_NOSIGNAL));
}

std::size_t TcpChannel::receive(const Socket& socket, std::span<std::uint8_t> head,
                                std::span<std::uint8_t> body) {
  const std::array pieces{iovec{head.data(), head.size()}, iovec{body.data(), body.size()}};
  const long result = readv(socket.descriptor(), pieces.data(), pieces.size());
  if (result == 0) fail(failure(Status::completion_error, current_stage, Reason::peer_failed));
  return moved(result);
}

std::size_t TcpChannel::moved(long result) {
  if (result >= 0) return result;
  if (errno != EAGAIN && errno != EINTR) fail(errno_failure(Status::completion_error, current_stage, errno));
  return 0;
}

}  // namespace fabscope::transport
