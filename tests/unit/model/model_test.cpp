#include "fabscope/model/model.hpp"

#include <gmock/gmock.h>

#include "fabscope/core/error.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "small_tree.hpp"

namespace fabscope::model {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

const Pairs leaf_to_leaf{{0, 4}, {1, 5}, {2, 6}, {3, 7}};

TEST(Model, LatencyCountsTheSwitchesOnThePath) {
  ModelSettings settings = small_tree();
  settings.shape.levels = 3;
  settings.shape.leaves_per_pod = 2;
  FabricModel model(settings, {});
  EXPECT_THAT(values_of(run_at_once(model, {{0, 1}, {2, 4}, {3, 8}}, fabscope::Test::send_lat, 2)),
              ElementsAre(DoubleNear(1.0, 0.002), DoubleNear(1.2, 0.002), DoubleNear(1.4, 0.002)));
}

TEST(Model, FlowsShareLinks) {
  EXPECT_THAT(gbps_of(small_tree(), leaf_to_leaf), Each(at_share(1)));
  EXPECT_THAT(gbps_of(small_tree(), {{0, 4}, {1, 8}}), Each(at_share(0.5)));
  EXPECT_THAT(gbps_of(small_tree(), {{0, 3}, {1, 3}, {2, 3}}), Each(at_share(1.0 / 3)));
  ModelSettings settings = small_tree();
  settings.routing = Routing::adaptive;
  EXPECT_THAT(gbps_of(settings, {{0, 4}, {1, 8}}), Each(at_share(1)));
  settings.shape.oversubscription = 2;
  EXPECT_THAT(gbps_of(settings, leaf_to_leaf), Each(at_share(0.5)));
}

TEST(Model, SmallMessagesAreBoundByTheirRate) {
  FabricModel model(small_tree(), {});
  const Transfer transfer =
      run_at_once(model, {{0, 1}}, fabscope::Test::write_bw, 8).measurements.at(0).transfer;
  EXPECT_NEAR(transfer.messages_per_second(), 15e6, 1e3);
  EXPECT_NEAR(model.elapsed_seconds(), 0.025, 0.001);
}

TEST(Model, RoutesOfThreeLevelsLoadAllCablesAlike) {
  const FabricModel model({.shape = {.hosts = 64, .hosts_per_leaf = 4, .levels = 3}}, {});
  const Fabric& fabric = *model.fabric();
  const FabricMap map(fabric, model.info().endpoints);
  std::vector<int> pairs_on(fabric.link_count());
  for (EndpointId src = 0; src < 64; ++src) {
    for (EndpointId dst = 0; dst < 64; ++dst) {
      Path path;
      ASSERT_TRUE(map.trace(src, dst, path));
      for (const LinkId link : path) ++pairs_on[link];
    }
  }
  EXPECT_THAT(pairs_on, Each(testing::AnyOf(63, 60, 48)));
}

TEST(Model, ASlowPortIsSlowInItsDirectionOnly) {
  EXPECT_THAT(gbps_of(small_tree({"port-slow-rx@cn0002/mlx5_0:1=30%"}), {{0, 1}, {1, 2}}),
              ElementsAre(at_share(0.7), at_share(1)));
}

TEST(Model, ACableSlowsOnlyThePairsThatCrossIt) {
  EXPECT_THAT(gbps_of(small_tree({"cable-slow@leaf-r0-00:6=0.75"}), leaf_to_leaf),
              ElementsAre(at_share(1), at_share(0.25), at_share(1), at_share(1)));
}

TEST(Model, ADeadCableBreaksBothDirectionsAndCostsTheTimeout) {
  FabricModel model(small_tree({"cable-dead@leaf-r0-00:6"}), {});
  const RoundResult result = run_at_once(model, {{0, 5}, {1, 6}, {2, 7}});
  EXPECT_EQ(result.connections[0].outcome.status, Status::retry_exceeded);
  EXPECT_EQ(result.connections[1].outcome.status, Status::retry_exceeded);
  EXPECT_EQ(result.measurements.size(), 1U);
  EXPECT_GT(model.elapsed_seconds(), 2);
}

TEST(Model, AdaptiveRoutingGoesRoundADeadCable) {
  ModelSettings settings = small_tree({"cable-dead@leaf-r0-01:6"});
  settings.routing = Routing::adaptive;
  EXPECT_THAT(gbps_of(settings, leaf_to_leaf),
              ElementsAre(at_share(0.75), at_share(0.75), at_share(0.75), at_share(0.75)));
}

TEST(Model, MissingUplinksAndStarvedHostsShowOnlyUnderLoad) {
  const ModelSettings thin = small_tree({"missing-uplinks@leaf-r0-00"});
  EXPECT_THAT(gbps_of(thin, {{0, 4}}), ElementsAre(at_share(1)));
  EXPECT_THAT(gbps_of(thin, leaf_to_leaf), Each(at_share(0.5)));
  ModelSettings starved = small_tree({"host-starved@cn0001=0.4"});
  starved.shape.rails = 2;
  EXPECT_THAT(gbps_of(starved, {{0, 2}}), ElementsAre(at_share(1)));
  EXPECT_THAT(gbps_of(starved, {{0, 2}, {1, 3}}), Each(at_share(0.6)));
}

TEST(Model, OnlyThePairsFirstFlowLabelIsBad) {
  ModelSettings settings = small_tree({"flow-label@cn0001/mlx5_0:1,cn0009/mlx5_0:1"});
  settings.routing = Routing::ecmp;
  FabricModel model(settings, {});
  const auto gbps = [&](std::uint32_t label) {
    return values_of(run_at_once(model, {{0, 8}}, fabscope::Test::write_bw, 65536, label)).at(0);
  };
  const double first = gbps(7);
  EXPECT_NEAR(gbps(99), 2 * first, 1);
  EXPECT_NEAR(gbps(7), first, 1);
}

TEST(Model, TheSlowestPathHoldsUpAllQueuePairs) {
  ModelSettings settings = small_tree({"flow-label@cn0001/mlx5_0:1,cn0009/mlx5_0:1=90%"});
  settings.routing = Routing::ecmp;
  FabricModel model(settings, {});
  const auto gbps = [&](std::uint32_t label) {
    return values_of(run_at_once(model, {{0, 8}}, fabscope::Test::write_bw, 65536, label, 4)).at(0);
  };
  const double with_bad_path = gbps(7);
  EXPECT_NEAR(with_bad_path, 4 * 0.1 * gbps(99), 1);
}

TEST(Model, AMiscabledPortMeasuresOnAnotherLeafThanDescribed) {
  ModelSettings settings = small_tree({"miscabled@cn0001/mlx5_0:1"});
  settings.shape.hosts = 8;
  FabricModel model(settings, {});
  EXPECT_THAT(values_of(run_at_once(model, {{0, 1}, {0, 4}}, fabscope::Test::send_lat, 2)),
              ElementsAre(DoubleNear(1.2, 0.002), DoubleNear(1.0, 0.002)));
  const FabricMap map(*model.fabric(), model.info().endpoints);
  EXPECT_EQ(map.leaf(0), map.leaf(1));
}

TEST(Model, AFlappingPortLeavesEventsAndCounters) {
  FabricModel model(small_tree({"port-flapping@cn0001/mlx5_0:1"}), {});
  const auto times_down = [&model] {
    const std::vector<Counter> counters = model.read_counters()[0].counters;
    return counters.at(std::ranges::find(counters, "link_downed", &Counter::name) - counters.begin()).value;
  };
  const std::uint64_t before = times_down();
  std::uint64_t downs = 0;
  for (int round = 0; round < 15; ++round) {
    const RoundResult result = run_at_once(model, {{0, 1}});
    if (result.events.empty() || result.events[0].kind != EventKind::port_down) continue;
    EXPECT_EQ(result.connections[0].outcome.status, Status::port_down);
    ++downs;
  }
  EXPECT_EQ(downs, 3U);
  EXPECT_EQ(times_down(), before + downs);
}

TEST(Model, EvenTheOneRoundOfTwoHostsSeesAFlap) {
  ModelSettings settings = small_tree({"port-flapping"});
  settings.shape.hosts = 2;
  FabricModel model(settings, {});
  EXPECT_EQ(run_at_once(model, {{0, 1}}).connections[0].outcome.status, Status::port_down);
  EXPECT_TRUE(run_at_once(model, {{0, 1}}).connections[0].outcome.ok());
}

TEST(Model, TheSeedFixesFaultsAndNoise) {
  const auto run = [](std::uint64_t seed) {
    FabricModel model({.faults = {{FaultKind::port_slow}, {FaultKind::cable_dead}}, .seed = seed}, {});
    return std::pair(model.truth_json(), values_of(run_at_once(model, {{0, 1}, {2, 3}})));
  };
  EXPECT_EQ(run(5), run(5));
  EXPECT_NE(run(5).first, run(6).first);
  EXPECT_NE(run(5).second, run(6).second);
}

TEST(Model, BadFaultsAreRefusedWithTheirCause) {
  const auto refusal = [](const std::string& fault) -> std::string {
    try {
      const FabricModel model(small_tree({fault}), {});
    } catch (const InputError& error) {
      return error.what();
    }
    return "accepted";
  };
  EXPECT_THAT(refusal("port-sloww"), HasSubstr("is not one of port-dead"));
  EXPECT_THAT(refusal("port-slow@cn9"), HasSubstr("no endpoint 'cn9'"));
  EXPECT_THAT(refusal("port-slow=30"), HasSubstr("between 0 and 100%"));
  EXPECT_THAT(refusal("cable-dead@leaf-r0-00:1"), HasSubstr("no cable to another switch"));
  EXPECT_THAT(refusal("host-starved"), HasSubstr("two or more rails"));
  EXPECT_THAT(refusal("flow-label"), HasSubstr("ecmp"));
  for (const char* fault :
       {"port-slow,until=3s", "port-slow,for=0s", "port-slow,for=1s,for=2s", "port-slow,test=ping",
        "port-slow,from=", "miscabled,from=1s", "port-down,test=read_bw", "fabric-loss@0"})
    EXPECT_NE(refusal(fault), "accepted") << fault;
}

}  // namespace
}  // namespace fabscope::model
