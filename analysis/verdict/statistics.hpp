#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "fabscope/verdict/summary.hpp"

namespace fabscope::verdict {

inline bool known(double value) { return !std::isnan(value); }

// The value of that rank, without interpolation; NaN for no values. It reorders them.
double quantile_of(std::vector<float>& values, double fraction);
double median_of(std::vector<float> values);
// A robust standard deviation about `centre`.
double spread_of(std::vector<float> values, double centre);

// How unlikely it is, in nats, to see as few as `hits` in `trials` of that chance (Chernoff's bound).
double shortfall_nats(double hits, double trials, double chance);
// How much better two rates fit than one, in nats, where a part has more bad cells than the whole.
double concentration_nats(double part_bad, double part_cells, double all_bad, double all_cells);

// A bounded random sample of a stream, with its exact count and extremes.
class Sample {
 public:
  void add(float value);
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] double quantile(double fraction) const;
  [[nodiscard]] double median() const { return quantile(0.5); }
  [[nodiscard]] Distribution distribution() const;

 private:
  std::vector<float> kept_;
  std::uint64_t count_ = 0;
  std::uint64_t next_kept_ = 0;
  float min_ = no_value;
  float max_ = no_value;
};

// Counts logarithms of ratios, where smaller is better.
class Histogram {
 public:
  void add(float value, int count = 1);
  [[nodiscard]] double total() const { return total_; }
  [[nodiscard]] double count_below(double value) const;
  // The top of the hill that `start` stands on.
  [[nodiscard]] double mode_near(double start) const;
  // A standard deviation from the better side of a mode only, which faults and contention leave alone.
  [[nodiscard]] double spread_below(double mode) const;

 private:
  std::vector<std::int32_t> bins_;
  double total_ = 0;
};

}  // namespace fabscope::verdict
