#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "fabscope/core/random.hpp"
#include "planned_run.hpp"

namespace fabscope::scripted {
namespace {

using ::testing::IsEmpty;
using Ids = std::vector<EndpointId>;

constexpr double healthy_round_seconds = 0.05;

// Bandwidth alone, so that a thousand hosts need few rows. A healthy round takes 43 ms.
RunInfo large_cluster(std::uint32_t hosts) {
  RunInfo run = cluster(hosts, 1);
  run.settings.plan.tests = {Test::write_bw};
  return run;
}

// Leaves of 32 hosts under 32 spines, routed by destination. The cable from leaf 5 to spine 7 is dead.
ScriptedRunner::Script dead_spine_cable(Ids places) {
  return [places = std::move(places)](EndpointId one, EndpointId other) {
    const EndpointId left = places[one];
    const EndpointId right = places[other];
    const bool touches = left / 32 != right / 32 && (left / 32 == 5 || right / 32 == 5);
    return touches && (left % 32 == 7 || right % 32 == 7) ? ScriptedRunner::timed_out : Outcome{};
  };
}

Ids in_order(std::size_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

TEST(BrokenFabric, AHealthyOneTakesOneRoundForEachPartnerWithTwoOutstanding) {
  const RunInfo run = cluster(16, 2);
  ScriptedRunner runner(run);
  const Outcomes outcomes(run, runner);
  EXPECT_EQ(runner.rounds, 15U);
  EXPECT_EQ(runner.most_outstanding, 2U);
  EXPECT_EQ(outcomes.rows, 16U * 15 * 2 * 2);
  EXPECT_THAT(outcomes.events, IsEmpty());
}

void never_found(Endpoint& port) {
  port.state = PortState::missing;
  port.guid = 0;
}

TEST(BrokenFabric, TenDeadPortsInAThousandCostAFewTimeouts) {
  const RunInfo run = large_cluster(1000);
  const Ids dead{0, 1, 2, 99, 250, 251, 500, 777, 998, 999};
  ScriptedRunner runner(run);
  runner.probe = ScriptedRunner::cut(dead);
  const Outcomes outcomes(run, runner);

  EXPECT_LT(runner.now_seconds, 999 * 0.043 + 4 * 2);
  EXPECT_EQ(outcomes.ports_with(EventKind::set_aside), dead);
  EXPECT_EQ(outcomes.rows, 1000U * 999);
  EXPECT_EQ(outcomes.pairs_unlike(runner.probe), 0U);
  EXPECT_EQ(outcomes.at(99, 3).last, failure(Status::skipped, Stage::none, Reason::none, End::source));
  EXPECT_EQ(outcomes.at(3, 99).last.end, End::destination);
  EXPECT_THAT(outcomes.events[0].detail, ::testing::HasSubstr("no answer before the timeout"));
}

TEST(BrokenFabric, ADeadSpineCableAtMostDoublesTheTimeAndSetsNoPortAside) {
  const RunInfo run = large_cluster(1024);
  ScriptedRunner runner(run);
  runner.probe = dead_spine_cable(in_order(1024));
  const Outcomes outcomes(run, runner);

  EXPECT_LT(runner.now_seconds, 2 * 1023 * 0.043);
  EXPECT_THAT(outcomes.events, IsEmpty());
  EXPECT_EQ(outcomes.pairs_against([&](EndpointId src, EndpointId dst, const Outcomes::Cell& cell) {
    return cell.rows == 1 && cell.last == runner.probe(src, dst);
  }),
            0U);
}

TEST(BrokenFabric, WhileConnectionsFailARoundWaitsLessThanTwiceTheTimeToConnect) {
  const RunInfo run = large_cluster(256);
  ScriptedRunner runner(run);
  runner.probe = [](EndpointId one, EndpointId other) {
    return (one < 8) != (other < 8) ? ScriptedRunner::timed_out : Outcome{};
  };
  runner.probe_seconds = [] { return 0.1; };
  std::size_t brief_rounds = 0;
  runner.on_round = [&](const Round& round) { brief_rounds += round.probe_timeout_seconds < 0.2 ? 1 : 0; };
  EXPECT_EQ(Outcomes(run, runner).pairs_unlike(runner.probe), 0U);
  EXPECT_GT(brief_rounds, 250U);
}

TEST(BrokenFabric, ADeadSpineCableSetsNoPortAsideWhenNamesDoNotFollowTheLeaves) {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    RunInfo run = large_cluster(1024);
    run.settings.plan.pattern = Pattern::sample;
    run.settings.plan.rounds = 8;
    Ids places = in_order(1024);
    Random(seed).shuffle(places);
    ScriptedRunner runner(run);
    runner.probe = dead_spine_cable(places);
    EXPECT_THAT(Outcomes(run, runner).events, IsEmpty()) << seed;
  }
}

TEST(BrokenFabric, OneCutCableAddsAtMostFiveSecondsToASmallSweep) {
  for (const double probe_seconds : {0.003, 0.02, 0.1, 0.5}) {
    for (EndpointId port = 0; port < 6; ++port) {
      const RunInfo run = cluster(3, 2);
      ScriptedRunner runner(run);
      runner.probe = ScriptedRunner::cut({port});
      runner.probe_seconds = [probe_seconds] { return probe_seconds; };
      const Outcomes outcomes(run, runner);
      EXPECT_LE(runner.now_seconds - 3 * (probe_seconds + 0.047), 5);
      EXPECT_EQ(outcomes.pairs_unlike(runner.probe), 0U);
      EXPECT_EQ(outcomes.ports_with(EventKind::set_aside), Ids{port});
      EXPECT_EQ(outcomes.rows, 24U);
    }
  }
}

TEST(BrokenFabric, PairsThatAreOnlySlowToConnectEndOk) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const RunInfo run = cluster(12, 1);
    Random random(seed);
    ScriptedRunner runner(run);
    runner.probe_seconds = [&random] { return random.below(12) == 0 ? 1.5 : 0.02; };
    const Outcomes outcomes(run, runner);
    EXPECT_EQ(outcomes.pairs_unlike({}), 0U);
    EXPECT_EQ(outcomes.rows, 12U * 11 * 2);
    EXPECT_EQ(outcomes.events.size(), outcomes.ports_with(EventKind::missed_probe).size());
  }
}

