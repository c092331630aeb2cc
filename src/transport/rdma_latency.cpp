#include <utility>

#include "rdma_channel.hpp"
#include "sampler.hpp"

namespace fabscope::transport {
namespace {

// Both ends run this, and each times the gaps between its own posts. The leader starts and ends it.
template <bool writes, bool reliable>
class RdmaPingPong final : public Task {
 public:
  RdmaPingPong(RdmaChannel& channel, const TaskOrder& order)
      : channel_(channel),
        order_(order),
        sampler_(Bounds::of(channel.settings(), order.work.test)),
        queue_pair_(channel.queue_pairs().front().handle),
        leads_(order.work.outgoing && (!order.work.incoming || channel.connects())),
        my_turn_(leads_),
        sequence_(channel.ping_sequence) {
    channel.describe_message(ping_, piece_, channel.queue_pairs().front(), order.work.test,
                             order.work.size_bytes);
    signalled_ping_ = ping_;
    signalled_ping_.send_flags |= IBV_SEND_SIGNALED;
    signalled_ping_.wr_id = request_id(pings_account, 1);
    const Region control = channel.local().control;
    sequence_out_ = control.at(writes ? channel.layout().ping_in() - 1 : ControlLayout::ping_out()).bytes();
    sequence_in_ = (writes ? control.at(channel.layout().pings_end() - 1)
                           : channel.local().inbox.at(channel.payload_offset()))
                       .bytes();
    if constexpr (numbered) payload_byte_ = *sequence_out_;
  }

  Activity poll() override {
    if (closing_) return done_message_.sent(channel_, order_.step) ? finish() : Activity::idle;
    const std::uint32_t before = channel_.pings_posted;
    for (std::uint32_t spins = order_.spins; spins > 0; --spins) {
      if constexpr (!numbered) {
        if (!my_turn_ && !last_ && !answer_plain_pings(spins)) break;
      }
      if (!my_turn_ && !arrived()) continue;
      if (last_) [[unlikely]] {
        closing_ = true;
        return Activity::progressed;
      }
      my_turn_ = !send();
    }
    return channel_.pings_posted != before && !resent_ ? Activity::progressed : wait();
  }

  [[nodiscard]] std::optional<FlowFigures> figures() const override {
    if (!order_.work.outgoing) return std::nullopt;
    return FlowFigures{
        .outgoing = true, .latency = sampler_.summary(0.5), .transfer = {.lost_messages = lost_}};
  }

  [[nodiscard]] std::uint64_t bytes_per_progress() const override { return 2ULL * order_.work.size_bytes; }

 private:
  static constexpr std::uint32_t group = RdmaDevice::ping_group;
  // Reliable sends arrive once and in order; the others need a number.
  static constexpr bool numbered = writes || !reliable;

  // The usual case, with the accounts settled once: pings that are not signalled, need no tidying after them,
  // and cannot be the last. False when the spins run out.
  bool answer_plain_pings(std::uint32_t& spins) {
    RdmaChannel& channel = channel_;
    const auto plain = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(group / 2 - 1 - channel.pings_posted % (group / 2), sampler_.room()));
    std::uint32_t left = plain;
    while (left > 0) {
      if (!channel.receive_one()) [[unlikely]] {
        if (--spins == 0) break;
        continue;
      }
      const Ticks now = ticks_now();
      channel.post(queue_pair_, &ping_);
      sampler_.stamp(now);
      --left;
    }
    channel.pings_posted += plain - left;
    receives_owed_ += plain - left;
    return left == 0;
  }

  bool arrived() {
    if constexpr (!writes) {
      if (!channel_.receive_one()) return false;
      ++receives_owed_;
      if constexpr (!reliable) restock();
    }
    if constexpr (numbered) {
      const std::uint8_t seen = __atomic_load_n(sequence_in_, __ATOMIC_ACQUIRE);
      if (leads_ ? seen != sequence_ : writes && seen == sequence_) return false;
      sequence_ = seen;
      resent_ = false;
    }
    return true;
  }

  bool send() {
    const bool signalled = channel_.pings_posted % group == group - 1;
    if (signalled && channel_.in_flight(pings_account) > 0) [[unlikely]]
      return false;
    if constexpr (numbered) *sequence_out_ = leads_ ? ++sequence_ : sequence_;
    const Ticks now = ticks_now();
    channel_.post(queue_pair_, signalled ? &signalled_ping_ : &ping_);
    // The rest happens while the message is on the wire.
    if constexpr (!reliable) {
      if (now - posted_at_ > resend_after_) sampler_.skip_next();
      posted_at_ = now;
    }
    sampler_.stamp(now);
    last_ = leads_ && sampler_.full();
    if (++channel_.pings_posted % (group / 2) == 0) [[unlikely]]
      tidy(signalled);
    return true;
  }

