#pragma once

#include <vector>

#include "channel.hpp"

namespace fabscope::transport {

struct RunningTask {
  std::size_t connection = 0;
  Channel* channel = nullptr;
  std::unique_ptr<Task> task;
  bool background = false;
  Ticks patience = 0;  // without progress

  Ticks last_progress = 0;
  bool ended = false;
  bool succeeded = false;
};

struct LoopStyle {
  // Other threads, or the kernel of a software device, need this CPU while a task waits.
  bool yields = false;
  // After this long without progress the thread naps between polls.
  double nap_after_seconds = 0.1;
  // Lets background flows fill the fabric first.
  double foreground_delay_seconds = 0;
  // A probe's whole time is bounded, not its time without progress.
  bool progress_extends_patience = true;
};

// Polls the tasks until each has finished, failed or run out of patience.
void run_tasks(std::vector<RunningTask>& tasks, const LoopStyle& style, DriverSignals& signals);

}  // namespace fabscope::transport
