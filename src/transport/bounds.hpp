#pragma once

#include <algorithm>

#include "clock.hpp"
#include "fabscope/core/settings.hpp"

namespace fabscope::transport {

// Fewer would not tell a rate from one stall, however slow the link.
inline constexpr std::uint64_t least_timed_messages = 16;

// When the timed part ends: at `most` messages, or after `duration` once it has `least`.
struct Bounds {
  std::uint64_t least = least_timed_messages;
  std::uint64_t most = UINT64_MAX;
  Ticks duration = UINT64_MAX;

  static Bounds of(const MeasureSettings& settings, Test test) {
    Bounds bounds;
    if (settings.iterations > 0) bounds.most = settings.iterations;
    if (settings.duration_seconds > 0) bounds.duration = to_ticks(settings.duration_seconds);
    if (settings.iterations == 0 && settings.duration_seconds == 0) {
      bounds.duration = to_ticks(default_duration_seconds);
      if (is_latency(test)) bounds.most = default_latency_samples;
    }
    bounds.least = std::min(bounds.least, bounds.most);
    return bounds;
  }
};

}  // namespace fabscope::transport
