#include "noise.hpp"

#include "robust.hpp"

namespace fabscope::topology {
namespace {

constexpr float band_ratio = 3;                   // of the offsets at a band's two ends
constexpr std::size_t least_band_residuals = 24;  // a band with fewer takes the noise of all
// A handful of pairs can agree by luck, so they are joined by a few imagined ones of ordinary noise.
constexpr double imagined_pairs = 2;
constexpr double ordinary_noise_share = 0.015;
// A fit can always explain a few pairs by calling the others outliers, so only this share of the pairs that
// it leaves free may lie far out.
constexpr double most_outlier_share = 0.2;
constexpr float tail_in_noise = 2;

constexpr std::size_t least_cluster_residuals = 60;

}  // namespace

NoiseBands::NoiseBands(const LatencyGraph& graph, const std::vector<float>& offset_us)
    : pairs_(graph.pairs()), lowest_us_(graph.lowest_us) {
  const double least_us = std::max<double>(std::ranges::min(offset_us), lowest_us_ / (2.0 * band_ratio));
  for (const float us : offset_us) {
    const double ratio = std::isfinite(us) && us > least_us ? us / least_us : 1;
    band_of_.push_back(static_cast<std::uint32_t>(std::log(ratio) / std::log(band_ratio)));
  }
  residuals_.resize(std::ranges::max(band_of_) + 1);
}

std::vector<float> NoiseBands::take_noise_us(std::size_t parameters) {
  const auto pairs = static_cast<double>(pairs_);
  const double freedom = std::max(0.0, pairs - static_cast<double>(parameters));
  const auto noise_of = [&](std::vector<float>& residuals) {
    const float spread_us = spread_of(residuals);
    const float tail_us = quantile_of(residuals, 1 - most_outlier_share * freedom / pairs) / tail_in_noise;
    const double squares = pairs * std::pow(std::max(spread_us, tail_us), 2) +
                           imagined_pairs * std::pow(ordinary_noise_share * lowest_us_, 2);
    return static_cast<float>(
        std::max<double>(std::sqrt(squares / (freedom + imagined_pairs)), least_noise_share * lowest_us_));
  };
  std::vector<float> all;
  for (const std::vector<float>& band : residuals_) all.insert(all.end(), band.begin(), band.end());
  std::vector<float> band_us(residuals_.size(), noise_of(all));
  for (std::size_t band = 0; band < residuals_.size(); ++band) {
    const std::size_t count = residuals_[band].size();
    if (count >= least_band_residuals && count < all.size()) band_us[band] = noise_of(residuals_[band]);
    residuals_[band].clear();
  }
  std::vector<float> noise_us;
  for (const std::uint32_t band : band_of_) noise_us.push_back(band_us[band]);
  return noise_us;
}

void scale_noise(ClusterTree& tree, std::vector<std::vector<float>>& residuals, float least_scale) {
  std::vector<float> measured(tree.clusters.size());  // 0 for too few residuals
  std::vector<std::vector<float>> of_children(tree.clusters.size());
  for (ClusterId id = 0; id < tree.clusters.size(); ++id) {
    if (residuals[id].size() < least_cluster_residuals) continue;
    measured[id] = std::max(spread_of(residuals[id]), least_scale);
    if (id != tree.root()) of_children[tree.clusters[id].parent].push_back(measured[id]);
  }
  const auto unless_unlike = [](float usual, float own) {
    const bool unlike = own > clear_noise_ratio * usual || clear_noise_ratio * own < usual;
    return own > 0 && unlike ? own : usual;
  };
  std::vector<float> below(tree.clusters.size(), 1);
  for (ClusterId id = tree.clusters.size(); id-- > 0;) {
    Cluster& cluster = tree.clusters[id];
    cluster.noise_scale = unless_unlike(below[cluster.parent], measured[id]);
    // A shorter path is no noisier than a longer one: a cluster that seems so holds others yet to be found.
    cluster.noise_scale = std::min(cluster.noise_scale, tree.clusters[cluster.parent].noise_scale);
    below[id] = unless_unlike(cluster.noise_scale, median_of(of_children[id]));
  }
}

}  // namespace fabscope::topology
