#pragma once

#include "cluster_tree.hpp"

namespace fabscope::topology {

// For each cluster, its step over the least that would prove it: below 1 it may be chance, or is too shallow
// for a tier of switches. `route_noise_us` is how far whole blocks of pairs stray together.
std::vector<float> support_of_clusters(const ClusterTree& tree, float route_noise_us);

// The clusters with less support than `bar`, but for those that may gain some once the others have gone.
std::vector<bool> weakest_clusters(const ClusterTree& tree, const std::vector<float>& support, float bar);

}  // namespace fabscope::topology
