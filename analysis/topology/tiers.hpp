#pragma once

#include "cluster_tree.hpp"

namespace fabscope::topology {

struct Tiers {
  // Finest first, each node's group. The numbers are arbitrary, and a node alone has its own.
  std::vector<std::vector<std::uint32_t>> group_of;
  std::vector<float> port_us;  // by node: what its own port adds to a latency, plus a constant
};

// Finds the top of the fabric, which the clusters leave open, and counts the tiers of switches below it.
Tiers tiers_of(const ClusterTree& tree);

}  // namespace fabscope::topology
