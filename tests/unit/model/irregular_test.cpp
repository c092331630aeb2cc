#include <algorithm>
#include <numeric>

#include "fabscope/core/error.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "small_tree.hpp"

namespace fabscope::model {
namespace {

using Measured = fabscope::Test;

std::uint64_t count_of(FabricModel& model, EndpointId endpoint, const std::string& name) {
  const std::vector<Counter> counters = model.read_counters().at(endpoint).counters;
  return std::ranges::find(counters, name, &Counter::name)->value;
}

void run_until(FabricModel& model, double seconds) {
  while (model.elapsed_seconds() < seconds) run_at_once(model, {{14, 15}});
}

double first_value(FabricModel& model, const Pairs& pairs, Measured test = Measured::write_bw) {
  return values_of(run_at_once(model, pairs, test)).at(0);
}

ModelSettings rough_tree(const std::vector<std::string>& faults = {}) {
  ModelSettings settings = small_tree(faults);
  settings.rough = true;
  return settings;
}

// Each flow's share of the line rate, as the median of many rounds.
std::vector<double> usual_shares(const ModelSettings& settings, const Pairs& pairs) {
  FabricModel model(settings, {});
  std::vector<std::vector<double>> readings(pairs.size());
  for (int round = 0; round < 101; ++round) {
    const std::vector<double> gbps = values_of(run_at_once(model, pairs));
    for (std::size_t flow = 0; flow < pairs.size(); ++flow) readings[flow].push_back(gbps[flow] / line_gbps);
  }
  std::vector<double> medians;
  for (std::vector<double>& shares : readings) {
    std::ranges::sort(shares);
    medians.push_back(shares[shares.size() / 2]);
  }
  return medians;
}

TEST(FaultText, IsReadBack) {
  for (const char* text :
       {"port-slow", "port-slow@cn1/mlx5_0:1=0.98,from=10s,for=3s", "fabric-loss=0.05,for=0.5s",
        "pair-dead@a/b:1,c/d:1,test=read_bw", "pair-slow@a/b:1,c/d:1=0.3"})
    EXPECT_EQ(fault_text(parse_fault(text)), text);
  EXPECT_EQ(fault_text(parse_fault("rail-dead@1, for=2m ,FROM=0s")), "rail-dead@1,for=120s");
}

TEST(PassingFault, IsThereOnlyForItsTime) {
  FabricModel model(small_tree({"port-slow@cn0001/mlx5_0:1=80%,from=1s,for=1s"}), {});
  EXPECT_THAT(first_value(model, {{0, 1}}), at_share(1));
  run_until(model, 1);
  EXPECT_THAT(first_value(model, {{0, 1}}), at_share(0.2));
  run_until(model, 2);
  EXPECT_THAT(first_value(model, {{0, 1}}), at_share(1));
}

TEST(PassingFault, AProbeOutlastsAnOutageShorterThanItsTimeout) {
  FabricModel model(small_tree({"port-dead@cn0001/mlx5_0:1,for=3s"}), {});
  EXPECT_EQ(run_at_once(model, {{0, 1}}).connections[0].outcome.status, Status::retry_exceeded);
  const RoundResult late = run_at_once(model, {{0, 1}});
  EXPECT_TRUE(late.connections[0].outcome.ok());
  EXPECT_NEAR(late.connections[0].probe_seconds, 1, 0.01);
  EXPECT_THAT(late.events, testing::IsEmpty());
}

TEST(PassingFault, AnOutageAfterTheProbeStallsTheFlow) {
  FabricModel model(small_tree({"port-dead@cn0001/mlx5_0:1,from=2ms,for=182ms"}), {});
  EXPECT_THAT(first_value(model, {{0, 1}}), at_share(0.1));
}

TEST(PassingFault, APortThatGoesDownSaysSo) {
  FabricModel model(small_tree({"port-down@cn0001/mlx5_0:1,from=10ms,for=1s"}), {});
  EXPECT_EQ(model.info().endpoints[0].state, PortState::active);
  run_until(model, 0.01);
  EXPECT_EQ(run_at_once(model, {{0, 1}}).events.at(0).kind, EventKind::port_down);
}

TEST(PassingFault, OfOneTestSparesTheProbeAndTheOthers) {
  FabricModel model(small_tree({"pair-dead@cn0001/mlx5_0:1,cn0002/mlx5_0:1,test=read_bw"}), {});
  const RoundResult reads = run_at_once(model, {{0, 1}}, Measured::read_bw);
  EXPECT_TRUE(reads.connections[0].outcome.ok());
  EXPECT_EQ(reads.measurements.at(0).outcome.status, Status::retry_exceeded);
  EXPECT_THAT(first_value(model, {{0, 1}}), at_share(1));
}

TEST(Loss, SlowsAReliableFlowAndIsCountedAtBothEnds) {
  FabricModel model(small_tree({"port-loss@cn0001/mlx5_0:1=1%"}), {});
  const RoundResult result = run_at_once(model, {{0, 1}, {2, 3}});
  EXPECT_LT(result.measurements[0].value(), 0.5 * line_gbps);
  EXPECT_THAT(result.measurements[1].value(), at_share(1));
  const double packets = static_cast<double>(result.measurements[0].transfer.bytes) / 4096;
  EXPECT_NEAR(static_cast<double>(count_of(model, 0, "packet_seq_err")) / packets, 0.01, 0.002);
  EXPECT_EQ(count_of(model, 1, "out_of_sequence"), count_of(model, 0, "packet_seq_err"));
  EXPECT_EQ(count_of(model, 2, "packet_seq_err"), 0U);
}

TEST(Loss, OnEveryLinkAddsUpAlongThePathOfADatagram) {
  FabricModel model(small_tree({"fabric-loss=5%"}), {.measure = {.connection = QpType::ud}});
  const RoundResult result = run_at_once(model, {{0, 1}, {2, 7}}, Measured::send_bw, 1024);
  for (const auto& [row, links] : {std::pair(0, 2), {1, 4}}) {
    const Transfer& transfer = result.measurements[row].transfer;
    EXPECT_NEAR(static_cast<double>(transfer.messages) / (transfer.messages + transfer.lost_messages),
                std::pow(0.95, links), 0.005);
  }
}

TEST(Shapes, ANarrowLinkIsInTheInventory) {
  FabricModel model(small_tree({"port-narrow-link@cn0001/mlx5_0:1=75%"}), {});
  const std::vector<Endpoint>& endpoints = model.info().endpoints;
  EXPECT_EQ(endpoints[0].lanes, 1U);
  EXPECT_EQ(endpoints[0].rate_gbps, 100);
  EXPECT_EQ(endpoints[0].board_id, endpoints[1].board_id);
  EXPECT_THAT(first_value(model, {{1, 0}}), at_share(0.25));
}

TEST(Shapes, OlderHostsAreAnotherModelAtTheirOwnRate) {
  ModelSettings settings = small_tree();
  settings.shape.older_hosts = 2;
  FabricModel model(settings, {});
  EXPECT_NE(model.info().endpoints[13].board_id, model.info().endpoints[14].board_id);
  EXPECT_THAT(values_of(run_at_once(model, {{12, 13}, {0, 14}})),
              testing::ElementsAre(at_share(1), at_share(0.5)));
  EXPECT_EQ(FabricModel({.site = model.fabric()}, {}).info().endpoints[0].board_id, "");
}

TEST(Shapes, ALeafOfTwoRailsHasUplinksForBoth) {
  ModelSettings settings = small_tree();
  settings.shape.rails = settings.shape.rails_per_leaf = 2;
  EXPECT_EQ(FabricModel(settings, {}).leaves().size(), 4U);
  Pairs pairs;
  for (EndpointId id = 0; id < 8; ++id) pairs.emplace_back(id, id + 8);
  EXPECT_THAT(gbps_of(settings, pairs), testing::Each(at_share(1)));
  settings.shape.rails = 3;
  EXPECT_THROW(FabricModel(settings, {}), InputError);
}

TEST(Shapes, AHostOnASpineIsTwoSwitchesFromEveryLeaf) {
  ModelSettings settings = small_tree();
  settings.shape.spine_hosts = 2;
  FabricModel model(settings, {});
  const FabricMap map(*model.fabric(), model.info().endpoints);
  EXPECT_EQ(map.switches_between(0, 15), 2U);
  EXPECT_THAT(first_value(model, {{14, 15}}), at_share(1));
  settings.shape.hosts = 6;
  EXPECT_THROW(FabricModel(settings, {}), InputError);
}

TEST(Rough, ACrowdedLinkIsFullButSharedUnequally) {
  const std::vector<double> shares = usual_shares(rough_tree(), {{0, 3}, {1, 3}, {2, 3}, {4, 3}});
  EXPECT_NEAR(std::reduce(shares.begin(), shares.end()), 0.98, 0.04);
  EXPECT_GT(std::ranges::max(shares), 1.1 * std::ranges::min(shares));
}

// Both flows leave their leaf by one uplink, and only the first goes to the slow port.
TEST(Rough, BackPressureSlowsAFlowThatSharesAnEarlierLink) {
  const std::string fault = "port-slow-rx@cn0005/mlx5_0:1=90%";
  const Pairs pairs{{0, 4}, {1, 8}, {2, 9}};
  EXPECT_NEAR(usual_shares(small_tree({fault}), pairs)[1], 0.9, 0.01);
  const std::vector<double> shares = usual_shares(rough_tree({fault}), pairs);
  EXPECT_LT(shares[1], 0.6);
  EXPECT_GT(shares[1], shares[0]);
  EXPECT_GT(shares[2], 0.95);
}

TEST(Rough, HostsStallRarelyOnAllRailsAndDriftALittle) {
  ModelSettings settings = rough_tree();
  settings.shape.rails = 2;
  FabricModel model(settings, {});
  int stalls = 0;
  std::vector<double> steady;
  for (std::uint32_t index = 0; index < 3000; ++index) {
    model.submit({.index = index,
                  .connections = {{0, 2, 7}, {1, 3, 7}},
                  .steps = {{.test = Measured::write_bw, .size_bytes = 65536, .flows = {{0}, {1}}}}});
    const std::vector<double> gbps = values_of(model.collect());
    ASSERT_NEAR(gbps[0], gbps[1], 0.5);
    if (gbps[0] < 0.5 * line_gbps) {
      ++stalls;
    } else {
      steady.push_back(gbps[0] / line_gbps);
    }
  }
  EXPECT_THAT(stalls, testing::AllOf(testing::Ge(3), testing::Le(25)));
  EXPECT_GT(std::ranges::min(steady), 0.97);
  EXPECT_GT(std::ranges::max(steady) - std::ranges::min(steady), 0.005);
}

TEST(Rough, OnlyRoceLosesStrayPackets) {
  for (const Routing routing : {Routing::fixed, Routing::ecmp}) {
    ModelSettings settings = rough_tree();
    settings.routing = routing;
    FabricModel model(settings, {.measure = {.duration_seconds = 100}});
    const auto packets =
        static_cast<double>(run_at_once(model, {{0, 1}}).measurements[0].transfer.bytes) / 4096;
    const auto lost = static_cast<double>(count_of(model, 0, "packet_seq_err"));
    EXPECT_EQ(lost > 0, routing == Routing::ecmp);
    EXPECT_LT(lost / packets, 1e-6);
  }
}

}  // namespace
}  // namespace fabscope::model
