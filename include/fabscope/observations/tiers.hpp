#pragma once

#include <cstdint>
#include <vector>

#include "fabscope/fabric/fabric.hpp"

namespace fabscope::observed {

// By node: 1 for a leaf, 2 for the switches next above the leaves, and so on; 0 for other nodes. A spine with
// a few hosts of its own is no leaf, and a leaf needs none. In a torus or a dragonfly every switch is one.
std::vector<std::uint32_t> switch_tiers(const Fabric& fabric);

// By node: the first of the spines that share most of their leaves, for those spines and leaves. A leaf under
// several pods is one of its own. no_node for other nodes.
std::vector<NodeId> switch_pods(const Fabric& fabric, const std::vector<std::uint32_t>& tiers);

}  // namespace fabscope::observed
