#include "probe_timeout.hpp"

#include <algorithm>
#include <utility>

namespace fabscope::plan {

namespace {

// Below this, the operating system's own delays would put healthy pairs off.
constexpr double least_seconds = 0.02;
constexpr double margin = 4;

}  // namespace

ProbeTimeout::ProbeTimeout(double full_seconds)
    : full_seconds_(full_seconds),
      short_seconds_(std::clamp(least_seconds, full_seconds / margin, full_seconds)) {}

void ProbeTimeout::learn(std::span<const ConnectionResult> connections) {
  constexpr double fading = 0.9;  // a round

  std::vector<float> seconds;
  seconds.reserve(connections.size());
  for (const ConnectionResult& connection : connections) {
    if (connection.outcome.ok()) seconds.push_back(connection.probe_seconds);
  }
  if (!seconds.empty()) {
    const auto slow = seconds.begin() + static_cast<std::ptrdiff_t>(seconds.size() * 99 / 100);
    std::nth_element(seconds.begin(), slow, seconds.end());
    slow_probe_seconds_ = std::max<double>(*slow, slow_probe_seconds_ * fading);
    learnt_ = true;
    // While connections fail, every round waits the margin out. And where connecting takes much of the full
    // timeout, a wide one would save nothing.
    const double narrow_seconds = 1.5 * slow_probe_seconds_ + least_seconds;
    const double widest_seconds =
        seconds.size() < connections.size() ? narrow_seconds : std::max(full_seconds_ / 2, narrow_seconds);
    short_seconds_ = std::min(margin * slow_probe_seconds_, widest_seconds);
  } else if (!learnt_) {
    // The fabric may only be slow to connect. If nothing answers even then, it must not cost that in every
    // round.
    short_seconds_ = std::exchange(waited_in_full_, true) ? short_seconds_ / margin : full_seconds_;
  }
  short_seconds_ = std::min(std::max(short_seconds_, least_seconds), full_seconds_);
}

std::uint32_t ProbeTimeout::connections_in_full_timeout() const {
  if (2 * slow_probe_seconds_ * max_connections_per_endpoint <= full_seconds_)
    return max_connections_per_endpoint;
  return static_cast<std::uint32_t>(full_seconds_ / (2 * slow_probe_seconds_));
}

}  // namespace fabscope::plan
