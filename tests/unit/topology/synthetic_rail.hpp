#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "fabscope/core/random.hpp"
#include "fabscope/topology/hierarchy.hpp"

namespace fabscope {

using EndpointGroups = std::vector<std::vector<std::uint32_t>>;

inline double draw_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

// A latency matrix with known groups, made without the fabric model. Endpoints are shuffled among the leaves.
struct SyntheticRail {
  std::vector<std::uint32_t> leaf_sizes;
  std::uint32_t leaves_per_pod = 0;  // 0: no pods
  double step_us = 0.1;
  double noise_us = 0.03;   // standard deviation; both directions of a pair read the same
  double offset_us = 0.05;  // standard deviation
  double uplink_us = 0;     // each leaf's uplinks add up to this much
  double one_way_us = 0;    // each endpoint adds up to this much as a source only
  double outlier_share = 0;
  double measured_share = 1;

  struct Drawn {
    std::size_t endpoints = 0;
    std::vector<LatencySample> samples;
    EndpointGroups leaves;
    EndpointGroups pods;
    std::vector<double> offsets_us;
  };

  [[nodiscard]] Drawn draw(std::uint64_t seed) const {
    Random random(seed);
    std::vector<std::uint32_t> leaf_of;
    std::vector<double> uplinks_us;
    for (std::uint32_t leaf = 0; leaf < leaf_sizes.size(); ++leaf) {
      leaf_of.insert(leaf_of.end(), leaf_sizes[leaf], leaf);
      uplinks_us.push_back(uplink_us * random.uniform());
    }
    random.shuffle(leaf_of);
    const auto pod_of = [&](std::uint32_t at) {
      return leaves_per_pod == 0 ? 0 : leaf_of[at] / leaves_per_pod;
    };

    Drawn drawn{.endpoints = leaf_of.size(), .leaves = EndpointGroups(leaf_sizes.size())};
    std::vector<double> sending_us;
    for (std::uint32_t a = 0; a < leaf_of.size(); ++a) {
      drawn.offsets_us.push_back(offset_us * draw_normal(random));
      sending_us.push_back(one_way_us * random.uniform());
      drawn.leaves[leaf_of[a]].push_back(a);
      drawn.pods.resize(std::max<std::size_t>(drawn.pods.size(), pod_of(a) + 1));
      drawn.pods[pod_of(a)].push_back(a);
      for (std::uint32_t b = 0; b < a; ++b) {
        if (random.uniform() >= measured_share) continue;
        double us = 1 + drawn.offsets_us[a] + drawn.offsets_us[b] + noise_us * draw_normal(random);
        if (leaf_of[a] != leaf_of[b]) us += step_us + uplinks_us[leaf_of[a]] + uplinks_us[leaf_of[b]];
        if (pod_of(a) != pod_of(b)) us += step_us;
        if (random.uniform() < outlier_share) us *= 1 + 10 * random.uniform();
        drawn.samples.push_back({a, b, static_cast<float>(us + sending_us[a])});
        drawn.samples.push_back({b, a, static_cast<float>(us + sending_us[b])});
      }
    }
    std::ranges::sort(drawn.leaves);
    std::ranges::sort(drawn.pods);
    return drawn;
  }
};

}  // namespace fabscope
