#include "fabric_samples.hpp"
#include "fabscope/fabric/cabling.hpp"

namespace fabscope::text_samples {
namespace {

std::vector<std::string> places_of(const Fabric& fabric, const std::vector<Endpoint>& endpoints) {
  const FabricMap map(fabric, endpoints);
  std::vector<std::string> places;
  for (EndpointId id = 0; id < endpoints.size(); ++id)
    places.push_back(map.switch_port(id).known() ? fabric.describe(map.switch_port(id)) : "none");
  return places;
}

TEST(FabricMap, MatchesByGuidThenByName) {
  EXPECT_THAT(
      places_of(small_routed_fabric(), {{.host = "cn01", .device = "mlx5_0", .guid = 0x100007},
                                        {.host = "CN02.cluster", .device = "mlx5_0", .guid = 0xbeef},
                                        {.host = "store1", .device = "mlx4_0", .port = 2},
                                        {.host = "cn03"},
                                        {.host = "cn04", .device = "mlx5_0"},  // its port is cn01's, by GUID
                                        {.host = "x", .device = "y", .node_guid = 0x100008}}),
      testing::ElementsAre("leaf-2 port 2", "leaf-1 port 2", "leaf-2 port 3", "leaf-2 port 1", "none",
                           "leaf-1 port 3"));
}

TEST(FabricMap, LeavesTheAmbiguousUnmatched) {
  const Fabric fabric = parse_topology(sample("topology/grouped.txt"));
  const Endpoint first{.host = "gpu1", .device = "mlx5_0"};
  const std::vector<Endpoint> both{first, {.host = "gpu1", .device = "mlx5_1"}};
  EXPECT_THAT(places_of(fabric, {first}), testing::ElementsAre("core:CS7500/L01/U1 port 1"));
  EXPECT_THAT(places_of(fabric, both), testing::Each("none"));
  EXPECT_THAT(FabricMap(fabric, both).notes(), testing::ElementsAre(HasSubstr("2 endpoints: gpu1/mlx5_0:1")));
  EXPECT_THAT(places_of(small_routed_fabric(), {{.host = "store1"}, {.host = "cn01", .device = "mlx5_7"}}),
              testing::Each("none"));
  const Fabric rails =
      parse_topology(text("SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[1-2]\nSwitchName=c Nodes=n[2-3]"));
  EXPECT_THAT(places_of(rails, hosts_named("n[1-3]")), testing::ElementsAre("a", "none", "c"));
}

TEST(FabricMap, TracingSurvivesHolesAndLoops) {
  Fabric fabric = small_routed_fabric();
  const FabricMap map(fabric, hosts_named("cn01,cn04,absent"));
  Path path;
  ASSERT_TRUE(map.trace(0, 1, path));
  ASSERT_EQ(path.size, 4U);
  const PortRef spine = fabric.target(path.links[1]);
  const std::uint32_t lid = fabric.port(map.adapter_port(1)).lid;
  for (const std::uint32_t port : {spine.port, 0U, 200U, 255U}) {
    fabric.set_route(spine.node, lid, port);
    EXPECT_FALSE(map.trace(0, 1, path)) << port;
  }
  fabric.set_route(map.leaf(0), lid, 2);  // to a neighbour's adapter
  EXPECT_FALSE(map.trace(0, 1, path));
  EXPECT_FALSE(map.trace(0, 2, path));
}

Assessment compared(const std::string& plan, const std::vector<Endpoint>& endpoints = {}) {
  return compare_cabling(parse_cabling_plan(text(plan)), small_routed_fabric(), endpoints);
}

TEST(Cabling, ARightPlanPassesInEveryForm) {
  const std::string plan = sample("cabling/plan.csv").text;
  for (const std::string& form :
       {plan, plan.substr(plan.find('\n') + 1), "Cabling, hall 2\n\n" + replaced(plan, "switch port", "Port"),
        replaced(replaced(plan, ",", ";"), "\n", "\r\n")}) {
    const Assessment result = compared(form);
    EXPECT_TRUE(result.findings.empty());
    EXPECT_THAT(result.notes, testing::ElementsAre(HasSubstr("Compared 6 of the cabling plan's 6")));
  }
  EXPECT_EQ(parse_cabling_plan(text(plan)).whereabouts({.host = "cn02.x", .device = "mlx5_0"}),
            "leaf-1 port 2 (cn02 is at rack 1, U2)");
}

TEST(Cabling, NamesEachWrongCable) {
  const Assessment result = compared(
      "cn01,mlx5_0,leaf-2,1,rack 9\ncn02,mlx5_0,leaf-1,7\ncn03,mlx5_0,leaf-2,1\ncn05,mlx5_0,leaf-2,4\n");
  ASSERT_EQ(result.findings.size(), 3U);
  EXPECT_EQ(result.verdict, Verdict::fail);
  EXPECT_EQ(result.findings[0].kind, FindingKind::miscabled);
  EXPECT_THAT(result.findings[0].subjects, testing::ElementsAre("cn01/mlx5_0:1"));
  EXPECT_THAT(
      result.findings[0].advice,
      HasSubstr("from leaf-1 port 1 to leaf-2 port 1 (cn01 is at rack 9), which now holds cn03 mlx5_0"));
  EXPECT_THAT(result.findings[1].subjects, testing::ElementsAre("cn02/mlx5_0:1"));
  EXPECT_THAT(result.findings[2].evidence, HasSubstr("has no link"));
}

TEST(Cabling, TheRunsGuidsTieThePlanToTheFabric) {
  const std::vector<Endpoint> endpoints{{.host = "new", .device = "ib0", .guid = 0x100003}};
  EXPECT_TRUE(compared("new,ib0,leaf-1,2", endpoints).findings.empty());
  EXPECT_EQ(compared("new,ib0,leaf-1,1", endpoints).findings.size(), 1U);
}

TEST(Cabling, RefusesWhatItCannotCompare) {
  EXPECT_THAT(refusal([] { compared("cn01,mlx5_0,sw-A,1"); }),
              HasSubstr("no row of the cabling plan can be compared"));
  EXPECT_THAT(refusal([] { compared("cn01,mlx5_0,leaf-1,1\ncn01,mlx5_0,leaf-1,2"); }),
              HasSubstr("line 2: 'cn01 mlx5_0' has another place on line 1"));
  EXPECT_THAT(refusal([] { compared("cn01,mlx5_0,leaf-1,1\n,mlx5_1,leaf-1,2"); }),
              HasSubstr("line 2: the host is empty"));
}

}  // namespace
}  // namespace fabscope::text_samples
