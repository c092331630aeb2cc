#include "linkage.hpp"

#include <cmath>

#include "disjoint_sets.hpp"
#include "robust.hpp"

namespace fabscope::topology {
namespace {

// Distances, in units of a pair's noise.
constexpr float tie_in_noise = 1;       // neighbours this much alike are merged in the same round
constexpr float outlier_in_noise = 6;   // readings this far apart are not averaged
constexpr float handicap_in_noise = 3;  // or the noisiest pairs would look the nearest

// All the pairs between two branches.
struct Link {
  std::uint32_t to = 0;
  float us = 0;
  float weight = 0;
};

// A mean that leaves outliers out. They are nearly always high, so the lowest readings win unless outvoted.
class LinkMean {
 public:
  void add(const Link& link, float outlier_us) {
    const float excess = link.us * low_.weight - low_.sum;
    if (excess < -outlier_us * low_.weight) {
      high_ = {high_.sum + low_.sum, high_.weight + low_.weight};
      low_ = {};
    }
    Sum& side = excess > outlier_us * low_.weight ? high_ : low_;
    side.sum += link.us * link.weight;
    side.weight += link.weight;
  }
  [[nodiscard]] Link link_to(std::uint32_t to) const {
    constexpr float outvoted = 2.5;
    const Sum& side = high_.weight > outvoted * low_.weight ? high_ : low_;
    return {to, side.sum / side.weight, side.weight};
  }

