#include <bit>
#include <cerrno>
#include <cstring>

#include "fabscope/core/random.hpp"
#include "fabscope/inventory/path.hpp"
#include "rdma_channel.hpp"

namespace fabscope::transport {
namespace {

struct VerbsOffer {
  RdmaOffer common;
  std::uint16_t lid = 0;
  std::uint32_t first_packet = 0;
  std::vector<std::uint32_t> queue_pair_numbers;
  std::vector<ibv_ece> enhancements;  // by queue pair

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("common", self.common);
    visit("lid", self.lid);
    visit("first_packet", self.first_packet);
    visit("queue_pair_numbers", self.queue_pair_numbers);
    visit("enhancements", self.enhancements);
  }
};

// Returns errno itself, unlike most calls.
void modify(ibv_qp* queue_pair, ibv_qp_attr& attributes, int mask, Stage stage) {
  if (const int error = ibv_modify_qp(queue_pair, &attributes, mask | IBV_QP_STATE); error != 0) {
    throw SetupFailure(errno_failure(Status::connect_failed, stage, error));
  }
}

// Queue pairs whose numbers and addresses travel in the offer.
class VerbsChannel final : public RdmaChannel {
 public:
  VerbsChannel(std::shared_ptr<RdmaDevice> port, const ConnectionRequest& wanted_connection,
               const ChannelMemory& memory)
      : RdmaChannel(std::move(port), wanted_connection, memory),
        path_(choose_verbs_path(device().endpoint, wanted_connection.peer, device().settings.address)),
        lid_(device().port().lid),
        // Fresh, so that a late packet for an earlier queue pair of this number is refused.
        first_packet_(mix_bits(ticks_now()) & 0xffffff) {
    if (!path_.outcome.ok()) throw SetupFailure(path_.outcome);
    if (path_.global) {
      const std::optional<std::uint8_t> index = device().find_gid(path_.source_gid);
      if (!index)
        throw SetupFailure(failure(Status::no_address, Stage::address, Reason::no_gid, End::source));
      gid_index_ = *index;
    }
    if (!reliable()) create(IBV_QPT_RC);
    for (std::size_t qp_index = 0; qp_index < queue_pair_count(); ++qp_index)
      add_queue_pair({create(queue_pair_type(settings().connection))});
    set_control(owned_.front().get());
  }

  [[nodiscard]] wire::Bytes offer() const override {
    VerbsOffer offer{own(), lid_, first_packet_, {}, enhancements_};
    for (const OwnedQueuePair& queue_pair : owned_) offer.queue_pair_numbers.push_back(queue_pair->qp_num);
    return wire::encode(offer);
  }

  // On RoCE the kernel resolves the peer's MAC address inside the call.
  [[nodiscard]] Connecting connecting() const override {
    return device().endpoint.link_layer == LinkLayer::roce ? Connecting::blocks : Connecting::at_once;
  }

  void connect(const wire::Bytes& peer_offer, const Deadline& deadline) override {
    const auto offer = wire::decode<VerbsOffer>(peer_offer);
    meet(offer.common);
    const std::size_t first_data_index = owned_.size() - queue_pair_count();
    for (std::size_t index = 0; index < owned_.size(); ++index) {
      ibv_qp* queue_pair = owned_[index].get();
      const std::size_t qp_index = index - std::min(index, first_data_index);
      const std::uint32_t peer_number = offer.queue_pair_numbers.at(index);
      ibv_ah_attr address = address_of(offer, qp_index);
      negotiate(queue_pair, enhancements_[index], offer.enhancements.at(index));
      with_retries(deadline, [&] {
        if (queue_pair->qp_type == IBV_QPT_UD)
          address_queue_pair(qp_index, create_address(address), peer_number);
        make_ready_to_receive(queue_pair, address, peer_number, offer.first_packet);
      });
      make_ready_to_send(queue_pair);
    }
  }

