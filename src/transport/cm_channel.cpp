#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <cstring>

#include "fabscope/core/random.hpp"
#include "fabscope/inventory/path.hpp"
#include "rdma_channel.hpp"
#include "socket_address.hpp"

namespace fabscope::transport {
namespace {

struct CmOffer {
  RdmaOffer common;
  std::uint16_t listening_port = 0;
  std::uint64_t token = 0;  // tells the partner from a stray caller on a reused port
};

void close_connection(rdma_cm_id* id) {
  if (id->qp != nullptr) {
    rdma_disconnect(id);  // fails harmlessly where the peer was first
    rdma_destroy_qp(id);
  }
  rdma_destroy_id(id);
}

using ConnectionId = Owner<rdma_cm_id, close_connection>;

// A copy of what matters, so that the event itself is acknowledged at once.
struct CmEvent {
  rdma_cm_event_type type = RDMA_CM_EVENT_ADDR_ERROR;
  rdma_cm_id* id = nullptr;
  std::uint64_t token = 0;
};

// These calls return -1 and set errno.
void check_cm(int result, Stage stage, End end = End::unknown) {
  if (result != 0) throw SetupFailure(errno_failure(Status::connect_failed, stage, errno, end));
}

[[noreturn]] void throw_event(rdma_cm_event_type type, Stage stage) {
  throw SetupFailure({.status = Status::connect_failed,
                      .stage = stage,
                      .cause = CauseKind::cm_event,
                      .code = static_cast<std::uint16_t>(type)});
}

// Connections that rdma_cm makes between the two ports' own IP addresses.
class CmChannel final : public RdmaChannel {
 public:
  CmChannel(std::shared_ptr<RdmaDevice> port, const ConnectionRequest& wanted_connection,
            const ChannelMemory& memory)
      : RdmaChannel(std::move(port), wanted_connection, memory),
        path_(choose_ip_path(device().endpoint, wanted_connection.peer, device().settings.address)),
        token_(mix_bits(ticks_now()) | 1),
        events_(rdma_create_event_channel()) {
    check_cm(events_ ? fcntl(events_->fd, F_SETFL, O_NONBLOCK) : -1, Stage::setup, End::source);
    if (!path_.outcome.ok()) throw SetupFailure(path_.outcome);
    if (connects()) return;
    listener_ = bound_id();
    check_cm(rdma_listen(listener_.get(), static_cast<int>(queue_pair_count()) + 4), Stage::setup,
             End::source);
  }

  [[nodiscard]] wire::Bytes offer() const override {
    const std::uint16_t port = listener_ ? ntohs(rdma_get_src_port(listener_.get())) : 0;
    return wire::encode(CmOffer{own(), port, token_});
  }

  [[nodiscard]] Connecting connecting() const override {
    return connects() ? Connecting::blocks : Connecting::answers;
  }

  void connect(const wire::Bytes& peer_offer, const Deadline& deadline) override {
    const auto offer = wire::decode<CmOffer>(peer_offer);
    meet(offer.common);
    if (!connects()) return;
    sleep_seconds(request().start_delay_seconds);
    while (connections_.size() < queue_pair_count()) call(offer, deadline);
    set_control(connections_.front()->qp);
  }

  bool answer() override {
    while (established_ < queue_pair_count()) {
      const std::optional<CmEvent> event = pending_event(Stage::connect);
      if (!event) return false;
      if (event->type == RDMA_CM_EVENT_ESTABLISHED) {
        ++established_;
        continue;
      }
      if (event->type != RDMA_CM_EVENT_CONNECT_REQUEST) throw_event(event->type, Stage::connect);
      // Destroying the id of a request rejects it.
      ConnectionId id(event->id);
      if (event->token != token_ || connections_.size() == queue_pair_count()) continue;
      require_own_adapter(id.get());
      rdma_conn_param granted = parameters();
      check_cm(rdma_accept(equip(std::move(id)), &granted), Stage::connect);
    }
    set_control(connections_.front()->qp);
    return true;
  }

 private:
  ConnectionId bound_id() {
    rdma_cm_id* raw = nullptr;
    check_cm(rdma_create_id(events_.get(), &raw, nullptr, RDMA_PS_TCP), Stage::setup, End::source);
    ConnectionId id(raw);
    const AddressSettings& asked = device().settings.address;
    const bool infiniband = device().endpoint.link_layer == LinkLayer::infiniband;
    if (std::uint8_t traffic_class = asked.traffic_class;
        infiniband ? asked.sets_infiniband_class() : traffic_class != 0) {
      check_cm(rdma_set_option(raw, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &traffic_class, 1), Stage::setup,
               End::source);
    }
    check_cm(rdma_bind_addr(raw, SocketAddress(path_.source.value, 0).get()), Stage::address, End::source);
    require_own_adapter(raw);
    return id;
  }

