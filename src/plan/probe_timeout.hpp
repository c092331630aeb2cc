#pragma once

#include <cstdint>
#include <span>

#include "fabscope/plan/round.hpp"

namespace fabscope::plan {

// Learns how long a healthy connection takes to connect and answer, so that a round need not wait out a dead
// one.
class ProbeTimeout {
 public:
  explicit ProbeTimeout(double full_seconds);

  void learn(std::span<const ConnectionResult> connections);

  [[nodiscard]] double full_seconds() const { return full_seconds_; }
  [[nodiscard]] double short_seconds() const { return short_seconds_; }
  // How many connections one endpoint can be trusted to set up within the full timeout.
  [[nodiscard]] std::uint32_t connections_in_full_timeout() const;

 private:
  double full_seconds_;
  double short_seconds_;
  bool learnt_ = false;
  bool waited_in_full_ = false;
  double slow_probe_seconds_ = 0;
};

}  // namespace fabscope::plan
