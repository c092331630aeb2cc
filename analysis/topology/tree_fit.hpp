#pragma once

#include "cluster_tree.hpp"

namespace fabscope::topology {

// The clusters that the readings prove, whatever the nodes' offsets.
ClusterTree fit_tree(const LatencyGraph& graph);

}  // namespace fabscope::topology
