#include "scenario.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fabscope::accuracy {
namespace {

std::string shape_flags(const model::TreeShape& shape) {
  std::string flags =
      fmt::format("--hosts {} --adapters {} --hosts-per-leaf {} --levels {} --oversubscription {}",
                  shape.hosts, shape.rails, shape.hosts_per_leaf, shape.levels, shape.oversubscription);
  if (shape.spines != 0) flags += fmt::format(" --spines {}", shape.spines);
  if (shape.rails_per_leaf != 1) flags += fmt::format(" --rails-per-leaf {}", shape.rails_per_leaf);
  if (shape.shared_spines) flags += " --shared-spines";
  if (shape.older_hosts != 0) flags += fmt::format(" --older-hosts {}", shape.older_hosts);
  if (shape.spine_hosts != 0) flags += fmt::format(" --spine-hosts {}", shape.spine_hosts);
  return flags;
}

std::string model_flags(const model::ModelSettings& settings) {
  const model::Physics& physics = settings.physics;
  std::string flags = fmt::format(
      "--seed {} {} --routing {} --link-gbps {} --switch-ns {:g} --cable-metres {:g} --offset-ns {:g} "
      "--noise-ns {:g} --bandwidth-noise {:g}",
      settings.seed, shape_flags(settings.shape), name_of(settings.routing), physics.link_gbps,
      1000 * physics.switch_latency_us, physics.switch_cable_metres, 1000 * physics.offset_us,
      1000 * physics.latency_noise_us, physics.bandwidth_noise);
  if (settings.rough) flags += " --rough";
  for (const model::Fault& fault : settings.faults) flags += " --fault " + fault_text(fault);
  return flags;
}

std::string sweep_flags(const Settings& settings) {
  const PlanSettings& plan = settings.plan;
  std::string flags;
  if (plan.pattern != Pattern::all_pairs) flags += fmt::format(" --pattern {}", name_of(plan.pattern));
  if (plan.rails == RailMode::cross) flags += " --rails cross";
  if (plan.bidirectional) flags += " -b";
  if (plan.tests != PlanSettings{}.tests) {
    for (const Test test : plan.tests)
      flags += fmt::format("{}{}", test == plan.tests.front() ? " --test " : ",", name_of(test));
  }
  if (plan.memories != PlanSettings{}.memories) {
    for (const Memory memory : plan.memories)
      flags += fmt::format("{}{}", memory == plan.memories.front() ? " --memory " : ",", name_of(memory));
  }
  if (plan.soak_seconds > 0) flags += fmt::format(" --soak {}s", plan.soak_seconds);
  if (settings.measure.duration_seconds > 0)
    flags += fmt::format(" --duration {}s", settings.measure.duration_seconds);
  if (settings.measure.verify) flags += " --verify";
  return flags;
}

}  // namespace

model::ModelSettings Scenario::model_in(std::size_t stage) const {
  model::ModelSettings settings = model;
  if (stage + 1 < stages.size())
    std::erase_if(settings.faults, [](const model::Fault& fault) { return fault.scope.is_timed(); });
  return settings;
}

AnalysisOptions Scenario::options() const {
  if (!routes_given && !topology_given) return {};
  const std::shared_ptr<const Fabric> described = fabric().fabric();
  if (routes_given) return {.fabric = described};
  const auto bare = std::make_shared<Fabric>(*described);
  for (FabricNode& node : bare->nodes) node.forwarding.clear();
  return {.fabric = bare};
}

MemoryRun Scenario::measure_stage(std::size_t stage, const Limits& limits) const {
  model::FabricModel staged(model_in(stage), stages[stage]);
  return measure(staged, options(), limits);
}

std::vector<MemoryRun> Scenario::measure_all() const {
  std::vector<MemoryRun> runs;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) runs.push_back(measure_stage(stage));
  return runs;
}

Judgement Scenario::judge_all() const {
  if (!surveyed) return judge(measure_all(), options());
  model::FabricModel staged(model, stages.front());
  AnalysisOptions told{.surveys = {staged.survey(true)}};
  told.fabric = topology_of(told.surveys);
  const MemoryRun run = measure(staged, told);
  told.surveys.push_back(staged.survey(false));
  told.fabric = topology_of(told.surveys);
  return judge(run, told);
}

std::string Scenario::commands() const {
  std::string told = surveyed ? " --survey" : "";
  std::string files;
  if (routes_given || topology_given) {
    told = routes_given ? " --disclose routes" : " --disclose topology";
    if (stages.size() > 1) {
      told += routes_given ? " --save-topology fabric.topo --save-routes fabric.fts"
                           : " --save-topology fabric.topo";
      files = routes_given ? " --topology fabric.topo --routes fabric.fts" : " --topology fabric.topo";
    }
  }
  std::string lines;
  std::string runs;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    lines += fmt::format("fabscope simulate -o {}.h5 --force {}{}{}\n", stage + 1,
                         model_flags(model_in(stage)), sweep_flags(stages[stage]), told);
    runs += fmt::format(" {}.h5", stage + 1);
  }
  return stages.size() == 1 ? lines : fmt::format("{}fabscope analyze{}{}\n", lines, runs, files);
}

}  // namespace fabscope::accuracy
