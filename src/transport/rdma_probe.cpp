#include "rdma_channel.hpp"

namespace fabscope::transport {
namespace {

// A read goes out and comes back, so one end proves both directions and the other need not be awake.
class RdmaProbe final : public Task {
 public:
  explicit RdmaProbe(RdmaChannel& channel) : channel_(channel) {}

  Activity poll() override {
    channel_.reap();
    if (channel_.in_flight(reads_account) > 0) return Activity::idle;
    channel_.only_small_passed = bursts_ == 1;
    if (++bursts_ == 3) return Activity::finished;
    if (!channel_.reliable()) send(channel_.control());
    // Each queue pair has a flow label, and so perhaps a path, of its own.
    for (const QueuePair& queue_pair : channel_.queue_pairs()) {
      if (channel_.reliable()) send(queue_pair.handle);
    }
    return Activity::progressed;
  }

 private:
  void send(ibv_qp* queue_pair) {
    // iWARP cuts by TCP's segment size, which may be a jumbo frame's.
    const std::uint32_t full_bytes = channel_.device().is_iwarp() ? probe_bytes : 2 * channel_.mtu_bytes();
    const bool full = channel_.only_small_passed;
    ibv_sge sink{};
    ibv_send_wr read = channel_.fence(sink, full ? full_bytes : 1);
    ibv_sge source{channel_.local().source.address, full_bytes, channel_.local().source.key};
    ibv_send_wr write{.next = &read, .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
    write.wr.rdma = {channel_.peer().memory.sink.address, channel_.peer().memory.sink.key};
    if (channel_.post(queue_pair, full ? &write : &read)) ++channel_.in_flight(reads_account);
  }

  RdmaChannel& channel_;
  int bursts_ = 0;
};

}  // namespace

std::unique_ptr<Task> rdma_probe_task(RdmaChannel& channel) { return std::make_unique<RdmaProbe>(channel); }

}  // namespace fabscope::transport
