#include "condition.hpp"

#include <algorithm>

namespace fabscope::model {

bool Timeline::move_to(double seconds, std::optional<Test> running) {
  std::vector<bool> holding;
  for (const PassingHarm& fault : passing_) holding.push_back(fault.scope.holds(seconds, running));
  if (holding == holding_) return false;
  holding_ = std::move(holding);
  now_ = lasting_;
  for (std::size_t index = 0; index < passing_.size(); ++index) {
    if (!holding_[index]) continue;
    for (const Harm& harm : passing_[index].harms) harm(now_);
  }
  return true;
}

double Timeline::next_recovery_seconds(double after_seconds) const {
  double next_seconds = INFINITY;
  for (const PassingHarm& fault : passing_) {
    const double until_seconds = fault.scope.until_seconds();
    if (until_seconds > after_seconds) next_seconds = std::min(next_seconds, until_seconds);
  }
  return next_seconds;
}

}  // namespace fabscope::model
