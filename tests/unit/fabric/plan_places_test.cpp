#include "fabric_samples.hpp"
#include "fabscope/fabric/cabling.hpp"

namespace fabscope::text_samples {
namespace {

using testing::ElementsAre;

Fabric lldp_fabric() { return read_fabric({.topology = "tests/samples/lldp"}); }

Assessment held_to(const std::string& plan, const Fabric& fabric,
                   const std::vector<Endpoint>& endpoints = {}) {
  return compare_cabling(parse_cabling_plan(text(plan)), fabric, endpoints);
}

Endpoint roce_port(std::string host, std::string interface, const std::vector<std::string>& members = {}) {
  Endpoint endpoint{.host = std::move(host), .device = "mlx5_0", .interface = std::move(interface)};
  for (const std::string& member : members)
    endpoint.bond_members.push_back({.interface = member, .up = true});
  return endpoint;
}

TEST(SwitchRows, RightOnesPassHoweverTheyAreWritten) {
  for (const char* plan :
       {"leaf-1,5,spine-1,1\nspine-1,1,leaf-1,5", "LEAF-1,P5,0x200002,1/1\n0x200000,1/3/2,spine-2,1",
        "leaf-1,IB1/5,spine-1,1\nleaf-1,port 6,spine-2,1", "spine-1,,leaf-1,5\nleaf-1,,spine-2,1",
        "leaf-1,,spine-1,1\nleaf-1,,spine-2,1\ncn01,,leaf-1,1",
        "host,port,switch,port\nleaf-1,5,spine-1,1\nleaf-1,1/3/2,spine-2,1"}) {
    const Assessment result = held_to(plan, small_routed_fabric());
    EXPECT_TRUE(result.findings.empty()) << plan;
    EXPECT_THAT(result.notes, ElementsAre(HasSubstr("Compared"))) << plan;
  }
}

TEST(SwitchRows, AWrongOneIsOneLinkFindingOfNoHost) {
  const Assessment result =
      held_to("spine-2,1,leaf-1,5\nleaf-1,5,spine-2,1\nspine-1,4,leaf-2,8\nspine-9,1,leaf-1,7",
              small_routed_fabric());
  ASSERT_EQ(result.findings.size(), 3U);
  for (const Finding& finding : result.findings) {
    EXPECT_EQ(finding.kind, FindingKind::link);
    EXPECT_TRUE(finding.hosts.empty());
  }
  EXPECT_EQ(result.findings[0].symptom, Symptom::config);
  EXPECT_THAT(result.findings[0].subjects, ElementsAre("0x0000000000200000:5", "0x0000000000200003:1"));
  EXPECT_EQ(result.findings[0].place, "leaf-1 port 5 - spine-2 port 1");
  EXPECT_EQ(result.findings[1].symptom, Symptom::dead);
  EXPECT_THAT(result.findings[1].subjects, ElementsAre("0x0000000000200001:8", "0x0000000000200002:4"));
  EXPECT_THAT(result.findings[2].subjects, ElementsAre("0x0000000000200000:7", "spine-9:1"));
}

TEST(SwitchRows, ASwitchUnderAnotherNameIsNoFault) {
  const Assessment result = held_to("cn01,mlx5_0,leaf-1,1\ncore-a,1,leaf-1,5", small_routed_fabric());
  EXPECT_TRUE(result.findings.empty());
  EXPECT_THAT(result.notes.back(), HasSubstr("core-a"));
}

TEST(PlanLocations, ComeFromThePortsRowOrFromAllOfItsSwitchs) {
  const Fabric fabric = small_routed_fabric();
  const CablingPlan plan =
      parse_cabling_plan(text("host,device,switch,switch port,location,switch location\n"
                              "cn01,mlx5_0,leaf-1,1,its own rack,U1\ncn02,mlx5_0,leaf-1,2,its own rack,U2\n"
                              "cn03,mlx5_0,0x200001,1,its own rack,rack 2\ncn04,mlx5_0,leaf-2,2,,rack 2\n"
                              "leaf-1,5,spine-1,1,tray"));
  std::map<std::string, std::string> locations;
  for (LinkId link = 0; link < fabric.link_count(); ++link)
    locations[fabric.describe(fabric.source(link))] = plan.location_of(fabric, fabric.source(link));
  EXPECT_EQ(locations.at("leaf-1 port 2"), "U2");
  EXPECT_EQ(locations.at("leaf-1 port 5"), "tray");
  EXPECT_EQ(locations.at("leaf-1 port 6"), "");
  EXPECT_EQ(locations.at("leaf-2 port 6"), "rack 2");
  EXPECT_EQ(locations.at("spine-2 port 1"), "");
  EXPECT_EQ(locations.at("cn01 mlx5_0 port 1"), "");
}

TEST(Lldp, EndpointsFindTheirLeavesByInterface) {
  const Fabric fabric = lldp_fabric();
  EXPECT_EQ(census(fabric), (std::vector<std::size_t>{3, 6, 0, 6}));
  const std::vector<Endpoint> endpoints{roce_port("cn01.example.org", "eth1.30"),
                                        roce_port("cn02", "eth1"),
                                        roce_port("cn03", "bond0", {"eth1", "eth2"}),
                                        roce_port("cn03", "bond1", {"eth2", "eth3"}),
                                        roce_port("cn03", "bond2", {"eth3", "eth4"}),
                                        roce_port("cn02", "eth2"),
                                        roce_port("cn01", "eth9")};
  const FabricMap map(fabric, endpoints);
  std::vector<std::string> places;
  for (EndpointId id = 0; id < endpoints.size(); ++id)
    places.push_back(map.switch_port(id).known() ? fabric.describe(map.switch_port(id)) : "");
  EXPECT_THAT(places,
              ElementsAre("leaf-1 port swp1", "leaf-1 port swp2", "leaf-2 port swp1", "", "", "", ""));
  EXPECT_NE(map.group(0, 0), map.group(0, 2));
  EXPECT_EQ(map.group(map.level_count() - 1, 0), map.group(map.level_count() - 1, 2));
}

TEST(Lldp, APlanMayNameDevicesInterfacesOrBondMembers) {
  const std::vector<Endpoint> endpoints{roce_port("cn01", "eth1"), roce_port("cn02", "eth1"),
                                        roce_port("cn03", "bond0", {"eth2", "eth3"})};
  for (const char* bond : {"cn03,eth2,leaf-2,swp2\ncn03,eth3,leaf-1,swp3", "cn03,mlx5_0,leaf-1,swp3"}) {
    const Assessment right = held_to(
        std::string("cn01,mlx5_0,LEAF-1,SWP1\ncn02,eth1,leaf-1,swp2\ncn02,eno1,office,gi1/0/2\n") + bond,
        lldp_fabric(), endpoints);
    EXPECT_TRUE(right.findings.empty());
    EXPECT_THAT(right.notes, ElementsAre(HasSubstr("Compared")));
  }
  const Assessment swapped =
      held_to("cn01,mlx5_0,leaf-1,swp2\ncn02,eth1,leaf-2,swp2\ncn03,eth3,leaf-1,3\nleaf-1,swp31,spine-1,swp1",
              lldp_fabric(), endpoints);
  ASSERT_EQ(swapped.findings.size(), 2U);
  EXPECT_THAT(swapped.findings[0].subjects, ElementsAre("cn01/mlx5_0:1"));
  EXPECT_THAT(swapped.findings[0].advice,
              HasSubstr("from leaf-1 port swp1 to leaf-1 port swp2, which now holds cn02 eth1"));
  EXPECT_THAT(swapped.findings[1].subjects, ElementsAre("cn02/mlx5_0:1"));
}

TEST(Lldp, SilenceIsNoFaultOfAPortThatIsUp) {
  const std::string plan = "cn02,eth1,leaf-1,swp2\ncn01,eth5,leaf-1,swp9\ncn09,eth1,leaf-1,swp10";
  EXPECT_TRUE(held_to(plan, lldp_fabric(), {roce_port("cn01", "eth5")}).findings.empty());
  EXPECT_EQ(held_to(plan, lldp_fabric()).findings.size(), 1U);
}

TEST(Lldp, BrokenFilesAreRefusedWithTheirLine) {
  const std::string whole = sample("lldp/cn02.json").text;
  EXPECT_THAT(refusal([&] { parse_topology(text(replaced(whole, "\"swp2\"", "swp2"))); }),
              HasSubstr("line 4"));
  EXPECT_THAT(refusal([&] { parse_topology(text("{\"lldp\": {}}")); }), HasSubstr("no interface"));
  EXPECT_EQ(parse_topology(text("Welcome {you}\n" + whole + "$ ")).cables.size(), 3U);
}

}  // namespace
}  // namespace fabscope::text_samples
