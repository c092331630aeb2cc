#include "fabrics.hpp"

#include <algorithm>

#include "draws.hpp"

#include "fabscope/observations/thresholds.hpp"

namespace fabscope::accuracy {
namespace {

using model::Routing;

constexpr std::uint32_t most_small_hosts = 32;

std::uint32_t draw_hosts(Random& random, const FabricChoice& choice) {
  using Range = std::pair<std::uint32_t, std::uint32_t>;
  std::vector<std::pair<Range, int>> sizes{
      {{2, 2}, 40},     {{3, 4}, 80},    {{5, 8}, 130},    {{9, 16}, 190},   {{17, 31}, 170},
      {{32, 32}, 100},  {{64, 64}, 170}, {{96, 96}, 45},   {{128, 128}, 50}, {{192, 192}, 9},
      {{256, 256}, 12}, {{512, 512}, 3}, {{1024, 1024}, 1}};
  std::erase_if(sizes, [&](const auto& size) {
    return size.first.first > choice.most_hosts || size.first.second < choice.least_hosts;
  });
  if (sizes.empty()) return choice.least_hosts;
  const auto [least, most] = weighted(random, sizes);
  return between(random, std::max(least, choice.least_hosts), std::min(most, choice.most_hosts));
}

model::TreeShape draw_tree(Random& random, std::uint32_t hosts) {
  const bool small = hosts <= most_small_hosts;
  model::TreeShape shape{.hosts = hosts};
  shape.hosts_per_leaf = weighted<std::uint32_t>(random, {{4, small ? 3 : 0},
                                                          {8, small          ? 5
                                                              : hosts <= 256 ? 2
                                                                             : 0},
                                                          {16, small ? 2 : 5},
                                                          {32, hosts > 64 ? 3 : 1}});
  shape.rails = weighted<std::uint32_t>(
      random, {{1, 11}, {2, hosts <= 256 ? 6 : 0}, {4, hosts <= 128 ? 3 : 0}, {8, small ? 1 : 0}});
  shape.oversubscription = weighted<double>(random, {{1, 10}, {2, 7}, {4, shape.hosts_per_leaf > 8 ? 3 : 0}});
  const std::uint32_t leaves = hosts / shape.hosts_per_leaf;
  if (leaves >= 8 && leaves % 4 == 0 && one_in(random, 3)) shape.levels = 3;
  // Small fabrics have few spines, with parallel cables to each.
  const auto uplinks = static_cast<std::uint32_t>(shape.hosts_per_leaf / shape.oversubscription);
  if (uplinks >= 4 && leaves <= 32 && one_in(random, 4)) shape.spines = uplinks / 2;
  return shape;
}

void make_irregular(Random& random, model::TreeShape& shape, std::uint32_t least_hosts) {
  constexpr std::uint32_t most_leaf_host_ports = 32;
  if (shape.hosts > most_small_hosts && one_in(random, 5))
    shape.hosts = std::max(least_hosts, shape.hosts - between(random, 1, shape.hosts_per_leaf - 1));
  if (shape.rails > 1 && one_in(random, 3)) {
    const std::uint32_t rails_per_leaf = one_in(random, 2) ? 2 : shape.rails;
    if (shape.hosts_per_leaf * rails_per_leaf <= most_leaf_host_ports) shape.rails_per_leaf = rails_per_leaf;
  }
  // Each generation has two hosts at least, or the faster would never show its rate.
  if (shape.hosts >= 5 && one_in(random, 7)) shape.older_hosts = between(random, 2, shape.hosts / 2);
  if (shape.hosts >= 2 * shape.hosts_per_leaf + 1 && shape.levels == 2 && one_in(random, 7))
    shape.spine_hosts = between(random, 1, std::min(4U, shape.hosts - 2 * shape.hosts_per_leaf));
}

model::Physics draw_physics(Random& random) {
  return {.link_gbps = weighted<double>(random, {{100, 1}, {200, 2}, {400, 4}}),
          .switch_latency_us = percent_between(random, 9, 25),
          .switch_cable_metres = static_cast<double>(between(random, 3, 25)),
          .offset_us = percent_between(random, 1, 5),
          .latency_noise_us = percent_between(random, 1, 3),
          .bandwidth_noise = between(random, 2, 15) / 1000.0};
}

}  // namespace

std::uint32_t full_leaves(const model::TreeShape& shape) {
  return (shape.hosts - shape.spine_hosts) / shape.hosts_per_leaf;
}

Scenario draw_fabric(Random& random, std::uint64_t seed, const FabricChoice& choice) {
  Scenario scenario;
  model::ModelSettings& settings = scenario.model;
  settings.seed = scenario.stages[0].plan.seed = seed;
  settings.rough = choice.rough;
  settings.shape = draw_tree(random, draw_hosts(random, choice));
  make_irregular(random, settings.shape, choice.least_hosts);
  settings.physics = draw_physics(random);
  settings.routing =
      weighted<Routing>(random, {{Routing::fixed, 4}, {Routing::adaptive, 1}, {Routing::ecmp, 1}});
  // Beside a single leaf, a host behind a long hop reads exactly as a slow one. Only the topology tells.
  const model::Physics& physics = settings.physics;
  const double longest_hop_us =
      2 * physics.switch_latency_us + 0.015 * physics.switch_cable_metres + physics.offset_us;
  const bool lone_host = settings.shape.hosts == settings.shape.hosts_per_leaf + 1;
  scenario.topology_given = one_in(random, 3) || (lone_host && longest_hop_us > threshold::path_latency_us);
  scenario.routes_given = settings.routing == Routing::fixed && one_in(random, 4);
  return scenario;
}

}  // namespace fabscope::accuracy