TEST(BrokenFabric, PortsThatAreDownOrMissingCostNoTimeout) {
  RunInfo run = cluster(40, 1);
  run.endpoints[3].state = PortState::down;
  never_found(run.endpoints[8]);
  const Outcome down = failure(Status::port_down, Stage::setup, Reason::none, End::source);
  ScriptedRunner runner(run);
  runner.probe = [&down](EndpointId one, EndpointId other) {
    return one == 3 ? down : other == 3 ? down.reversed() : Outcome{};
  };
  const Outcomes outcomes(run, runner);
  EXPECT_LT(runner.now_seconds, 40 * healthy_round_seconds);
  EXPECT_EQ(outcomes.rows, 40U * 39 * 2);
  EXPECT_EQ(outcomes.pairs_unlike(ScriptedRunner::cut({3, 8})), 0U);
  for (const EndpointId port : {3, 8}) {
    EXPECT_EQ(outcomes.at(port, 20).last, down);
    EXPECT_EQ(outcomes.at(20, port).last, down.reversed());
  }
}

TEST(BrokenFabric, APortThatComesBackIsMeasured) {
  // The second comes back after its last pair of the schedule.
  for (const std::size_t back_in_round : {40, 100}) {
    const RunInfo run = cluster(100, 1);
    ScriptedRunner runner(run);
    const auto cut = ScriptedRunner::cut({17});
    runner.probe = [&](EndpointId one, EndpointId other) {
      return runner.rounds > 10 && runner.rounds <= back_in_round ? cut(one, other) : Outcome{};
    };
    const Outcomes outcomes(run, runner);
    EXPECT_EQ(outcomes.ports_with(EventKind::set_aside), Ids{17});
    EXPECT_EQ(outcomes.ports_with(EventKind::reinstated), Ids{17});
    EXPECT_EQ(outcomes.events.back().round < 99, back_in_round == 40);
    EXPECT_EQ(outcomes.pairs_unlike({}), 0U);
  }
}

