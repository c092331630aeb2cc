#pragma once

#include "grouping.hpp"

namespace fabscope::topology {

enum class Support : std::uint8_t {
  chance,  // some grouping of pure noise would fit as well
  faint,   // real, but too small a step or too mixed to be a tier of switches
  clear,
};

struct Evidence {
  Support support = Support::chance;
  double surplus_nats = 0;  // what the grouping explains, less what it costs to state
};

// `nested`: the graph is one of many parts of a larger one, which gives chance as many tries.
Evidence weigh(const LatencyGraph& graph, const FlatFit& flat, const Grouping& grouping, bool nested);

}  // namespace fabscope::topology
