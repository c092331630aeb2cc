#include "fabscope/inventory/discovery.hpp"

#include <gmock/gmock.h>

#include "fabscope/inventory/counters.hpp"
#include "fabscope/inventory/interfaces.hpp"
#include "fixtures.hpp"

namespace fabscope::fixtures {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Discovery, ReadsAnInfinibandPortWithItsSlotAndIpoibInterface) {
  const Tree tree;
  tree.add_active_port("mlx5_0", "InfiniBand", "100 Gb/sec (2X HDR)");
  tree.write("class/infiniband/mlx5_0",
             {{"node_guid", "0002:c903:0000:0010"}, {"fw_ver", "20.1"}, {"board_id", "B"}});
  tree.write("class/infiniband/mlx5_0/ports/1", {{"lid", "0x2a"},
                                                 {"sm_lid", "0x1"},
                                                 {"gids/0", "fe80:0000:0000:0000:0002:c903:0000:0011"},
                                                 {"gids/1", "fe80:0000:0000:0000:0000:0000:0000:0000"},
                                                 {"pkeys/0", "0x7fff"},
                                                 {"pkeys/2", "0x8001"},
                                                 {"pkeys/3", "0x0000"}});
  const std::string slot = "devices/pci0000:80/0000:80:01.0/0000:81:00.0";
  tree.link("class/infiniband/mlx5_0/device", slot);
  tree.link(slot + "/driver", "bus/pci/drivers/mlx5_core");
  tree.write(slot, {{"numa_node", "1"},
                    {"current_link_speed", "8.0 GT/s PCIe"},
                    {"current_link_width", "8"},
                    {"max_link_speed", "16.0 GT/s PCIe"},
                    {"max_link_width", "16"}});
  tree.write("class/net/ib0",
             {{"type", "32"}, {"address", "00:00:10:49:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:99"}});
  tree.write("class/net/ib1",
             {{"type", "32"}, {"address", "00:00:10:49:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:11"}});

  const auto ports = read_sysfs_ports("cn1", tree.root());
  ASSERT_EQ(ports.size(), 1U);
  const Endpoint& port = ports[0];
  EXPECT_EQ(port.name(), "cn1/mlx5_0:1");
  EXPECT_EQ(port.guid, 0x0002c90300000011U);
  EXPECT_EQ(port.gid, "fe80::2:c903:0:11");
  EXPECT_EQ(port.gids.size(), 1U);
  EXPECT_EQ(port.lid, 42);
  EXPECT_THAT(port.pkeys, ElementsAre(0x7fff, 0, 0x8001));
  EXPECT_EQ(std::tie(port.rate_gbps, port.lanes, port.speed_name), std::tuple(100.0, 2U, "HDR"));
  EXPECT_EQ(std::tie(port.pci_address, port.numa_node, port.driver),
            std::tuple("0000:81:00.0", 1, "mlx5_core"));
  EXPECT_EQ(std::tie(port.pcie_speed_gts, port.pcie_width, port.pcie_max_width), std::tuple(8.0, 8U, 16U));
  EXPECT_EQ(port.interface, "ib1");
  EXPECT_FALSE(port.software);
}

TEST(Discovery, GivesASoftwareDeviceItsInterfacesSlotAndVlans) {
  const Tree tree;
  tree.add_active_port("soft", "Ethernet", "2.5 Gb/sec (1X SDR)");
  tree.write("class/infiniband/soft", {{"parent", "eth2"}});
  tree.write("class/infiniband/soft/ports/1", {{"gids/0", "fe80:0000:0000:0000:5054:00ff:fe77:0201"},
                                               {"gid_attrs/types/0", "RoCE v2"},
                                               {"gid_attrs/ndevs/0", "eth2"},
                                               {"gids/1", "0000:0000:0000:0000:0000:0000:0000:0000"},
                                               {"gids/10", "0000:0000:0000:0000:0000:ffff:0a03:0001"},
                                               {"gid_attrs/types/10", "RoCE v2"},
                                               {"gid_attrs/ndevs/10", "eth2.3"}});
  tree.write("class/net/eth2", {{"mtu", "1500"}, {"speed", "-1"}});
  tree.link("class/net/eth2/device", "devices/pci0000:00/0000:00:04.0/virtio2");
  tree.write("class/net/eth2.3", {{"uevent", "DEVTYPE=vlan\nINTERFACE=eth2.3"}});
  tree.link("class/net/eth2.3/lower_eth2", "class/net/eth2");

  const Endpoint port = read_sysfs_ports("cn1", tree.root()).at(0);
  EXPECT_TRUE(port.software);
  EXPECT_EQ(std::tie(port.driver, port.interface, port.pci_address),
            std::tuple("rxe", "eth2", "0000:00:04.0"));
  EXPECT_EQ(port.rate_gbps, 0);
  EXPECT_EQ(port.mtu_bytes, 1024U);
  ASSERT_EQ(port.gids.size(), 2U);
  EXPECT_EQ(std::tie(port.gids[1].index, port.gids[1].vlan), std::tuple(10U, 3));
  EXPECT_EQ(port.gid, "10.3.0.1");
}