TEST(BrokenFabric, AnOutageThatIsOverBeforeTheRetryIsRecordedForItsPortAlone) {
  const RunInfo run = cluster(100, 1);
  ScriptedRunner runner(run);
  const auto cut = ScriptedRunner::cut({17});
  runner.probe = [&](EndpointId one, EndpointId other) {
    return runner.rounds > 10 && runner.rounds <= 13 ? cut(one, other) : Outcome{};
  };
  const Outcomes outcomes(run, runner);
  EXPECT_THAT(outcomes.ports_with(EventKind::set_aside), IsEmpty());
  EXPECT_EQ(outcomes.ports_with(EventKind::fell_silent), Ids{17});
  EXPECT_EQ(outcomes.pairs_unlike({}), 0U);
}

TEST(BrokenFabric, OneMissedProbeIsRecordedForBothEndsWithItsOwnRoundAndTime) {
  const RunInfo run = cluster(20, 1);
  ScriptedRunner runner(run);
  std::map<std::uint32_t, double> ends;
  runner.on_collected = [&](std::uint32_t round) { ends[round] = runner.now_seconds; };
  const auto cut = ScriptedRunner::cut({17});
  runner.probe = [&](EndpointId one, EndpointId other) {
    return ends.size() == 5 ? cut(one, other) : Outcome{};
  };
  const Outcomes outcomes(run, runner);
  ASSERT_EQ(outcomes.events.size(), 2U);
  EXPECT_THAT(outcomes.ports_with(EventKind::missed_probe), testing::Contains(17));
  for (const Event& event : outcomes.events) {
    EXPECT_EQ(event.kind, EventKind::missed_probe);
    EXPECT_EQ(event.round, 5U);
    EXPECT_EQ(event.seconds, ends[5]);
  }
}

TEST(BrokenFabric, MissedProbesAreBoundedInNumberAndNoneIsOfAPairThatStaysDead) {
  const RunInfo run = cluster(256, 1);
  ScriptedRunner runner(run);
  std::deque<double> timeouts;
  runner.on_round = [&](const Round& round) { timeouts.push_back(round.probe_timeout_seconds); };
  runner.on_collected = [&](std::uint32_t /*round*/) { timeouts.pop_front(); };
  runner.probe = [&](EndpointId one, EndpointId other) {
    const bool short_timeout = timeouts.front() < run.settings.measure.timeout_seconds;
    return short_timeout || one == 9 || other == 9 ? ScriptedRunner::timed_out : Outcome{};
  };
  const Ids ends = Outcomes(run, runner).ports_with(EventKind::missed_probe);
  EXPECT_GT(ends.size(), 1000U);
  EXPECT_LE(ends.size(), 2 * 16384U);
  EXPECT_EQ(std::ranges::count(ends, 9), 0);
}

TEST(BrokenFabric, APairThatFailsInMidStepKeepsItsRowAndGetsOneMoreTry) {
  const RunInfo run = cluster(6, 1);
  ScriptedRunner runner(run);
  int tries = 0;
  runner.step = [&tries](EndpointId src, EndpointId dst) {
    const bool once = src + dst == 1 && tries++ == 0;
    return once || src + dst == 9 ? ScriptedRunner::stalled : Outcome{};
  };
  const Outcomes outcomes(run, runner);
  EXPECT_EQ(outcomes.at(0, 1).rows, 2);
  EXPECT_TRUE(outcomes.at(0, 1).last.ok());
  EXPECT_EQ(outcomes.at(4, 5).rows, 2);
  EXPECT_EQ(outcomes.at(4, 5).last, ScriptedRunner::stalled);
}

