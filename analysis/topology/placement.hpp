#pragma once

#include "cluster_tree.hpp"

namespace fabscope::topology {

// Moves each node to the cluster that its readings fit best. Returns whether any moved.
bool place_nodes(const LatencyGraph& graph, ClusterTree& tree);

// By node: whether it is alone, or in a scrap, only for want of readings that could put it in a full leaf.
std::vector<bool> unplaced_nodes(const LatencyGraph& graph, const ClusterTree& tree);

}  // namespace fabscope::topology
