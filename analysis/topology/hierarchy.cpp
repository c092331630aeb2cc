#include "fabscope/topology/hierarchy.hpp"

#include <map>

#include "placement.hpp"
#include "robust.hpp"
#include "tiers.hpp"
#include "tree_fit.hpp"

namespace fabscope {
namespace {

using topology::Edge;
using topology::LatencyGraph;
using topology::median_of;
using topology::Node;

struct Island {
  topology::Tiers tiers;
  std::vector<bool> unplaced;
};

// An island without levels of its own could lie anywhere; one with fewer is a group above its last.
Level level_of(std::size_t level, std::size_t endpoint_count, const std::vector<LatencyGraph>& graphs,
               const std::vector<Island>& islands) {
  using Name = std::pair<std::size_t, std::uint32_t>;
  std::map<std::uint32_t, Name> name_of_endpoint;
  for (std::size_t island = 0; island < islands.size(); ++island) {
    const auto& group_of = islands[island].tiers.group_of;
    for (Node node = 0; node < graphs[island].size(); ++node) {
      if (group_of.empty() || islands[island].unplaced[node]) continue;
      name_of_endpoint[graphs[island].endpoint_of[node]] = {
          island, level < group_of.size() ? group_of[level][node] : 0};
    }
  }
  Level result{.group_of = std::vector<std::uint32_t>(endpoint_count, no_group)};
  std::map<Name, std::uint32_t> numbers;
  for (const auto& [endpoint, name] : name_of_endpoint) {
    result.group_of[endpoint] = numbers.try_emplace(name, numbers.size()).first->second;
  }
  result.group_count = numbers.size();
  return result;
}

// Keeps every n-th pair of a class, with n growing, so that a quantile costs the same however many there are.
struct ClassSample {
  static constexpr std::size_t capacity = 15000;
  static constexpr std::size_t thinning = 3;

  void add(const LatencySample& pair) {
    if (seen++ != next) return;
    kept.push_back(pair);
    if (kept.size() == capacity) {
      for (std::size_t at = 0; at < capacity / thinning; ++at) kept[at] = kept[thinning * at];
      kept.resize(capacity / thinning);
      stride *= thinning;
    }
    next += stride;
  }

  std::vector<LatencySample> kept;
  std::size_t seen = 0;
  std::size_t next = 0;
  std::size_t stride = 1;
};

std::vector<ClassSample> sample_classes(const std::vector<LatencyGraph>& graphs, const Hierarchy& hierarchy) {
  std::vector<ClassSample> samples(hierarchy.levels.size() + 1);
  for (const LatencyGraph& graph : graphs) {
    for (Node node = 0; node < graph.size(); ++node) {
      for (const Edge& edge : graph.row(node)) {
        if (edge.to > node) break;
        const LatencySample pair{graph.endpoint_of[node], graph.endpoint_of[edge.to], edge.us};
        samples[hierarchy.hop_class(pair.a, pair.b)].add(pair);
      }
    }
  }
  return samples;
}

// Each class's latency and noise, and each level's step and agreement.
void measure_classes(const std::vector<LatencyGraph>& graphs, Hierarchy& hierarchy) {
  std::vector<std::vector<float>> paths_us;  // by class: latencies less the two offsets
  std::vector<float> usual_us;
  hierarchy.classes.clear();
  for (const ClassSample& sample : sample_classes(graphs, hierarchy)) {
    std::vector<float> values;
    std::vector<float>& path_us = paths_us.emplace_back();
    for (const auto& [a, b, us] : sample.kept) {
      values.push_back(us);
      path_us.push_back(static_cast<float>(us - hierarchy.offset_us[a] - hierarchy.offset_us[b]));
    }
    const float measured_us = median_of(values);
    usual_us.push_back(median_of(path_us));
    std::ranges::transform(path_us, values.begin(), [&](float us) { return us - usual_us.back(); });
    hierarchy.classes.push_back({measured_us, topology::spread_of(values), sample.seen});
  }
  for (std::size_t inside = 0; inside < hierarchy.levels.size(); ++inside) {
    const float middle_us = (usual_us[inside] + usual_us[inside + 1]) / 2;
    double agreeing = 0;
    double pairs = 0;
    for (const std::size_t hops : {inside, inside + 1}) {
      if (paths_us[hops].empty()) continue;
      const auto agrees = [&](float us) { return (us < middle_us) == (hops == inside); };
      const auto all = static_cast<double>(hierarchy.classes[hops].pairs);
      agreeing += all * static_cast<double>(std::ranges::count_if(paths_us[hops], agrees)) /
                  static_cast<double>(paths_us[hops].size());
      pairs += all;
    }
    hierarchy.levels[inside].step_us = usual_us[inside + 1] - usual_us[inside];
    hierarchy.levels[inside].agreement = agreeing / std::max(pairs, 1.0);
  }
}

// One early reading can pass for a leaf of two, with its true leaf for the spine above. Then the step is all
// in the offsets, and the pairs on its two sides measure the same.
bool drop_unseen_level(Hierarchy& hierarchy) {
  for (std::size_t inside = 0; inside + 1 < hierarchy.levels.size(); ++inside) {
    const HopClass& near = hierarchy.classes[inside];
    const HopClass& far = hierarchy.classes[inside + 1];
    if (far.pairs == 0 || std::abs(far.latency_us - near.latency_us) >= near.noise_us) continue;
    hierarchy.levels.erase(hierarchy.levels.begin() + static_cast<std::ptrdiff_t>(inside));
    return true;
  }
  return false;
}

}  // namespace

std::vector<std::vector<std::uint32_t>> Level::groups() const {
  std::vector<std::vector<std::uint32_t>> members(group_count);
  for (std::uint32_t endpoint = 0; endpoint < group_of.size(); ++endpoint) {
    if (group_of[endpoint] != no_group) members[group_of[endpoint]].push_back(endpoint);
  }
  return members;
}

Hierarchy infer_hierarchy(std::size_t endpoint_count, std::vector<LatencySample> samples) {
  const std::vector<LatencyGraph> graphs = topology::connected_graphs(endpoint_count, std::move(samples));
  std::vector<Island> islands;
  std::vector<float> ports_us;
  std::size_t levels = 0;
  for (const LatencyGraph& graph : graphs) {
    const topology::ClusterTree tree = topology::fit_tree(graph);
    islands.push_back({topology::tiers_of(tree), topology::unplaced_nodes(graph, tree)});
    const topology::Tiers& tiers = islands.back().tiers;
    ports_us.insert(ports_us.end(), tiers.port_us.begin(), tiers.port_us.end());
    levels = std::max(levels, tiers.group_of.size());
  }

  Hierarchy hierarchy{.offset_us = std::vector<double>(endpoint_count)};
  const float usual_us = median_of(ports_us);
  for (std::size_t island = 0; island < islands.size(); ++island) {
    for (Node node = 0; node < graphs[island].size(); ++node) {
      hierarchy.offset_us[graphs[island].endpoint_of[node]] = islands[island].tiers.port_us[node] - usual_us;
    }
  }
  for (std::size_t level = 0; level < levels; ++level) {
    hierarchy.levels.push_back(level_of(level, endpoint_count, graphs, islands));
  }
  do {
    measure_classes(graphs, hierarchy);
  } while (drop_unseen_level(hierarchy));
  return hierarchy;
}

}  // namespace fabscope
