#pragma once

#include "cluster_tree.hpp"

namespace fabscope::topology {

// No reading is better than this share of the lowest. It keeps exact or rounded data from looking noiseless.
inline constexpr float least_noise_share = 0.004F;

// Slow ports may be noisier than the rest, so each band of offsets has its own noise.
class NoiseBands {
 public:
  NoiseBands(const LatencyGraph& graph, const std::vector<float>& offset_us);

  void add(Node a, Node b, float residual_us) {
    residuals_[std::max(band_of_[a], band_of_[b])].push_back(residual_us);
  }
  // Each node's noise, from the residuals added since the last call. Their fit had this many parameters.
  std::vector<float> take_noise_us(std::size_t parameters);

 private:
  std::size_t pairs_;
  float lowest_us_;
  std::vector<std::uint32_t> band_of_;
  std::vector<std::vector<float>> residuals_;
};

// Two estimates of noise differ if one is this many times the other.
inline constexpr float clear_noise_ratio = 2;

// Sets each cluster's noise scale from its residuals, in units of their nodes' noise. It is that of its
// siblings, and theirs that of their parent, unless they clearly differ.
void scale_noise(ClusterTree& tree, std::vector<std::vector<float>>& residuals, float least_scale);

}  // namespace fabscope::topology
