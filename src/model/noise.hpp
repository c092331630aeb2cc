#pragma once

#include <algorithm>
#include <cmath>

#include "fabscope/core/random.hpp"

namespace fabscope::model {

class Noise {
 public:
  Noise(std::uint64_t seed, double outlier_share) : random_(seed), outlier_share_(outlier_share) {}

  // Mean 0 and standard deviation 1, with heavy tails: one draw in 32 is three times as wide.
  double scatter() {
    const std::uint64_t bits = random_.next();
    // Twelve uniform draws of four bits add up to a bell that reaches 5.6 standard deviations.
    int sum = 0;
    for (int shift = 0; shift < 48; shift += 4) sum += static_cast<int>(bits >> shift & 15);
    const double dither = static_cast<double>(bits >> 48 & 2047) / 2048 - 0.5;
    const double bell = (sum - 90 + dither) / 15.97;
    constexpr double narrow = 0.8944;  // 1 / sqrt(31/32 + 9/32)
    return bell * (bits >> 59 == 0 ? 3 * narrow : narrow);
  }
  // 1, or in a rare disturbed reading how many times worse it is: Pareto, from 1.1 to about 30.
  double disturbance() {
    if (random_.uniform() >= outlier_share_) return 1;
    return 1.1 / std::sqrt(1.001 - random_.uniform());
  }
  // How many rare events happen where `mean` are expected: Poisson, or its bell where they are many.
  double count(double mean) {
    constexpr double many = 30;
    if (mean >= many) return std::max(0.0, std::round(mean + std::sqrt(mean) * scatter()));
    double events = 0;
    for (double left = mean + std::log1p(-uniform()); left > 0; left += std::log1p(-uniform())) ++events;
    return events;
  }
  double uniform() { return random_.uniform(); }

 private:
  Random random_;
  double outlier_share_;
};

}  // namespace fabscope::model
