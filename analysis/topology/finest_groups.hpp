#pragma once

#include "latency_graph.hpp"

namespace fabscope::topology {

// The finest partition of the graph's nodes that the data clearly supports; no groups if there is none.
Groups finest_groups(const LatencyGraph& graph);

}  // namespace fabscope::topology
