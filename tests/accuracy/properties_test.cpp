// What must hold of the verdict on any fabric. Each test stops at its first counterexample, and prints the
// commands that make it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "draws.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/import/import.hpp"
#include "fabscope/spec/spec.hpp"
#include "renaming.hpp"
#include "scoring.hpp"
#include "suites.hpp"

namespace fabscope::accuracy {
namespace {

using model::Fault;
using model::FaultKind;
using model::PlantedFault;
using Measured = fabscope::Test;

// Calls `check` for so many scenarios, of which every other one is rough.
template <class Check>
void for_scenarios(Suite suite, std::uint64_t count, FabricChoice choice, Check&& check) {
  constexpr std::uint64_t first_seed = 7000;
  for (std::uint64_t seed = first_seed; seed < first_seed + count && !testing::Test::HasFailure(); ++seed) {
    choice.rough = seed % 2 == 1;
    const Scenario scenario = draw_scenario(suite, seed, choice);
    SCOPED_TRACE(scenario.commands());
    Random random(seed);
    check(scenario, random);
  }
}

Judgement judge_all(const Scenario& scenario) { return judge(scenario.measure_all(), scenario.options()); }

std::string_view verdict_of(const Judgement& judgement) { return name_of(judgement.assessment.verdict); }

bool has_hit(const std::vector<Finding>& findings, const PlantedFault& planted,
             const model::FabricModel& fabric) {
  return std::ranges::any_of(findings, [&](const Finding& found) { return is_hit(found, planted, fabric); });
}

std::uint32_t rounds_of(const MemoryRun& run) {
  return std::ranges::max(run.rows, {}, &Measurement::round).round + 1;
}

class CommonFault : public testing::TestWithParam<FaultKind> {
 protected:
  // The ports that may be at fault, in the order in which they fail.
  static std::vector<Endpoint> victims(const Scenario& scenario, Random& random) {
    std::vector<Endpoint> ports = scenario.fabric().info().endpoints;
    const model::TreeShape& shape = scenario.model.shape;
    // Only sound ports say what latency to expect, or that adapters of their model have more lanes.
    const std::size_t sound_hosts = GetParam() == FaultKind::port_latency       ? 2
                                    : GetParam() == FaultKind::port_narrow_link ? 1
                                                                                : 0;
    for (std::size_t spared = 0; spared < sound_hosts; ++spared) {
      const std::string host = ports[random.below(ports.size())].host;
      std::erase_if(ports, [&](const Endpoint& port) { return port.host == host; });
    }
    EXPECT_EQ(ports.size(), (shape.hosts - sound_hosts) * shape.rails);
    random.shuffle(ports);
    return ports;
  }

