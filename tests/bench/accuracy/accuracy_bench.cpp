// Scores the analysis on seeded, modelled fabrics, with the real planner and retest. docs/accuracy.md has the
// method.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/error.hpp"
#include "fabscope/core/memory_run.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/plan/round_loop.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "fabscope/retest/retest.hpp"
#include "fabscope/topology/run_topology.hpp"
#include "fabscope/verdict/analysis.hpp"
#include "scenario.hpp"
#include "scoring.hpp"

namespace fabscope::accuracy {
namespace {

constexpr const char* usage =
    "usage: accuracy_bench faulty|healthy|other|leaves FIRST_SEED FABRICS [HOSTS|-MOST_HOSTS]";

AnalysisOptions options_for(const Scenario& scenario, const model::FabricModel& fabric) {
  if (scenario.routes_given) return {.fabric = fabric.fabric()};
  if (!scenario.topology_given) return {};
  const auto bare = std::make_shared<Fabric>(*fabric.fabric());
  for (FabricNode& node : bare->nodes) node.forwarding.clear();
  return {.fabric = bare};
}

PlanOptions plan_for(const AnalysisOptions& options, const RunInfo& run) {
  if (!options.fabric || !options.fabric->has_routes()) return {};
  const auto map = std::make_shared<const FabricMap>(*options.fabric, run.endpoints);
  return {.route = [map](EndpointId src, EndpointId dst, std::vector<std::uint32_t>& links) {
    Path path;
    if (map->trace(src, dst, path) && path.size > 2)
      links.insert(links.end(), path.begin() + 1, path.end() - 1);
  }};
}

// What a campaign does, without the file.
MemoryRun measure(model::FabricModel& fabric, const AnalysisOptions& options, bool retest) {
  MemoryRun run;
  run.run_info = fabric.info();
  RoundLoop loop{.store = [&run](RoundResult& result) {
    run.rows.insert(run.rows.end(), result.measurements.begin(), result.measurements.end());
    run.event_log.insert(run.event_log.end(), result.events.begin(), result.events.end());
  }};
  const auto read_counters = [&] {
    std::ranges::move(fabric.read_counters(), std::back_inserter(run.snapshots));
  };
  read_counters();
  run_rounds(*make_sweep_planner(run.info(), fabric, plan_for(options, run.info())), fabric, loop);
  read_counters();
  if (!retest) return run;
  run_rounds(*make_retest_planner(run, options), fabric, loop);
  read_counters();
  return run;
}

std::vector<std::string> check_leaves(const model::FabricModel& fabric, const MemoryRun& run) {
  std::vector<std::vector<std::string>> truth;
  for (const std::vector<EndpointId>& leaf : fabric.leaves()) {
    truth.emplace_back();
    for (const EndpointId id : leaf) truth.back().push_back(run.info().endpoints[id].name());
  }
  std::vector<std::vector<std::string>> found;
  for (const RailTopology& rail : infer_topology(run).rails) {
    for (const std::vector<std::uint32_t>& group : rail.groups(0)) {
      found.emplace_back();
      for (const std::uint32_t member : group) found.back().push_back(rail.names[member]);
    }
  }
  if (found == truth) return {};
  return {fmt::format("{} groups do not match the {} leaves", found.size(), truth.size())};
}

std::vector<std::string> run_scenario(Suite suite, const Scenario& scenario, Score& score) {
  model::FabricModel fabric(scenario.model, scenario.run);
  const AnalysisOptions options = options_for(scenario, fabric);
  const MemoryRun run = measure(fabric, options, suite != Suite::leaves);
  if (suite == Suite::leaves) return check_leaves(fabric, run);
  const Assessment assessment = analyze_run(run, options).assessment;
  std::vector<std::string> lines = score_findings(fabric, assessment.findings, score);
  if (assessment.verdict == Verdict::incomplete) lines.emplace_back("the verdict is incomplete");
  return lines;
}

void print_score(const Score& score) {
  for (std::size_t index = 0; index < score.tallies.size(); ++index) {
    const auto [hits, by_candidates, misses, false_findings] = score.tallies.at(index);
    if (hits + misses == 0) continue;
    const auto share = [found = static_cast<double>(hits)](std::size_t wrong) {
      return found == 0 ? 0 : found / (found + static_cast<double>(wrong));
    };
    fmt::print("{}: {} faults, {} found ({} as candidates), {} false; precision {:.3f}, recall {:.3f}\n",
               name_of(static_cast<Category>(index)), hits + misses, hits, by_candidates, false_findings,
               share(false_findings), share(misses));
  }
}

void run_suite(const std::vector<std::string>& words) {
  const std::optional<Suite> suite = words.empty() ? std::nullopt : from_name<Suite>(words[0]);
  if (!suite || words.size() < 3 || words.size() > 4) throw InputError(usage);
  const std::uint64_t first_seed = parse_integer(words[1], 0, INT64_MAX);
  const std::uint64_t fabrics = parse_integer(words[2], 1, 1'000'000);
  const std::string size = words.size() == 4 ? words[3] : "-1024";
  const bool is_limit = size.starts_with('-');
  const auto hosts = static_cast<std::uint32_t>(parse_integer(size.substr(is_limit ? 1 : 0), 64, 4096));

  Score score;
  std::uint64_t flawless = 0;
  std::uint64_t oversubscribed = 0;
  std::map<std::uint32_t, int> fabrics_of_size;
  for (std::uint64_t seed = first_seed; seed < first_seed + fabrics; ++seed) {
    const Scenario scenario = draw_scenario(*suite, seed, is_limit ? 0 : hosts, hosts);
    const model::TreeShape& shape = scenario.model.shape;
    ++fabrics_of_size[(shape.hosts + shape.hosts_per_leaf - 1) / shape.hosts_per_leaf * shape.hosts_per_leaf];
    if (shape.oversubscription > 1) ++oversubscribed;
    const std::vector<std::string> lines = run_scenario(*suite, scenario, score);
    if (lines.empty()) {
      ++flawless;
      continue;
    }
    constexpr std::size_t most_lines = 12;
    fmt::print("simulate {}\n", scenario.simulate_flags());
    for (std::size_t at = 0; at < std::min(lines.size(), most_lines); ++at) fmt::print("  {}\n", lines[at]);
    if (lines.size() > most_lines) fmt::print("  and {} more\n", lines.size() - most_lines);
    std::fflush(stdout);
  }
  fmt::print("\n{} of {} modelled fabrics are exactly right; {} are oversubscribed. Host ports:", flawless,
             fabrics, oversubscribed);
  for (const auto& [size_of_fabric, count] : fabrics_of_size) fmt::print(" {} x {}", count, size_of_fabric);
  fmt::print("\n");
  print_score(score);
}

}  // namespace
}  // namespace fabscope::accuracy

int main(int count, char** words) {
  try {
    fabscope::accuracy::run_suite({words + 1, words + count});
  } catch (const fabscope::InputError& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
