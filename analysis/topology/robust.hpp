#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

// Statistics that outliers cannot move. They reorder `values`, and give 0 for none.
namespace fabscope::topology {

inline float quantile_of(std::vector<float>& values, double share) {
  if (values.empty()) return 0;
  const auto rank = std::min(values.size() - 1, static_cast<std::size_t>(share * values.size()));
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

inline float median_of(std::vector<float>& values) {
  if (values.empty()) return 0;
  if (values.size() <= 2) return values.front() / 2 + values.back() / 2;
  const float upper = quantile_of(values, 0.5);
  if (values.size() % 2 == 1) return upper;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  return upper / 2 + *std::max_element(values.begin(), middle) / 2;
}

// The standard deviation of residuals around 0, unmoved by up to a quarter of outliers.
inline float spread_of(std::vector<float>& residuals) {
  constexpr float normal_quartile = 1.1503F;  // three quarters of a bell lie this near its mean
  for (float& residual : residuals) residual = std::abs(residual);
  return quantile_of(residuals, 0.75) / normal_quartile;
}

}  // namespace fabscope::topology
