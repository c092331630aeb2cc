#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "fabscope/observations/distribution.hpp"

namespace fabscope::observed {

inline bool known(double value) { return !std::isnan(value); }

// The value of that rank, without interpolation; NaN for no values. It reorders them.
double quantile_of(std::vector<float>& values, double fraction);
double median_of(std::vector<float> values);
// Of an even number, the greater of the middle two.
double upper_median_of(std::vector<float> values);
// A robust standard deviation about `centre`.
double spread_of(std::vector<float> values, double centre);

// Jain's index: 1 if all get the same, 1/n if one gets all.
double fairness_of(const std::vector<float>& rates);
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
  void add(float value);
  // The top of the hill that `start` stands on.
  [[nodiscard]] double mode_near(double start) const;
  // A standard deviation from the better side of a mode only, which faults and contention leave alone.
  [[nodiscard]] double spread_below(double mode) const;

 private:
  [[nodiscard]] double count_below(double value) const;

  std::vector<std::int32_t> bins_;
};

}  // namespace fabscope::observed
