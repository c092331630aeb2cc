#include "../../../src/plan/schedule.hpp"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/plan/pair_set.hpp"
#include "planned_run.hpp"

namespace fabscope::scripted {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Some ports are absent, some excluded, and all come in any order.
RunInfo ragged_cluster(std::uint32_t hosts, std::uint32_t rails, Random& random) {
  RunInfo run = cluster(hosts, rails);
  std::erase_if(run.endpoints, [&](const Endpoint& port) { return port.rail > 0 && random.below(4) == 0; });
  for (Endpoint& port : run.endpoints) {
    if (port.rail > 0) port.rail = random.below(8) == 0 ? no_rail : 3 * port.rail;
  }
  random.shuffle(run.endpoints);
  return run;
}

bool belongs_to_all_pairs(const RunInfo& run, const Endpoint& one, const Endpoint& other) {
  return one.rail != no_rail && other.rail != no_rail &&
         (run.settings.plan.rails == RailMode::cross ? one.host != other.host : one.rail == other.rail);
}

void expect_every_pair_once(const RunInfo& run, std::uint64_t expected_rounds) {
  const plan::EndpointGrid grid(run.endpoints);
  const plan::Schedule schedule(run, grid);
  ASSERT_EQ(schedule.size(), expected_rounds);
  const std::size_t size = run.endpoints.size();
  std::vector<std::uint8_t> times(size * size);
  std::size_t double_bookings = 0;
  for (std::uint64_t index = 0; index < schedule.size(); ++index) {
    std::vector<std::uint8_t> busy(size);
    for (const plan::Pair& pair : schedule.batch(index)) {
      double_bookings += busy[pair.first]++;
      double_bookings += busy[pair.second]++;
      ++times[std::min(pair.first, pair.second) * size + std::max(pair.first, pair.second)];
    }
  }
  std::size_t wrong = 0;
  for (std::size_t one = 0; one < size; ++one) {
    for (std::size_t other = one; other < size; ++other) {
      const bool planned =
          one != other && belongs_to_all_pairs(run, run.endpoints[one], run.endpoints[other]);
      wrong += times[one * size + other] != (planned ? 1 : 0) ? 1 : 0;
    }
  }
  EXPECT_EQ(double_bookings, 0U);
  EXPECT_EQ(wrong, 0U);
}

TEST(AllPairs, MeetsEveryPairOnceWithOnePartnerARound) {
  Random random(1);
  std::vector<std::uint32_t> sizes{2000};
  for (std::uint32_t hosts = 2; hosts <= 33; ++hosts) sizes.push_back(hosts);
  for (int draw = 0; draw < 3; ++draw) sizes.push_back(35 + 2 * random.below(400));
  for (const std::uint32_t hosts : sizes) {
    SCOPED_TRACE(hosts);
    expect_every_pair_once(ragged_cluster(hosts, hosts > 33 ? 1 : 1 + random.below(8), random),
                           hosts - 1 + hosts % 2);
  }
}

TEST(AllPairs, CrossMeetsEveryRailOfEveryOtherHost) {
  Random random(2);
  for (std::uint32_t hosts = 2; hosts <= 20; ++hosts) {
    SCOPED_TRACE(hosts);
    RunInfo run = ragged_cluster(hosts, 1 + random.below(5), random);
    run.settings.plan.rails = RailMode::cross;
    expect_every_pair_once(run, (hosts - 1 + hosts % 2) * plan::EndpointGrid(run.endpoints).rails());
  }
}

TEST(AllPairs, PortsOfOneHostOnOneRailStandInForHosts) {
  RunInfo run = cluster(1, 4);
  for (Endpoint& port : run.endpoints) port.rail = 0;
  expect_every_pair_once(run, 3);
}

TEST(AllPairs, AllRailsOfAHostMeetTheSameHost) {
  for (const Round& round : rounds_of(cluster(7, 3))) {
    std::map<EndpointId, std::multiset<EndpointId>> partners;
    for (const Connection& connection : round.connections)
      partners[connection.first / 3].insert(connection.second / 3);
    EXPECT_EQ(partners.size(), 3U);
    for (const auto& entry : partners) EXPECT_EQ(entry.second.count(*entry.second.begin()), 3U);
  }
}

std::vector<std::string> steps_in_words(const Round& round) {
  std::vector<std::string> words;
  for (const Step& step : round.steps) {
    words.push_back(std::string(name_of(step.test)) + ' ' + std::to_string(step.size_bytes) + ' ');
    for (const Flow& flow : step.flows) words.back() += flow.reversed ? '<' : '>';
  }
  return words;
}

TEST(Steps, LatencyComesFirstAndBandwidthTakesTurns) {
  RunInfo run = cluster(2, 1);
  using fabscope::Test;
  run.settings.plan.tests = {Test::write_bw, Test::send_lat, Test::atomic_lat};
  run.settings.plan.sizes_bytes = {16, 32};
  EXPECT_THAT(steps_in_words(rounds_of(run).at(0)),
              ElementsAre("send_lat 16 ><", "send_lat 32 ><", "atomic_lat 8 >", "atomic_lat 8 <",
                          "write_bw 16 >", "write_bw 16 <", "write_bw 32 >", "write_bw 32 <"));

  run.settings.plan = {.tests = {Test::read_lat, Test::read_bw}, .bidirectional = true, .queue_pairs = 4};
  EXPECT_THAT(steps_in_words(rounds_of(run).at(0)),
              ElementsAre("read_lat 2 >", "read_lat 2 <", "read_bw 65536 ><"));
  EXPECT_EQ(rounds_of(run).at(0).queue_pairs, 4);
}

TEST(Steps, FlowLabelsFollowFromSeedAndPair) {
  RunInfo run = cluster(12, 2);
  run.settings.plan.seed = 7;
  std::set<std::uint32_t> labels;
  for (const Round& round : rounds_of(run)) {
    for (const Connection& connection : round.connections) {
      EXPECT_EQ(connection.flow_label, flow_label_of(7, connection.second, connection.first));
      EXPECT_NE(connection.flow_label, flow_label_of(8, connection.second, connection.first));
      labels.insert(connection.flow_label);
    }
  }
  EXPECT_EQ(labels.size(), 12U * 11);
}

TEST(Sample, CoversEveryEndpointEvenInOneRound) {
  Random random(3);
  for (int draw = 0; draw < 60; ++draw) {
    SCOPED_TRACE(draw);
    RunInfo run = ragged_cluster(2 + random.below(30), 1 + random.below(4), random);
    run.settings.plan = {.pattern = Pattern::sample,
                         .rails = draw % 2 == 0 ? RailMode::same : RailMode::cross,
                         .rounds = static_cast<std::uint32_t>(random.below(4)),
                         .seed = random.next()};
    ScriptedRunner runner(run);
    const Outcomes outcomes(run, runner);
    for (EndpointId src = 0; src < run.endpoints.size(); ++src) {
      std::size_t possible = 0;
      std::size_t measured = 0;
      for (EndpointId dst = 0; dst < run.endpoints.size(); ++dst) {
        const bool allowed = src != dst && belongs_to_all_pairs(run, run.endpoints[src], run.endpoints[dst]);
        ASSERT_LE(outcomes.at(src, dst).rows, allowed ? 1 : 0);
        possible += allowed ? 1 : 0;
        measured += outcomes.at(src, dst).rows;
      }
      EXPECT_EQ(measured > 0, possible > 0);
    }
  }
}

TEST(Sample, HasAFixedNumberOfRoundsThatTheSeedDecides) {
  RunInfo run = cluster(100, 2);
  run.settings.plan.pattern = Pattern::sample;
  const auto first_partners = [&run] {
    std::vector<EndpointId> partners;
    for (const Round& round : rounds_of(run)) partners.push_back(round.connections[0].second);
    return partners;
  };
  const std::vector<EndpointId> seeded = first_partners();
  EXPECT_EQ(seeded.size(), 16U);
  EXPECT_EQ(first_partners(), seeded);
  run.settings.plan.seed = 2;
  EXPECT_NE(first_partners(), seeded);
}

TEST(Patterns, AShortCrossRailRunDoesCrossTheRails) {
  for (const Pattern pattern : {Pattern::sample, Pattern::ring, Pattern::bisection, Pattern::incast}) {
    RunInfo run = cluster(6, 4);
    run.settings.plan = {.pattern = pattern, .rails = RailMode::cross, .rounds = 3};
    std::set<std::pair<EndpointId, EndpointId>> rails;
    for (const Round& round : rounds_of(run)) {
      for (const Connection& connection : round.connections)
        rails.emplace(connection.first % 4, connection.second % 4);
    }
    EXPECT_EQ(rails.size(), 12U) << name_of(pattern);
    for (const auto& both : rails) EXPECT_NE(both.first, both.second);
  }
}

TEST(Patterns, SerialMeasuresOnePairAtATime) {
  RunInfo run = cluster(5, 2);
  run.settings.plan.pattern = Pattern::serial;
  const std::vector<Round> rounds = rounds_of(run);
  EXPECT_EQ(rounds.size(), 20U);
  for (const Round& round : rounds) {
    EXPECT_EQ(round.connections.size(), 1U);
    EXPECT_EQ(round.steps[1].load, Load::quiet);
  }
}

TEST(Patterns, RingSendsToTheNextHostAllAtOnce) {
  for (const std::uint32_t hosts : {2, 3, 11}) {
    RunInfo run = cluster(hosts, 1);
    run.settings.plan.pattern = Pattern::ring;
    const std::vector<Round> rounds = rounds_of(run);
    ASSERT_EQ(rounds.size(), 1U);
    EXPECT_EQ(rounds[0].connections.size(), hosts == 2 ? 1 : hosts);
    for (const Connection& connection : rounds[0].connections)
      EXPECT_EQ(connection.second, (connection.first + 1) % hosts);
    EXPECT_EQ(rounds[0].steps.back().flows.size(), rounds[0].connections.size());
  }
}

TEST(Patterns, BisectionDrawsNewHalvesEachRound) {
  RunInfo run = cluster(21, 1);
  run.settings.plan.pattern = Pattern::bisection;
  std::set<std::set<EndpointId>> halves;
  for (const Round& round : rounds_of(run)) {
    std::set<EndpointId> senders;
    std::set<EndpointId> everyone;
    for (const Connection& connection : round.connections) {
      senders.insert(connection.first);
      everyone.insert({connection.first, connection.second});
    }
    EXPECT_EQ(everyone.size(), 20U);
    halves.insert(senders);
  }
  EXPECT_EQ(halves.size(), 16U);
}

TEST(Patterns, IncastMakesEveryPortATargetAndTimesLatencyAlone) {
  RunInfo run = cluster(40, 2);
  run.settings.plan.pattern = Pattern::incast;
  std::set<EndpointId> targets;
  for (const Round& round : rounds_of(run)) {
    for (const Step& step : round.steps) {
      std::map<EndpointId, std::size_t> senders;
      for (const Flow& flow : step.flows) ++senders[blank_row(round, step, flow).dst];
      for (const auto& entry : senders) {
        targets.insert(entry.first);
        EXPECT_TRUE(is_latency(step.test) ? entry.second == 1 : entry.second == 12 || entry.second == 13);
      }
    }
  }
  EXPECT_EQ(targets.size(), 80U);
}

TEST(ListedPairs, MeasuresExactlyTheListedDirections) {
  RunInfo run = cluster(4, 2);
  run.settings.plan.pattern = Pattern::pairs;
  run.settings.plan.listed_pairs = {"cn0",          "CN1",          "cn1/mlx5_0:1", "cn0/mlx5_0",
                                    "cn0/mlx5_0:1", "cn3/mlx5_1:1", "cn0",          "cn1"};
  ScriptedRunner runner(run);
  const Outcomes outcomes(run, runner);
  EXPECT_EQ(outcomes.rows, 8U);
  EXPECT_EQ(runner.rounds, 2U);
  for (const auto& pair : {std::pair{0, 2}, {2, 0}, {1, 3}, {0, 7}})
    EXPECT_EQ(outcomes.at(pair.first, pair.second).rows, 1);
}

TEST(CheckPlan, NamesWhatCannotBeMeasured) {
  const auto refused = [](const RunInfo& run, const char* words) {
    EXPECT_THAT([&] { check_plan(run); }, ThrowsMessage<InputError>(HasSubstr(words)));
  };
  refused(cluster(1, 2), "nothing to measure");
  refused(cluster(0, 0), "nothing to measure");
  RunInfo run = cluster(3, 2);
  run.settings.plan.background = Background::incast;
  refused(run, "needs 4 hosts");
  run.settings.plan = {.pattern = Pattern::pairs, .listed_pairs = {"cn0", "cn9"}};
  refused(run, "'cn9' is no host");
  run.settings.plan.listed_pairs = {"cn0", "cn0"};
  refused(run, "not two different ports");
}

TEST(Background, LoadsTheFabricFromOtherEndpoints) {
  for (const Background kind : {Background::incast, Background::bisection}) {
    RunInfo run = cluster(9, 2);
    run.settings.plan.background = kind;
    for (const Round& round : rounds_of(run)) {
      ASSERT_EQ(round.steps.size(), 4U);
      EXPECT_EQ(round.steps[1].load, Load::background);
      std::array<std::set<EndpointId>, 2> ends;
      for (const Flow& flow : round.steps[1].flows) {
        ends[flow.background ? 1 : 0].insert(
            {round.connections[flow.connection].first, round.connections[flow.connection].second});
      }
      EXPECT_GE(ends[1].size(), 8U);
      for (const EndpointId id : ends[0]) EXPECT_FALSE(ends[1].contains(id));
    }
    ScriptedRunner runner(run);
    const Outcomes outcomes(run, runner);
    EXPECT_EQ(outcomes.pairs_against([](auto, auto, const Outcomes::Cell& cell) { return cell.rows == 2; }),
              0U);
    EXPECT_EQ(size_of_plan(run).rows, outcomes.rows);
    EXPECT_EQ(size_of_plan(run).rounds, runner.rounds);
  }
}

TEST(Routes, FlowsOfARoundShareNoLink) {
  // Leaves of 8 hosts with 2 uplinks each.
  const RouteLookup route = [](EndpointId src, EndpointId dst, std::vector<std::uint32_t>& links) {
    if (src / 8 != dst / 8) links.insert(links.end(), {src / 8 * 2 + dst % 2, 100 + dst / 8 * 2 + dst % 2});
  };
  const RunInfo run = cluster(32, 1);
  ScriptedRunner runner(run);
  runner.on_round = [&route](const Round& round) {
    std::vector<std::uint32_t> links;
    for (const Connection& connection : round.connections) {
      route(connection.first, connection.second, links);
      route(connection.second, connection.first, links);
    }
    EXPECT_EQ(std::set(links.begin(), links.end()).size(), links.size());
  };
  const Outcomes outcomes(run, runner, {.route = route});
  EXPECT_EQ(outcomes.pairs_unlike({}), 0U);
  EXPECT_EQ(outcomes.rows, 32U * 31 * 2);
  // Each uplink carries 96 flows, so no plan has fewer rounds.
  EXPECT_LT(runner.rounds, 2U * 96);
}

TEST(Routes, RailsOfAHostStayTogetherUnlessTheyCollide) {
  // Only rail 0 has a link that all share.
  const RouteLookup one_rail = [](EndpointId src, EndpointId /*unused*/, std::vector<std::uint32_t>& links) {
    if (src % 2 == 0) links.push_back(0);
  };
  for (const Round& round : rounds_of(cluster(6, 2), {.route = one_rail})) {
    ASSERT_EQ(round.connections.size(), 2U);
    EXPECT_EQ(round.connections[0].first / 2, round.connections[1].first / 2);
  }
  const RouteLookup both_rails = [](auto, auto, std::vector<std::uint32_t>& links) { links.push_back(0); };
  EXPECT_EQ(rounds_of(cluster(6, 2), {.route = both_rails}).size(), 30U);
}

TEST(Soak, RepeatsThePatternWithNewFlowLabelsUntilItsTimeIsUp) {
  RunInfo run = cluster(4, 1);
  run.settings.plan.soak_seconds = 10;
  ScriptedRunner runner(run);
  std::set<std::uint32_t> labels;
  runner.on_round = [&labels](const Round& round) { labels.insert(round.connections[0].flow_label); };
  const Outcomes outcomes(run, runner, {.soaked_seconds = 4});
  EXPECT_NEAR(runner.now_seconds, 6.05, 0.06);
  EXPECT_EQ(outcomes.ports_with(EventKind::soak_pass).size(), (runner.rounds - 1) / 3);
  EXPECT_EQ(labels.size(), runner.rounds);
}

TEST(Wanted, OnlyThosePairsAreMeasured) {
  const RunInfo run = cluster(10, 1);
  ScriptedRunner runner(run);
  const Outcomes outcomes(run, runner,
                          {.wanted = [](EndpointId src, EndpointId dst) { return src == 3 && dst < 2; }});
  EXPECT_EQ(runner.rounds, 2U);
  EXPECT_EQ(outcomes.rows, 8U);
}

TEST(PairSet, AgreesWithAnOrderedSetWhetherSparseOrDense) {
  Random random(4);
  PairSet pairs(300);
  std::array<std::set<EndpointId>, 8> expected;
  for (EndpointId src = 0; src < expected.size(); ++src) {
    for (EndpointId count = 0; count < src * src * src; ++count) {
      const auto dst = static_cast<EndpointId>(random.below(300));
      pairs.insert(src, dst);
      expected[src].insert(dst);
      if (count % 3 != 2) continue;
      pairs.erase(src, *expected[src].begin());
      expected[src].erase(expected[src].begin());
    }
    for (EndpointId dst = 0; dst < 300; ++dst)
      ASSERT_EQ(pairs.contains(src, dst), expected[src].contains(dst));
    EXPECT_THAT(pairs.take(src), ::testing::ElementsAreArray(expected[src]));
    EXPECT_TRUE(pairs.take(src).empty());
  }
}

}  // namespace
}  // namespace fabscope::scripted