TEST(Discovery, KnowsEfaIwarpAndDownPorts) {
  const Tree tree;
  tree.add_active_port("cxgb4_0", "Ethernet", "40 Gb/sec (4X QDR)");
  tree.write("class/infiniband/cxgb4_0", {{"node_type", "4: RNIC"}, {"device/uevent", "DRIVER=cxgb4"}});
  tree.add_active_port("mlx5_0", "InfiniBand", "10 Gb/sec (4X SDR)");
  tree.write("class/infiniband/mlx5_0/ports/1", {{"state", "1: DOWN"}, {"phys_state", "2: Polling"}});
  tree.add_active_port("rdmap0s6", "Unknown", "100 Gb/sec (4X EDR)");
  tree.write("class/infiniband/rdmap0s6", {{"device/uevent", "DRIVER=efa"}});

  const auto ports = read_sysfs_ports("cn1", tree.root());
  ASSERT_EQ(ports.size(), 3U);
  EXPECT_EQ(std::tie(ports[0].link_layer, ports[0].rate_gbps, ports[0].software),
            std::tuple(LinkLayer::iwarp, 40.0, false));
  EXPECT_EQ(std::tie(ports[1].state, ports[1].physical_state, ports[1].rate_gbps),
            std::tuple(PortState::down, "Polling", 0.0));
  EXPECT_THAT(ports[2].excluded_because, HasSubstr("EFA"));
}

TEST(Discovery, ABridgeIsHostOnlyWithoutHardwareUnderIt) {
  const Tree tree;
  for (const std::string name : {"docker0", "br0"})
    tree.write("class/net/" + name, {{"uevent", "DEVTYPE=bridge"}});
  tree.link("class/net/eth0/device", "devices/0000:10:00.0");
  tree.link("class/net/br0/lower_eth0", "class/net/eth0");
  const Network network = read_sysfs_network(tree.root());
  EXPECT_TRUE(network.is_host_only("docker0"));
  EXPECT_FALSE(network.is_host_only("br0"));
}

TEST(Discovery, SurvivesNonsenseInEveryFile) {
  for (const char* nonsense : {"", "-7", "nan", "1e300", ")(", "(99999999999999X NDR", "0x", "\xff\xfe"}) {
    const Tree tree;
    tree.write("class/infiniband/x", {{"node_guid", nonsense},
                                      {"device/current_link_width", nonsense},
                                      {"device/numa_node", nonsense},
                                      {"device/max_link_speed", nonsense}});
    tree.write("class/infiniband/x/ports/1", {{"link_layer", "InfiniBand"},
                                              {"state", nonsense},
                                              {"rate", nonsense},
                                              {"gids/0", nonsense},
                                              {"pkeys/999999999", nonsense},
                                              {"phys_state", nonsense}});
    EXPECT_EQ(read_sysfs_ports("cn1", tree.root()).at(0).state, PortState::down) << nonsense;
  }
}

TEST(Discovery, FindsTheRootOfACaptureOrSaysWhyNot) {
  const Tree tree;
  EXPECT_THAT(input_error_of([&] { find_sysfs_root(tree.root()); }), HasSubstr("is no sysfs tree"));
  EXPECT_THAT(input_error_of([&] { find_sysfs_root(tree.root() + "/x"); }), HasSubstr("does not exist"));
  tree.write("sys/class", {});
  EXPECT_EQ(find_sysfs_root(tree.root()), tree.root() + "/sys");
  EXPECT_EQ(find_sysfs_root(tree.root() + "/sys"), tree.root() + "/sys");
}

