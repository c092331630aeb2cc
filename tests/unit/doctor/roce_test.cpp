#include <gmock/gmock.h>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/wire.hpp"
#include "fabscope/doctor/traffic_class.hpp"
#include "unit/inventory/fixtures.hpp"

namespace fabscope::fixtures {
namespace {

// As mlx5 is after `mlnx_qos --trust dscp`.
DcbSettings dscp_trusted(int lossless_priority, const std::string& interface = "eth1") {
  DcbSettings dcb{interface, static_cast<std::uint8_t>(1 << lossless_priority)};
  for (int dscp = 0; dscp < 64; ++dscp) dcb.priority_of_dscp.push_back(static_cast<std::int8_t>(dscp / 8));
  return dcb;
}

struct RoceSite {
  explicit RoceSite(const std::vector<DcbSettings>& cables = {}, int hosts = 4)
      : cluster(hosts, 1, roce_port) {
    for (const std::string& host : cluster.hosts) {
      facts.push_back({.host = host, .rdma_cm = Presence::present});
      facts.back().roce.ports = {{.device = "mlx5_0", .interface_mtu_bytes = 9000, .cables = cables}};
    }
  }

  RocePortFacts& port(int host) { return facts.at(host - 1).roce.ports.front(); }

  // As a sweep does. Returns the class and its source.
  std::string settle(const AddressSettings& given = {}) {
    const auto sent = wire::decode<std::vector<HostFacts>>(wire::encode(facts));
    Settings settings{.address = given};
    rails = cluster.rails();
    choose_traffic_class(sent, rails, settings.address);
    record_priorities(sent, settings, rails);
    report = report_traffic_class(sent, rails, {.address = settings.address});
    assessment = assess_hosts(sent, rails, {.address = settings.address});
    return fmt::format("{} {}", settings.address.traffic_class,
                       name_of(settings.address.traffic_class_source));
  }

  std::vector<std::string> findings() {
    settle();
    std::vector<std::string> lines;
    for (const Finding& finding : assessment.findings)
      lines.push_back(finding.subjects.at(0) + ' ' + finding.check);
    return lines;
  }

