#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "fabscope/topology/hierarchy.hpp"

namespace fabscope::topology {

using Node = std::uint32_t;

struct Edge {
  Node to = 0;
  float us = 0;
};

// Endpoints that readings connect, with one latency for each measured pair, listed at both ends. Nodes are
// numbered by a hash of their latencies, so nothing that reads the graph can depend on the endpoints' order.
struct LatencyGraph {
  std::vector<std::uint32_t> endpoint_of;  // by node
  std::vector<std::size_t> row_begin{0};
  std::vector<Edge> edges;
  float lowest_us = 0;

  [[nodiscard]] Node size() const { return static_cast<Node>(endpoint_of.size()); }
  [[nodiscard]] std::size_t pairs() const { return edges.size() / 2; }
  [[nodiscard]] std::span<const Edge> row(Node node) const {
    return {edges.data() + row_begin[node], row_begin[node + 1] - row_begin[node]};
  }
  // Calls visit(edge) for the node's edges or, of a long row, for at least `enough` of them, spread evenly.
  template <class Visit>
  void sample_row(Node node, std::size_t enough, Visit&& visit) const {
    const std::span<const Edge> all = row(node);
    const std::size_t stride = std::max<std::size_t>(all.size() / enough, 1);
    for (std::size_t at = node % stride; at < all.size(); at += stride) visit(all[at]);
  }
};

// A graph for each set of endpoints that no reading joins to the others. A pair's latency is the median of
// its samples.
std::vector<LatencyGraph> connected_graphs(std::size_t endpoint_count, std::vector<LatencySample> samples);

}  // namespace fabscope::topology
