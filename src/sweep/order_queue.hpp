#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "orders.hpp"
#include "replies.hpp"

namespace fabscope::sweep {

// Thrown at the coordinator when the job cannot go on.
struct JobBroken : std::exception {
  explicit JobBroken(Alarm cause) : alarm(std::move(cause)) {}
  Alarm alarm;
};

// On rank 0, between the thread that coordinates the job and the main thread, which speaks MPI. Planning,
// splitting orders, opening replies, writing and analysis thus never hold up a barrier or a heartbeat.
class OrderQueue {
 public:
  // For the coordinator. Replies come in the order of the orders.
  void post(OrderParts parts) {
    const std::scoped_lock lock(mutex_);
    orders_.push_back(std::move(parts));
  }
  Replies await() {
    std::unique_lock lock(mutex_);
    awaiting_ = true;
    changed_.wait(lock, [this] { return alarm_ || !replies_.empty(); });
    awaiting_ = false;
    if (replies_.empty()) throw JobBroken(*alarm_);
    const std::vector<Bundle> bundles = std::move(replies_.front());
    replies_.pop_front();
    lock.unlock();
    return open_bundles(bundles);
  }
  [[nodiscard]] bool stop_requested() const { return stop_; }

  // For the main thread.
  [[nodiscard]] bool awaits_replies() const { return awaiting_; }
  std::optional<OrderParts> take_order() {
    const std::scoped_lock lock(mutex_);
    if (orders_.empty()) return std::nullopt;
    OrderParts parts = std::move(orders_.front());
    orders_.pop_front();
    return parts;
  }
  void deliver(std::vector<Bundle> bundles) {
    const std::scoped_lock lock(mutex_);
    replies_.push_back(std::move(bundles));
    changed_.notify_all();
  }
  void raise(Alarm alarm) {
    const std::scoped_lock lock(mutex_);
    if (alarm.kind == AlarmKind::stop) {
      stop_ = true;
    } else if (!alarm_) {
      alarm_ = std::move(alarm);
      changed_.notify_all();
    }
  }
  [[nodiscard]] bool broken() {
    const std::scoped_lock lock(mutex_);
    return alarm_.has_value();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<OrderParts> orders_;
  std::deque<std::vector<Bundle>> replies_;
  std::optional<Alarm> alarm_;
  std::atomic<bool> stop_{false};
  std::atomic<bool> awaiting_{false};
};

}  // namespace fabscope::sweep
