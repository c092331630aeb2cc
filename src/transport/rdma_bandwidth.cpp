#include <bit>
#include <utility>

#include "fabscope/transport/group_size.hpp"
#include "rdma_channel.hpp"
#include "stream.hpp"

namespace fabscope::transport {
namespace {

// Whether each message uses up a receive, so that the destination must be awake.
bool is_received(const RdmaChannel& channel, const ConnectionWork& work) {
  return !work.background && (work.test == Test::send_bw || !channel.reliable());
}

// Posts prebuilt groups of requests, round the queue pairs. Only a group's last request is signalled.
class RdmaPipe {
 public:
  RdmaPipe(RdmaChannel& channel, const TaskOrder& order)
      : channel_(channel),
        step_(order.step),
        depth_(channel.device().send_depth()),
        received_(is_received(channel, order.work)),
        lossy_(received_ && !channel.reliable()),
        retired_before_(channel.retired_messages()),
        credits_(received_ ? channel.peer().receive_depth : UINT64_MAX) {
    const MeasureSettings& settings = channel.settings();
    const std::uint32_t room = received_ ? std::min(depth_, channel.peer().receive_depth) : depth_;
    group_ = group_size(settings, order.work.size_bytes, room);
    list_ = settings.post_list > 0 ? std::min(settings.post_list, group_) : group_;
    // Background load is reliable writes, whatever is measured beside it.
    const bool on_control = order.work.background && !channel.reliable();
    const std::vector<QueuePair> queue_pairs =
        on_control ? std::vector{QueuePair{channel.control()}} : channel.queue_pairs();
    chains_.resize(queue_pairs.size());
    for (std::size_t qp_index = 0; qp_index < queue_pairs.size(); ++qp_index)
      build(chains_[qp_index], queue_pairs[qp_index], order.work);
  }

  [[nodiscard]] std::uint32_t group() const { return group_; }
  [[nodiscard]] std::uint64_t capacity() const { return std::uint64_t{depth_} * chains_.size(); }
  [[nodiscard]] bool has_figures() const { return !lossy_; }

  bool post(std::uint32_t count) {
    if (posted_ + count > credits_ && !await_credits(count)) return false;
    const std::uint32_t account = first_data_account + turn_;
    Chain& chain = chains_[turn_];
    std::uint32_t& in_flight = channel_.in_flight(account);
    // A full queue pair keeps its turn, or the others would make up for a slow path and hide it.
    if (in_flight + count > depth_) return false;
    if (++turn_ == chains_.size()) turn_ = 0;
    chain.signalled->wr_id = request_id(account, count);
    // A short group starts inside the chain, so that it still ends with the signalled request.
    const std::uint32_t first = group_ - count;
    ibv_qp* const queue_pair = chain.queue_pair;
    ibv_send_wr* const requests = chain.requests.data();
    if (!channel_.post(queue_pair, requests + first)) return false;
    for (std::size_t list = list_, end = group_, next = first - first % list + list; next < end;
         next += list) {
      if (!channel_.post(queue_pair, requests + next)) return false;
    }
    in_flight += count;
    posted_ += count;
    return true;
  }

  // The usual case, with the accounts settled once: one queue pair, and whole groups that are one list each.
  std::uint64_t post_groups(std::uint32_t count, std::uint64_t room) {
    if (count != group_ || list_ != group_ || chains_.size() > 1) return 0;
    std::uint32_t& in_flight = channel_.in_flight(first_data_account);
    const auto groups =
        static_cast<std::uint32_t>(std::min<std::uint64_t>({room, credits_ - posted_, depth_ - in_flight})) /
        count;
    Chain& chain = chains_.front();
    chain.signalled->wr_id = request_id(first_data_account, count);
    ibv_qp* const queue_pair = chain.queue_pair;
    ibv_send_wr* const requests = chain.requests.data();
    std::uint32_t left = groups;
    while (left > 0 && channel_.post(queue_pair, requests)) --left;
    const std::uint32_t messages = (groups - left) * count;
    in_flight += messages;
    posted_ += messages;
    return messages;
  }

