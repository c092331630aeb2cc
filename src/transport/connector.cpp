#include "connector.hpp"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace fabscope::transport {
namespace {

// Ignored by default, so that it means nothing to anyone else.
constexpr int interrupt_signal = SIGURG;

template <class Work>
Outcome outcome_of(const Work& work) {
  try {
    work();
    return {};
  } catch (const SetupFailure& error) {
    return error.outcome;
  } catch (const std::bad_alloc&) {
    return errno_failure(Status::no_resources, Stage::connect, ENOMEM, End::source);
  } catch (const std::exception&) {
    return errno_failure(Status::connect_failed, Stage::connect, EPROTO);
  }
}

}  // namespace

// One channel's connecting. The pool's mutex guards all but the order, which is its thread's once it has one.
struct ConnectAttempt {
  ConnectOrder order;
  double timeout_seconds = 0;
  double delay_seconds = order.delay_seconds;
  std::optional<Ticks> began;
  std::optional<pthread_t> thread;  // while in its call
  std::optional<ConnectResult> result;

  [[nodiscard]] double seconds() const { return began ? to_seconds(ticks_now() - *began) : 0; }
  [[nodiscard]] Outcome connect() const {
    return outcome_of(
        [&] { order.channel->connect(order.peer_offer, Deadline(delay_seconds + timeout_seconds)); });
  }
  void end(Outcome outcome) {
    if (!result) result = {outcome, std::clamp(seconds() - delay_seconds, 0.0, timeout_seconds)};
  }
  // A little longer than a call allows itself, since it knows the stage.
  [[nodiscard]] bool overdue(std::uint32_t turns = 1) const {
    return seconds() > turns * (delay_seconds + timeout_seconds * 1.02 + 0.001);
  }

  // Returns whether it goes on.
  bool answer() {
    bool answered = false;
    const Outcome outcome = outcome_of([&] { answered = order.channel->answer(); });
    if (answered || !outcome.ok()) end(outcome);
    if (overdue(order.peer_turns)) end(failure(Status::timeout, Stage::connect));
    return !result;
  }
};

struct Connector::Pool {
  std::mutex mutex;
  std::condition_variable work_posted;
  std::condition_variable work_done;
  std::deque<std::shared_ptr<ConnectAttempt>> queue;
  std::size_t threads = 0;
  std::size_t busy = 0;
  std::size_t wanted = 0;  // idle threads beyond these end
  std::optional<Ticks> starved_since;

  void serve() {
    std::unique_lock lock(mutex);
    for (;;) {
      work_posted.wait(lock, [this] { return !queue.empty() || threads - busy > wanted; });
      if (queue.empty()) break;
      const std::shared_ptr<ConnectAttempt> attempt = std::move(queue.front());
      queue.pop_front();
      attempt->began = ticks_now();
      attempt->thread = pthread_self();
      ++busy;
      lock.unlock();
      const Outcome outcome = attempt->connect();
      lock.lock();
      attempt->thread.reset();
      lock.unlock();
      // Before the result is seen, so that the driver is the one to close the channel.
      attempt->order.channel.reset();
      lock.lock();
      --busy;
      attempt->end(outcome);
      work_done.notify_all();
    }
    --threads;
  }

  void keep(std::size_t idle_threads) {
    const std::scoped_lock lock(mutex);
    wanted = std::min(wanted, idle_threads);
    queue.clear();
    work_posted.notify_all();
  }

  // Returns whether any call is left.
  bool watch(const std::vector<std::shared_ptr<ConnectAttempt>>& calls) {
    bool running = false;
    for (const std::shared_ptr<ConnectAttempt>& call : calls) {
      if (!call->result && call->overdue()) {
        call->end(failure(Status::timeout, Stage::connect));
        if (call->thread) pthread_kill(*call->thread, interrupt_signal);
      }
      running = running || (call->began && !call->result);
    }
    if (running || queue.empty()) {
      starved_since.reset();
      return running;
    }
    // An interrupted call gets as long again to give its thread back.
    if (!starved_since || busy < threads) starved_since = ticks_now();
    return threads > 0 && to_seconds(ticks_now() - *starved_since) < queue.front()->timeout_seconds;
  }
};

Connector::Connector() : pool_(std::make_shared<Pool>()) {
  // Without SA_RESTART: siw waits in rdma_connect for as long as TCP tries, which is minutes.
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) {};
  sigaction(interrupt_signal, &action, nullptr);
}

Connector::~Connector() { pool_->keep(0); }

std::uint32_t Connector::reserve(std::size_t calls) {
  const std::scoped_lock lock(pool_->mutex);
  pool_->wanted = std::max(pool_->wanted, calls);
  try {
    for (; pool_->threads - pool_->busy < calls && pool_->threads < most_threads; ++pool_->threads)
      std::thread([pool = pool_] { pool->serve(); }).detach();
  } catch (const std::system_error&) {
    // A limit on processes: the threads that there are take more turns.
    pool_->wanted = std::max<std::size_t>(pool_->threads, 1);
  }
  const std::size_t idle = std::max<std::size_t>(pool_->threads - pool_->busy, 1);
  return std::max<std::size_t>((calls + idle - 1) / idle, 1);
}

std::vector<ConnectResult> Connector::connect_all(std::vector<ConnectOrder> orders, double timeout_seconds,
                                                  DriverSignals& signals) {
  std::vector<std::shared_ptr<ConnectAttempt>> attempts;
  std::vector<std::shared_ptr<ConnectAttempt>> calls;
  std::vector<ConnectAttempt*> answering;
  for (ConnectOrder& order : orders) {
    const Connecting how = order.channel->connecting();
    attempts.push_back(std::make_shared<ConnectAttempt>(ConnectAttempt{std::move(order), timeout_seconds}));
    ConnectAttempt& attempt = *attempts.back();
    if (how == Connecting::blocks) {
      calls.push_back(attempts.back());
      continue;
    }
    attempt.began = ticks_now();
    const Outcome outcome = attempt.connect();
    outcome.ok() && how == Connecting::answers ? answering.push_back(&attempt) : attempt.end(outcome);
    ++signals.heartbeat;
  }

  std::unique_lock lock(pool_->mutex);
  pool_->queue.assign(calls.begin(), calls.end());
  pool_->starved_since.reset();
  pool_->work_posted.notify_all();
  for (const Ticks start = ticks_now(); !signals.abandon; ++signals.heartbeat) {
    lock.unlock();
    std::erase_if(answering, [](ConnectAttempt* attempt) { return !attempt->answer(); });
    lock.lock();
    if (!pool_->watch(calls) && answering.empty()) break;
    constexpr double shortest_nap_seconds = 20e-6;
    constexpr double longest_nap_seconds = 0.002;
    const double nap_seconds = answering.empty() ? longest_nap_seconds : to_seconds(ticks_now() - start) / 8;
    pool_->work_done.wait_for(lock, std::chrono::duration<double>(
                                        std::clamp(nap_seconds, shortest_nap_seconds, longest_nap_seconds)));
  }
  std::vector<ConnectResult> results;
  for (const std::shared_ptr<ConnectAttempt>& attempt : attempts) {
    results.push_back(attempt->result.value_or(ConnectResult{
        attempt->began ? failure(Status::timeout, Stage::connect)
                       : errno_failure(Status::no_resources, Stage::connect, EAGAIN, End::source)}));
  }
  lock.unlock();
  // One stays, so that other ports cannot take the last that the system allows.
  pool_->keep(1);
  return results;
}

}  // namespace fabscope::transport
