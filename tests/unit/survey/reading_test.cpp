#include <cmath>

#include "surveying.hpp"

namespace fabscope::survey::fake {
namespace {

TEST_F(Surveying, ReadsNodesCablesAndTables) {
  const int sharp = subnet.add("Mellanox Technologies Aggregation Node", 1);
  subnet.link(sharp, 1, 0, 7);
  subnet.nodes[sharp].guid = subnet["leaf1"].guid;
  subnet["cn4 mlx5_0"].name = "cn4\x1b mlx5_0";
  take();
  const Fabric& fabric = seen.fabric;
  EXPECT_EQ(fabric.count(NodeKind::aggregation_node), 1);
  EXPECT_EQ(fabric.peer({node("leaf2"), 6}), (PortRef{node("spine2"), 2}));
  const FabricNode& host = fabric.nodes.at(node("cn4  mlx5_0"));
  EXPECT_EQ(host.host + "/" + host.device, "cn4/mlx5_0");
  EXPECT_EQ(host.device_id, 0x1021);
  EXPECT_EQ(host.ports.at(1).guid, 0x6001);
  EXPECT_EQ(host.ports.at(1).lid, 6);
  const FabricNode& leaf = fabric.nodes.at(node("leaf2"));
  EXPECT_EQ(leaf.ports[0].lid, 2);
  ASSERT_EQ(leaf.forwarding.size(), 151);
  for (std::size_t lid = 0; lid <= 150; ++lid)
    EXPECT_EQ(leaf.forwarding[lid], Subnet::route_of(subnet["leaf2"], lid));
  EXPECT_EQ(port("leaf2", 3).state, LinkState::down);
  EXPECT_EQ(port("leaf2", 3).physical_state, "Polling");
  EXPECT_EQ(port("leaf2", 1).physical_state, "LinkUp");
  EXPECT_THAT(fabric.notes, IsEmpty());
  EXPECT_FALSE(seen.taken_utc.empty() || std::isnan(seen.taken_seconds));
}

TEST_F(Surveying, ReadsEachGenerationsSpeed) {
  set_speed("leaf1", 1, Speed::xdr, Speed::xdr);
  set_speed("leaf1", 2, Speed::hdr, Speed::ndr);
  set_speed("leaf1", 5, Speed::fdr10, Speed::fdr10);
  set_speed("leaf1", 6, Speed::qdr, Speed::qdr);
  subnet["leaf2"].ports[1].width = subnet["cn3 mlx5_0"].ports[1].width = 16;
  take();
  EXPECT_THAT(
      (std::array{rate("leaf1", 1), rate("leaf1", 2), rate("leaf1", 5), rate("leaf1", 6), rate("leaf2", 1)}),
      ElementsAre("4xXDR", "4xHDR", "4xFDR10", "4xQDR", "2xNDR"));
  EXPECT_EQ(port("leaf1", 1).enabled_speed, "XDR");
  EXPECT_EQ(port("leaf1", 2).enabled_speed, "NDR");
  EXPECT_EQ(port("leaf1", 6).enabled_speed, "QDR");
  EXPECT_EQ(port("leaf1", 6).supported_speed, "NDR");
  EXPECT_EQ(port("leaf2", 1).enabled_lanes, 4);
}

TEST_F(Surveying, DoesNotCallALinkQdrThatMayBeFdr10) {
  set_speed("leaf1", 5, Speed::fdr10, Speed::fdr10);
  for (Node& each : subnet.nodes) each.ignores = {0xff90};
  take();
  EXPECT_EQ(rate("leaf1", 5), "4x");
  expect_whole_tree();
}

TEST_F(Surveying, ReadsTheFecModeFromTheVendorOrTheStandard) {
  subnet["leaf1"].ports[1].fec = subnet["cn1 mlx5_0"].ports[1].fec = 14;
  subnet["leaf1"].ports[2].fec = 13;
  subnet["leaf2"].ports[1].fec = 4;
  subnet["leaf2"].vendor = 0x1175;
  subnet["leaf2"].refuses = {0xff90};
  take();
  EXPECT_EQ(port("leaf1", 1).fec, Fec::low_latency_plr);
  EXPECT_EQ(port("leaf1", 2).fec, Fec::kp4_plr);
  EXPECT_EQ(port("cn2 mlx5_0", 1).fec, Fec::kp4_plr);
  EXPECT_EQ(port("leaf2", 1).fec, Fec::kp4);
  EXPECT_EQ(port("leaf1", 5).fec, Fec::unknown);
}

TEST_F(Surveying, AdaptiveRoutingIsOffOnlyIfEverySwitchSaysSo) {
  take();
  EXPECT_EQ(seen.fabric.adaptive_routing, AdaptiveRouting::off);
  subnet["spine1"].ignores = {0xff20};
  take();
  EXPECT_EQ(seen.fabric.adaptive_routing, AdaptiveRouting::unknown);
  expect_whole_tree();
  subnet["leaf2"].adaptive = true;
  take();
  EXPECT_EQ(seen.fabric.adaptive_routing, AdaptiveRouting::on);
}

TEST_F(Surveying, AsksNoOtherVendorForNvidiasAttributes) {
  for (Node& each : subnet.nodes) each.vendor = 0x1175;
  take();
  for (const Mad& mad : subnet.sent) EXPECT_NE(mad[16], 0xff);
  EXPECT_EQ(seen.fabric.adaptive_routing, AdaptiveRouting::unknown);
}

TEST_F(Surveying, ReadsTheWidestCountersOnOffer) {
  for (Node& each : subnet.nodes) {
    each.ports[1].symbol_errors = 70'000;
    each.ports[1].xmit_data = 1ULL << 40;
  }
  subnet["leaf2"].wide_errors = subnet["spine1"].wide_errors = false;
  subnet["spine1"].counter_mask = 0;
  subnet["spine2"].refuses = {0x41d};
  take();
  EXPECT_THAT(port("cn3 mlx5_0", 1).counts,
              ElementsAre(70'000, 101, 102, 103, 104, 105, 106, 109, 110, 111, 112, 1ULL << 40, 0));
  EXPECT_THAT(port("leaf2", 1).counts, ElementsAre(0xffff, 0, 0, 0, 0, 0, 0, 9, 10, 0, 0, 1ULL << 40, 0));
  EXPECT_EQ(port("spine1", 1)[SwitchCounter::port_xmit_data], 0xffffffff);
  EXPECT_TRUE(std::isnan(port("spine1", 1)[SwitchCounter::port_xmit_wait]));
  EXPECT_EQ(port("spine2", 1)[SwitchCounter::symbol_error], 0xffff);
  EXPECT_EQ(port("leaf1", 3)[SwitchCounter::link_downed], 102) << "a port that is down has counters too";
}

TEST_F(Surveying, CountersThatAreNotAnsweredAreUnread) {
  subnet["leaf2"].wide_errors = false;
  subnet["leaf2"].ignores = {0x41d};
  subnet["spine1"].ignores = {0x401};
  subnet["cn2 mlx5_0"].lid = 0;
  subnet["cn3 mlx5_0"].lid = subnet["cn4 mlx5_0"].lid;
  take();
  expect_whole_tree();
  EXPECT_EQ(port("leaf2", 1)[SwitchCounter::symbol_error], 0);
  EXPECT_TRUE(std::isnan(port("leaf2", 1)[SwitchCounter::port_xmit_data]));
  for (const std::string name : {"spine1", "cn2 mlx5_0", "cn3 mlx5_0", "cn4 mlx5_0"})
    EXPECT_THAT(port(name, 1).counts, testing::Each(testing::IsNan())) << name;
  EXPECT_THAT(seen.fabric.notes, ElementsAre(HasSubstr("the counters of 9 ports")));
}

TEST_F(Surveying, SendsOnlyGetWithNoCounterSelected) {
  subnet["leaf2"].wide_errors = false;
  take();
  ASSERT_GT(subnet.sent.size(), 100);
  for (const Mad& mad : subnet.sent) {
    EXPECT_EQ(mad[3], 0x01);
    EXPECT_TRUE(std::all_of(mad.begin() + 66, mad.begin() + 128, std::logical_not()));
  }
}

TEST_F(Surveying, JoinsSeparateRailsAndWalksEachOnce) {
  subnet.add_tree(2, "mlx5_1");
  subnet.link(2, 2, 1, 3);
  subnet.attach("mlx5_0", 2, 2);
  subnet.local_ports.push_back(
      {.device = "mlx5_2", .number = 1, .infiniband = false, .state = LinkState::active});
  subnet.local_ports.push_back({.device = "mlx5_3", .number = 1, .guid = 1, .state = LinkState::down});
  take();
  EXPECT_EQ(seen.fabric.nodes.size(), 16);
  EXPECT_EQ(seen.fabric.cables.size(), 17);
  EXPECT_EQ(seen.cut_short, "");
  EXPECT_EQ(std::ranges::count_if(subnet.sent, [](const Mad& mad) { return mad[17] == 0x19; }), 8 * 3);
  take({.devices = "mlx5_1"});
  EXPECT_EQ(seen.fabric.nodes.size(), 8);

  const auto refused = [&](const std::string& devices) {
    return refusal([&] { take({.devices = devices}); });
  };
  EXPECT_THAT(refused("mlx5_2"), HasSubstr("mlx5_2:1 is Ethernet"));
  EXPECT_THAT(refused("mlx5_0, mlx5_3:1"), HasSubstr("mlx5_3:1 is down"));
  EXPECT_THAT(refused("mlx5_9"), HasSubstr("no port 'mlx5_9', only mlx5_0:1"));
  subnet.local_ports.clear();
  EXPECT_THAT(refused(""), HasSubstr("no InfiniBand port"));
}

TEST_F(Surveying, SendsSmpsByTheSmiDeviceOfAnXdrAdapter) {
  subnet.local_ports[0].sends_smps = false;
  EXPECT_THAT(refusal([&] { take(); }), HasSubstr("may send no subnet management packets"));
  subnet.attach("smi0", 2);
  for (const std::string devices : {"", "mlx5_0", "smi0"}) {
    take({.devices = devices});
    expect_whole_tree();
    EXPECT_THAT(subnet.used, ElementsAre(std::pair("mlx5_0:1", Service::performance),
                                         std::pair("smi0:1", Service::subnet)));
  }
}

TEST_F(Surveying, WalksFromAPortInInitWithoutCounters) {
  subnet.local_ports[0].state = LinkState::init;
  take();
  expect_whole_tree();
  EXPECT_EQ(subnet.used.size(), 1);
}

TEST_F(Surveying, ACheckSendsNothing) {
  EXPECT_THAT(check_access_from(subnet, {}), ElementsAre("mlx5_0:1"));
  EXPECT_THAT(subnet.sent, IsEmpty());
}

}  // namespace
}  // namespace fabscope::survey::fake
