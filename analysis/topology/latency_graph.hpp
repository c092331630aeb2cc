#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "fabscope/topology/hierarchy.hpp"

namespace fabscope::topology {

using Node = std::uint32_t;
using Groups = std::vector<std::vector<Node>>;

struct Edge {
  Node to = 0;
  float us = 0;
};

// One latency for each measured pair of nodes, listed at both ends. A node is an endpoint, or a whole group.
class LatencyGraph {
 public:
  // A pair's latency is the median of its samples.
  LatencyGraph(std::size_t node_count, std::span<const LatencySample> samples);

  [[nodiscard]] Node size() const { return static_cast<Node>(row_begin_.size() - 1); }
  [[nodiscard]] std::size_t pairs() const { return edges_.size() / 2; }
  [[nodiscard]] std::span<const Edge> row(Node node) const {
    return {edges_.data() + row_begin_[node], row_begin_[node + 1] - row_begin_[node]};
  }
  [[nodiscard]] bool nodes_are_groups() const { return nodes_are_groups_; }
  // Where nodes are groups: how far pairs of endpoints scatter around their edge's latency.
  [[nodiscard]] double hidden_noise_us() const { return hidden_noise_us_; }

  // The graph inside each part, whose nodes are numbered by their place in it.
  [[nodiscard]] std::vector<LatencyGraph> inside(const Groups& parts) const;
  // The graph whose nodes are the groups.
  [[nodiscard]] LatencyGraph between(const Groups& groups) const;

  // Calls visit(node, edge) for every edge or, in a large graph, for enough of them to take quantiles from.
  template <class Visit>
  void sample_edges(Visit&& visit) const {
    constexpr std::size_t enough = 8000;
    const std::size_t stride = (edges_.size() / enough) | 1U;
    std::size_t at = 0;
    for (Node node = 0; node < size(); ++node) {
      for (; at < row_begin_[node + 1]; at += stride) visit(node, edges_[at]);
    }
  }

 private:
  LatencyGraph() = default;

  std::vector<std::size_t> row_begin_{0};
  std::vector<Edge> edges_;
  bool nodes_are_groups_ = false;
  double hidden_noise_us_ = 0;
};

// These reorder `values`, and give 0 for none.
float median_of(std::vector<float>& values);
float quantile_of(std::vector<float>& values, double share);
// The standard deviation of residuals around 0, unmoved by up to a quarter of outliers.
float spread_of(std::vector<float>& residuals);

// Each node's group, or no_group.
std::vector<std::uint32_t> membership(const Groups& groups, std::size_t node_count);

// Moves each offset by the mean of its residuals, us - offsets - expected(node, other), each cut to
// `limit_us`.
template <class Expected>
void polish_offsets(const LatencyGraph& graph, std::vector<float>& offsets, float limit_us,
                    Expected&& expected) {
  for (Node node = 0; node < graph.size(); ++node) {
    const std::span<const Edge> row = graph.row(node);
    if (row.empty()) continue;
    float sum = 0;
    for (const Edge& edge : row) {
      const float residual = edge.us - offsets[node] - offsets[edge.to] - expected(node, edge.to);
      sum += std::min(std::max(residual, -limit_us), limit_us);
    }
    offsets[node] += sum / static_cast<float>(row.size());
  }
}

// The best that offsets alone can do: us = offsets[a] + offsets[b] + residual.
struct FlatFit {
  std::vector<float> offsets;
  float typical_us = 0;
  float spread_us = 0;
  float depth_us = 0;  // how far below 0 the lowest residuals lie, as the closest neighbours' would
  float limit_us = 0;  // larger residuals are outliers
};
FlatFit fit_flat(const LatencyGraph& graph);

// No timer is better than this share of a latency. It keeps exact or rounded data from looking noiseless.
inline constexpr float least_noise_share = 0.001F;

}  // namespace fabscope::topology