  Cluster cluster;
  std::vector<HostFacts> facts;
  Rails rails;
  TrafficClassReport report;
  Assessment assessment;
};

AddressSettings given_class(std::uint8_t value) {
  return {.traffic_class = value, .traffic_class_source = ClassSource::given};
}

auto one_line_with(const std::string& words) { return testing::ElementsAre(testing::HasSubstr(words)); }

TEST(TrafficClass, TheFirmestSettingOfTheHostsIsTaken) {
  RoceSite site({dscp_trusted(3)});
  EXPECT_EQ(site.settle(), "106 dcb");
  EXPECT_THAT(site.report.warnings, testing::IsEmpty());
  EXPECT_THAT(site.assessment.notes, one_line_with(site.report.choice));
  EXPECT_EQ(std::pair(site.rails.endpoints[0].pfc_priorities, site.rails.endpoints[0].priority),
            std::pair(8, 3));
  for (int host = 1; host <= 4; ++host) site.port(host).rdma_cm_class = 96;
  EXPECT_EQ(site.settle(), "96 rdma_cm");
  site.facts[0].roce.ucx_class = 98;
  EXPECT_EQ(site.settle(), "98 ucx") << "the launcher gave the environment to one host";
  site.facts[0].roce.nccl_class = 102;
  EXPECT_EQ(site.settle(), "102 nccl");
  EXPECT_EQ(site.settle(given_class(110)), "110 given");
  EXPECT_THAT(site.report.warnings, testing::IsEmpty());
  for (int host = 1; host <= 4; ++host) site.port(host).forced_class = 104;
  EXPECT_EQ(site.settle(), "104 driver");
  EXPECT_EQ(site.settle(given_class(0)), "0 given");
  EXPECT_THAT(site.report.warnings, one_line_with("is 104, which the driver forces"));
  EXPECT_EQ(site.rails.endpoints[0].priority, 3);
}

TEST(TrafficClass, TheDscpMapGivesALosslessOne) {
  DcbSettings dcb = dscp_trusted(5);
  EXPECT_EQ(RoceSite({dcb}).settle(), "162 dcb");
  dcb.priority_of_dscp[50] = 5;
  EXPECT_EQ(RoceSite({dcb}).settle(), "202 dcb");
  dcb.pfc_priorities = 0;
  EXPECT_EQ(RoceSite({dcb}).settle(), "0 none");
}

TEST(TrafficClass, AHostWithAnotherIsNamed) {
  RoceSite site;
  for (int host = 1; host <= 4; ++host) site.port(host).forced_class = host == 1 ? 162 : 106;
  EXPECT_EQ(site.settle(), "106 driver");
  EXPECT_THAT(site.report.warnings, one_line_with("cn1: mlx5_0:1: its own traffic class is 162"));
}

TEST(TrafficClass, MissingTheLosslessOneIsAWarningAndNoFault) {
  RoceSite unset;
  EXPECT_EQ(unset.settle(), "0 none");
  EXPECT_THAT(unset.report.warnings, one_line_with("--tclass"));
  EXPECT_THAT(unset.assessment.notes, one_line_with("[lossy-class]"));
  EXPECT_EQ(unset.assessment.verdict, Verdict::pass);
  unset.settle(given_class(106));
  EXPECT_THAT(unset.report.warnings, testing::IsEmpty());

  RoceSite other({dscp_trusted(5)});
  other.settle(given_class(106));
  EXPECT_THAT(other.report.warnings, one_line_with("takes priority 3, and PFC is on priority 5"));

  RoceSite by_tag({{"eth1", 1 << 3}});
  by_tag.settle(given_class(106));
  EXPECT_THAT(by_tag.report.warnings, one_line_with("--sl 3"));
  by_tag.settle({.service_level = 3});
  EXPECT_THAT(by_tag.report.warnings, testing::IsEmpty());
}

TEST(TrafficClass, IsReadFromSysfsAndConfigfs) {
  const Tree tree;
  tree.write("class/infiniband/mlx5_0/tc/1",
             {{"traffic_class", "Global tclass=106\ntclass=32,dst_ip=10.0.0.1"}});
  tree.write("class/infiniband/mlx5_1/tc/1", {{"traffic_class", "tclass=32,dst_ip=10.0.0.1"}});
  tree.write("kernel/config/rdma_cm/mlx5_0/ports/1", {{"default_roce_tos", "0"}});
  tree.write("kernel/config/rdma_cm/mlx5_1/ports/1", {{"default_roce_tos", "162"}});
  tree.write("class/net/eth1", {{"mtu", "4200"}});
  const RoceFacts facts =
      collect_captured_facts("cn1", {roce_port(1, 0), roce_port(1, 1), infiniband_port(1, 2)}, tree.root())
          .roce;
  std::vector<std::string> lines;
  for (const RocePortFacts& port : facts.ports)
    lines.push_back(fmt::format("{} {} {}", port.forced_class, port.rdma_cm_class, port.interface_mtu_bytes));
  EXPECT_THAT(lines, testing::ElementsAre("106 -1 4200", "-1 162 0"));
}

TEST(TrafficClass, IsReadFromTheEnvironmentAndNcclsFile) {
  const Tree tree;
  tree.write("etc", {{"nccl.conf", "# NCCL_IB_TC=8\nNCCL_IB_SL=5\nNCCL_IB_TC=160"}});
  const auto read = [&](const char* nccl, const char* ucx) {
    for (const auto& [name, value] : {std::pair("NCCL_IB_TC", nccl), std::pair("UCX_IB_TRAFFIC_CLASS", ucx)})
      EXPECT_EQ(value != nullptr ? setenv(name, value, 1) : unsetenv(name), 0);
    const RoceFacts facts = read_live_roce_facts({}, tree.root() + "/etc/nccl.conf");
    return std::pair(facts.nccl_class, facts.ucx_class);
  };
  EXPECT_EQ(read("106", "0x60"), std::pair(106, 96));
  EXPECT_EQ(read("256", "auto"), std::pair(-1, -1));
  EXPECT_EQ(read("-1", ""), std::pair(-1, -1));
  EXPECT_EQ(read(nullptr, nullptr), std::pair(160, -1));
}

TEST(RoceChecks, PfcAndTrustAreComparedWithinARail) {
  RoceSite site({dscp_trusted(3)});
  site.port(4).cables.clear();  // a virtual function does not tell
  EXPECT_THAT(site.findings(), testing::IsEmpty());
  site.port(1).cables[0].pfc_priorities = 0;
  site.port(2).cables[0].priority_of_dscp[26] = 0;
  EXPECT_THAT(site.findings(), testing::UnorderedElementsAre("cn1/mlx5_0:1 pfc", "cn2/mlx5_0:1 trust"));

  RoceSite two({dscp_trusted(3)}, 2);
  two.port(1).cables = {{"eth1"}};
  EXPECT_THAT(two.findings(), testing::UnorderedElementsAre("cn1/mlx5_0:1 pfc", "cn1/mlx5_0:1 trust"));
}

TEST(RoceChecks, EachMemberOfABondIsCompared) {
  RoceSite site({dscp_trusted(3), dscp_trusted(3, "eth2")});
  site.port(3).cables[1].priority_of_dscp.clear();
  ASSERT_THAT(site.findings(), testing::ElementsAre("cn3/mlx5_0:1 trust"));
  EXPECT_THAT(site.assessment.findings[0].evidence, testing::HasSubstr("eth2"));
}

TEST(RoceChecks, AnInterfacesMtuIsAFaultOnlyWhereItLowersRoces) {
  RoceSite site({dscp_trusted(3)});
  site.port(1).interface_mtu_bytes = 4200;
  site.port(2).interface_mtu_bytes = 1500;
  site.cluster.at("cn2/mlx5_0:1").mtu_bytes = 1024;
  EXPECT_THAT(site.findings(), testing::ElementsAre("cn2/mlx5_0:1 mtu"));
  EXPECT_THAT(site.assessment.notes,
              testing::Contains(testing::StartsWith("cn1: mlx5_0:1: its interface's MTU is 4200")));
}

}  // namespace
}  // namespace fabscope::fixtures
