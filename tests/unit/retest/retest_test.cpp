#include "fabscope/retest/retest.hpp"

#include <gmock/gmock.h>

#include <set>

#include "unit/verdict/scripted_run.hpp"

namespace fabscope::scripted {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Row = const Measurement&;

void play(MemoryRun& run, Planner& planner, const Round& round, const Script& script) {
  RoundResult result{.connections = std::vector<ConnectionResult>(round.connections.size())};
  for (const Step& step : round.steps) {
    for (const Flow& flow : step.flows) {
      const Measurement row = filled(blank_row(round, step, flow), script);
      row.outcome.ok() ? result.measurements.push_back(row)
                       : void(result.connections[flow.connection].outcome = row.outcome);
    }
  }
  planner.absorb(round, result);
  run.rows.insert(run.rows.end(), result.measurements.begin(), result.measurements.end());
}

std::vector<Round> sweep_and_retest(MemoryRun& run, const Script& script) {
  sweep(run, script);
  std::vector<Round> rounds;
  for (unsigned wave = 0; const std::unique_ptr<Planner> planner = plan_retest(run, {}, wave, 0); ++wave) {
    while (std::optional<Round> round = planner->next()) {
      round->index = 1000 + rounds.size();
      play(run, *planner, *round, script);
      rounds.push_back(std::move(*round));
    }
  }
  return rounds;
}

bool is_alone(Row row) { return row.load == Load::quiet; }

TEST(Retest, HealthyFabricNeedsNone) {
  MemoryRun run = cluster(12, 2);
  EXPECT_THAT(sweep_and_retest(run, healthy), IsEmpty());
}

// Software devices in an emulator on busy cores: readings swing severalfold.
TEST(Retest, TinyNoisyRunsPass) {
  for (std::uint64_t seed = 1; seed <= 90; ++seed) {
    Random random(seed);
    const double swing = 0.15 + 0.5 * random.uniform();
    MemoryRun run = cluster(2 + seed % 3, 2, true);
    sweep_and_retest(run, [&](Row row) {
      const double slowdown = std::exp(swing * gaussian(random)) * (is_alone(row) ? 0.5 : 1);
      return is_latency(row.test) ? 900 * slowdown : 0.1 / slowdown;
    });
    EXPECT_THAT(headlines(run), IsEmpty()) << "seed " << seed;
  }
}

TEST(Retest, CpusThatGetBusyAfterTheSweepConvictNobody) {
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    Random random(seed);
    MemoryRun run = cluster(3, 2, true);
    sweep_and_retest(run, [&](Row row) {
      const double slowdown = std::exp(0.3 * gaussian(random)) * (is_alone(row) ? 3 : 1);
      return is_latency(row.test) ? 900 * slowdown : 0.1 / slowdown;
    });
    EXPECT_THAT(headlines(run), IsEmpty()) << seed;
  }
}

TEST(Retest, ShapedPortIsFoundAmongThreeHosts) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    Random random(seed);
    MemoryRun run = cluster(3 + seed % 2, 2, true);
    sweep_and_retest(run, [&](Row row) {
      if (is_latency(row.test)) return 900 * std::exp(0.6 * gaussian(random));
      return (row.dst == 3 ? 0.0095 : 0.038) *
             std::exp(-std::abs((is_alone(row) ? 0.1 : 0.25) * gaussian(random)));
    });
    EXPECT_THAT(headlines(run), ElementsAre("port h1/d1:1: slow (rx)")) << "seed " << seed;
  }
}

TEST(Retest, DeadPairsShareOneStep) {
  MemoryRun run = cluster(24);
  const std::vector<Round> rounds =
      sweep_and_retest(run, bandwidth_times([](Row row) { return !touches(row, 3) && !touches(row, 9); }));
  ASSERT_EQ(rounds.size(), 1U);
  EXPECT_EQ(rounds[0].steps.size(), 1U);
  const Analysis analysis = analyze_run(run);
  EXPECT_THAT(headlines(analysis), ElementsAre("port h3/d0:1: dead", "port h9/d0:1: dead"));
}

TEST(Retest, OnlyPortsStillSetAsideGetAShortWait) {
  const auto wait_seconds = [](std::vector<Event> events) {
    MemoryRun run = cluster(24);
    run.event_log = std::move(events);
    return sweep_and_retest(run,
                            bandwidth_times([](Row row) { return !touches(row, 3) && !touches(row, 9); }))
        .at(0)
        .probe_timeout_seconds;
  };
  const Event one{EventKind::set_aside, 3};
  const Event other{EventKind::set_aside, 9};
  EXPECT_EQ(wait_seconds({one, other}), 0.5);
  EXPECT_EQ(wait_seconds({one}), 2);
  EXPECT_EQ(wait_seconds({one, other, {EventKind::reinstated, 9}}), 2);
  EXPECT_EQ(wait_seconds({one, other, {EventKind::resumed}}), 2);
}

