#pragma once

#include "cluster_tree.hpp"

namespace fabscope::topology {

enum class Start : std::uint8_t {
  from_nodes,
  from_leaves,  // those of the tree so far, and the nodes that are in none
};

// Builds the clusters by average linkage, given the tree's offsets and noise. Many of them will be chance.
// `noise_scale` is that of the quietest part of the fabric.
void link_clusters(const LatencyGraph& graph, ClusterTree& tree, float noise_scale, Start start);

}  // namespace fabscope::topology