TEST(Discovery, ListsInterfacesThatAreUpWithAnAddress) {
  const bool ran = in_own_network(
      "ip link add fs0 type veth peer name fs1; ip link add fs2 type veth peer name fs3;"
      "ip addr add 10.9.0.1/24 dev fs0; ip addr add 10.9.1.1/24 dev fs2;"
      "for name in lo fs0 fs1; do ip link set $name up; done; ip link show fs0 >/dev/null",
      [] {
        std::vector<std::string> found;
        for (const Endpoint& port : discover_interfaces("cn1")) {
          const IpAddress& address = port.addresses.at(0);
          found.push_back(port.name() + ' ' + Subnet{address.value, address.prefix_bits}.text());
        }
        EXPECT_THAT(found, testing::UnorderedElementsAre("cn1/lo:1 127.0.0.0/8", "cn1/fs0:1 10.9.0.0/24"));
      });
  if (!ran) GTEST_SKIP() << "needs root and iproute2 to make a network namespace";
}

TEST(Counters, TellSaturatedAndUnreadableFromZero) {
  const Tree tree;
  tree.write("class/infiniband/mlx5_0/ports/1", {{"counters/symbol_error", "65535"},
                                                 {"counters/link_downed", "255"},
                                                 {"counters/port_rcv_errors", "255"},
                                                 {"counters/port_xmit_discards", "N/A (no PMA)"},
                                                 {"counters/port_xmit_wait", "4294967295"},
                                                 {"counters/local_link_integrity_errors", "15"},
                                                 {"counters/VL15_dropped", "0"},
                                                 {"hw_counters/lifespan", "10"},
                                                 {"hw_counters/req_remote_access_errors", "65535"}});
  tree.write("class/infiniband/mlx5_0/hw_counters", {{"tcpRetransSegs", "7"}});
  std::vector<std::string> seen;
  for (const Counter& counter : read_counters(infiniband_port(1, 0), tree.root())) {
    seen.push_back(fmt::format("{} {} {}", counter.name, counter.value, name_of(counter.state)));
  }
  EXPECT_THAT(seen, ElementsAre("VL15_dropped 0 ok", "link_downed 255 saturated",
                                "local_link_integrity_errors 15 saturated", "port_rcv_errors 255 ok",
                                "port_xmit_discards 0 unreadable", "port_xmit_wait 4294967295 saturated",
                                "req_remote_access_errors 65535 ok", "symbol_error 65535 saturated",
                                "tcpRetransSegs 7 ok"));
}

TEST(CapturedHosts, AnH100NodeHasEightRailsAndABond) {
  const Tree tree;
  if (!tree.unpack("gpud-h100")) GTEST_SKIP() << "../shared is absent";
  const Rails rails = find_rails(read_sysfs_ports("cn1", find_sysfs_root(tree.root())), {"cn1"});
  ASSERT_EQ(rails.count, 8);
  EXPECT_EQ(rails.endpoints[7].rate_gbps, 400);
  EXPECT_EQ(std::tie(rails.endpoints[8].device, rails.endpoints[8].rail), std::tuple("mlx5_bond_0", no_rail));
}

TEST(CapturedHosts, ACoprocessorsDeviceIsNoPort) {
  const Tree tree;
  if (!tree.unpack("hwloc-mlx4-scif")) GTEST_SKIP() << "../shared is absent";
  const auto ports = read_sysfs_ports("cn1", find_sysfs_root(tree.root()));
  ASSERT_EQ(ports.size(), 1U);
  EXPECT_EQ(std::tie(ports[0].guid, ports[0].lid, ports[0].pci_address),
            std::tuple(0x0002c90300f9bfa1U, 0x3a4, "0000:82:00.0"));
  EXPECT_NEAR(ports[0].rate_gbps, 54.55, 0.01);
}

TEST(CapturedHosts, CountersThatHoldTextAreUnreadable) {
  const Tree tree;
  if (!tree.unpack("node_exporter")) GTEST_SKIP() << "../shared is absent";
  const std::string root = find_sysfs_root(tree.root());
  const auto ports = read_sysfs_ports("cn1", root);
  ASSERT_EQ(ports.size(), 3U);
  EXPECT_EQ(ports[0].link_layer, LinkLayer::iwarp);
  EXPECT_EQ(read_counters(ports[0], root).at(0).state, CounterState::unreadable);
}

}  // namespace
}  // namespace fabscope::fixtures
