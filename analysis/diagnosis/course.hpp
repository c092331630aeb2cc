#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "field.hpp"

// One part's readings through a soak, kept as its streaks of poor ones.
namespace fabscope::diagnosis {

// Shortfalls, as logarithms. A streak beyond one rung is set against the port's rounds beyond a lower one, so
// that a slow drift across a rung makes no streak.
// They are close enough to tell a fifth of the rate from the quarter that collisions leave.
inline constexpr auto rungs = [] {
  std::array<float, 34> levels{};
  for (std::size_t rung = 0; rung < levels.size(); ++rung) levels[rung] = 0.08F + 0.1F * rung;
  return levels;
}();

inline std::size_t rung_of(double share) {
  return std::ranges::lower_bound(rungs, -std::log(share) - 0.05) - rungs.begin();
}

struct Streak {
  std::uint32_t length = 0;
  std::array<std::uint32_t, 2> rounds{};
  double value_sum = 0;
  Member partner = 0;
  bool one_partner = true;

  void add(std::uint32_t round, Member other, float value) {
    if (length++ == 0) rounds[0] = round, partner = other;
    rounds[1] = round;
    value_sum += value;
    one_partner = one_partner && other == partner;
  }

  [[nodiscard]] bool covers(std::uint32_t round) const { return round >= rounds[0] && round <= rounds[1]; }
};

// One direction of one port, or a part between ports.
struct Course {
  struct Rung {
    Streak current;
    Streak longest;
    Streak all;  // not in a row
  };

  std::uint32_t readings = 0;
  std::uint32_t first_round = 0;
  std::int64_t last_round = -1;
  double value_sum = 0;
  std::array<Rung, rungs.size()> beyond;

  void add(std::uint32_t round, Member partner, float level, float value) {
    if (std::exchange(last_round, round) == round) return;
    if (readings++ == 0) first_round = round;
    value_sum += value;
    for (std::size_t rung = 0; rung < rungs.size(); ++rung) {
      Rung& own = beyond[rung];
      if (level <= rungs[rung]) {
        if (own.current.length == 0) break;
        own.current = {};
        continue;
      }
      own.current.add(round, partner, value);
      own.all.add(round, partner, value);
      if (own.current.length > own.longest.length) own.longest = own.current;
    }
  }
};

// That so many rounds in a row are all among the port's poor ones.
inline double streak_nats(double length, double poor, double rounds) {
  double nats = 0;
  for (double taken = 0; taken < length; ++taken) nats -= std::log((poor - taken) / (rounds - taken));
  return nats;
}

}  // namespace fabscope::diagnosis
