#include "time_marks.hpp"

#include <algorithm>
#include <cmath>

namespace fabscope {
namespace {

// A line through other events may be twice as far out.
constexpr double mark_tolerance_seconds = 0.5;
// The tolerance doubles after so many, which bounds their number in a soak of any length.
constexpr std::uint32_t marks_per_doubling = 8192;

}  // namespace

std::optional<Event> TimeMarks::note(std::uint32_t round, double seconds) {
  if (marks_ == 0) return mark(latest_ = {round, seconds});
  const auto pace_to = [&](double end_seconds) {
    return (end_seconds - marked_.seconds) / (round - marked_.round);
  };
  std::optional<Event> event;
  if (pace_to(seconds) < least_pace_ || pace_to(seconds) > most_pace_) event = mark(latest_);
  const double tolerance_seconds =
      std::ldexp(mark_tolerance_seconds, static_cast<int>(marks_ / marks_per_doubling));
  least_pace_ = std::max(least_pace_, pace_to(seconds - tolerance_seconds));
  most_pace_ = std::min(most_pace_, pace_to(seconds + tolerance_seconds));
  latest_ = {round, seconds};
  return event;
}

Event TimeMarks::mark(Point point) {
  marked_ = point;
  ++marks_;
  least_pace_ = -unbounded;
  most_pace_ = unbounded;
  return {.kind = EventKind::time_mark, .round = point.round, .seconds = point.seconds};
}

}  // namespace fabscope
