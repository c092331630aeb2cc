#include "task_loop.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

namespace fabscope::transport {
namespace {

// Returns whether anything happened.
bool poll_task(RunningTask& running, const LoopStyle& style) {
  Channel& channel = *running.channel;
  // Read before polling: a thread that was off its CPU must look again before it calls the peer dead.
  const Ticks before = ticks_now();
  const Activity activity = running.task->poll();
  if (activity == Activity::finished ||
      (activity == Activity::progressed && style.progress_extends_patience)) {
    running.last_progress = ticks_now();
  } else if (activity == Activity::idle && before > running.last_progress + running.patience) {
    channel.fail(failure(Status::timeout, channel.current_stage));
  }
  running.succeeded = activity == Activity::finished && !channel.failed();
  running.ended = running.succeeded || channel.failed();
  return activity != Activity::idle || running.ended;
}

void rest(Ticks idle_ticks, const LoopStyle& style) {
  // A nap delays the end of a timed part by at most this.
  constexpr double longest_nap_seconds = 0.0005;
  const double idle_seconds = to_seconds(idle_ticks);
  if (idle_seconds > style.nap_after_seconds) {
    sleep_seconds(std::min(idle_seconds / 8, longest_nap_seconds));
  } else if (style.yields) {
    sched_yield();
  }
}

}  // namespace

void run_tasks(std::vector<RunningTask>& tasks, const LoopStyle& style, DriverSignals& signals) {
  Ticks last_activity = ticks_now();
  const Ticks foreground_start = last_activity + to_ticks(style.foreground_delay_seconds);
  for (RunningTask& running : tasks) running.last_progress = foreground_start;
  bool foreground_runs = style.foreground_delay_seconds == 0;
  bool announced = false;
  for (std::size_t left = tasks.size(); left > 0 && !signals.abandon.load(std::memory_order_relaxed);) {
    bool active = false;
    std::size_t foreground_left = left = 0;
    foreground_runs = foreground_runs || ticks_now() >= foreground_start;
    for (RunningTask& running : tasks) {
      if (running.ended) continue;
      if (running.background && signals.stop_background.load(std::memory_order_relaxed)) running.task->stop();
      if (running.background || foreground_runs) active |= poll_task(running, style);
      left += running.ended ? 0 : 1;
      foreground_left += running.ended || running.background ? 0 : 1;
    }
    if (foreground_left == 0 && left > 0 && !std::exchange(announced, true) && signals.on_foreground_done) {
      signals.on_foreground_done();
    }
    signals.heartbeat.store(signals.heartbeat.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    const Ticks now = ticks_now();
    if (active) last_activity = now;
    // Tasks that never run dry must not starve the threads that share their CPU.
    if (!active || style.yields) rest(now - last_activity, style);
  }
}

}  // namespace fabscope::transport