  static double severity(Random& random) {
    if (GetParam() == FaultKind::port_latency) return between(random, 2, 10);
    return GetParam() == FaultKind::port_loss ? percent_between(random, 1, 5)
                                              : percent_between(random, 20, 80);
  }
};

TEST_P(CommonFault, NeverPassesAndLeavesNoFaultyHostGood) {
  for_scenarios(Suite::healthy, 16, {.most_hosts = 16}, [](Scenario scenario, Random& random) {
    model::TreeShape& shape = scenario.model.shape;
    shape.rails = std::min(shape.rails, 2U);
    shape.rails_per_leaf = std::min(shape.rails_per_leaf, 2U);
    if (GetParam() == FaultKind::port_narrow_link) shape.older_hosts = 0;
    // Ports that are all equally bad look the most like a design.
    const std::optional<double> common = one_in(random, 2) ? std::optional(severity(random)) : std::nullopt;
    std::vector<std::string> faulty_hosts;
    for (const Endpoint& port : victims(scenario, random)) {
      scenario.model.faults.push_back({GetParam(), port.name(), common.value_or(severity(random))});
      faulty_hosts.push_back(port.host);
      SCOPED_TRACE(scenario.commands());
      const Judgement judgement = judge_all(scenario);
      ASSERT_NE(verdict_of(judgement), "pass");
      ASSERT_THAT(judgement.good_hosts, testing::Each(testing::Not(testing::AnyOfArray(faulty_hosts))));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(OnAnyNumberOfPorts, CommonFault,
                         testing::Values(FaultKind::port_dead, FaultKind::port_slow, FaultKind::port_slow_tx,
                                         FaultKind::port_slow_rx, FaultKind::port_latency,
                                         FaultKind::port_loss, FaultKind::port_errors,
                                         FaultKind::port_narrow_pcie, FaultKind::port_narrow_link),
                         [](const auto& instance) {
                           std::string name(name_of(instance.param));
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

int badness(Verdict verdict) { return verdict == Verdict::pass ? 0 : verdict == Verdict::incomplete ? 1 : 2; }

// A scenario's faults are on different parts, and none hides behind another.
void add_faults_one_by_one(const Scenario& whole, Random& /*random*/) {
  Scenario scenario = whole;
  scenario.model.faults.clear();
  Verdict verdict = judge_all(scenario).assessment.verdict;
  std::vector<bool> was_found;
  for (const Fault& fault : whole.model.faults) {
    scenario.model.faults.push_back(fault);
    SCOPED_TRACE("after adding " + fault_text(fault));
    const model::FabricModel fabric = scenario.fabric();
    const Assessment assessment = judge_all(scenario).assessment;
    ASSERT_GE(badness(assessment.verdict), badness(verdict));
    verdict = assessment.verdict;
    was_found.push_back(false);
    for (std::size_t index = 0; index < was_found.size(); ++index) {
      const bool found = has_hit(assessment.findings, fabric.faults()[index], fabric);
      ASSERT_TRUE(found || !was_found[index]) << fault_text(whole.model.faults[index]) << " is lost:\n"
                                              << assessment_text(assessment);
      was_found[index] = found;
    }
  }
}

TEST(AnotherFault, NeverImprovesTheVerdictNorRemovesAFinding) {
  for_scenarios(Suite::faulty, 100, {.least_hosts = 4, .most_hosts = 64}, add_faults_one_by_one);
  for_scenarios(Suite::acceptance, 16, {.most_hosts = 32}, add_faults_one_by_one);
}

// As after a signal, and as after a kill, which leaves neither an end nor closing counters.
void expect_no_cut_gives(std::string_view verdict, const Scenario& scenario, Random& random) {
  constexpr std::size_t most_cuts = 12;
  const AnalysisOptions options = scenario.options();
  std::vector<std::uint32_t> cuts;
  for (std::uint32_t rounds = rounds_of(scenario.measure_stage(0)); rounds > 0; --rounds)
    cuts.push_back(rounds - 1);
  random.shuffle(cuts);
  cuts.resize(std::min(cuts.size(), most_cuts));
  for (const std::uint32_t rounds : cuts) {
    MemoryRun run = scenario.measure_stage(0, {.most_rounds = rounds});
    const Judgement stopped = judge(run, options);
    ASSERT_NE(verdict_of(stopped), verdict) << "stopped after " << rounds << " rounds:\n"
                                            << assessment_text(stopped.assessment);
    run.run_end = {};
    std::erase_if(run.snapshots, [rounds](const CounterSnapshot& snapshot) {
      return snapshot.round >= rounds && !snapshot.baseline;
    });
    const Judgement killed = judge(run, options);
    ASSERT_NE(verdict_of(killed), verdict) << "killed after " << rounds << " rounds:\n"
                                           << assessment_text(killed.assessment);
  }
}

TEST(ARunCutShort, NeverFailsASoundFabric) {
  const auto never_fails = [](const Scenario& scenario, Random& random) {
    expect_no_cut_gives("fail", scenario, random);
  };
  for_scenarios(Suite::healthy, 80, {.most_hosts = 64}, never_fails);
  for_scenarios(Suite::soak, 10, {.most_hosts = 32}, [&](Scenario scenario, Random& random) {
    scenario.model.faults.clear();
    never_fails(scenario, random);
  });
}

TEST(ARunCutShort, NeverPassesAFaultyFabric) {
  const auto never_passes = [](const Scenario& scenario, Random& random) {
    expect_no_cut_gives("pass", scenario, random);
  };
  for_scenarios(Suite::faulty, 40, {.most_hosts = 32}, never_passes);
  for_scenarios(Suite::soak, 10, {.most_hosts = 16}, [&](const Scenario& scenario, Random& random) {
    if (!scenario.model.faults.empty()) never_passes(scenario, random);
  });
}

// The same fabric, measured in ways that see less of it.
std::vector<std::pair<std::string, MemoryRun>> lesser_runs(const Scenario& scenario, Random& random) {
  std::vector<std::pair<std::string, MemoryRun>> runs;
  const auto add = [&](std::string name, const PlanSettings& plan, const Limits& limits = {}) {
    Scenario lesser = scenario;
    lesser.stages.resize(1);
    lesser.stages[0].plan = plan;
    lesser.stages[0].plan.seed = scenario.model.seed;
    runs.emplace_back(std::move(name), lesser.measure_stage(0, limits));
  };
  add("small messages", {.sizes_bytes = {2, 64}});
  add("latency alone", {.tests = {Measured::send_lat}});
  add("bandwidth alone", {.tests = {Measured::write_bw}});
  add("a sample", {.pattern = Pattern::sample, .rounds = 2});
  add("a ring", {.pattern = Pattern::ring});
  add("a short bisection", {.pattern = Pattern::bisection, .rounds = 2});
  add("no retest", {}, {.retest = false});
  add("stopped early", {}, {.most_rounds = between(random, 1, scenario.model.shape.hosts - 1)});
  return runs;
}

TEST(AnotherFile, DoesNotLiftAFailure) {
  const auto still_fails = [](const Scenario& scenario, Random& random) {
    const AnalysisOptions options = scenario.options();
    const MemoryRun whole = scenario.measure_stage(0);
    if (verdict_of(judge(whole, options)) != "fail") return;
    for (const auto& [name, lesser] : lesser_runs(scenario, random)) {
      ASSERT_EQ(verdict_of(judge(std::vector{whole, lesser}, options)), "fail") << "followed by " << name;
      ASSERT_EQ(verdict_of(judge(std::vector{lesser, whole}, options)), "fail") << "after " << name;
    }
  };
  for_scenarios(Suite::faulty, 30, {.most_hosts = 32}, still_fails);
  for_scenarios(Suite::one_test, 10, {.most_hosts = 16}, still_fails);
}

TEST(AnotherFile, ProvesOnlyWhatItMeasures) {
  for_scenarios(
      Suite::healthy, 40, {.least_hosts = 8, .most_hosts = 32},
      [](const Scenario& scenario, Random& /*random*/) {
        AnalysisOptions options = scenario.options();
        const auto spec = std::make_shared<Spec>();
        spec->min_coverage = 1;
        spec->bandwidth.min_gbps = 1;
        options.spec = spec;
        const auto run_of = [&](const auto& change) {
          Scenario changed = scenario;
          change(changed.stages[0].plan);
          return changed.measure_stage(0);
        };
        const auto verdict_on = [&](const std::vector<MemoryRun>& runs) {
          return verdict_of(judge(runs, options));
        };
        const MemoryRun whole = scenario.measure_stage(0);
        const MemoryRun stopped = scenario.measure_stage(0, {.most_rounds = 2});
        const MemoryRun sample = run_of([](PlanSettings& plan) {
          plan.pattern = Pattern::sample;
          plan.rounds = 2;
        });
        const MemoryRun latency = run_of([](PlanSettings& plan) { plan.tests = {Measured::send_lat}; });
        Scenario few = scenario;
        few.model.shape = {.hosts = 3, .rails = scenario.model.shape.rails};
        few.topology_given = few.routes_given = false;
        const MemoryRun few_hosts = few.measure_stage(0);

        for (const auto& [name, unproven] :
             {std::pair("a sample", &sample), {"a stopped run", &stopped}, {"latency alone", &latency}}) {
          SCOPED_TRACE(name);
          ASSERT_EQ(verdict_on({*unproven}), "incomplete");
          ASSERT_EQ(verdict_on({*unproven, *unproven}), "incomplete");
          ASSERT_EQ(verdict_on({*unproven, few_hosts}), "incomplete");
          ASSERT_EQ(verdict_on({few_hosts, *unproven}), "incomplete");
        }
        ASSERT_EQ(verdict_on({sample, stopped}), "incomplete");
        ASSERT_EQ(verdict_on({sample, whole}), verdict_on({whole}))
            << assessment_text(judge(std::vector{sample, whole}, options).assessment);
        ASSERT_EQ(verdict_on({latency, whole}), verdict_on({whole}));
      });
}

TEST(OtherNamesAndOrder, ChangeNothing) {
  const auto same_when_renamed = [](const Scenario& scenario, Random& random) {
    std::vector<MemoryRun> runs = scenario.measure_all();
    const AnalysisOptions options = scenario.options();
    const Judgement original = judge(runs, options);
    for (MemoryRun& run : runs) run = Renaming(run.info().endpoints, scenario.model.seed).applied_to(run);
    const Renaming renaming(scenario.fabric().info().endpoints, scenario.model.seed);
    random.shuffle(runs);
    ASSERT_EQ(substance_of(judge(runs, renaming.applied_to(options))),
              substance_of(renaming.applied_to(original)));
  };
  for_scenarios(Suite::healthy, 40, {.most_hosts = 64}, same_when_renamed);
  for_scenarios(Suite::faulty, 100, {.most_hosts = 64}, same_when_renamed);
  for_scenarios(Suite::other, 40, {.most_hosts = 64}, same_when_renamed);
  for_scenarios(Suite::acceptance, 10, {.most_hosts = 32}, same_when_renamed);
}

// A ping-pong has no direction, so its mirror image is no second witness.
TEST(APairListedBothWays, IsOneReading) {
  for_scenarios(Suite::healthy, 100, {.least_hosts = 4, .most_hosts = 32},
                [](Scenario scenario, Random& random) {
                  scenario.model.shape.rails = scenario.model.shape.rails_per_leaf = 1;
                  scenario.model.physics.outlier_share = 0.01;
                  if (one_in(random, 2)) scenario.model.faults.push_back({FaultKind::port_latency, "", 3});
                  scenario.stages[0].plan.tests = {Measured::send_lat};
                  const MemoryRun run = scenario.measure_stage(0, {.retest = false});
                  const auto judge_listed = [&run](bool both_ways) {
                    std::string text = "src,dst,latency_us\n";
                    for (const Measurement& row : run.rows) {
                      if (row.src > row.dst) continue;
                      const std::string& one = run.info().endpoints[row.src].host;
                      const std::string& other = run.info().endpoints[row.dst].host;
                      text += fmt::format("{},{},{:.4f}\n", one, other, row.value());
                      if (both_ways) text += fmt::format("{},{},{:.4f}\n", other, one, row.value());
                    }
                    return substance_of(judge(import_results(TextFile{"pairs.csv", text}, {}).run, {}));
                  };
                  ASSERT_EQ(judge_listed(true), judge_listed(false)) << scenario.commands();
                });
}

TEST(AFaultThatIsStillThere, IsNeverFixed) {
  std::size_t repairs_seen = 0;
  const auto never_fixed = [&](const Scenario& scenario, Random& random) {
    const AnalysisOptions options = scenario.options();
    const model::FabricModel fabric = scenario.fabric();
    const MemoryRun before = scenario.measure_stage(0);
    for (const auto& [name, after] : lesser_runs(scenario, random)) {
      const RunDiff diff = compare(before, after, options);
      for (const PlantedFault& planted : fabric.faults())
        ASSERT_FALSE(has_hit(diff.fixed, planted, fabric))
            << fault_text(planted.fault) << " is fixed after " << name;
    }
    Scenario repaired = scenario;
    repaired.model.faults.clear();
    repairs_seen += compare(before, repaired.measure_stage(0), options).fixed.empty() ? 0 : 1;
  };
  constexpr std::uint64_t faulty_fabrics = 40;
  for_scenarios(Suite::faulty, faulty_fabrics, {.most_hosts = 32}, never_fixed);
  // Calling nothing fixed would satisfy the property too.
  if (!HasFailure()) {
    EXPECT_GT(repairs_seen, faulty_fabrics * 3 / 4);
  }
  for_scenarios(Suite::other, 20, {.most_hosts = 32}, never_fixed);
  for_scenarios(Suite::one_test, 10, {.most_hosts = 16}, never_fixed);
}

}  // namespace
}  // namespace fabscope::accuracy