TEST(Retest, APortThatDiesInTheLastRoundsIsNamed) {
  for (const std::uint32_t hosts : {3, 4, 16}) {
    MemoryRun sound = cluster(hosts);
    sweep(sound, healthy);
    std::set<std::uint32_t> rounds;
    for (Row row : sound.rows) {
      if (touches(row, 1)) rounds.insert(row.round);
    }
    for (const std::uint32_t death : rounds) {
      MemoryRun run = cluster(hosts);
      sweep_and_retest(run, bandwidth_times([=](Row row) { return !touches(row, 1) || row.round < death; }));
      EXPECT_THAT(headlines(run), ElementsAre("port h1/d0:1: dead")) << hosts << " hosts, round " << death;
    }
  }
}

TEST(Retest, ContentionIsANoteAndEveryEndpointIsCovered) {
  MemoryRun run = cluster(32);
  const std::vector<Round> rounds = sweep_and_retest(run, [](Row row) {
    const bool across = row.src / 8 != row.dst / 8;
    return is_latency(row.test) ? healthy(row) + 0.3 * across
                                : healthy(row) * (across && !is_alone(row) ? 0.5 : 1);
  });
  std::set<EndpointId> covered;
  for (const Round& round : rounds) {
    for (const Step& step : round.steps) {
      if (step.load != Load::quiet) continue;
      std::set<EndpointId> leaves;
      for (const Flow& flow : step.flows) {
        const Measurement row = blank_row(round, step, flow);
        covered.insert(row.src);
        EXPECT_TRUE(leaves.insert(row.src / 8).second) << "two flows leave one leaf at once";
      }
    }
  }
  EXPECT_EQ(covered.size(), 32U);
  const Analysis analysis = analyze_run(run);
  EXPECT_THAT(headlines(analysis), IsEmpty());

  EXPECT_EQ(analysis.assessment.verdict, Verdict::pass);
  const LoadComparison& load = analysis.runs[0].loaded_against_quiet.at(0);
  EXPECT_NEAR(load.loaded / load.quiet, 0.5, 0.01);
}

TEST(Retest, FlowLabelThatStaysBadIsAFinding) {
  MemoryRun run = cluster(20);
  for (Endpoint& port : run.run_info.endpoints) port.link_layer = LinkLayer::roce;
  sweep_and_retest(run, bandwidth_times([](Row row) {
                     return row.src == 2 && row.dst == 9 && row.flow_label == 7 ? 0.4 : 1;
                   }));
  const Analysis analysis = analyze_run(run);
  ASSERT_THAT(headlines(analysis), ElementsAre("pair h2/d0:1, h9/d0:1: slow (tx)"));
  EXPECT_THAT(analysis.assessment.findings[0].evidence, HasSubstr("0x7"));
}

TEST(Retest, SlowFabricIsTriedInOtherWays) {
  MemoryRun run = cluster(8, 2);
  sweep_and_retest(run, bandwidth_times([](Row row) { return row.queue_pairs > 1 ? 1 : 0.7; }));
  const Analysis needs_queues = analyze_run(run);
  EXPECT_THAT(headlines(needs_queues), IsEmpty());
  EXPECT_EQ(needs_queues.assessment.verdict, Verdict::incomplete);
  EXPECT_THAT(needs_queues.assessment.notes, Contains(HasSubstr("-q 4")));

  run = cluster(8, 2);
  sweep_and_retest(run, bandwidth_times([](Row row) { return row.load == Load::concurrent ? 0.7 : 1; }));
  const Analysis starved = analyze_run(run);
  ASSERT_THAT(headlines(starved), ElementsAre("fabric: slow (both)"));
  EXPECT_EQ(criterion(starved, "bandwidth.rails_at_once").result, CriterionResult::broken);
}

TEST(Retest, APairThatFirstFailsInTheRetestGetsASecondTry) {
  MemoryRun run = cluster(8);
  std::optional<Measurement> stalled;
  sweep_and_retest(run, bandwidth_times([&](const Measurement& row) {
                     if (std::min(row.src, row.dst) == 0 && std::max(row.src, row.dst) == 5) return 0;
                     if (!stalled && row.phase == Phase::retest) stalled = row;
                     return stalled && row.round == stalled->round && row.src == stalled->src &&
                                    row.dst == stalled->dst
                                ? 0
                                : 1;
                   }));
  ASSERT_TRUE(stalled);
  EXPECT_THAT(headlines(run), testing::ElementsAre("pair h0/d0:1, h5/d0:1: dead"));
}

}  // namespace
}  // namespace fabscope::scripted
