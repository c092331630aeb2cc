#pragma once

#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "fabscope/plan/round.hpp"

namespace fabscope {

// Bounds what a soak stores, by choosing rows and never by merging them. While rows come faster than they may
// be stored, it keeps whole rounds at even intervals, and between them the failures and each port's poor
// readings in a row, the worst first.
class SoakThinning {
 public:
  // `run` must outlive it. The soak's time is up at `end_seconds`.
  SoakThinning(const RunInfo& run, std::uint64_t most_rows, double end_seconds);

  // Replaces the result's rows by those to store now, which are in order and may be of earlier rounds. The
  // first pass stays whole, and so do the pairs that are made up for after the end.
  void thin(RoundResult& result, double seconds);
  // What is still to be stored.
  std::vector<Measurement> release_all() { return release(held_.size()); }

 private:
  // One direction of one port, in one test and size.
  struct Course {
    float usual_level = no_value;  // a running median of the logarithm; more is worse
    float shortfall = 0;           // the sum over its poor readings in a row
    std::uint32_t poor_readings = 0;
    std::int64_t last_poor = -1;  // counting all rows ever held
  };
  struct Held {
    Measurement row;
    bool kept = false;
    std::array<float, 2> severity{};               // by end
    std::array<std::int64_t, 2> previous{-1, -1};  // the poor reading before it
  };
  using Series = std::tuple<Test, std::uint32_t, Load, Memory>;

  std::size_t series_of(const Measurement& row);
  // Returns whether it is a sound reading for both ends.
  bool follow(Held& held, std::size_t series);
  void hold(const RoundResult& result);
  std::vector<Measurement> release(std::size_t count);

  const RunInfo& run_;
  double rows_per_second_;
  double end_seconds_;
  bool past_first_pass_ = false;
  bool thinning_ = false;
  double last_seconds_ = 0;
  double released_seconds_ = 0;
  // Rows that may still be stored.
  double round_credit_;
  double trouble_credit_ = 0;
  std::int64_t last_round_ = -1;
  bool keeps_round_ = true;

  std::vector<Series> series_;
  std::vector<std::vector<Course>> courses_;  // by series, then endpoint and end
  std::vector<Held> held_;
  std::int64_t first_held_ = 0;
};

}  // namespace fabscope