 private:
  struct Sum {
    float sum = 0;
    float weight = 0;
  };
  Sum low_;
  Sum high_;
};

// The subtrees that are still to be merged. The first clusters of the tree are its nodes, one to each.
struct Forest {
  std::vector<ClusterId> top;
  std::vector<float> noise_us;
  float noise_scale = 1;
  std::vector<std::size_t> row_begin{0};
  std::vector<Link> links;
};

using Sets = std::vector<std::vector<std::uint32_t>>;

Sets leaf_sets(const ClusterTree& tree) {
  const Census census(tree);
  // A leaf far larger than the others may be a pod whose leaves were missed.
  constexpr float outsize_ratio = 1.75F;
  std::vector<float> sizes;
  for (const ClusterId home : tree.home) sizes.push_back(static_cast<float>(census.nodes[home]));
  const float largest = outsize_ratio * median_of(sizes);
  Sets sets(tree.clusters.size());
  for (Node node = 0; node < tree.home.size(); ++node) {
    const ClusterId home = tree.home[node];
    if (census.nodes[home] == census.children[home] && static_cast<float>(census.nodes[home]) <= largest) {
      sets[home].push_back(node);
    } else {
      sets.push_back({node});
    }
  }
  std::erase_if(sets, [](const std::vector<std::uint32_t>& set) { return set.empty(); });
  return sets;
}

// Joins each branch to its nearest, unless that one has a clearly nearer. Returns the sets.
template <class ForLinks>
Sets nearest_sets(const Forest& forest, ForLinks&& for_links) {
  const auto count = static_cast<std::uint32_t>(forest.top.size());
  std::vector<Link> nearest(count);
  for (std::uint32_t branch = 0; branch < count; ++branch) {
    Link best{.to = branch};
    for_links(branch, [&](const Link& link) {
      if (link.us < best.us || best.to == branch) best = link;
    });
    nearest[branch] = best;
  }
  DisjointSets joined(count);
  for (std::uint32_t branch = 0; branch < count; ++branch) {
    const Link& link = nearest[branch];
    const bool has_nearer =
        link.us > nearest[link.to].us + tie_in_noise * forest.noise_scale * forest.noise_us[link.to];
    if (!has_nearer) joined.join(branch, link.to);
  }
  Sets sets(count);
  for (std::uint32_t branch = 0; branch < count; ++branch) sets[joined.find(branch)].push_back(branch);
  std::erase_if(sets, [](const std::vector<std::uint32_t>& set) { return set.empty(); });
  return sets;
}

// for_links(branch, visit) calls visit(link) for each of a branch's links.
template <class ForLinks>
Forest merge_sets(const Forest& forest, const Sets& sets, std::vector<Cluster>& clusters,
                  ForLinks&& for_links) {
  Forest merged{.noise_us = std::vector<float>(sets.size()), .noise_scale = forest.noise_scale};
  std::vector<std::uint32_t> set_of(forest.top.size());
  for (std::uint32_t set = 0; set < sets.size(); ++set) {
    for (const std::uint32_t branch : sets[set]) {
      set_of[branch] = set;
      merged.noise_us[set] = std::max(merged.noise_us[set], forest.noise_us[branch]);
    }
  }
  std::vector<LinkMean> means(sets.size());
  std::vector<std::uint32_t> met_by(sets.size(), no_group);
  std::vector<std::uint32_t> met;
  for (std::uint32_t set = 0; set < sets.size(); ++set) {
    for (const std::uint32_t branch : sets[set]) {
      for_links(branch, [&](const Link& link) {
        const std::uint32_t other = set_of[link.to];
        if (met_by[other] != set) met.push_back(other);
        met_by[other] = set;
        means[other].add(link, outlier_in_noise * std::max(merged.noise_us[set], merged.noise_us[other]));
      });
    }
    merged.top.push_back(forest.top[sets[set].front()]);
    for (const std::uint32_t other : met) {
      const Link link = means[other].link_to(other);
      means[other] = {};
      if (other != set) {
        merged.links.push_back(link);
        continue;
      }
      const ClusterId id = merged.top.back() = clusters.size();
      clusters.push_back({.parent = id, .height_us = link.us, .weight = link.weight});
      for (const std::uint32_t branch : sets[set]) clusters[forest.top[branch]].parent = id;
    }
    met.clear();
    merged.row_begin.push_back(merged.links.size());
  }
  return merged;
}

// Linkage makes a cluster of every merge. The shallowest go first, so that the rest are judged on more pairs.
void pool_shallow_clusters(ClusterTree& tree, float noise_us) {
  for (const float least_in_noise : {0.5F, 1.F, 1.5F}) {
    const Census census(tree);
    std::vector<bool> shallow(tree.clusters.size());
    for (ClusterId id = tree.root(); id-- > 0;) {
      Cluster& cluster = tree.clusters[id];
      if (shallow[cluster.parent]) cluster.parent = tree.clusters[cluster.parent].parent;
      shallow[id] = tree.step_us(id) < least_in_noise * noise_us / (census.major[id] ? 2.F : 1.F);
      if (!shallow[id]) continue;
      Cluster& parent = tree.clusters[cluster.parent];
      parent.height_us -= tree.step_us(id) * cluster.weight / (parent.weight + cluster.weight);
      parent.weight += cluster.weight;
    }
    tree.dissolve(shallow);
  }
}

}  // namespace

void link_clusters(const LatencyGraph& graph, ClusterTree& tree, float noise_scale, Start start) {
  const float quietest_us = std::ranges::min(tree.noise_us);
  std::vector<float> weight;
  for (const float us : tree.noise_us) weight.push_back(1 / (us * us));
  const Sets leaves = start == Start::from_leaves ? leaf_sets(tree) : Sets{};
  tree.clusters.assign(graph.size(), {});
  tree.home.resize(graph.size());
  std::iota(tree.home.begin(), tree.home.end(), 0);

  Forest forest{.top = tree.home, .noise_us = tree.noise_us, .noise_scale = noise_scale};
  const auto for_edges = [&](Node node, auto&& visit) {
    for (const Edge& edge : graph.row(node)) {
      const float handicap_us = handicap_in_noise * (tree.pair_noise_us(node, edge.to) - quietest_us);
      visit(Link{edge.to, tree.less_offsets_us(node, edge) + handicap_us,
                 std::min(weight[node], weight[edge.to])});
    }
  };
  const auto for_links = [&](std::uint32_t branch, auto&& visit) {
    for (std::size_t at = forest.row_begin[branch]; at < forest.row_begin[branch + 1]; ++at) {
      visit(forest.links[at]);
    }
  };
  forest =
      merge_sets(forest, leaves.empty() ? nearest_sets(forest, for_edges) : leaves, tree.clusters, for_edges);
  while (forest.top.size() > 1) {
    forest = merge_sets(forest, nearest_sets(forest, for_links), tree.clusters, for_links);
  }
  std::vector<bool> is_node(graph.size(), true);
  is_node.resize(tree.clusters.size());
  tree.dissolve(is_node);
  pool_shallow_clusters(tree, noise_scale * quietest_us);
}

}  // namespace fabscope::topology