  std::uint64_t completed() {
    channel_.reap();
    return channel_.retired_messages() - retired_before_;
  }

  bool drained() { return !lossy_ || path_is_empty(); }

  bool close(std::uint64_t total, const Transfer& timed) {
    const float seconds = timed.seconds - static_cast<float>(to_seconds(stalled_));
    return !received_ || done_message_.sent(channel_, step_, {total, std::bit_cast<std::uint32_t>(seconds)});
  }

 private:
  struct Chain {
    ibv_qp* queue_pair = nullptr;
    std::vector<ibv_send_wr> requests;  // a group, and room for a fence
    std::vector<ibv_sge> pieces;
    ibv_send_wr* signalled = nullptr;
  };

  void build(Chain& chain, const QueuePair& queue_pair, const ConnectionWork& work) const {
    chain = {queue_pair.handle, std::vector<ibv_send_wr>(group_ + 1), std::vector<ibv_sge>(group_ + 1)};
    for (std::uint32_t index = 0; index < group_; ++index) {
      ibv_send_wr& request = chain.requests[index];
      channel_.describe_message(request, chain.pieces[index], queue_pair, work.test, work.size_bytes);
      if (work.background) aim_at_bulk_sink(request);
      if (channel_.layout().inbox_bytes == 0 || is_atomic(work.test))
        spread(request, index, is_atomic(work.test));
      if ((index + 1) % list_ != 0 && index + 1 < group_) request.next = &request + 1;
    }
    chain.signalled = &chain.requests[group_ - 1];
    // On iWARP a write or a send completes once it is buffered; a read behind it, once it has arrived.
    if (channel_.device().is_iwarp() && work.test != Test::read_bw) {
      chain.requests[group_] = channel_.fence(chain.pieces[group_]);
      chain.signalled = chain.signalled->next = &chain.requests[group_];
    }
    chain.signalled->send_flags |= IBV_SEND_SIGNALED;
  }

  void aim_at_bulk_sink(ibv_send_wr& request) const {
    request.opcode = IBV_WR_RDMA_WRITE;
    request.wr.rdma = {channel_.peer().memory.sink.address, channel_.peer().memory.sink.key};
  }

  static void spread(ibv_send_wr& request, std::uint32_t index, bool atomic) {
    const std::size_t offset = spread_offset(index, request.sg_list->length);
    request.sg_list->addr += offset;
    if (request.opcode != IBV_WR_SEND)
      (atomic ? request.wr.atomic.remote_addr : request.wr.rdma.remote_addr) += offset;
  }

  // An unreliable completion only means sent, so a reliable read follows the messages down the path.
  bool path_is_empty() {
    if (completed() < posted_) return false;
    if (std::exchange(fenced_at_, posted_) != posted_) channel_.post_fence();
    return channel_.in_flight(reads_account) == 0;
  }

  bool await_credits(std::uint32_t count) {
    const std::uint32_t depth = channel_.peer().receive_depth;
    if (const auto message = channel_.read_control(Mailbox::credits, step_)) restocked_ = (*message)[0];
    credits_ = depth + restocked_ + written_off_;
    if (posted_ + count <= credits_) {
      starved_since_ = 0;
      return true;
    }
    // A lost message never earns its credit back. Waiting to be sure of that is not the path's time.
    constexpr double write_off_seconds = 0.05;
    if (!lossy_ || !path_is_empty()) return false;
    if (starved_since_ == 0) starved_since_ = ticks_now();
    if (const Ticks waited = ticks_now() - starved_since_; waited > to_ticks(write_off_seconds)) {
      written_off_ += depth / 2;
      stalled_ += waited;
      starved_since_ = 0;
    }
    return false;
  }

