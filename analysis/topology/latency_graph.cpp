#include "latency_graph.hpp"

#include <cmath>
#include <numeric>

namespace fabscope::topology {
namespace {

bool usable(const LatencySample& sample, std::size_t node_count) {
  return sample.a != sample.b && sample.a < node_count && sample.b < node_count && sample.latency_us > 0 &&
         std::isfinite(sample.latency_us);
}

// One sample for each pair, with a < b.
std::vector<LatencySample> merge_repeats(std::size_t node_count, std::span<const LatencySample> samples) {
  std::vector<std::size_t> begin(node_count + 1);
  for (const LatencySample& sample : samples) {
    if (usable(sample, node_count)) ++begin[std::min(sample.a, sample.b) + 1];
  }
  std::partial_sum(begin.begin(), begin.end(), begin.begin());
  std::vector<Edge> by_lower_end(begin.back());
  std::vector<std::size_t> fill = begin;
  for (const LatencySample& sample : samples) {
    if (!usable(sample, node_count)) continue;
    by_lower_end[fill[std::min(sample.a, sample.b)]++] = {std::max(sample.a, sample.b), sample.latency_us};
  }

  std::vector<LatencySample> merged;
  std::vector<std::vector<float>> readings(node_count);
  for (Node node = 0; node < node_count; ++node) {
    const std::size_t first_of_node = merged.size();
    for (std::size_t at = begin[node]; at < begin[node + 1]; ++at) {
      const Edge& edge = by_lower_end[at];
      if (readings[edge.to].empty()) merged.push_back({node, edge.to, 0});
      readings[edge.to].push_back(edge.us);
    }
    for (std::size_t at = first_of_node; at < merged.size(); ++at) {
      merged[at].latency_us = median_of(readings[merged[at].b]);
      readings[merged[at].b].clear();
    }
  }
  return merged;
}

// A start for polishing that outliers cannot move, from a bounded number of each node's edges.
void move_offsets_to_medians(const LatencyGraph& graph, std::vector<float>& offsets) {
  constexpr std::size_t enough = 32;
  std::vector<float> residuals;
  for (Node node = 0; node < graph.size(); ++node) {
    const std::span<const Edge> row = graph.row(node);
    residuals.clear();
    for (std::size_t at = 0; at < row.size(); at += (row.size() / enough) | 1U) {
      residuals.push_back(row[at].us - offsets[node] - offsets[row[at].to]);
    }
    offsets[node] += median_of(residuals);
  }
}

void measure_residuals(const LatencyGraph& graph, FlatFit& fit) {
  std::vector<float> residuals;
  graph.sample_edges([&](Node node, const Edge& edge) {
    residuals.push_back(edge.us - fit.offsets[node] - fit.offsets[edge.to]);
  });
  // Even groups of two make one pair in every size() - 1 a close one.
  fit.depth_us = std::max(0.F, -quantile_of(residuals, std::max(0.5 / graph.size(), 0.0005)));
  fit.spread_us = spread_of(residuals);
  fit.limit_us = std::max({fit.depth_us, 3 * fit.spread_us, least_noise_share * fit.typical_us});
}

}  // namespace

float quantile_of(std::vector<float>& values, double share) {
  if (values.empty()) return 0;
  const auto rank = std::min(values.size() - 1, static_cast<std::size_t>(share * values.size()));
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

float median_of(std::vector<float>& values) {
  if (values.empty()) return 0;
  if (values.size() <= 2) return values.front() / 2 + values.back() / 2;
  const float upper = quantile_of(values, 0.5);
  if (values.size() % 2 == 1) return upper;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  return upper / 2 + *std::max_element(values.begin(), middle) / 2;
}

float spread_of(std::vector<float>& residuals) {
  constexpr float normal_quartile =
      1.1503F;  // three quarters of a normal distribution lie this near its mean
  for (float& residual : residuals) residual = std::abs(residual);
  return quantile_of(residuals, 0.75) / normal_quartile;
}

std::vector<std::uint32_t> membership(const Groups& groups, std::size_t node_count) {
  std::vector<std::uint32_t> group_of(node_count, no_group);
  for (std::uint32_t group = 0; group < groups.size(); ++group) {
    for (const Node node : groups[group]) group_of[node] = group;
  }
  return group_of;
}

LatencyGraph::LatencyGraph(std::size_t node_count, std::span<const LatencySample> samples)
    : row_begin_(node_count + 1) {
  const std::vector<LatencySample> merged = merge_repeats(node_count, samples);
  for (const LatencySample& pair : merged) {
    ++row_begin_[pair.a + 1];
    ++row_begin_[pair.b + 1];
  }
  std::partial_sum(row_begin_.begin(), row_begin_.end(), row_begin_.begin());
  edges_.resize(row_begin_.back());
  std::vector<std::size_t> fill = row_begin_;
  for (const LatencySample& pair : merged) {
    edges_[fill[pair.a]++] = {pair.b, pair.latency_us};
    edges_[fill[pair.b]++] = {pair.a, pair.latency_us};
  }
}

std::vector<LatencyGraph> LatencyGraph::inside(const Groups& parts) const {
  const std::vector<std::uint32_t> part_of = membership(parts, size());
  std::vector<Node> place(size());
  for (const std::vector<Node>& part : parts) {
    for (Node at = 0; at < part.size(); ++at) place[part[at]] = at;
  }
  std::vector<LatencyGraph> graphs;
  for (const std::vector<Node>& part : parts) {
    LatencyGraph graph;
    graph.nodes_are_groups_ = nodes_are_groups_;
    graph.hidden_noise_us_ = hidden_noise_us_;
    for (const Node node : part) {
      for (const Edge& edge : row(node)) {
        if (part_of[edge.to] == part_of[node]) graph.edges_.push_back({place[edge.to], edge.us});
      }
      graph.row_begin_.push_back(graph.edges_.size());
    }
    graphs.push_back(std::move(graph));
  }
  return graphs;
}

LatencyGraph LatencyGraph::between(const Groups& groups) const {
  // What the members of a group have in common stays in: it is the group's own offset.
  std::vector<float> offsets = fit_flat(*this).offsets;
  std::vector<float> values;
  for (const std::vector<Node>& group : groups) {
    values.clear();
    for (const Node node : group) values.push_back(offsets[node]);
    const float common = median_of(values);
    for (const Node node : group) offsets[node] -= common;
  }

  const std::vector<std::uint32_t> group_of = membership(groups, size());
  const auto crosses = [&](Node node, const Edge& edge) {
    return group_of[node] < group_of[edge.to] && group_of[edge.to] != no_group;
  };
  const auto adjusted = [&](Node node, const Edge& edge) {
    return edge.us - offsets[node] - offsets[edge.to];
  };
  std::vector<LatencySample> samples;
  for (Node node = 0; node < size(); ++node) {
    for (const Edge& edge : row(node)) {
      if (crosses(node, edge)) samples.push_back({group_of[node], group_of[edge.to], adjusted(node, edge)});
    }
  }
  LatencyGraph graph(groups.size(), samples);

  values.clear();
  sample_edges([&](Node node, const Edge& edge) {
    if (!crosses(node, edge)) return;
    const std::span<const Edge> blocks = graph.row(group_of[node]);
    const auto block = std::ranges::find(blocks, group_of[edge.to], &Edge::to);
    if (block != blocks.end()) values.push_back(adjusted(node, edge) - block->us);
  });
  graph.nodes_are_groups_ = true;
  graph.hidden_noise_us_ = std::hypot(hidden_noise_us_, spread_of(values));
  return graph;
}

FlatFit fit_flat(const LatencyGraph& graph) {
  FlatFit fit;
  std::vector<float> values;
  graph.sample_edges([&](Node /*node*/, const Edge& edge) { values.push_back(edge.us); });
  fit.typical_us = median_of(values);
  fit.offsets.assign(graph.size(), fit.typical_us / 2);
  move_offsets_to_medians(graph, fit.offsets);
  move_offsets_to_medians(graph, fit.offsets);
  // Means, not medians, from here: around the mean every group lies below 0, even one that holds most nodes.
  for (int pass = 0; pass < 3; ++pass) {
    measure_residuals(graph, fit);
    polish_offsets(graph, fit.offsets, fit.limit_us, [](Node /*a*/, Node /*b*/) { return 0.F; });
  }
  measure_residuals(graph, fit);
  return fit;
}

}  // namespace fabscope::topology
