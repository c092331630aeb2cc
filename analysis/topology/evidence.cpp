#include "evidence.hpp"

#include <cmath>
#include <numbers>

#include "robust.hpp"

namespace fabscope::topology {
namespace {

// A tier's step is at least this many standard deviations of a pair, and this share of its latency.
constexpr double least_step_in_noise = 2;
constexpr double least_step_share = 0.03;
// And this share of the step of the tier below, or it is only that tier's unevenness.
constexpr float least_share_of_step_below = 0.2F;

// A few nodes give only a rough figure for the noise: variances grow by this over their number squared.
constexpr double noise_doubt = 16;

struct Standard {
  double margin_nats;    // beyond what the search's choice of members explains
  double wild_variance;  // noise has heavy tails: what one of the readings may add, in pairs' variances
};
constexpr Standard on_its_own{.margin_nats = 6, .wild_variance = 4};
// For a few ports of what is otherwise a leaf like any other: real ones hang on a second switch, which is
// rare.
constexpr Standard within_a_leaf{.margin_nats = 16, .wild_variance = 4};
// For a cluster that is one of several of like depth, which together hold most of their parent.
constexpr Standard in_a_tier{.margin_nats = 2, .wild_variance = 1};
constexpr double least_tier_share = 2.0 / 3;
constexpr float least_share_of_tier_step = 1.F / 3;

// Stirling's series; std::lgamma writes a global.
double log_factorial(double count) {
  if (count < 2) return 0;
  return count * std::log(count) - count + std::log(2 * std::numbers::pi * count) / 2 + 1 / (12 * count);
}

double log_choose(double count, double chosen) {
  return log_factorial(count) - log_factorial(chosen) - log_factorial(count - chosen);
}

// For each cluster, the latency of two of the fastest ports if they met there: slow ones do not raise the
// bar.
std::vector<float> best_latencies_us(const ClusterTree& tree) {
  float fastest_us = HUGE_VALF;
  for (Node node = 0; node < tree.home.size(); ++node)
    fastest_us = std::min(fastest_us, tree.access_us(node));
  std::vector<float> latency_us(tree.clusters.size(), std::max(0.F, 2 * fastest_us));
  for (ClusterId id = 0; id < tree.root(); ++id) {
    float& above_us = latency_us[tree.clusters[id].parent];
    above_us = std::max(above_us, latency_us[id] + tree.step_us(id));
  }
  return latency_us;
}

// Hosts that each have a leaf of their own would be later than other ports, by half the cluster's step.
bool lies_within_a_leaf(const ClusterTree& tree, const Census& census, ClusterId id, std::size_t siblings) {
  const ClusterId parent = tree.clusters[id].parent;
  if (census.nodes[id] >= census.children[parent] - siblings) return false;
  std::vector<float> beside_us;
  std::vector<float> elsewhere_us;
  for (Node node = 0; node < tree.home.size(); ++node) {
    if (tree.home[node] != id)
      (tree.home[node] == parent ? beside_us : elsewhere_us).push_back(tree.access_us(node));
  }
  return elsewhere_us.size() > census.nodes[id] &&
         median_of(beside_us) < median_of(elsewhere_us) + tree.step_us(id) / 4;
}

struct Support {
  float alone = 0;
  float with_siblings = 0;
};

Support weigh(const ClusterTree& tree, const Census& census, ClusterId id, double route_noise_us,
              double latency_us, const Standard& alone) {
  const Cluster& cluster = tree.clusters[id];
  const Cluster& parent = tree.clusters[cluster.parent];
  if (cluster.pairs == 0 || parent.pairs == 0) return {};
  const double children = census.children[id];
  const double parent_nodes = census.nodes[cluster.parent];
  const double choice_nats = log_choose(parent_nodes * children / census.nodes[id], children);
  const double blocks = children * (children - 1) / 2;
  const bool holds_clusters = census.children[id] < census.nodes[id];
  const double floor_us = std::max(least_step_in_noise * std::sqrt(cluster.pairs / cluster.weight),
                                   least_step_share * latency_us);
  const auto support = [&](const Standard& standard, double nats) {
    // The members' offsets come from the pairs outside, whose error so counts twice.
    double variance = (1 + standard.wild_variance / cluster.pairs) / cluster.weight + 4 / parent.weight;
    if (holds_clusters)
      variance += std::pow(route_noise_us * parent.noise_scale, 2) * (1 + 1 / blocks) / blocks;
    variance *= 1 + noise_doubt / std::pow(tree.home.size(), 2);
    const double least_us = std::sqrt(2 * (nats + standard.margin_nats) * variance);
    return static_cast<float>(tree.step_us(id) / std::max(least_us, floor_us));
  };
  const double other_parents_nats = std::log(static_cast<double>(tree.home.size()) / parent_nodes);
  // Where all are grouped, a group's first member is no choice.
  return {support(alone, choice_nats + other_parents_nats),
          support(in_a_tier, choice_nats * (children - 1) / children)};
}

}  // namespace

std::vector<float> support_of_clusters(const ClusterTree& tree, float route_noise_us) {
  const Census census(tree);
  const std::vector<float> latency_us = best_latencies_us(tree);
  std::vector<Support> supports;
  std::vector<std::vector<ClusterId>> below(tree.clusters.size());
  for (ClusterId id = 0; id < tree.root(); ++id) below[tree.clusters[id].parent].push_back(id);
  for (ClusterId id = 0; id < tree.root(); ++id) {
    const bool within = lies_within_a_leaf(tree, census, id, below[tree.clusters[id].parent].size());
    supports.push_back(weigh(tree, census, id, route_noise_us, latency_us[id] + tree.step_us(id),
                             within ? within_a_leaf : on_its_own));
  }
  std::vector<float> result(tree.clusters.size(), HUGE_VALF);
  for (ClusterId parent = 0; parent < below.size(); ++parent) {
    std::vector<ClusterId>& siblings = below[parent];
    std::ranges::sort(siblings, {}, [&](ClusterId id) { return std::pair(-supports[id].with_siblings, id); });
    // A tier is as well supported as the weakest cluster that it needs to be one.
    float tier_support = 0;
    std::vector<ClusterId> tier;
    double held = 0;
    for (const ClusterId id : siblings) {
      held += census.nodes[id];
      tier.push_back(id);
      if (tier.size() < 2 || held < least_tier_share * census.nodes[parent]) continue;
      tier_support = supports[id].with_siblings;
      break;
    }
    std::ranges::sort(tier, {}, [&](ClusterId id) { return tree.step_us(id); });
    for (const ClusterId id : siblings) {
      const ClusterId shallowest_other = tier[tier.size() > 1 && tier[0] == id ? 1 : 0];
      const float least_us = least_share_of_tier_step * tree.step_us(shallowest_other);
      const float likeness = least_us > 0 ? tree.step_us(id) / least_us : 0;
      result[id] =
          std::max(supports[id].alone, std::min({supports[id].with_siblings, tier_support, likeness}));
      if (below[id].size() < 2) continue;
      const ClusterId shallowest =
          std::ranges::min(below[id], {}, [&](ClusterId at) { return tree.step_us(at); });
      const float needed_us = least_share_of_step_below * tree.step_us(shallowest);
      if (needed_us > 0) result[id] = std::min(result[id], tree.step_us(id) / needed_us);
    }
  }
  return result;
}

std::vector<bool> weakest_clusters(const ClusterTree& tree, const std::vector<float>& support, float bar) {
  const Census census(tree);
  std::vector<bool> weak(support.size());
  ClusterId last_major = tree.root();
  const auto spare_the_better = [&](ClusterId a, ClusterId b) {
    if (weak[a] && weak[b]) weak[support[a] >= support[b] ? a : b] = false;
  };
  for (ClusterId id = 0; id < tree.root(); ++id) weak[id] = std::isnan(support[id]) || support[id] < bar;
  for (ClusterId id = 0; id < tree.root(); ++id) {
    spare_the_better(id, tree.clusters[id].parent);
    if (!census.major[id] || !weak[id]) continue;
    spare_the_better(id, last_major);
    if (weak[id]) last_major = id;
  }
  return weak;
}

}  // namespace fabscope::topology
