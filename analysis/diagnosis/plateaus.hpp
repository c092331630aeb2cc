#pragma once

#include <array>

#include "course.hpp"

namespace fabscope::diagnosis {

// A slow port holds every flow to one rate, unless a collision holds it lower still. So its readings stay on
// a plateau, with none better in between. That shows even where collisions often cost as much.
class Plateaus {
 public:
  struct Found {
    const Streak* streak = nullptr;
    double nats = 0;
    double better_gbps = 0;  // the mean of the readings above it
  };

  static constexpr std::size_t steps = 68;

  // `level` is the shortfall from the port's own rate, as a logarithm. No collision slows a `quiet` pair.
  void add(std::uint32_t round, Member partner, float level, float gbps, bool quiet);
  // The one that is least likely if the port's readings come in a random order.
  [[nodiscard]] Found most_surprising() const;

 private:
  struct Plateau {
    Streak streak;
    std::uint32_t quiet = 0;  // of its readings
  };
  struct Step {
    std::array<std::uint32_t, 2> readings{};  // of other pairs, and of quiet ones
    double gbps_sum = 0;
    Plateau current;  // on this step and the next
    Plateau longest;
  };

  [[nodiscard]] double readings_before(std::size_t step, bool quiet) const;

  std::array<Step, steps> steps_;
  std::size_t open_steps_ = 0;  // beyond these, no streak is under way
  std::int64_t last_round_ = -1;
};

}  // namespace fabscope::diagnosis