  RdmaChannel& channel_;
  std::uint32_t step_;
  std::uint32_t depth_;
  bool received_;
  bool lossy_;
  std::uint32_t group_ = 1;
  std::uint32_t list_ = 1;
  std::vector<Chain> chains_;
  std::uint32_t turn_ = 0;
  std::uint64_t retired_before_;
  std::uint64_t posted_ = 0;
  std::uint64_t fenced_at_ = 0;
  std::uint64_t credits_;
  std::uint64_t restocked_ = 0;
  std::uint64_t written_off_ = 0;
  Ticks starved_since_ = 0;
  Ticks stalled_ = 0;

  DoneMessage done_message_;
};

// Keeps the receive queues full and hands out credits: iWARP has no retry for a missing receive, and UC and
// UD would drop the message. On those two it also counts what arrived.
class RdmaReceiver final : public Task {
 public:
  RdmaReceiver(RdmaChannel& channel, const TaskOrder& order) : channel_(channel), order_(order) {}

  Activity poll() override {
    const std::uint64_t before = received_;
    for (std::uint32_t spins = order_.spins; spins > 0; --spins) {
      received_ += channel_.receive_and_restock();
      if (received_ - credited_ < std::max(channel_.receive_depth() / 4, 1U)) continue;
      if (channel_.send_control(Mailbox::credits, order_.step, {received_})) credited_ = received_;
    }
    if (received_ > before) {
      quiet_since_ = 0;
      return Activity::progressed;
    }
    channel_.reap();
    sent_ = channel_.read_control(Mailbox::done, order_.step);
    if (!sent_) return Activity::idle;
    if (received_ >= (*sent_)[0]) return Activity::finished;
    // The control message took another queue pair, and may have overtaken the last messages.
    constexpr double straggler_seconds = 0.02;
    if (quiet_since_ == 0) quiet_since_ = ticks_now();
    const bool rest_is_lost =
        !channel_.reliable() && ticks_now() - quiet_since_ > to_ticks(straggler_seconds);
    return rest_is_lost ? Activity::finished : Activity::idle;
  }

  [[nodiscard]] std::optional<FlowFigures> figures() const override {
    if (channel_.reliable() || !sent_) return std::nullopt;
    const auto [total, seconds, unused] = *sent_;
    const std::uint64_t arrived = std::min(total, received_);
    const std::uint64_t lost = total - arrived;
    if (arrived == 0)
      return FlowFigures{.outcome = failure(Status::timeout, Stage::measure, Reason::all_messages_lost)};
    return FlowFigures{
        .transfer = {.bytes = arrived * order_.work.size_bytes,
                     .messages = arrived,
                     .lost_messages = static_cast<std::uint32_t>(std::min<std::uint64_t>(lost, UINT32_MAX)),
                     .seconds = std::bit_cast<float>(static_cast<std::uint32_t>(seconds))}};
  }

  [[nodiscard]] std::uint64_t bytes_per_progress() const override {
    return least_timed_messages * order_.work.size_bytes;
  }

 private:
  RdmaChannel& channel_;
  TaskOrder order_;
  std::uint64_t received_ = 0;
  std::uint64_t credited_ = 0;
  Ticks quiet_since_ = 0;
  std::optional<std::array<std::uint64_t, 3>> sent_;
};

}  // namespace

Tasks rdma_bandwidth_tasks(RdmaChannel& channel, const TaskOrder& order) {
  const ConnectionWork& work = order.work;
  Tasks tasks;
  if (work.test == Test::read_bw ? work.incoming : work.outgoing) {
    tasks.push_back(
        std::make_unique<StreamTask<RdmaPipe>>(channel, channel.settings(), order, channel, order));
  }
  if (work.incoming && is_received(channel, work))
    tasks.push_back(std::make_unique<RdmaReceiver>(channel, order));
  return tasks;
}

}  // namespace fabscope::transport
