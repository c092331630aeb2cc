#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "fabscope/core/run.hpp"

namespace fabscope {

// Picks the few rounds from whose times all others follow by straight lines (swinging-door compression).
class TimeMarks {
 public:
  // Takes each round as it ends. A mark is of the first round, or of the one before this.
  std::optional<Event> note(std::uint32_t round, double seconds);

 private:
  struct Point {
    std::uint32_t round = 0;
    double seconds = 0;
  };
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  Event mark(Point point);

  Point marked_;
  Point latest_;
  std::uint32_t marks_ = 0;
  // In seconds a round: the lines from marked_ that pass close to every round since.
  double least_pace_ = -unbounded;
  double most_pace_ = unbounded;
};

}  // namespace fabscope
