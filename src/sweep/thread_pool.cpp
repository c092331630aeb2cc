#include "thread_pool.hpp"

#include <algorithm>
#include <utility>

#include "fabscope/core/units.hpp"
#include "fabscope/inventory/placement.hpp"

namespace fabscope::sweep {

ThreadPool::ThreadPool(RankTree& tree, const std::vector<Endpoint>& ports, const Settings& settings)
    : tree_(tree), settings_(settings) {
  for (const Endpoint& port : ports) {
    Worker& worker = *workers_.emplace_back(std::make_unique<Worker>());
    worker.port = port;
    worker.signals.on_foreground_done = [this, &worker] { clear(worker.in_foreground); };
  }
  try {
    for (std::size_t index = 0; index < size(); ++index)
      workers_[index]->thread = std::thread([this, index] { serve(*workers_[index], index); });
  } catch (...) {
    stop_workers();
    throw;
  }
  await(&Worker::busy, Timed::no);
}

ThreadPool::~ThreadPool() { stop_workers(); }

void ThreadPool::stop_workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    for (const auto& worker : workers_) worker->signals.abandon = true;
  }
  work_posted_.notify_all();
  for (const auto& worker : workers_) {
    if (worker->thread.joinable()) worker->thread.join();
  }
}

void ThreadPool::serve(Worker& worker, std::size_t index) {
  guarded([&] {
    // Pinned first, so that the driver's queues and buffers come from this CPU's memory.
    pin_this_thread(worker.port.cpu);
    worker.driver = std::make_unique<PortDriver>(worker.port, settings_, worker.signals);
  });
  for (;;) {
    std::unique_lock lock(mutex_);
    worker.busy = worker.in_foreground = false;
    if (std::ranges::none_of(workers_, [](const auto& other) { return other->in_foreground; }))
      work_done_.notify_all();
    work_posted_.wait(lock, [&] { return worker.busy || stopping_; });
    if (stopping_) return;
    lock.unlock();
    guarded([&] { (*work_)(index, *worker.driver); });
  }
}

template <class Job>
void ThreadPool::guarded(const Job& job) {
  try {
    job();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
  }
}

void ThreadPool::clear(bool& flag) {
  const std::scoped_lock lock(mutex_);
  flag = false;
  work_done_.notify_all();
}

void ThreadPool::run(const Work& work, Timed timed, const std::function<void()>& beside_background) {
  {
    const std::scoped_lock lock(mutex_);
    work_ = &work;
    for (const auto& worker : workers_) {
      worker->busy = worker->in_foreground = true;
      worker->signals.stop_background = false;
    }
  }
  work_posted_.notify_all();
  if (beside_background) {
    await(&Worker::in_foreground, timed);
    try {
      beside_background();
    } catch (...) {
      stop_workers();
      throw;
    }
    for (const auto& worker : workers_) worker->signals.stop_background = true;
  }
  await(&Worker::busy, timed);
}

void ThreadPool::await(bool Worker::*flag, Timed timed) {
  const auto all_done = [&] {
    return std::ranges::none_of(workers_, [&](const auto& worker) { return (*worker).*flag; });
  };
  const auto nap = [&] {
    if (timed == Timed::yes) return std::chrono::microseconds(tree_.passes_replies() ? 20'000 : 100'000);
    return std::chrono::microseconds(tree_.never_spins() ? 10'000 : 500);
  };
  std::vector<std::pair<std::uint64_t, double>> beats(size(), {0, tree_.awake_seconds()});
  try {
    for (bool reported = false;; tree_.pump()) {
      std::unique_lock lock(mutex_);
      const bool done = work_done_.wait_for(lock, nap(), all_done);
      if (failure_) std::rethrow_exception(failure_);
      if (done) return;
      for (std::size_t index = 0; index < size(); ++index) {
        const Worker& worker = *workers_[index];
        auto& [heartbeat, changed_seconds] = beats[index];
        if (std::exchange(heartbeat, worker.signals.heartbeat) != worker.signals.heartbeat || !worker.busy)
          changed_seconds = tree_.awake_seconds();
        const double stuck_seconds = tree_.awake_seconds() - changed_seconds;
        if (stuck_seconds < 2 * tree_.rank_timeout_seconds() || std::exchange(reported, true)) continue;
        tree_.raise(
            AlarmKind::stuck, tree_.rank(),
            "was stuck in the driver of " + worker.port.name() + " for " + format_seconds(stuck_seconds));
      }
    }
  } catch (...) {
    // The work lives on the caller's stack.
    stop_workers();
    throw;
  }
}

}  // namespace fabscope::sweep
