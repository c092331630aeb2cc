#include "finest_groups.hpp"

#include <cmath>
#include <tuple>

#include "evidence.hpp"

namespace fabscope::topology {
namespace {

struct Split {
  Groups groups;            // of two or more nodes
  std::vector<Node> loose;  // nodes that joined none
  Evidence evidence;
};

Split try_split(const LatencyGraph& graph, const FlatFit& flat, StepGuess guess, bool nested) {
  const Grouping grouping = fit_grouping(graph, flat, guess);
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

// The search ends near where it starts, so it starts from several guesses of the step: the depth of the
// lowest pairs finds many small groups, none finds a few large ones, and far beyond the noise finds a rare
// one.
Split best_split(const LatencyGraph& graph, bool nested) {
  const FlatFit flat = fit_flat(graph);
  const bool cheap = graph.size() <= 128;
  Split best = try_split(graph, flat, {flat.depth_us}, nested);
  if (!cheap && best.evidence.support == Support::clear && best.loose.empty()) return best;
  std::vector<StepGuess> guesses{{0}, {8 * flat.spread_us, true}};
  if (cheap) guesses.push_back({flat.depth_us / 2});
  const auto rank = [](const Split& split) {
    return std::tuple(split.evidence.support, split.evidence.surplus_nats);
  };
  for (const StepGuess guess : guesses) {
    Split other = try_split(graph, flat, guess, nested);
    if (rank(other) > rank(best)) best = std::move(other);
  }
  return best;
}

// Nodes that share a switch, and nodes that each have their own, differ only by offsets. Offsets are small
// beside a hop, so the raw latencies decide.
bool loose_nodes_share_a_switch(const LatencyGraph& graph, const Split& split) {
  // Nobody gives most hosts a switch each.
  if (!graph.nodes_are_groups() && 2 * split.loose.size() > graph.size()) return true;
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

// A group whose step is much shallower than the others' crumbles into loose nodes and a few scraps.
void gather_scraps(const LatencyGraph& graph, Split& split) {
  const std::size_t typical =
      split.groups.empty() ? 0 : (graph.size() - split.loose.size()) / split.groups.size();
  std::size_t largest_scrap = std::min(split.loose.size() / 2, typical / 3);
  // Among mostly loose nodes, a group of two is one low reading.
  const auto is_larger = [](const std::vector<Node>& group) { return group.size() > 2; };
  if (2 * split.loose.size() > graph.size() && std::ranges::any_of(split.groups, is_larger)) {
    largest_scrap = std::max<std::size_t>(largest_scrap, 2);
  }
  std::erase_if(split.groups, [&](const std::vector<Node>& group) {
    if (group.size() <= largest_scrap) split.loose.insert(split.loose.end(), group.begin(), group.end());
    return group.size() <= largest_scrap;
  });
}

// A split may stop at any tier, or mix tiers, so each part is searched again.
Groups split_finely(const LatencyGraph& graph, int depth) {
  constexpr int deepest = 8;
  if (graph.size() < 4 || graph.pairs() <= graph.size() || depth > deepest) return {};
  Split split = best_split(graph, depth > 0);
  if (split.evidence.support == Support::chance) return {};
  gather_scraps(graph, split);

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

// The median latency from these nodes to each group; NaN where too few pairs were measured.
std::vector<float> latency_to_groups(const LatencyGraph& graph, const std::vector<Node>& nodes,
                                     const std::vector<std::uint32_t>& group_of, std::size_t groups) {
  std::vector<std::vector<float>> readings(groups);
  for (const Node node : nodes) {
    for (const Edge& edge : graph.row(node)) readings[group_of[edge.to]].push_back(edge.us);
  }
  std::vector<float> medians;
  for (std::vector<float>& values : readings) medians.push_back(values.size() < 4 ? NAN : median_of(values));
  return medians;
}

// The search can stop with a few nodes beside their leaf, their offsets having soaked up the step. Against
// other groups offsets cancel: a scrap joins its nearest leaf if it is as much nearer to it as the members
// are.
void return_scraps(const LatencyGraph& graph, Groups& groups) {
  constexpr std::size_t most_scraps = 32;
  const std::size_t typical = graph.size() / groups.size();
  const auto is_scrap = [&](const std::vector<Node>& group) { return group.size() * 3 <= typical + 1; };
  if (static_cast<std::size_t>(std::ranges::count_if(groups, is_scrap)) > most_scraps) return;
  const std::vector<std::uint32_t> group_of = membership(groups, graph.size());
  const auto latency_from = [&](std::size_t group) {
    return latency_to_groups(graph, groups[group], group_of, groups.size());
  };
  for (std::size_t scrap = 0; scrap < groups.size(); ++scrap) {
    if (!is_scrap(groups[scrap])) continue;
    const std::vector<float> own = latency_from(scrap);
    std::vector<std::size_t> nearest;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      if (!is_scrap(groups[group]) && !std::isnan(own[group])) nearest.push_back(group);
    }
    if (nearest.size() < 2) continue;
    std::ranges::sort(nearest, {}, [&](std::size_t group) { return own[group]; });
    const std::size_t leaf = nearest[0];
    const std::vector<float> members = latency_from(leaf);
    const std::vector<float> next = latency_from(nearest[1]);
    const float step_us = (next[leaf] - next[nearest[1]] - members[leaf] + members[nearest[1]]) / 2;
    std::vector<float> offsets;
    for (const std::size_t other : nearest) {
      if (other != leaf && !std::isnan(members[other])) offsets.push_back(own[other] - members[other]);
    }
    if (offsets.empty() || !(own[leaf] - members[leaf] - median_of(offsets) < 0.5F * step_us)) continue;
    std::ranges::copy(groups[scrap], std::back_inserter(groups[leaf]));
    groups[scrap].clear();
  }
  std::erase_if(groups, [](const std::vector<Node>& group) { return group.empty(); });
}

}  // namespace

Groups finest_groups(const LatencyGraph& graph) {
  Groups groups = split_finely(graph, 0);
  if (groups.size() > 2 && !graph.nodes_are_groups()) return_scraps(graph, groups);
  return groups;
}

}  // namespace fabscope::topology