  void require_own_adapter(const rdma_cm_id* id) const {
    if (id->verbs != device().context() || id->port_num != device().port_number()) {
      throw SetupFailure(failure(Status::wrong_adapter, Stage::address, Reason::none, End::source));
    }
  }

  std::optional<CmEvent> pending_event(Stage stage) {
    for (rdma_cm_event* raw = nullptr; rdma_get_cm_event(events_.get(), &raw) == 0;) {
      const Owner<rdma_cm_event, rdma_ack_cm_event> event(raw);
      CmEvent copy{event->event, event->id};
      const rdma_conn_param& given = event->param.conn;
      if (copy.type == RDMA_CM_EVENT_CONNECT_REQUEST && given.private_data_len >= sizeof copy.token) {
        std::memcpy(&copy.token, given.private_data, sizeof copy.token);
      }
      if (copy.type != RDMA_CM_EVENT_TIMEWAIT_EXIT) return copy;
    }
    if (errno != EAGAIN && errno != EINTR) check_cm(-1, stage);
    return std::nullopt;
  }

  CmEvent next_event(const Deadline& deadline, Stage stage) {
    for (;;) {
      if (const std::optional<CmEvent> event = pending_event(stage)) return *event;
      if (deadline.passed()) throw SetupFailure(failure(Status::timeout, stage));
      pollfd readable{.fd = events_->fd, .events = POLLIN};
      ::poll(&readable, 1, deadline.milliseconds_left());
    }
  }

  void expect(rdma_cm_event_type wanted, const Deadline& deadline, Stage stage) {
    if (const CmEvent event = next_event(deadline, stage); event.type != wanted)
      throw_event(event.type, stage);
  }

  // Each try ends before the deadline does, so that its failure can be named.
  ConnectionId resolve_once(std::uint16_t peer_port, const Deadline& deadline) {
    const auto patience_ms = [&] { return std::max(deadline.milliseconds_left() * 3 / 4, 1); };
    ConnectionId id = bound_id();
    check_cm(rdma_resolve_addr(id.get(), nullptr, SocketAddress(path_.destination.value, peer_port).get(),
                               patience_ms()),
             Stage::address);
    expect(RDMA_CM_EVENT_ADDR_RESOLVED, deadline, Stage::address);
    require_own_adapter(id.get());
    check_cm(rdma_resolve_route(id.get(), patience_ms()), Stage::route);
    expect(RDMA_CM_EVENT_ROUTE_RESOLVED, deadline, Stage::route);
    return id;
  }

  ConnectionId resolve(std::uint16_t peer_port, const Deadline& deadline) {
    std::optional<Outcome> first;
    Random jitter(token_);
    for (double pause_seconds = 0.02;; pause_seconds *= 2) {
      try {
        return resolve_once(peer_port, deadline);
      } catch (const SetupFailure& error) {
        first = first.value_or(error.outcome);
        if (error.outcome.cause != CauseKind::cm_event || deadline.seconds_left() < 4 * pause_seconds)
          throw SetupFailure(*first);
      }
      sleep_seconds(pause_seconds * (0.5 + jitter.uniform()));
    }
  }

  // Receives are posted before connecting, since data may come before the last event.
  rdma_cm_id* equip(ConnectionId id) {
    ibv_qp_init_attr wanted = queue_pair_request(IBV_QPT_RC);
    if (rdma_create_qp(id.get(), device().domain(), &wanted) != 0) throw_no_resources();
    if (!device().is_iwarp()) {
      // Old kernels lack the option, and keep the subnet's timeout.
      std::uint8_t exponent = device().ack_timeout();
      rdma_set_option(id.get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent, 1);
    }
    add_queue_pair({id->qp});
    return connections_.emplace_back(std::move(id)).get();
  }

  [[nodiscard]] rdma_conn_param parameters() const {
    return {.responder_resources = responder_depth(),
            .initiator_depth = initiator_depth(),
            .retry_count = 7,
            .rnr_retry_count = 7};
  }

  void call(const CmOffer& offer, const Deadline& deadline) {
    rdma_cm_id* id = equip(resolve(offer.listening_port, deadline));
    rdma_conn_param asked = parameters();
    asked.private_data = &offer.token;
    asked.private_data_len = sizeof offer.token;
    check_cm(rdma_connect(id, &asked), Stage::connect);
    expect(RDMA_CM_EVENT_ESTABLISHED, deadline, Stage::connect);
  }

  IpPath path_;
  std::uint64_t token_;
  Owner<rdma_event_channel, rdma_destroy_event_channel> events_;
  ConnectionId listener_;
  std::vector<ConnectionId> connections_;
  std::size_t established_ = 0;  // of those answered
};

}  // namespace

std::shared_ptr<Channel> make_cm_channel(std::shared_ptr<RdmaDevice> device, const ConnectionRequest& request,
                                         const ChannelMemory& memory) {
  return std::make_shared<CmChannel>(std::move(device), request, memory);
}

}  // namespace fabscope::transport