 private:
  ibv_qp* create(ibv_qp_type type) {
    ibv_qp_init_attr wanted = queue_pair_request(type);
    ibv_qp* queue_pair = owned_.emplace_back(ibv_create_qp(device().domain(), &wanted)).get();
    if (queue_pair == nullptr) throw_no_resources();
    unsigned access = IBV_ACCESS_REMOTE_WRITE;
    if (type == IBV_QPT_RC)
      access |= IBV_ACCESS_REMOTE_READ | (device().has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
    ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                           .qkey = datagram_key,
                           .qp_access_flags = access,
                           .pkey_index = path_.source_pkey_index,
                           .port_num = device().port_number()};
    modify(queue_pair, attributes,
           IBV_QP_PKEY_INDEX | IBV_QP_PORT | (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
           Stage::setup);
    ibv_ece& offered = enhancements_.emplace_back();
    if (settings().ece && type == IBV_QPT_RC && ibv_query_ece(queue_pair, &offered) != 0) offered = {};
    return queue_pair;
  }

  // Enhanced connection establishment: each adapter keeps those of the other's options that it has too. A
  // site's congestion control may be among them.
  static void negotiate(ibv_qp* queue_pair, const ibv_ece& own_offer, ibv_ece peer_offer) {
    if (own_offer.options == 0 || peer_offer.options == 0 || own_offer.vendor_id != peer_offer.vendor_id)
      return;
    if (const int error = ibv_set_ece(queue_pair, &peer_offer); error != 0 && error != EOPNOTSUPP)
      throw SetupFailure(errno_failure(Status::connect_failed, Stage::connect, error, End::source));
  }

  [[nodiscard]] ibv_ah_attr address_of(const VerbsOffer& offer, std::size_t qp_index) const {
    const AddressSettings& chosen = device().settings.address;
    ibv_ah_attr address{.dlid = path_.destination_flid != 0 ? path_.destination_flid : offer.lid,
                        .sl = chosen.service_level,
                        .is_global = path_.global,
                        .port_num = device().port_number()};
    if (!path_.global) return address;
    address.grh = {.sgid_index = gid_index_, .hop_limit = 255, .traffic_class = chosen.traffic_class};
    std::memcpy(address.grh.dgid.raw, path_.destination_gid.value.data(), sizeof address.grh.dgid.raw);
    // RoCE v2 derives the UDP source port from the label, and switches hash that to choose a path.
    if (path_.source_gid.type == GidType::roce_v2)
      address.grh.flow_label = (request().flow_label + qp_index) & 0xfffff;
    return address;
  }

  ibv_ah* create_address(ibv_ah_attr& address) {
    ibv_ah* handle = addresses_.emplace_back(ibv_create_ah(device().domain(), &address)).get();
    if (handle == nullptr) throw SetupFailure(errno_failure(Status::connect_failed, Stage::address, errno));
    return handle;
  }

  // The kernel gives a neighbour one second to answer, which a busy network can miss.
  template <class Attempt>
  static void with_retries(const Deadline& deadline, const Attempt& attempt) {
    for (Random jitter(ticks_now());; sleep_seconds(0.05 * jitter.uniform())) {
      const double left_before = deadline.seconds_left();
      try {
        return attempt();
      } catch (const SetupFailure& error) {
        // Another try that the deadline would cut short loses the cause.
        const double left = deadline.seconds_left();
        if (error.outcome.code != ETIMEDOUT || left < left_before - left + 0.1) throw;
      }
    }
  }

  void make_ready_to_receive(ibv_qp* queue_pair, const ibv_ah_attr& address, std::uint32_t peer_number,
                             std::uint32_t peer_packet) {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR,
                           .path_mtu = static_cast<ibv_mtu>(std::countr_zero(mtu_bytes() / 128)),
                           .rq_psn = peer_packet,
                           .dest_qp_num = peer_number,
                           .ah_attr = address,
                           .max_dest_rd_atomic = responder_depth(),
                           .min_rnr_timer = 12};  // 0.64 ms
    int mask = 0;
    if (queue_pair->qp_type != IBV_QPT_UD)
      mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (queue_pair->qp_type == IBV_QPT_RC) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    modify(queue_pair, attributes, mask,
           connecting() == Connecting::blocks ? Stage::address : Stage::connect);
  }

  void make_ready_to_send(ibv_qp* queue_pair) {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTS,
                           .sq_psn = first_packet_,
                           .max_rd_atomic = initiator_depth(),
                           .timeout = device().ack_timeout(),
                           .retry_cnt = 7,
                           .rnr_retry = 7};  // without end; the task's deadline bounds it
    const int reliable_mask = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    modify(queue_pair, attributes, IBV_QP_SQ_PSN | (queue_pair->qp_type == IBV_QPT_RC ? reliable_mask : 0),
           Stage::connect);
  }

  VerbsPath path_;
  std::uint16_t lid_;
  std::uint32_t first_packet_;
  std::uint8_t gid_index_ = 0;
  std::vector<Owner<ibv_ah, ibv_destroy_ah>> addresses_;
  std::vector<OwnedQueuePair> owned_;
  std::vector<ibv_ece> enhancements_;
};

}  // namespace

std::shared_ptr<Channel> make_verbs_channel(std::shared_ptr<RdmaDevice> device,
                                            const ConnectionRequest& request, const ChannelMemory& memory) {
  return std::make_shared<VerbsChannel>(std::move(device), request, memory);
}

}  // namespace fabscope::transport
