#include "clock.hpp"

#include <thread>

namespace fabscope::transport {
namespace {

struct ClockPair {
  Ticks ticks = 0;
  std::chrono::steady_clock::time_point time;
};

// The tightest of several readings, since an interrupt between the two clocks would skew the rate.
ClockPair read_both_clocks() {
  ClockPair best;
  Ticks best_width = UINT64_MAX;
  for (int attempt = 0; attempt < 32; ++attempt) {
    const Ticks before = ticks_now();
    const auto time = std::chrono::steady_clock::now();
    const Ticks width = ticks_now() - before;
    if (width >= best_width) continue;
    best_width = width;
    best = {before + width / 2, time};
  }
  return best;
}

}  // namespace

double ticks_per_second() {
  static const double rate = [] {
    const ClockPair first = read_both_clocks();
    sleep_seconds(0.02);
    const ClockPair last = read_both_clocks();
    return static_cast<double>(last.ticks - first.ticks) /
           std::chrono::duration<double>(last.time - first.time).count();
  }();
  return rate;
}

void sleep_seconds(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace fabscope::transport
