#pragma once

#include <algorithm>
#include <cstddef>

namespace fabscope::plan {

// Decides when rounds stop waiting the full timeout for flows that stall. A few stalls are worth waiting for,
// since their rows are the evidence of an outage. A path that keeps stalling would cost that in every round.
class StallTimeout {
 public:
  [[nodiscard]] bool is_short() const { return stalled_rounds_ > limit_; }

  void note_round(bool stalled) {
    stalled_rounds_ = std::min(stalled_rounds_ * fading + (stalled ? 1 : 0), 2 * limit_);
  }

  // Where most pairs only needed longer, as on a lossy fabric, the short timeout saves nothing.
  void note_retries(std::size_t passed, std::size_t failed) {
    if (passed <= failed) return;
    stalled_rounds_ = 0;
    limit_ = std::min(2 * limit_, highest_limit);
  }

 private:
  static constexpr double fading = 0.998;  // a round: one stall in a hundred rounds still adds up
  static constexpr double highest_limit = 64;

  double stalled_rounds_ = 0;
  double limit_ = 4;
};

}  // namespace fabscope::plan
