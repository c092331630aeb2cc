#pragma once

#include "latency_graph.hpp"

namespace fabscope::topology {

// A model of a graph: us = offsets[a] + offsets[b] - (step_us if a and b share a group) + noise.
struct Grouping {
  std::vector<std::uint32_t> group_of;  // numbers below the node count
  std::vector<float> offsets;
  float step_us = 0;
  float noise_us = 0;

  [[nodiscard]] float residual(Node node, const Edge& edge) const {
    return edge.us - offsets[node] - offsets[edge.to];
  }
  [[nodiscard]] float expected(Node a, Node b) const { return group_of[a] == group_of[b] ? -step_us : 0.F; }
  [[nodiscard]] Groups groups() const;
};

struct StepGuess {
  float us = 0;
  bool is_least = false;  // no shallower step may form groups later
};

// Starts from one group for each node and a guess of the step, and improves groups, offsets and step in turn.
Grouping fit_grouping(const LatencyGraph& graph, const FlatFit& flat, StepGuess guess);

}  // namespace fabscope::topology
