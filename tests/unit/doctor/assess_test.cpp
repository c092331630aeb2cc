#include "fabscope/doctor/assess.hpp"

#include <gmock/gmock.h>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/check_words.hpp"
#include "fabscope/core/folding.hpp"
#include "fabscope/core/wire.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "unit/inventory/fixtures.hpp"

namespace fabscope::fixtures {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

struct Site : Cluster {
  Site(int host_count, int slots, const std::function<Endpoint(int, int)>& make)
      : Cluster(host_count, slots, make) {
    for (const std::string& host : hosts) facts.push_back({.host = host, .rdma_cm = Presence::present});
  }

  // The facts take the way that they take between ranks.
  [[nodiscard]] Assessment assess(const CheckSettings& settings = {}) const {
    return assess_hosts(wire::decode<std::vector<HostFacts>>(wire::encode(facts)), rails(), settings);
  }

  void add_interfaces(std::size_t host) {
    for (const Endpoint& port : ports) {
      if (port.host == hosts[host]) facts[host].interfaces.push_back({port.interface, port.addresses});
    }
  }

  std::vector<HostFacts> facts;
};

const CheckSettings under_cm{.transport = Transport::cm};

// `values` are figures, names and commands that the finding must give.
void expect_only(const Assessment& assessment, const std::string& title, const std::string& check,
                 const std::vector<std::string>& values = {}) {
  ASSERT_FALSE(assessment.findings.empty());
  EXPECT_EQ(assessment.verdict, Verdict::fail);
  Finding all = assessment.findings[0];
  all.subjects.clear();
  for (const Finding& finding : assessment.findings) {
    EXPECT_EQ(std::tie(finding.kind, finding.symptom, finding.check), std::tie(all.kind, all.symptom, check));
    EXPECT_EQ(finding.id, finding_id(finding));
    EXPECT_EQ(finding.hosts, hosts_named_by(finding));
    for (const std::string& value : values)
      EXPECT_THAT(finding.evidence + ' ' + finding.advice, HasSubstr(value));
    all.subjects.insert(all.subjects.end(), finding.subjects.begin(), finding.subjects.end());
  }
  EXPECT_EQ(headline(all), title) << assessment_text(assessment);
}

void expect_note(const Assessment& assessment, const std::string& check, const std::string& subjects = "") {
  EXPECT_EQ(assessment.verdict, Verdict::pass) << assessment_text(assessment);
  EXPECT_THAT(assessment.notes,
              Contains(testing::AllOf(testing::StartsWith(subjects), testing::EndsWith('[' + check + ']'))));
}

Assessment assess_tree(const Tree& tree) {
  const std::string root = find_sysfs_root(tree.root());
  const auto ports = read_sysfs_ports("cn1", root);
  return assess_hosts({collect_captured_facts("cn1", ports, root)}, find_rails(ports, {"cn1"}), {});
}

TEST(Doctor, HasNothingToSayOfHealthyHosts) {
  for (const CheckSettings& settings : {CheckSettings{}, under_cm}) {
    const Assessment assessment = Site(1024, 2, roce_port).assess(settings);
    EXPECT_EQ(assessment.verdict, Verdict::pass);
    EXPECT_THAT(assessment.notes, IsEmpty());
  }
}

TEST(Doctor, PassesTheCapturesOfRealHosts) {
  for (const char* capture : {"gpud-h100", "hwloc-mlx4-scif", "node_exporter", "procfs"}) {
    const Tree tree;
    if (!tree.unpack(capture)) GTEST_SKIP() << "../shared is absent";
    expect_note(assess_tree(tree), "captured-tree");
  }
}

TEST(NoDevice, TellsTheCausesApart) {
  const Tree tree;
  const std::string adapter_folder = "bus/pci/devices/0000:81:00.0";
  tree.write("module", {});
  tree.write("bus/pci/devices/0000:01:00.0",
             {{"class", "0x020000"}, {"vendor", "0x8086"}, {"device", "0x1521"}});
  expect_only(assess_tree(tree), "host cn1: config", "no-adapter");
  tree.write(adapter_folder, {{"class", "0x020700"}, {"vendor", "0x15b3"}, {"device", "0x1021"}});
  expect_only(assess_tree(tree), "host cn1: config", "no-driver", {"modprobe mlx5_ib"});
  tree.write("module/mlx5_core", {});
  expect_only(assess_tree(tree), "host cn1: config", "driver-probe-failed", {"mlx5_core"});
  tree.link(adapter_folder + "/driver", "bus/pci/drivers/mlx5_core");
  expect_only(assess_tree(tree), "host cn1: config", "no-rdma-module", {"modprobe mlx5_ib"});
  tree.write("module/mlx5_ib", {});
  expect_only(assess_tree(tree), "host cn1: config", "driver-probe-failed", {"dmesg"});
  tree.add_active_port("mlx5_0", "InfiniBand", "400 Gb/sec (4X NDR)");
  tree.link("class/infiniband/mlx5_0/device", adapter_folder);
  expect_only(assess_tree(tree), "host cn1: config", "no-uverbs", {"modprobe ib_uverbs"});
  tree.write("class/infiniband_verbs/uverbs0", {{"ibdev", "mlx5_0"}});
  expect_note(assess_tree(tree), "no-rdma-cm");
  tree.write("bus/pci/devices/0000:82:00.0",
             {{"class", "0x020700"}, {"vendor", "0x15b3"}, {"device", "0x1021"}});
  expect_only(assess_tree(tree), "host cn1: config", "driver-probe-failed", {"0000:82:00.0"});
}

TEST(NoDevice, SaysWhyVerbsCannotOpenOneAndDoesNotAlsoCallItsPortsMissing) {
  Site site(3, 2, roce_port);
  site.remove("cn2/");
  for (const auto& [access, check] : {std::pair(Presence::present, "no-provider"),
                                      {Presence::denied, "device-permission"},
                                      {Presence::absent, "no-device-file"}}) {
    site.facts[1].devices = {{.name = "mlx5_0", .uverbs = Presence::present, .file_access = access}};
    expect_only(site.assess(), "host cn2: config", check);
  }
}

TEST(NoDevice, AVirtualFunctionThatIsAnothersIsANote) {
  Site site(2, 1, roce_port);
  site.facts[1].devices = {{.name = "mlx5_4", .driver = "mlx5_core", .file_access = Presence::denied}};
  expect_only(site.assess(), "host cn2: config", "device-permission");
  site.facts[1].devices[0].virtual_function = true;
  expect_note(site.assess(), "device-permission");
}

TEST(NoDevice, WhatAPodIsNotGivenIsANote) {
  Site site(2, 1, roce_port);
  site.facts[1].devices = {{.name = "mlx5_0", .driver = "mlx5_core", .opened = true},
                           {.name = "mlx5_4", .driver = "mlx5_core", .file_access = Presence::denied}};
  expect_only(site.assess(), "host cn2: config", "device-permission");
  site.facts[1].devices[1].file_access = Presence::absent;
  expect_note(site.assess(), "not-measured");

  site.facts[1].devices[1].file_access = Presence::denied;
  site.facts[1].adapters = {{.pci_address = "0000:10:00.0", .dedicated = true}};
  site.ports[1].physical_function = "0000:10:00.0";
  expect_note(site.assess(), "not-measured");
}

TEST(NoDevice, IsExplainedOnceForAllHostsWithTheWayOut) {
  const Site site(3, 0, roce_port);
  const std::string text = explain_no_device(site.facts, site.rails(), Transport::verbs);
  EXPECT_THAT(text, HasSubstr("cn[1-3]: "));
  EXPECT_THAT(text, HasSubstr("[no-adapter]"));
  EXPECT_THAT(text, HasSubstr("--transport tcp"));
}

TEST(NoDevice, LeavingEveryPortOutIsNoPass) {
  const Site site(2, 1, roce_port);
  const Rails rails = site.rails({.map = load_rail_map("mlx5_0=none")});
  expect_only(assess_hosts(site.facts, rails, {}), "fabric: config", "no-usable-port");
}

TEST(NoDevice, NamesEfa) {
  const Tree tree;
  tree.add_active_port("efa_0", "Unknown", "100 Gb/sec (4X EDR)");
  expect_only(assess_tree(tree), "port cn1/efa_0:1: config", "unsupported-adapter", {"EFA"});
}

TEST(Ports, EqualFindingsFoldByHostlist) {
  Site site(5, 2, infiniband_port);
  for (const char* name : {"cn2/mlx5_1:1", "cn3/mlx5_1:1"}) take_down(site.at(name));
  expect_only(site.assess(), "port cn[2-3]/mlx5_1:1: dead (both)", "port-down", {"Polling"});
  EXPECT_EQ(fold_findings(site.assess().findings).size(), 1U);
}

TEST(Ports, AFindingKeepsItsIdWhenAnotherPortFailsAlike) {
  Site site(5, 2, infiniband_port);
  take_down(site.at("cn3/mlx5_1:1"));
  const Finding alone = site.assess().findings.at(0);
  EXPECT_EQ(alone.hosts, std::vector<std::string>{"cn3"});
  take_down(site.at("cn2/mlx5_1:1"));
  EXPECT_THAT(site.assess().findings, Contains(testing::Field(&Finding::id, alone.id)).Times(1));
}

TEST(Ports, ARailInInitLacksASubnetManagerAndASpareIsANote) {
  Site site(2, 2, infiniband_port);
  site.change("mlx5_1",
              [](Endpoint& port) { std::tie(port.state, port.lid) = std::tuple(PortState::init, 0); });
  expect_only(site.assess(), "rail cn[1-2]/mlx5_1:1: dead (both)", "no-subnet-manager");
  site.change("mlx5_1", take_down);
  expect_note(site.assess(), "not-measured", "cn[1-2]: mlx5_1:1: ");
}

TEST(Ports, OneThatDiffersFromItsPeersIsNamed) {
  const auto after = [](const std::function<void(Endpoint&)>& edit) {
    Site site(3, 2, infiniband_port);
    edit(site.at("cn1/mlx5_1:1"));
    return site.assess();
  };
  const std::string slow = "port cn1/mlx5_1:1: slow (both)";
  const std::string config = "port cn1/mlx5_1:1: config";
  expect_only(after([](Endpoint& port) { std::tie(port.rate_gbps, port.lanes) = std::tuple(200, 2); }), slow,
              "link-rate", {"200 Gb/s (2X NDR)", "400 Gb/s"});
  expect_only(after([](Endpoint& port) { port.pcie_width = 8; }), slow, "pcie-link",
              {"32 GT/s x8", "32 GT/s x16"});
  expect_only(after([](Endpoint& port) { port.firmware = "28.9.1"; }), config, "firmware",
              {"28.9.1", "28.41.1000"});
  expect_only(after([](Endpoint& port) { port.mtu_bytes = 2048; }), config, "mtu", {"2048"});
  expect_only(after([](Endpoint& port) { port = roce_port(1, 1); }), config, "link-layer", {"roce"});
  expect_only(after([](Endpoint& port) { port.pkeys = {0x8005}; }), config, "no-pkey");
}

TEST(Ports, AWholeRailBelowTheOthersIsSlow) {
  Site site(2, 2, infiniband_port);
  site.change("mlx5_0", [](Endpoint& port) { port.rate_gbps = 200; });
  expect_only(site.assess(), "port cn[1-2]/mlx5_0:1: slow (both)", "link-rate");
}

TEST(Ports, AreHeldToTheirOwnModel) {
  Site site(6, 1, infiniband_port);
  for (const char* name : {"cn5/mlx5_0:1", "cn6/mlx5_0:1"}) {
    Endpoint& port = site.at(name);
    std::tie(port.board_id, port.rate_gbps, port.speed_name) = std::tuple("MT_223", 200, "HDR");
    port.pcie_speed_gts = port.pcie_max_speed_gts = 16;
  }
  expect_note(site.assess(), "mixed-link-rates", "cn[5-6]: mlx5_0:1: ");
  site.at("cn6/mlx5_0:1").rate_gbps = 100;
  expect_only(site.assess(), "port cn6/mlx5_0:1: slow (both)", "link-rate");
  const Finding slow = site.assess().findings.at(0);
  EXPECT_EQ(std::tuple(slow.measured, slow.expected, slow.unit), std::tuple(100, 200, "Gb/s"));
}

TEST(Ports, AReplacedCardIsHeldToOthersWithItsChip) {
  Site site(3, 1, infiniband_port);
  for (HostFacts& host : site.facts) host.devices = {{.name = "mlx5_0", .model = "MT4129", .opened = true}};
  std::tie(site.ports[2].board_id, site.ports[2].rate_gbps) = std::tuple("DEL_1", 200);
  expect_only(site.assess(), "port cn3/mlx5_0:1: slow (both)", "link-rate");
  site.facts[2].devices[0].model = "MT4123";
  expect_note(site.assess(), "mixed-link-rates");
}

TEST(Ports, AQuarterAtOneRateIsLeftToTheVerdict) {
  const auto with_split_hosts = [](int hosts, int split) {
    Site site(hosts, 2, infiniband_port);
    for (int index = 0; index < 2 * split; ++index) {
      Endpoint& port = site.ports[index];
      std::tie(port.rate_gbps, port.lanes, port.pcie_speed_gts) = std::tuple(200, 2, 16);
    }
    return site.assess();
  };
  expect_note(with_split_hosts(16, 4), "mixed-link-rates");
  EXPECT_EQ(with_split_hosts(17, 4).verdict, Verdict::fail);
  EXPECT_EQ(with_split_hosts(8, 3).verdict, Verdict::fail);

  Site site(16, 2, infiniband_port);
  site.change("mlx5_0", [](Endpoint& port) { port.rate_gbps = 200; });
  EXPECT_EQ(site.assess().verdict, Verdict::fail) << "a whole rail of the same model";
}

TEST(Ports, ARailInNarrowerSlotsFailsOnlyIfTheyLimitTheLink) {
  Site site(3, 2, infiniband_port);
  site.change("mlx5_1", [](Endpoint& port) { port.pcie_width = 8; });
  EXPECT_EQ(site.assess().verdict, Verdict::fail);
  for (Endpoint& port : site.ports) port.rate_gbps = 200;
  expect_note(site.assess(), "pcie-link");
  site.at("cn1/mlx5_0:1").pcie_speed_gts = 16;
  expect_only(site.assess(), "port cn1/mlx5_0:1: slow (both)", "pcie-link", {"32 GT/s x16"});
}

TEST(Ports, BelowTheirOwnMaximumFailOnlyWhereThatHarms) {
  Site site(1, 1, infiniband_port);
  site.ports[0].pcie_speed_gts = 16;
  expect_only(site.assess(), "port cn1/mlx5_0:1: slow (both)", "pcie-link", {"32 GT/s x16"});
  site.ports[0].rate_gbps = 200;
  site.facts[0].devices = {{.name = "mlx5_0", .model = "MT4129", .opened = true}};
  expect_note(site.assess(), "pcie-link");
  expect_note(site.assess(), "link-below-chip");
  site.ports[0].lanes = 1;
  expect_only(site.assess(), "port cn1/mlx5_0:1: slow (both)", "link-rate");
}

TEST(Ports, ACountThatDiffersFailsEitherWay) {
  Site site(3, 2, infiniband_port);
  site.remove("cn3/mlx5_1");
  expect_only(site.assess(), "port cn3/mlx5_1:1: dead (both)", "port-missing");
  site.remove("cn2/mlx5_1");
  expect_only(site.assess(), "port cn1/mlx5_1:1: config", "extra-port");
}

TEST(LockedMemory, IsNeededPerRank) {
  Site site(2, 2, roce_port);
  site.facts[1].lockable_bytes = 65536;
  expect_only(site.assess({.locked_bytes_per_port = 50000}), "host cn2: config", "locked-memory", {"100000"});
  site.change("mlx5_1", [](Endpoint& port) { port.rank = 1; });
  EXPECT_THAT(site.assess({.locked_bytes_per_port = 50000}).findings, IsEmpty());
}

TEST(Addresses, AMissingOneFailsOnlyRdmaCm) {
  Site infiniband(2, 1, infiniband_port);
  expect_note(infiniband.assess(), "no-ipoib");
  expect_only(infiniband.assess(under_cm), "port cn[1-2]/mlx5_0:1: config", "no-ipoib",
              {"modprobe ib_ipoib"});

  Site roce(3, 1, roce_port);
  roce.facts[1].interfaces = {{"eno1", {roce.ports[1].addresses[1]}}};
  roce.ports[1] = bare_roce_port(2, 0);
  expect_note(roce.assess(), "link-local-gid");
  expect_only(roce.assess(under_cm), "port cn2/mlx5_0:1: config", "no-ip-address", {"10.1.0.0/16", "eno1"});
  roce.ports[1].gids.clear();
  expect_only(roce.assess(), "port cn2/mlx5_0:1: config", "no-gid");
}

TEST(Addresses, TwoRailsOnOneSubnetFailWithoutTheRightSettings) {
  Site site(2, 2, [](int host, int slot) {
    Endpoint port = bare_roce_port(host, slot);
    add_address(port, fmt::format("10.1.{}.{}/16", slot, host));
    return port;
  });
  site.add_interfaces(0);
  expect_only(site.assess(), "port cn1/mlx5_0:1, cn1/mlx5_1:1: config", misdirected_traffic_check,
              {"eth1", "eth2", "10.1.0.0/16"});
  expect_only(site.assess(under_cm), "port cn1/mlx5_0:1, cn1/mlx5_1:1: config", misdirected_traffic_check,
              {"arp_ignore=2"});
  for (InterfaceFacts& interface : site.facts[0].interfaces) interface.answers_arp_for_others = false;
  EXPECT_THAT(site.assess(under_cm).findings, IsEmpty());
  site.facts[0].routes = {{.endpoint = "cn1/mlx5_1:1", .peers = 1, .detour = "eth1"}};
  site.facts[0].interfaces[1].strict_reverse_path = true;
  expect_only(site.assess(under_cm), "port cn1/mlx5_1:1: config", misdirected_traffic_check, {"eth1"});
}

TEST(Addresses, AnInterfaceOffTheWireSharesNoSubnetUnlessItDrawsTheTraffic) {
  Site site(2, 1, roce_port);
  site.add_interfaces(0);
  site.facts[0].interfaces.push_back({"docker0", {{.value = parse_subnet("10.1.17.1/24").value}}});
  expect_only(site.assess(), "port cn1/mlx5_0:1: config", misdirected_traffic_check);
  site.facts[0].interfaces[1].hears_arp = false;
  EXPECT_THAT(site.assess(under_cm).findings, IsEmpty());
  EXPECT_THAT(site.assess().notes, IsEmpty());
  site.facts[0].routes = {{.endpoint = "cn1/mlx5_0:1", .peers = 1, .detour = "docker0"}};
  site.facts[0].interfaces[0].strict_reverse_path = true;
  expect_only(site.assess(under_cm), "port cn1/mlx5_0:1: config", misdirected_traffic_check, {"docker0"});
}

TEST(Addresses, AnInterfaceThatIsDownOrWithoutArpIsOffTheWire) {
  const bool ran = in_own_network(
      "ip link add fs0 type veth peer name far0; ip link add fs1 type veth peer name fs2;"
      "for n in 0 1 2; do ip addr add 10.1.$n.1/16 dev fs$n; done; ip link set fs0 arp off;"
      "ip link add fs3 type veth peer name far3; ip addr add 10.1.3.1/16 dev fs3;"
      "for name in fs0 far0 fs1 fs2; do ip link set $name up; done;"
      "for try in $(seq 50); do [ $(ip link | grep -c 'state UP') = 4 ] && break; sleep 0.1; done",
      [] {
        std::vector<std::string> on_wire;
        for (const InterfaceFacts& interface : collect_live_facts("cn1", {}, {}).interfaces) {
          if (interface.hears_arp && interface.name.starts_with("fs")) on_wire.push_back(interface.name);
        }
        EXPECT_THAT(on_wire, testing::UnorderedElementsAre("fs1", "fs2"));
      });
  if (!ran) GTEST_SKIP() << "needs root and iproute2 to make a network namespace";
}

TEST(Addresses, ThePortOnTheWrongSubnetIsBlamedAndNotItsPeers) {
  Site site(3, 1, roce_port);
  site.facts[0].routes = {{"cn1/mlx5_0:1", 2, 1, "cn3/mlx5_0:1"}};
  site.facts[1].routes = {{"cn2/mlx5_0:1", 2, 1, "cn3/mlx5_0:1"}};
  site.facts[2].routes = {{"cn3/mlx5_0:1", 2, 2, "cn1/mlx5_0:1"}};
  expect_only(site.assess(), "port cn3/mlx5_0:1: config", "no-ip-route");
}

TEST(Addresses, AnotherInfinibandSubnetWithoutAFlidPointsToRdmaCm) {
  Site site(2, 1, infiniband_port);
  site.ports[1].gids[0].value[7] = 1;
  expect_note(site.assess(), "no-flid");
}

TEST(Addresses, RdmaCmFailuresAreToldApart) {
  Site site(2, 1, roce_port);
  const std::string name = "cn1/mlx5_0:1";
  for (const auto& [cm_failure, check] : {std::pair(CmFailure{name, CmStep::bind, EADDRINUSE}, "cm-address"),
                                          {{name, CmStep::bind, ENODEV}, "non-rdma-address"},
                                          {{name, CmStep::resolve, ETIMEDOUT}, "cm-address"},
                                          {{name, CmStep::bind, 0, "mlx5_1:1"}, "duplicate-address"}}) {
    site.facts[0].cm_failures = {cm_failure};
    expect_only(site.assess(under_cm), "port cn1/mlx5_0:1: config", check);
    expect_note(site.assess(), check);
  }
}

TEST(Notes, CoverMpiPlacementAndAllOfTcp) {
  Site site(2, 2, roce_port);
  site.facts[0].used_by_mpi = {"mlx5_0", "eth2"};
  site.facts[1].placement_warning = "2 ports share 1 CPU";
  expect_note(site.assess(), "mpi-on-fabric", "cn1: mlx5_0:1, mlx5_1:1: ");
  expect_note(site.assess(), "cpu-placement", "cn2: ");
  for (Endpoint& port : site.ports) port.link_layer = LinkLayer::tcp;
  site.ports[0].rate_gbps = 1;
  expect_note(site.assess({.transport = Transport::tcp}), "link-rate");
}

TEST(PortTable, MarksTheChosenGidAndSaysWhy) {
  Site site(2, 1, roce_port);
  add_address(site.ports[0], "10.33.0.1/24", 3);
  add_address(site.ports[1], "10.33.0.2/24", 3);
  site.ports[0].firmware = "\x1b[2J";
  const std::string table = port_table("cn1", site.rails(), {.address = {.vlan = 3}});
  EXPECT_THAT(table, testing::ContainsRegex("\\* GID 5 +RoCE v2 +10.33.0.1 +eth1.3, VLAN 3\n"));
  EXPECT_THAT(table, HasSubstr("towards cn2/mlx5_0:1: RoCE v2, routable IPv4, same subnet, VLAN 3"));
  EXPECT_EQ(table.find('\x1b'), std::string::npos);
}

TEST(Routes, AreLookedUpInTheKernel) {
  const bool ran = in_own_network(
      "ip link add eth1 type veth peer name far1; ip link add eth2 type veth peer name far2;"
      "ip addr add 10.1.0.1/24 dev eth1; ip addr add 10.1.0.101/24 dev eth2;"
      "for name in lo eth1 far1 eth2 far2; do ip link set $name up; done;"
      "ip route add 10.2.0.0/16 via 10.1.0.254 dev eth1; ip route add default via 10.1.0.254 dev eth2",
      [] {
        const auto route = [](int slot, const char* own_address, const char* peer_address) {
          Endpoint own = bare_roce_port(1, slot);
          Endpoint peer = bare_roce_port(2, slot);
          add_address(own, own_address);
          add_address(peer, peer_address);
          own.rail = peer.rail = 0;
          const RouteCheck check = check_routes(own, {own, peer}, {}, Transport::verbs);
          return fmt::format("{} of {} {}", check.unroutable, check.peers, check.detour);
        };
        EXPECT_EQ(route(0, "10.1.0.1/24", "10.1.0.2/24"), "0 of 1 ");
        EXPECT_EQ(route(0, "10.1.0.1/24", "10.2.0.2/31"), "0 of 1 ");
        EXPECT_EQ(route(0, "10.1.0.1/24", "10.3.0.2/31"), "1 of 1 ")
            << "another interface's route is of no use";
        EXPECT_EQ(route(1, "10.1.0.101/24", "10.1.0.102/24"), "0 of 1 eth1");
      });
  if (!ran) GTEST_SKIP() << "needs root and iproute2 to make a network namespace";
}

}  // namespace
}  // namespace fabscope::fixtures
