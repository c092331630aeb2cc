#include "scenario.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/random.hpp"

namespace fabscope::accuracy {
namespace {

using model::FaultKind;
using model::Routing;

// Each choice comes with its weight.
template <class Value>
Value weighted(Random& random, const std::vector<std::pair<Value, int>>& choices) {
  std::uint64_t total = 0;
  for (const auto& choice : choices) total += choice.second;
  auto left = static_cast<int>(random.below(total));
  for (const auto& choice : choices) {
    if ((left -= choice.second) < 0) return choice.first;
  }
  return choices.back().first;
}

// In hundredths, so that it prints exactly.
double between(Random& random, int least, int most) {
  return static_cast<double>(least + random.below(most - least + 1)) / 100;
}

model::TreeShape draw_shape(Random& random, std::uint32_t hosts) {
  model::TreeShape shape{.hosts = hosts};
  shape.hosts_per_leaf =
      weighted<std::uint32_t>(random, {{8, hosts <= 256 ? 2 : 0}, {16, 5}, {32, hosts > 64 ? 3 : 1}});
  shape.rails =
      weighted<std::uint32_t>(random, {{1, 11}, {2, hosts <= 256 ? 6 : 0}, {4, hosts <= 128 ? 3 : 0}});
  shape.oversubscription = weighted<double>(random, {{1, 10}, {2, 7}, {4, shape.hosts_per_leaf > 8 ? 3 : 0}});
  const std::uint32_t leaves = hosts / shape.hosts_per_leaf;
  if (leaves >= 8 && leaves % 4 == 0 && random.below(3) == 0) shape.levels = 3;
  // Small fabrics have few spines, with parallel cables to each.
  const auto uplinks = static_cast<std::uint32_t>(shape.hosts_per_leaf / shape.oversubscription);
  if (uplinks >= 4 && leaves <= 32 && random.below(4) == 0) shape.spines = uplinks / 2;
  return shape;
}

model::Physics draw_physics(Random& random) {
  return {.link_gbps = weighted<double>(random, {{100, 1}, {200, 2}, {400, 4}}),
          .switch_latency_us = between(random, 9, 25),
          .switch_cable_metres = 100 * between(random, 3, 25),
          .offset_us = between(random, 1, 5),
          .latency_noise_us = between(random, 1, 3),
          .bandwidth_noise = between(random, 2, 15) / 10};
}

FaultKind draw_common_fault(Random& random, const model::ModelSettings& settings) {
  const int hosts = settings.shape.rails > 1 ? 1 : 0;
  const int cables = settings.routing == Routing::fixed ? 1 : 0;
  return weighted<FaultKind>(random, {{FaultKind::port_dead, 2},
                                      {FaultKind::port_down, 1},
                                      {FaultKind::port_slow, 2},
                                      {FaultKind::port_slow_tx, 3},
                                      {FaultKind::port_slow_rx, 3},
                                      {FaultKind::port_latency, 2},
                                      {FaultKind::port_errors, 1},
                                      {FaultKind::port_flapping, 1},
                                      {FaultKind::port_narrow_pcie, 1},
                                      {FaultKind::host_dead, 2 * hosts},
                                      {FaultKind::host_slow, 3 * hosts},
                                      {FaultKind::host_latency, hosts},
                                      {FaultKind::host_starved, 6 * hosts},
                                      {FaultKind::cable_slow, 6 * cables},
                                      {FaultKind::cable_dead, 3 * cables},
                                      {FaultKind::missing_uplinks, 3}});
}

FaultKind draw_other_fault(Random& random, const model::ModelSettings& settings) {
  const int rails = settings.shape.rails > 1 ? 2 : 0;
  const int switches = settings.routing == Routing::fixed ? 1 : 0;
  return weighted<FaultKind>(random, {{FaultKind::port_corrupt, 1},
                                      {FaultKind::miscabled, 1},
                                      {FaultKind::switch_slow, switches},
                                      {FaultKind::switch_dead, switches},
                                      {FaultKind::rail_slow, rails},
                                      {FaultKind::rail_dead, rails},
                                      {FaultKind::pair_slow, 1},
                                      {FaultKind::pair_dead, 1},
                                      {FaultKind::flow_label, settings.routing == Routing::ecmp ? 4 : 0},
                                      {FaultKind::fabric_slow, 1}});
}

void add_fault(Scenario& scenario, FaultKind kind, double severity) {
  std::vector<model::Fault>& faults = scenario.model.faults;
  // Most leaves stay whole: thin uplinks everywhere are a design, not a fault.
  const model::TreeShape& shape = scenario.model.shape;
  const auto thin_leaves = std::ranges::count(faults, FaultKind::missing_uplinks, &model::Fault::kind);
  if (kind == FaultKind::missing_uplinks && 2 * (thin_leaves + 1) >= shape.hosts / shape.hosts_per_leaf) {
    kind = FaultKind::port_slow;
  }
  faults.push_back({.kind = kind, .severity = severity});
  if (kind >= FaultKind::cable_slow && kind <= FaultKind::switch_dead) scenario.routes_given = true;
  if (kind == FaultKind::miscabled) scenario.topology_given = true;
  if (kind == FaultKind::port_corrupt) scenario.run.measure.verify = true;
}

// Not beside a fault of the switches: a part-filled leaf has cables that nothing needs.
void empty_part_of_last_leaf(model::ModelSettings& settings, Random& random) {
  const auto in_switches = [](const model::Fault& fault) {
    return fault.kind >= FaultKind::cable_slow && fault.kind <= FaultKind::missing_uplinks;
  };
  if (settings.shape.hosts == 64 || std::ranges::any_of(settings.faults, in_switches)) return;
  settings.shape.hosts -= 1 + random.below(settings.shape.hosts_per_leaf - 2);
}

}  // namespace

Scenario draw_scenario(Suite suite, std::uint64_t seed, std::uint32_t hosts, std::uint32_t most_hosts) {
  Random random(mix_bits(seed) ^ static_cast<std::uint64_t>(suite));
  std::vector<std::pair<std::uint32_t, int>> sizes{{64, 35},  {96, 15}, {128, 25}, {192, 7},
                                                   {256, 11}, {512, 4}, {1024, 3}};
  std::erase_if(sizes, [&](const auto& size) { return size.first > most_hosts; });
  const std::uint32_t drawn_hosts = weighted(random, sizes);

  Scenario scenario{.model = {.shape = draw_shape(random, hosts != 0 ? hosts : drawn_hosts), .seed = seed}};
  scenario.run.plan.seed = seed;
  if (suite == Suite::leaves) {
    // Leaving a leaf adds two switches, so the whole step is 100 ns.
    scenario.model.physics = {
        .switch_latency_us = 0.05, .switch_cable_metres = 0, .offset_us = 0.05, .latency_noise_us = 0.03};
    scenario.run.plan.tests = {Test::send_lat};
    return scenario;
  }
  scenario.model.physics = draw_physics(random);
  scenario.model.routing =
      weighted<Routing>(random, {{Routing::fixed, 4}, {Routing::adaptive, 1}, {Routing::ecmp, 1}});
  scenario.topology_given = random.below(3) == 0;
  scenario.routes_given = scenario.model.routing == Routing::fixed && random.below(4) == 0;
  if (suite == Suite::other) {
    const FaultKind kind = draw_other_fault(random, scenario.model);
    add_fault(scenario, kind, between(random, 20, 80));
  }
  for (std::uint64_t left = suite == Suite::faulty ? 1 + random.below(5) : 0; left > 0; --left) {
    const FaultKind kind = draw_common_fault(random, scenario.model);
    add_fault(scenario, kind, between(random, 20, 80));
  }
  if (random.below(5) == 0) empty_part_of_last_leaf(scenario.model, random);
  return scenario;
}

std::string Scenario::simulate_flags() const {
  const model::TreeShape& shape = model.shape;
  const model::Physics& physics = model.physics;
  std::string flags = fmt::format(
      "--seed {} --hosts {} --adapters {} --hosts-per-leaf {} --levels {} --oversubscription {} --routing {} "
      "--link-gbps {} --switch-ns {:g} --cable-metres {:g} --offset-ns {:g} --noise-ns {:g} "
      "--bandwidth-noise {:g}",
      model.seed, shape.hosts, shape.rails, shape.hosts_per_leaf, shape.levels, shape.oversubscription,
      name_of(model.routing), physics.link_gbps, 1000 * physics.switch_latency_us,
      physics.switch_cable_metres, 1000 * physics.offset_us, 1000 * physics.latency_noise_us,
      physics.bandwidth_noise);
  if (shape.spines != 0) flags += fmt::format(" --spines {}", shape.spines);
  if (routes_given || topology_given) flags += routes_given ? " --disclose routes" : " --disclose topology";
  if (run.measure.verify) flags += " --verify";
  for (const model::Fault& fault : model.faults) {
    flags += fmt::format(" --fault {}={:g}", name_of(fault.kind), fault.severity.value_or(0));
  }
  return flags;
}

}  // namespace fabscope::accuracy
