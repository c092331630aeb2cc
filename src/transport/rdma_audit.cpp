#include "audit.hpp"
#include "rdma_channel.hpp"

namespace fabscope::transport {
namespace {

// Reads packets of the other end's payload into separate places, and compares them with its own copy. So the
// other end need not be awake.
class RdmaAudit final : public Audit {
 public:
  explicit RdmaAudit(RdmaChannel& channel)
      : channel_(channel), size_bytes_(std::min(channel.mtu_bytes(), audit_slot_bytes)) {
    std::fill_n(channel.local().inbox.bytes(), audit_slots * audit_slot_bytes, 0);
  }

  Activity poll() override {
    channel_.reap();
    if (channel_.in_flight(reads_account) > 0 || channel_.in_flight(control_account) > 0)
      return Activity::idle;
    if (bursts_ > 0) {
      for (std::uint32_t slot = 0; slot < audit_slots; ++slot) {
        compare({landing(slot).bytes(), size_bytes_},
                {channel_.local().source.at(offset(slot)).bytes(), size_bytes_});
      }
      if (changed() || bursts_ * audit_slots >= audited_messages) return Activity::finished;
      if (channel_.device().endpoint.runs_in_kernel() && emulated_deadline_.passed())
        return Activity::finished;
    }
    ++bursts_;
    post_burst();
    return Activity::progressed;
  }

  [[nodiscard]] std::uint64_t bytes_per_progress() const override {
    return std::uint64_t{audit_slots} * size_bytes_;
  }

 private:
  // rxe and siw may need minutes for a whole audit.
  static constexpr double emulated_seconds = 1;

  [[nodiscard]] Region landing(std::uint32_t slot) const {
    return channel_.local().inbox.at(std::size_t{slot} * audit_slot_bytes);
  }
  // Each message differs from its neighbours, and from the last one in its place.
  [[nodiscard]] std::size_t offset(std::uint32_t slot) const {
    return std::size_t{bursts_ * audit_slots + slot} * 64 % (probe_bytes - audit_slot_bytes);
  }

  void post_burst() {
    std::array<ibv_sge, audit_slots> pieces{};
    std::array<ibv_send_wr, audit_slots> reads{};
    for (std::uint32_t slot = 0; slot < audit_slots; ++slot) {
      reads[slot] = channel_.fence(pieces[slot]);
      pieces[slot] = {landing(slot).address, size_bytes_, landing(slot).key};
      reads[slot].wr.rdma.remote_addr += offset(slot);
      if (slot + 1 == audit_slots) break;
      reads[slot].send_flags = 0;
      reads[slot].next = &reads[slot + 1];
    }
    // Each queue pair has a flow label, and so perhaps a path, of its own.
    const std::vector<QueuePair>& all = channel_.queue_pairs();
    ibv_qp* queue_pair = channel_.reliable() ? all[bursts_ % all.size()].handle : channel_.control();
    if (channel_.post(queue_pair, reads.data())) ++channel_.in_flight(reads_account);
  }

  RdmaChannel& channel_;
  std::uint32_t size_bytes_;
  Deadline emulated_deadline_{emulated_seconds};
  std::uint32_t bursts_ = 0;
};

}  // namespace

Tasks RdmaChannel::audit(bool /*outgoing*/, bool incoming) {
  Tasks tasks;
  if (incoming) tasks.push_back(std::make_unique<RdmaAudit>(*this));
  return tasks;
}

}  // namespace fabscope::transport
