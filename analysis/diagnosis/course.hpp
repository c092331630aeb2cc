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

  // NaN if it has no other readings.
  [[nodiscard]] double mean_beside(const Streak& streak) const {
    return readings > streak.length ? (value_sum - streak.value_sum) / (readings - streak.length) : no_value;
  }
};

// How many of a rail's readings were poor, round by round.
class PoorShares {
 public:
  // In the order of the rounds.
  void add(std::uint32_t round, bool poor) {
    if (sums_.back().round < round) sums_.push_back({round, sums_.back().poor, sums_.back().all});
    sums_.back().poor += poor ? 1 : 0;
    ++sums_.back().all;
  }

  // Among the readings of the streak's rounds, but for `own` poor ones. NaN if there are no others.
  [[nodiscard]] double poor_share_beside(const Streak& streak, double own) const {
    const Sum& before = *std::prev(std::ranges::lower_bound(sums_, streak.rounds[0], {}, &Sum::round));
    const Sum& after = *std::prev(std::ranges::upper_bound(sums_, streak.rounds[1], {}, &Sum::round));
    const double others = after.all - before.all - own;
    return others > 0 ? (after.poor - before.poor - own) / others : no_value;
  }

 private:
  struct Sum {
    std::int64_t round = -1;
    double poor = 0;  // up to its end
    double all = 0;
  };

  std::vector<Sum> sums_{Sum{-1, 0, 0}};
};

// The readings of pairs that no collision slows.
struct Uncrowded {
  std::vector<bool> holds;                      // by cell
  std::array<std::vector<Course>, 2> courses;   // by side and member
  std::array<double, rungs.size()> poor_share;  // on the whole rail
  PoorShares by_round;

  Uncrowded(std::size_t cells, std::size_t members) : holds(cells), poor_share() {
    courses.fill(std::vector<Course>(members));
  }

  void add(const PairTable& pairs, Cell cell, std::uint32_t round, float level, float value) {
    if (!holds[cell]) return;
    for (const int side : {0, 1})
      courses[side][pairs.end(cell, side)].add(round, pairs.end(cell, 1 - side), level, value);
    by_round.add(round, level > rungs[1]);
  }

  void find_poor_shares() {
    for (std::size_t rung = 0; rung < rungs.size(); ++rung) {
      double poor = 0;
      double all = 0;
      for (const Course& course : courses[0]) poor += course.beyond[rung].all.length, all += course.readings;
      poor_share[rung] = std::fmax(threshold::disturbed_share, poor / all);
    }
  }

  // However crowded the uplinks are, a poor reading of such a pair is as rare as on the whole rail. That is
  // less rare while a slow port holds others back.
  [[nodiscard]] double surprise_nats(Member member, int side, const Streak& streak, std::size_t rung) const {
    // A soak has so many rounds that as many stalls as confirm a fault do come in a row.
    if (streak.length <= threshold::confirming_rounds) return 0;
    const Streak& back = courses[1 - side][member].beyond[rung].longest;
    const bool both_ways = back.covers((streak.rounds[0] + streak.rounds[1]) / 2);
    const double own = streak.length + (both_ways ? std::min(back.length, streak.length) : 0);
    return streak.length * -std::log(std::fmax(poor_share[rung], by_round.poor_share_beside(streak, own)));
  }
};

// That so many rounds in a row are all among the port's poor ones.
inline double streak_nats(double length, double poor, double rounds) {
  double nats = 0;
  for (double taken = 0; taken < length; ++taken) nats -= std::log((poor - taken) / (rounds - taken));
  return nats;
}

}  // namespace fabscope::diagnosis
