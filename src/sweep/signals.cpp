#include "signals.hpp"

#include <atomic>
#include <csignal>

namespace fabscope::sweep {
namespace {

std::atomic<bool> stop_seen{false};
std::atomic<int> termination_seen{0};

void note_signal(int number) {
  if (number == SIGUSR1) {
    stop_seen = true;
  } else {
    termination_seen = number;
  }
}

}  // namespace

void catch_signals() {
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGUSR1, SIGTERM, SIGINT}) sigaction(number, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_signalled() { return stop_seen; }

const char* termination_signal() {
  if (termination_seen == 0) return nullptr;
  return termination_seen == SIGTERM ? "SIGTERM" : "SIGINT";
}

}  // namespace fabscope::sweep
