#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "connection_memory.hpp"
#include "fabscope/core/capabilities.hpp"
#include "gpu_buffer.hpp"

namespace fabscope::transport {

inline constexpr std::uint32_t datagram_key = 0x11111111;

// What the two ends of an RDMA connection must know of each other, however they connect.
struct RdmaOffer {
  ConnectionMemory memory;
  std::uint32_t receive_depth = 0;
  std::uint32_t max_message_bytes = 0;
  std::uint32_t mtu_bytes = 0;
  std::uint8_t reads_initiated = 0;
  std::uint8_t reads_answered = 0;
  bool atomics = false;
  Outcome payload;  // why it has no GPU memory for the connection
};

// What a port gives one connection.
struct ChannelMemory {
  ConnectionMemory local;
  ConnectionMemory exported;
  std::shared_ptr<const GpuBuffer> gpu;  // null unless the payload is there
  Outcome payload;
};

// A queue pair that carries data.
struct QueuePair {
  ibv_qp* handle = nullptr;
  ibv_ah* address = nullptr;  // UD
  std::uint32_t peer_number = 0;
};

// The upper half of a wr_id says whose request it was, and the lower how many requests it retires.
enum Account : std::uint32_t { control_account, pings_account, reads_account, first_data_account };

constexpr std::uint64_t request_id(std::uint32_t account, std::uint32_t requests) {
  return std::uint64_t{account} << 32 | requests;
}

// One end of an RDMA connection, once connected: its queues, its memory, and control messages to the other
// end. Those and probes use a reliable queue pair, which on RC is also the first queue pair.
class RdmaChannel : public Channel {
 public:
  RdmaChannel(std::shared_ptr<RdmaDevice> device, const ConnectionRequest& request,
              const ChannelMemory& memory);
  ~RdmaChannel() override;

  std::unique_ptr<Task> probe() override;
  [[nodiscard]] Outcome supports(Test test, std::uint32_t size_bytes) const override;
  Tasks tasks(const TaskOrder& order) override;
  std::unique_ptr<Task> flush() override;
  bool check_payload(const ConnectionWork& work) override;
  Tasks audit(bool outgoing, bool incoming) override;
  [[nodiscard]] bool holds_damaged_control() const override;

  [[nodiscard]] const RdmaDevice& device() const { return *device_; }
  [[nodiscard]] const MeasureSettings& settings() const { return device_->settings.measure; }
  [[nodiscard]] bool reliable() const { return capabilities_of(settings()).reliable; }
  [[nodiscard]] bool connects() const { return request_.connects; }
  [[nodiscard]] const ControlLayout& layout() const { return layout_; }
  [[nodiscard]] const ConnectionMemory& local() const { return local_; }
  [[nodiscard]] const RdmaOffer& peer() const { return peer_; }
  [[nodiscard]] const std::vector<QueuePair>& queue_pairs() const { return queue_pairs_; }
  [[nodiscard]] ibv_qp* control() const { return control_; }
  [[nodiscard]] std::uint32_t mtu_bytes() const { return std::min(own_.mtu_bytes, peer_.mtu_bytes); }
  // Where incoming payload goes, at either end.
  [[nodiscard]] Region landing(const ConnectionMemory& memory) const {
    return layout_.inbox_bytes > 0 ? memory.inbox : memory.payload_sink;
  }
  [[nodiscard]] std::uint32_t payload_offset() const {
    return capabilities_of(settings()).datagrams ? routing_header_bytes : 0;
  }

  [[nodiscard]] bool is_on_gpu() const { return gpu_ != nullptr; }
  // Copies what lies in the inbox, and wipes it there. A copy that fails also fails the connection.
  std::vector<std::uint8_t> take_from_inbox(std::size_t offset, std::size_t size_bytes);
  // Has the adapter read the inbox, which pushes its earlier writes into the GPU. On reads_account.
  void post_flush();

  // Fills in an unsignalled request for one message of `test`.
  void describe_message(ibv_send_wr& request, ibv_sge& piece, const QueuePair& queue_pair, Test test,
                        std::uint32_t size_bytes) const;

  bool post(ibv_qp* queue_pair, ibv_send_wr* requests) {
    ibv_send_wr* refused;  // only written
    const int error = ibv_post_send(queue_pair, requests, &refused);
    if (error != 0) [[unlikely]]
      refuse(error);
    return error == 0;
  }
  // Its completion proves that everything posted before it on this queue pair has arrived.
  [[nodiscard]] ibv_send_wr fence(ibv_sge& piece, std::uint32_t size_bytes = 1) const;
  // Posts a fence on the reliable queue pair, on reads_account.
  void post_fence();
  // Retires completed sends.
  void reap();
  [[nodiscard]] std::uint32_t& in_flight(std::uint32_t account) { return in_flight_[account]; }
  [[nodiscard]] std::uint64_t retired_messages() const { return retired_messages_; }