  void tidy(bool signalled) {
    if (signalled) {
      ++channel_.in_flight(pings_account);
      restock();
    } else {
      channel_.reap();
    }
  }

  void restock() { channel_.restock(0, std::exchange(receives_owed_, 0)); }

  Activity wait() {
    channel_.reap();
    if (!leads_) return channel_.read_control(Mailbox::done, order_.step) ? finish() : Activity::idle;
    if constexpr (!reliable) {
      if (ticks_now() - posted_at_ > resend_after_ && !my_turn_ && send()) {
        ++lost_;
        resent_ = true;
      }
    }
    return Activity::idle;
  }

  Activity finish() {
    restock();
    if constexpr (writes) channel_.ping_sequence = sequence_;
    if constexpr (numbered) *sequence_out_ = payload_byte_;
    return Activity::finished;
  }

  RdmaChannel& channel_;
  TaskOrder order_;
  Sampler sampler_;
  ibv_qp* queue_pair_;
  ibv_sge piece_{};
  ibv_send_wr ping_{};
  ibv_send_wr signalled_ping_{};
  std::uint8_t* sequence_out_ = nullptr;
  std::uint8_t* sequence_in_ = nullptr;
  bool leads_;
  bool my_turn_;
  bool last_ = false;
  bool closing_ = false;
  bool resent_ = false;
  std::uint8_t sequence_;
  std::uint8_t payload_byte_ = 0;  // that the number stands in for, and a later step may check
  std::uint32_t receives_owed_ = 0;
  std::uint32_t lost_ = 0;
  Ticks posted_at_ = 0;
  Ticks resend_after_ = to_ticks(channel_.settings().timeout_seconds / 8);
  DoneMessage done_message_;
};

// Reads and atomics: post one, wait for its completion. As in perftest the sample is the whole round trip.
class RdmaRoundTrips final : public Task {
 public:
  RdmaRoundTrips(RdmaChannel& channel, const TaskOrder& order)
      : channel_(channel), order_(order), sampler_(Bounds::of(channel.settings(), order.work.test)) {
    channel.describe_message(request_, piece_, channel.queue_pairs().front(), order.work.test,
                             order.work.size_bytes);
    request_.send_flags |= IBV_SEND_SIGNALED;
    request_.wr_id = request_id(reads_account, 1);
  }

  Activity poll() override {
    Activity activity = Activity::idle;
    std::uint32_t& in_flight = channel_.in_flight(reads_account);
    for (std::uint32_t spins = order_.spins; spins > 0; --spins) {
      channel_.reap();
      if (in_flight > 0) continue;
      if (sampler_.full()) return Activity::finished;
      const Ticks now = ticks_now();
      channel_.post(channel_.queue_pairs().front().handle, &request_);
      ++in_flight;
      sampler_.stamp(now);
      activity = Activity::progressed;
    }
    return activity;
  }

  [[nodiscard]] std::optional<FlowFigures> figures() const override {
    return FlowFigures{.outgoing = order_.work.test != Test::read_lat, .latency = sampler_.summary(1)};
  }

  [[nodiscard]] std::uint64_t bytes_per_progress() const override { return order_.work.size_bytes; }

 private:
  RdmaChannel& channel_;
  TaskOrder order_;
  Sampler sampler_;
  ibv_sge piece_{};
  ibv_send_wr request_{};
};

template <bool writes>
std::unique_ptr<Task> make_ping_pong(RdmaChannel& channel, const TaskOrder& order) {
  if (channel.reliable()) return std::make_unique<RdmaPingPong<writes, true>>(channel, order);
  return std::make_unique<RdmaPingPong<writes, false>>(channel, order);
}

}  // namespace

Tasks rdma_latency_tasks(RdmaChannel& channel, const TaskOrder& order) {
  const ConnectionWork& work = order.work;
  Tasks tasks;
  if (work.test == Test::send_lat) {
    tasks.push_back(make_ping_pong<false>(channel, order));
  } else if (work.test == Test::write_lat) {
    tasks.push_back(make_ping_pong<true>(channel, order));
  } else if (work.test == Test::read_lat ? work.incoming : work.outgoing) {
    tasks.push_back(std::make_unique<RdmaRoundTrips>(channel, order));
  }
  return tasks;
}

}  // namespace fabscope::transport
