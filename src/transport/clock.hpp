#pragma once

#include <chrono>
#include <cstdint>

namespace fabscope::transport {

using Ticks = std::uint64_t;

// The processor's constant-rate counter, as perftest reads it: a few cycles, and never a system call.
inline Ticks ticks_now() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  Ticks ticks = 0;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

// Measured against the monotonic clock on the first call, which takes 20 ms.
double ticks_per_second();

inline Ticks to_ticks(double seconds) { return static_cast<Ticks>(seconds * ticks_per_second()); }
inline double to_seconds(Ticks ticks) { return static_cast<double>(ticks) / ticks_per_second(); }

// For waits outside the timed loops.
class Deadline {
 public:
  explicit Deadline(double seconds_from_now)
      : end_(Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds(seconds_from_now))) {}

  [[nodiscard]] double seconds_left() const { return Seconds(end_ - Clock::now()).count(); }
  [[nodiscard]] bool passed() const { return seconds_left() <= 0; }
  // Rounded up, and never negative.
  [[nodiscard]] int milliseconds_left() const {
    return passed() ? 0 : static_cast<int>(seconds_left() * 1e3) + 1;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  Clock::time_point end_;
};

void sleep_seconds(double seconds);

}  // namespace fabscope::transport
