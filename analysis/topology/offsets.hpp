#pragma once

#include "latency_graph.hpp"

namespace fabscope::topology {

// Each node's latency to a point near the middle of the fabric, before any cluster is known. With these
// taken out, a pair that crosses the middle reads 0 and a nearer pair reads less.
std::vector<float> offsets_from_the_middle(const LatencyGraph& graph);

}  // namespace fabscope::topology
