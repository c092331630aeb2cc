#include "suites.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "draws.hpp"
#include "fabscope/core/error.hpp"
#include "visibility.hpp"

namespace fabscope::accuracy {
namespace {

using model::Fault;
using model::FaultKind;
using model::Routing;

constexpr std::uint32_t most_common_faults = 5;
constexpr std::uint32_t most_cable_faults = 3;
constexpr std::uint32_t most_gpu_faults = 3;
constexpr std::uint32_t many_faults = 30;
constexpr std::uint32_t soak_seconds = 20;
constexpr double soak_reading_seconds = 0.2;
// Soaks and the stages of an acceptance cost several sweeps each.
constexpr std::uint32_t most_soaked_hosts = 128;
constexpr int most_attempts = 1000;

int weight_if(bool possible, int weight) { return possible ? weight : 0; }

bool has_spines(const model::TreeShape& shape) {
  return shape.hosts - shape.spine_hosts > shape.hosts_per_leaf;
}

FaultKind draw_common_kind(Random& random, const model::ModelSettings& settings) {
  const model::TreeShape& shape = settings.shape;
  const bool hosts = shape.rails > 1;
  const bool cables = settings.routing == Routing::fixed && has_spines(shape);
  // Only another pair says what latency to expect.
  const bool latency = shape.hosts > 2;
  // Most leaves stay whole: thin uplinks everywhere are a design, not a fault.
  const auto thin_leaves = std::ranges::count(settings.faults, FaultKind::missing_uplinks, &Fault::kind);
  const bool uplinks =
      2 * (thin_leaves + 1) < full_leaves(shape) && shape.spine_hosts == 0 && shape.older_hosts == 0;
  return weighted<FaultKind>(random, {{FaultKind::port_dead, 2},
                                      {FaultKind::port_down, 1},
                                      {FaultKind::port_slow, 2},
                                      {FaultKind::port_slow_tx, 3},
                                      {FaultKind::port_slow_rx, 3},
                                      {FaultKind::port_latency, weight_if(latency, 2)},
                                      {FaultKind::port_errors, 1},
                                      {FaultKind::port_loss, 1},
                                      {FaultKind::port_flapping, 1},
                                      {FaultKind::port_narrow_pcie, 1},
                                      {FaultKind::port_narrow_link, 1},
                                      {FaultKind::host_dead, weight_if(hosts, 2)},
                                      {FaultKind::host_slow, weight_if(hosts, 3)},
                                      {FaultKind::host_latency, weight_if(hosts && latency, 1)},
                                      {FaultKind::host_starved, weight_if(hosts, 6)},
                                      {FaultKind::cable_slow, weight_if(cables, 6)},
                                      {FaultKind::cable_dead, weight_if(cables, 3)},
                                      {FaultKind::missing_uplinks, weight_if(uplinks, 3)}});
}

FaultKind draw_other_kind(Random& random, const model::ModelSettings& settings) {
  const model::TreeShape& shape = settings.shape;
  const bool leaves_only = shape.spine_hosts == 0;
  const bool switches = settings.routing == Routing::fixed && has_spines(shape) && leaves_only;
  const bool full = shape.hosts % shape.hosts_per_leaf == 0;
  return weighted<FaultKind>(random,
                             {{FaultKind::port_corrupt, 1},
                              {FaultKind::miscabled, weight_if(has_spines(shape) && leaves_only && full, 2)},
                              {FaultKind::switch_slow, weight_if(switches, 2)},
                              {FaultKind::switch_dead, weight_if(switches, 2)},
                              {FaultKind::rail_slow, weight_if(shape.rails > 1, 2)},
                              {FaultKind::rail_dead, weight_if(shape.rails > 1, 2)},
                              {FaultKind::pair_slow, 1},
                              {FaultKind::pair_dead, 1},
                              {FaultKind::flow_label, weight_if(settings.routing == Routing::ecmp, 4)},
                              {FaultKind::fabric_slow, 1},
                              {FaultKind::fabric_loss, 1}});
}

// Without a topology, a little more latency is also what a host on a leaf of its own has. Only the distance
// between two proper leaves tells the two apart, and only where no host does sit apart.
bool hop_explains_latency(const Scenario& scenario) {
  const model::TreeShape& shape = scenario.model.shape;
  const std::uint32_t on_last_leaf = (shape.hosts - shape.spine_hosts) % shape.hosts_per_leaf;
  const bool regular =
      full_leaves(shape) >= 2 && shape.spine_hosts == 0 && (on_last_leaf == 0 || on_last_leaf > 2);
  return !regular && !scenario.topology_given && !scenario.routes_given;
}

double draw_severity(Random& random, const Scenario& scenario, FaultKind kind) {
  if (kind == FaultKind::port_loss || kind == FaultKind::fabric_loss) return between(random, 5, 50) / 1000.0;
  const bool latency =
      kind == FaultKind::port_latency || kind == FaultKind::host_latency || kind == FaultKind::gpu_latency;
  if (latency && (hop_explains_latency(scenario) || one_in(random, 4))) return between(random, 2, 10);
  return percent_between(random, 20, 80);
}

void add_fault(Random& random, Scenario& scenario, FaultKind kind) {
  scenario.model.faults.push_back({.kind = kind, .severity = draw_severity(random, scenario, kind)});
  if (kind >= FaultKind::cable_slow && kind <= FaultKind::switch_dead) scenario.routes_given = true;
  // No measurement within rails says that they share a leaf.
  const bool shared_leaf = kind == FaultKind::missing_uplinks && scenario.model.shape.rails_per_leaf > 1;
  if (kind == FaultKind::miscabled || shared_leaf) scenario.topology_given = true;
  if (kind == FaultKind::port_corrupt) scenario.stages[0].measure.verify = true;
}

// Two hosts of the newest generation stay sound, where there are more than two.
void add_common_faults(Random& random, Scenario& scenario, std::uint32_t most) {
  const model::TreeShape& shape = scenario.model.shape;
  const std::uint32_t spare_hosts = std::max(shape.hosts - shape.older_hosts, 3U) - 2;
  for (std::uint32_t left = between(random, 1, std::min(most, spare_hosts)); left > 0; --left)
    add_fault(random, scenario, draw_common_kind(random, scenario.model));
}

// Under load a mild fault is lost among collisions, and once it is over no retest can find it.
void add_passing_fault(Random& random, Scenario& scenario) {
  const model::TreeShape& shape = scenario.model.shape;
  const bool rails = shape.rails > 1;
  const auto kind = weighted<FaultKind>(random, {{FaultKind::port_slow, 4},
                                                 {FaultKind::port_dead, 3},
                                                 {FaultKind::port_down, 1},
                                                 {FaultKind::port_loss, 1},
                                                 {FaultKind::host_slow, weight_if(rails, 2)},
                                                 {FaultKind::host_dead, weight_if(rails, 2)},
                                                 {FaultKind::rail_slow, 1},
                                                 {FaultKind::rail_dead, 1}});
  const double severity =
      kind == FaultKind::port_loss ? draw_severity(random, scenario, kind) : percent_between(random, 80, 98);
  const std::uint32_t for_seconds = between(random, 2, 6);
  const std::uint32_t from_seconds = between(random, 2, soak_seconds - for_seconds - 4);
  scenario.model.faults.push_back(
      {.kind = kind, .severity = severity, .scope = {static_cast<double>(from_seconds), for_seconds}});
}

void add_fault_of_one_test(Random& random, Scenario& scenario) {
  const auto test = weighted<Test>(random, {{Test::read_bw, 3}, {Test::send_bw, 1}, {Test::atomic_bw, 1}});
  scenario.stages[0].plan.tests.push_back(test);
  // Atomics use so little of a link that a slow one does not hold them up.
  const bool fills_link = !is_atomic(test);
  const bool rails = scenario.model.shape.rails > 1;
  add_fault(random, scenario,
            weighted<FaultKind>(random, {{FaultKind::pair_dead, 3},
                                         {FaultKind::port_dead, 2},
                                         {FaultKind::port_slow, weight_if(fills_link, 2)},
                                         {FaultKind::port_slow_tx, weight_if(fills_link, 1)},
                                         {FaultKind::host_dead, weight_if(rails, 1)},
                                         {FaultKind::host_slow, weight_if(rails && fills_link, 1)}}));
  scenario.model.faults.back().scope.test = test;
}

// As keep_loaded in jobs/lib/job.sh.
Settings load_stage(Settings settings) {
  settings.plan.pattern = Pattern::bisection;
  settings.plan.bidirectional = true;
  settings.plan.tests = {Test::write_bw};
  settings.plan.soak_seconds = soak_seconds;
  settings.measure.duration_seconds = soak_reading_seconds;
  return settings;
}

void plan_soak(Random& random, Scenario& scenario) {
  Settings& stage = scenario.stages[0];
  stage = load_stage(stage);
  if (one_in(random, 2)) return;
  stage.plan.pattern = Pattern::all_pairs;
  stage.plan.bidirectional = false;
  stage.measure.duration_seconds = soak_reading_seconds / 4;
  // Rounds that routes take apart leave a port idle for seconds, and a pass would outlast the soak.
  scenario.routes_given = false;
}

void plan_leaves(Random& random, Scenario& scenario) {
  const model::TreeShape drawn = scenario.model.shape;
  model::TreeShape& shape = scenario.model.shape;
  shape = {.hosts = (drawn.hosts + drawn.hosts_per_leaf - 1) / drawn.hosts_per_leaf * drawn.hosts_per_leaf,
           .rails = drawn.rails,
           .hosts_per_leaf = drawn.hosts_per_leaf,
           .levels = drawn.levels};
  if (one_in(random, 5)) shape.hosts -= between(random, 1, shape.hosts_per_leaf - 2);
  // Leaving a leaf adds two switches, so the whole step is 100 ns.
  scenario.model.physics = {
      .switch_latency_us = 0.05, .switch_cable_metres = 0, .offset_us = 0.05, .latency_noise_us = 0.03};
  scenario.stages[0].plan.tests = {Test::send_lat};
  scenario.topology_given = scenario.routes_given = false;
}

void plan_surveys(Scenario& scenario) {
  scenario.surveyed = true;
  scenario.topology_given = scenario.routes_given = false;
}

void add_cable_faults(Random& random, Scenario& scenario) {
  scenario.model.routing = Routing::adaptive;
  // Among a few cables, several faults would be most of them.
  const std::uint32_t most = full_leaves(scenario.model.shape) > most_cable_faults ? most_cable_faults : 1;
  for (std::uint32_t left = between(random, 1, most); left > 0; --left) {
    add_fault(random, scenario,
              weighted<FaultKind>(random, {{FaultKind::cable_slow, 1},
                                           {FaultKind::cable_narrow, 1},
                                           {FaultKind::cable_dead, 1},
                                           {FaultKind::cable_errors, 1}}));
  }
}

void add_gpu_faults(Random& random, Scenario& scenario) {
  const model::TreeShape& shape = scenario.model.shape;
  // Two hosts of the newest generation stay sound.
  std::uint32_t spare_hosts = std::max(shape.hosts - shape.older_hosts, 3U) - 2;
  if (spare_hosts > 1 && one_in(random, 2)) add_common_faults(random, scenario, 1), --spare_hosts;
  for (std::uint32_t left = between(random, 1, std::min(most_gpu_faults, spare_hosts)); left > 0; --left) {
    add_fault(random, scenario,
              weighted<FaultKind>(random, {{FaultKind::gpu_slow, 3},
                                           {FaultKind::gpu_dead, 3},
                                           {FaultKind::gpu_latency, 1},
                                           {FaultKind::gpu_narrow, 1},
                                           {FaultKind::gpu_far, 1}}));
  }
}

void add_thin_leaf(Random& random, Scenario& scenario) {
  model::TreeShape& shape = scenario.model.shape;
  shape.spine_hosts = shape.older_hosts = 0;
  shape.hosts = std::max(shape.hosts, 3 * shape.hosts_per_leaf);
  add_fault(random, scenario, FaultKind::missing_uplinks);
}

void fill(Suite suite, bool sound, Random& random, Scenario& scenario) {
  switch (suite) {
    case Suite::healthy:
      return;
    case Suite::faulty:
      return add_common_faults(random, scenario, most_common_faults);
    case Suite::other:
      return add_fault(random, scenario, draw_other_kind(random, scenario.model));
    case Suite::leaves:
      return plan_leaves(random, scenario);
    case Suite::many:
      while (scenario.model.faults.size() < many_faults) {
        // With so many hosts out, no leaf needs all its uplinks.
        const FaultKind kind = draw_common_kind(random, scenario.model);
        if (kind != FaultKind::missing_uplinks) add_fault(random, scenario, kind);
      }
      return;
    case Suite::acceptance:
      plan_acceptance(scenario, scenario.model.shape.rails > 1 && one_in(random, 2));
      if (sound) return;
      return one_in(random, 4) ? add_passing_fault(random, scenario) : add_common_faults(random, scenario, 3);
    case Suite::soak:
      plan_soak(random, scenario);
      if (!sound) add_passing_fault(random, scenario);
      return;
    case Suite::one_test:
      return add_fault_of_one_test(random, scenario);
    case Suite::cables:
      add_cable_faults(random, scenario);
      return plan_surveys(scenario);
    case Suite::gpu:
      scenario.stages[0].plan.memories = {Memory::host, Memory::gpu};
      if (one_in(random, 3)) scenario.stages[0].plan.memories = {Memory::gpu};
      if (!sound) add_gpu_faults(random, scenario);
      return;
    case Suite::uplinks:
      return add_thin_leaf(random, scenario);
    case Suite::surveyed:
      if (scenario.model.routing == Routing::ecmp) scenario.model.routing = Routing::adaptive;
      scenario.topology_given = true;
      if (!sound) add_common_faults(random, scenario, most_common_faults);
      // A survey names a few missing uplinks as the cables that they are.
      std::ranges::replace(scenario.model.faults, FaultKind::missing_uplinks, Fault{FaultKind::cable_dead},
                           &Fault::kind);
      return plan_surveys(scenario);
  }
}

// With fewer than four hosts a pair, a rail and a port can be the same readings.
FabricChoice sizes_of(Suite suite, FabricChoice choice) {
  std::uint32_t least_hosts = 2;
  if (suite == Suite::other || suite == Suite::gpu || suite == Suite::one_test || suite == Suite::soak ||
      suite == Suite::acceptance)
    least_hosts = 4;
  if (suite == Suite::many || suite == Suite::leaves) least_hosts = 64;
  if (suite == Suite::soak || suite == Suite::acceptance)
    choice.most_hosts = std::min(choice.most_hosts, most_soaked_hosts);
  choice.least_hosts = std::max(choice.least_hosts, least_hosts);
  choice.most_hosts = std::max(choice.most_hosts, choice.least_hosts);
  return choice;
}

// Returns false if the fabric has no part left for a fault.
bool name_parts(Scenario& scenario) {
  try {
    const model::FabricModel fabric = scenario.fabric();
    scenario.model.faults.clear();
    for (const model::PlantedFault& planted : fabric.faults()) scenario.model.faults.push_back(planted.fault);
    return every_fault_shows(scenario);
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

void plan_acceptance(Scenario& scenario, bool cross_rail) {
  const Settings all_pairs = scenario.stages[0];
  scenario.model.shape.shared_spines = cross_rail;
  if (cross_rail) {
    PlanSettings& sample = scenario.stages.emplace_back(all_pairs).plan;
    sample.pattern = Pattern::sample;
    sample.rails = RailMode::cross;
  }
  PlanSettings& bisection = scenario.stages.emplace_back(all_pairs).plan;
  bisection.pattern = Pattern::bisection;
  bisection.bidirectional = true;
  scenario.stages.push_back(load_stage(all_pairs));
}

Scenario draw_scenario(Suite suite, std::uint64_t seed, FabricChoice choice) {
  Random random(mix_bits(mix_bits(seed) ^ static_cast<std::uint64_t>(suite)));
  const bool sound = one_in(random, suite == Suite::soak ? 3 : suite == Suite::gpu ? 4 : 2);
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    Scenario scenario = draw_fabric(random, seed, sizes_of(suite, choice));
    fill(suite, sound, random, scenario);
    if (scenario.model.faults.empty() || name_parts(scenario)) return scenario;
  }
  throw InputError(fmt::format("no fabric of this size can show the faults of suite {}", name_of(suite)));
}

}  // namespace fabscope::accuracy
