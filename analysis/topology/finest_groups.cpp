#include "finest_groups.hpp"

#include <tuple>

#include "evidence.hpp"

namespace fabscope::topology {
namespace {

struct Split {
  Groups groups;            // of two or more nodes
  std::vector<Node> loose;  // nodes that joined none
  Evidence evidence;
};

Split try_split(const LatencyGraph& graph, const FlatFit& flat, float first_step_us, bool nested) {
  const Grouping grouping = fit_grouping(graph, flat, first_step_us);
  Split split{.evidence = weigh(graph, flat, grouping, nested)};
  for (std::vector<Node>& group : grouping.groups()) {
    if (group.size() == 1) {
      split.loose.push_back(group.front());
    } else {
      split.groups.push_back(std::move(group));
    }
  }
  return split;
}

// Guessing a deep step finds many small groups, and guessing none finds a few large ones.
Split best_split(const LatencyGraph& graph, bool nested) {
  const FlatFit flat = fit_flat(graph);
  Split deep = try_split(graph, flat, flat.depth_us, nested);
  if (deep.evidence.support == Support::clear && deep.loose.empty()) return deep;
  Split shallow = try_split(graph, flat, 0, nested);
  const auto rank = [](const Split& split) {
    return std::tuple(split.evidence.support != Support::chance, split.evidence.surplus_nats);
  };
  return rank(shallow) > rank(deep) ? std::move(shallow) : std::move(deep);
}

// Nodes that share a switch, and nodes that each have their own, differ only by offsets. Offsets are small
// beside a hop, so the raw latencies decide.
bool loose_nodes_share_a_switch(const LatencyGraph& graph, const Split& split) {
  const std::vector<std::uint32_t> group_of = membership(split.groups, graph.size());
  std::vector<float> among;
  std::vector<float> outward;
  std::vector<float> within_groups;
  for (Node node = 0; node < graph.size(); ++node) {
    for (const Edge& edge : graph.row(node)) {
      if (group_of[node] == no_group) {
        (group_of[edge.to] == no_group ? among : outward).push_back(edge.us);
      } else if (group_of[node] == group_of[edge.to]) {
        within_groups.push_back(edge.us);
      }
    }
  }
  if (among.empty()) return false;
  return median_of(among) < (median_of(within_groups) + median_of(outward)) / 2;
}

// A split may stop at any tier, or mix tiers, so each part is searched again.
Groups split_finely(const LatencyGraph& graph, int depth) {
  constexpr int deepest = 8;
  if (graph.size() < 4 || graph.pairs() <= graph.size() || depth > deepest) return {};
  const Split split = best_split(graph, depth > 0);
  if (split.evidence.support == Support::chance) return {};

  Groups parts = split.groups;
  if (!split.loose.empty()) parts.push_back(split.loose);
  const std::vector<LatencyGraph> insides = graph.inside(parts);
  bool supported = split.evidence.support == Support::clear;
  Groups finest;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const std::vector<Node>& part = parts[index];
    Groups finer = split_finely(insides[index], depth + 1);
    supported = supported || !finer.empty();
    for (std::vector<Node>& group : finer) {
      for (Node& node : group) node = part[node];
      finest.push_back(std::move(group));
    }
    if (!finer.empty()) continue;
    if (index < split.groups.size() || loose_nodes_share_a_switch(graph, split)) {
      finest.push_back(part);
    } else {
      for (const Node node : part) finest.push_back({node});
    }
  }
  return supported ? finest : Groups{};
}

}  // namespace

Groups finest_groups(const LatencyGraph& graph) { return split_finely(graph, 0); }

}  // namespace fabscope::topology