  // Polls for one receive, and leaves it to restock().
  bool receive_one() {
    ibv_wc completion;  // only written
    const int found = ibv_poll_cq(receive_queue_.get(), 1, &completion);
    if (found == 0) return false;
    if (found > 0 && completion.status == IBV_WC_SUCCESS) [[likely]]
      return true;
    record_error(found, completion);
    return false;
  }
  // Polls for receives and posts as many again.
  std::uint32_t receive_and_restock();
  void restock(std::size_t qp_index, std::uint32_t count);
  [[nodiscard]] std::uint32_t receive_depth() const { return own_.receive_depth; }

  // False while too many are in flight.
  bool send_control(Mailbox box, std::uint32_t step, std::array<std::uint64_t, 3> words);
  [[nodiscard]] std::optional<std::array<std::uint64_t, 3>> read_control(Mailbox box,
                                                                         std::uint32_t step) const;

  // These run on from step to step.
  std::uint32_t pings_posted = 0;
  std::uint8_t ping_sequence = 0;

 protected:
  [[nodiscard]] const ConnectionRequest& request() const { return request_; }
  [[nodiscard]] const RdmaOffer& own() const { return own_; }
  [[nodiscard]] ibv_qp_init_attr queue_pair_request(ibv_qp_type type) const;
  [[nodiscard]] std::size_t queue_pair_count() const { return request_.needs.queue_pairs; }
  void meet(const RdmaOffer& peer) { peer_ = peer; }
  [[nodiscard]] std::uint8_t initiator_depth() const {
    return std::min(own_.reads_initiated, peer_.reads_answered);
  }
  [[nodiscard]] std::uint8_t responder_depth() const {
    return std::min(own_.reads_answered, peer_.reads_initiated);
  }
  void set_control(ibv_qp* queue_pair) { control_ = queue_pair; }
  // Also fills its receive queue. Throws SetupFailure.
  void add_queue_pair(const QueuePair& queue_pair);
  void address_queue_pair(std::size_t qp_index, ibv_ah* address, std::uint32_t peer_number);

 private:
  static constexpr std::uint32_t receive_batch = 32;

  [[nodiscard]] ControlHeader& header() const {
    return *reinterpret_cast<ControlHeader*>(local_.control.address);
  }
  [[nodiscard]] std::uint32_t send_slots() const;
  void refuse(int error_number);
  void record_error(int found, const ibv_wc& completion);

  std::shared_ptr<RdmaDevice> device_;
  ConnectionRequest request_;
  ControlLayout layout_;
  ConnectionMemory local_;
  std::shared_ptr<const GpuBuffer> gpu_;
  RdmaOffer own_;
  RdmaOffer peer_;
  CompletionQueue send_queue_;
  CompletionQueue receive_queue_;
  ibv_qp* control_ = nullptr;
  std::vector<QueuePair> queue_pairs_;
  std::vector<std::uint32_t> in_flight_;
  std::uint64_t retired_messages_ = 0;
  std::uint32_t controls_sent_ = 0;
  bool seeking_cause_ = false;
  std::array<ibv_sge, receive_batch> receive_pieces_{};
  std::vector<std::array<ibv_recv_wr, receive_batch>> receive_chains_;  // by queue pair
};

// Tells the other end that a flow is over, and waits until that has left.
class DoneMessage {
 public:
  bool sent(RdmaChannel& channel, std::uint32_t step, std::array<std::uint64_t, 3> words = {}) {
    posted_ = posted_ || channel.send_control(Mailbox::done, step, words);
    channel.reap();
    return posted_ && channel.in_flight(control_account) == 0;
  }

 private:
  bool posted_ = false;
};

Tasks rdma_latency_tasks(RdmaChannel& channel, const TaskOrder& order);
Tasks rdma_bandwidth_tasks(RdmaChannel& channel, const TaskOrder& order);
std::unique_ptr<Task> rdma_probe_task(RdmaChannel& channel);

std::shared_ptr<Channel> make_verbs_channel(std::shared_ptr<RdmaDevice> device,
                                            const ConnectionRequest& request, const ChannelMemory& memory);
std::shared_ptr<Channel> make_cm_channel(std::shared_ptr<RdmaDevice> device, const ConnectionRequest& request,
                                         const ChannelMemory& memory);

}  // namespace fabscope::transport