TEST(BrokenFabric, APortThatOnlyStallsIsSetAsideToo) {
  const RunInfo run = cluster(100, 1);
  ScriptedRunner runner(run);
  runner.step = ScriptedRunner::cut({42}, ScriptedRunner::stalled);
  const Outcomes outcomes(run, runner);
  EXPECT_EQ(outcomes.ports_with(EventKind::set_aside), Ids{42});
  EXPECT_THAT(outcomes.ports_with(EventKind::reinstated), IsEmpty());
  EXPECT_EQ(outcomes.pairs_unlike(runner.step), 0U);
  EXPECT_LT(runner.now_seconds, 99 * healthy_round_seconds + 7 * 2);
}

// From one leaf of 16 to every 16th port elsewhere, as a spine cable under routes by destination.
Outcome over_stalling_cable(EndpointId src, EndpointId dst) {
  const auto crosses = [](EndpointId near, EndpointId far) {
    return near / 16 == 2 && far / 16 != 2 && far % 16 == 7;
  };
  return crosses(src, dst) || crosses(dst, src) ? ScriptedRunner::stalled : Outcome{};
}

TEST(BrokenFabric, APathThatOnlyStallsCostsFewTimeoutsAndFailsItsOwnPairsInTheirTest) {
  RunInfo run = cluster(256, 1);
  run.settings.plan.tests = {fabscope::Test::write_bw, fabscope::Test::send_lat};
  ScriptedRunner runner(run);
  runner.step = over_stalling_cable;
  runner.stepped_test = fabscope::Test::write_bw;
  const Outcomes outcomes(run, runner);
  EXPECT_THAT(outcomes.ports_with(EventKind::set_aside), IsEmpty());
  EXPECT_EQ(outcomes.pairs_unlike(runner.step), 0U);
  EXPECT_LT(runner.now_seconds, 255 * healthy_round_seconds + 30 * 2);

  run.settings.plan.tests = {fabscope::Test::send_lat, fabscope::Test::write_bw};
  EXPECT_EQ(Outcomes(run, runner).pairs_unlike({}), 0U);
}

TEST(BrokenFabric, APairThatOnlyMissesTheShortTimeoutInAStepHasNoFailedRow) {
  const RunInfo run = cluster(256, 1);
  ScriptedRunner runner(run);
  std::deque<bool> hasty;
  runner.on_round = [&](const Round& round) { hasty.push_back(round.stall_timeout_seconds > 0); };
  runner.on_collected = [&](std::uint32_t /*round*/) { hasty.pop_front(); };
  int missed = 0;
  runner.step = [&](EndpointId src, EndpointId dst) {
    if (!hasty.front() || std::min(src, dst) / 16 != 9) return over_stalling_cable(src, dst);
    ++missed;
    return ScriptedRunner::stalled;
  };
  const Outcomes outcomes(run, runner);
  EXPECT_GT(missed, 0);
  EXPECT_EQ(outcomes.pairs_unlike(over_stalling_cable), 0U);
}

TEST(BrokenFabric, NoPortIsSetAsideWhenItsPartnersDie) {
  const RunInfo run = cluster(64, 1);
  ScriptedRunner runner(run);
  // All but 3 and 60 die together, so those two fail against partners that were good a moment ago.
  runner.probe = [&runner](EndpointId one, EndpointId other) {
    const bool alive = runner.rounds < 10 || (one == 3 && other == 60) || (one == 60 && other == 3);
    return alive ? Outcome{} : ScriptedRunner::timed_out;
  };
  const Outcomes outcomes(run, runner);
  EXPECT_THAT(outcomes.ports_with(EventKind::set_aside),
              ::testing::Not(::testing::Contains(::testing::AnyOf(3, 60))));
  EXPECT_TRUE(outcomes.at(3, 60).last.ok());
  EXPECT_EQ(outcomes.pairs_against([](auto, auto, const Outcomes::Cell& cell) { return cell.rows > 0; }), 0U);
}

