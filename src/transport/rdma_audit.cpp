#include <utility>

#include "audit.hpp"
#include "rdma_channel.hpp"

namespace fabscope::transport {
namespace {

class Flush final : public Task {
 public:
  explicit Flush(RdmaChannel& channel) : channel_(channel) {}

  Activity poll() override {
    if (!std::exchange(posted_, true)) channel_.post_flush();
    channel_.reap();
    return channel_.in_flight(reads_account) > 0 ? Activity::idle : Activity::finished;
  }

 private:
  RdmaChannel& channel_;
  bool posted_ = false;
};

// Reads packets of the other end's payload into separate places, and compares them with its own copy. So the
// other end need not be awake.
class RdmaAudit final : public Audit {
 public:
  explicit RdmaAudit(RdmaChannel& channel)
      : channel_(channel), size_bytes_(std::min(channel.mtu_bytes(), audit_slot_bytes)) {
    channel.take_from_inbox(0, all_slots_bytes);
  }

  Activity poll() override {
    channel_.reap();
    if (channel_.in_flight(reads_account) > 0 || channel_.in_flight(control_account) > 0)
      return Activity::idle;
    if (channel_.is_on_gpu() && std::exchange(flushed_bursts_, bursts_) != bursts_) {
      channel_.post_flush();
      return Activity::progressed;
    }
    if (bursts_ > 0) {
      std::vector<std::uint8_t> arrived = channel_.take_from_inbox(0, all_slots_bytes);
      if (channel_.failed()) return Activity::idle;
      for (std::uint32_t slot = 0; slot < audit_slots; ++slot) {
        compare(std::span(arrived).subspan(std::size_t{slot} * audit_slot_bytes, size_bytes_),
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
  static constexpr std::size_t all_slots_bytes = std::size_t{audit_slots} * audit_slot_bytes;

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
      const Region source = channel_.peer().memory.payload_source.at(offset(slot));
      reads[slot].wr.rdma = {source.address, source.key};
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
  std::uint32_t flushed_bursts_ = 0;
};

}  // namespace

std::vector<std::uint8_t> RdmaChannel::take_from_inbox(std::size_t offset, std::size_t size_bytes) {
  const Region start = local_.inbox.at(offset);
  std::vector<std::uint8_t> bytes(size_bytes);
  if (!is_on_gpu()) {
    std::swap_ranges(bytes.begin(), bytes.end(), start.bytes());
    return bytes;
  }
  try {
    gpu_->block().read(start.address, bytes);
    gpu_->block().write(start.address, std::vector<std::uint8_t>(size_bytes));
  } catch (const gpu::Failure&) {
    fail(failure(Status::no_gpu_memory, Stage::verify, Reason::none, End::source));
  }
  return bytes;
}

void RdmaChannel::post_flush() {
  ibv_sge piece{};
  ibv_send_wr request = fence(piece);
  piece = {local_.inbox.address, 1, local_.inbox.key};
  request.opcode = IBV_WR_RDMA_WRITE;
  request.wr.rdma = {peer_.memory.sink.address, peer_.memory.sink.key};
  if (post(control_, &request)) ++in_flight_[reads_account];
}

std::unique_ptr<Task> RdmaChannel::flush() { return is_on_gpu() ? std::make_unique<Flush>(*this) : nullptr; }

bool RdmaChannel::check_payload(const ConnectionWork& work) {
  if (is_atomic(work.test)) return true;
  // Ping-pong numbers its messages: a write in its last byte, an unreliable send in its first.
  if (work.test == Test::write_lat) {
    const std::size_t offset = layout_.ping_bytes - work.size_bytes;
    const std::span arrived(local_.control.at(layout_.ping_in() + offset).bytes(), work.size_bytes - 1);
    const bool intact = !work.incoming || is_payload(arrived, offset);
    std::ranges::fill(arrived, 0);
    return intact;
  }
  const std::size_t offset = work.test == Test::send_lat && !reliable() ? 1 : 0;
  const std::vector<std::uint8_t> arrived =
      take_from_inbox(payload_offset() + offset, work.size_bytes - offset);
  return !work.incoming || failed() || is_payload(arrived, offset);
}

Tasks RdmaChannel::audit(bool /*outgoing*/, bool incoming) {
  Tasks tasks;
  if (incoming) tasks.push_back(std::make_unique<RdmaAudit>(*this));
  return tasks;
}

}  // namespace fabscope::transport