TEST(BrokenFabric, AWhollyDeadFabricEndsSoonAndBlamesNoPort) {
  const RunInfo run = cluster(200, 1);
  ScriptedRunner runner(run);
  runner.probe = [](auto, auto) { return ScriptedRunner::timed_out; };
  const Outcomes outcomes(run, runner);
  EXPECT_EQ(outcomes.pairs_unlike(runner.probe), 0U);
  EXPECT_THAT(outcomes.events, IsEmpty());
  EXPECT_LT(runner.now_seconds, 199 * (healthy_round_seconds + 0.02) + 5 * 2);
}

TEST(BrokenFabric, AnUnsupportedConnectionIsFinalAndNobodysFault) {
  const RunInfo run = cluster(8, 1);
  ScriptedRunner runner(run);
  runner.probe = ScriptedRunner::cut({2}, failure(Status::unsupported, Stage::setup));
  const Outcomes outcomes(run, runner);
  EXPECT_EQ(runner.rounds, 7U);
  EXPECT_EQ(outcomes.pairs_unlike(runner.probe), 0U);
  EXPECT_THAT(outcomes.events, IsEmpty());
}

TEST(BrokenFabric, ASoakWithNothingLeftToMeasureEnds) {
  RunInfo run = cluster(2, 1);
  run.settings.plan.soak_seconds = 3600;
  never_found(run.endpoints[1]);
  ScriptedRunner runner(run);
  EXPECT_EQ(Outcomes(run, runner).at(0, 1).last.status, Status::port_down);
}

TEST(BrokenFabric, EveryPatternEndsWithARowForEveryCellWhateverFlaps) {
  for (std::uint64_t seed = 0; seed < 140; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    RunInfo run = cluster(4 + random.below(14), 1 + random.below(2));
    PlanSettings& plan = run.settings.plan;
    plan = {.pattern = static_cast<Pattern>(seed % 7),
            .rails = static_cast<RailMode>(random.below(2)),
            .seed = seed};
    if (plan.pattern == Pattern::pairs)
      plan.listed_pairs = {"cn0", "cn1", "cn2", "cn1", "cn3", "cn1", "cn1", "cn3"};
    if (seed % 7 < 3 && seed % 3 == 0) plan.background = Background::incast;
    ScriptedRunner healthy_runner(run);
    const Outcomes healthy(run, healthy_runner);

    if (seed % 5 == 0) plan.soak_seconds = 3;
    const std::size_t size = run.endpoints.size();
    const auto state = static_cast<PortState>(random.below(5));
    Endpoint& unusual = run.endpoints[random.below(size)];
    unusual.state = state;
    if (state == PortState::missing) never_found(unusual);
    const Ids flapping{static_cast<EndpointId>(random.below(size)),
                       static_cast<EndpointId>(random.below(size))};
    const double period_seconds = 0.1 + 5 * random.uniform();
    ScriptedRunner runner(run);
    runner.probe = [&](EndpointId one, EndpointId other) {
      const bool off = std::fmod(runner.now_seconds, 2 * period_seconds) < period_seconds;
      return off ? ScriptedRunner::cut(flapping)(one, other) : Outcome{};
    };
    runner.step = [&random](auto, auto) {
      return random.below(200) == 0 ? ScriptedRunner::stalled : Outcome{};
    };
    const Outcomes outcomes(run, runner);
    for (EndpointId src = 0; src < size; ++src) {
      for (EndpointId dst = 0; dst < size; ++dst) {
        const bool planned = healthy.at(src, dst).rows > 0;
        if (planned || plan.soak_seconds == 0) {
          ASSERT_EQ(outcomes.at(src, dst).rows > 0, planned);
        }
      }
    }
    for (const Event& event : outcomes.events) {
      if (event.kind != EventKind::set_aside || run.endpoints[event.endpoint].state != PortState::active)
        continue;
      EXPECT_THAT(flapping, ::testing::Contains(event.endpoint));
    }
  }
}

}  // namespace
}  // namespace fabscope::scripted
