#include "fabric_samples.hpp"

namespace fabscope::text_samples {
namespace {

using Census = std::vector<std::size_t>;

std::map<std::string, int> adapters_by_host(const Fabric& fabric) {
  std::map<std::string, int> adapters;
  for (const FabricNode& node : fabric.nodes) adapters[node.host] += node.kind == NodeKind::adapter ? 1 : 0;
  return adapters;
}

TEST_F(RealData, Selene) {
  const Fabric fabric = read_fabric({.topology = real("topologies/selene-compute.txt")});
  EXPECT_THAT(census(fabric), testing::ElementsAre(666, 3675, 666, testing::_));
  const auto adapters = adapters_by_host(fabric);
  EXPECT_EQ(
      std::count_if(adapters.begin(), adapters.end(), [](const auto& entry) { return entry.second == 8; }),
      458);
  EXPECT_TRUE(fabric.notes.empty());
}

TEST_F(RealData, OtherDiscoveries) {
  const Fabric lab = read_fabric({.topology = real("topologies/ufm-lab-small.txt")});
  EXPECT_THAT(census(lab), testing::ElementsAre(2, 12, 1, testing::_));
  std::map<std::string, int> speeds;
  for (const Cable& cable : lab.cables) ++speeds[cable.speed];
  EXPECT_EQ(speeds, (std::map<std::string, int>{{"EDR", 2}, {"FDR", 12}, {"FDR10", 1}, {"HDR", 1}}));

  const Fabric ndr = read_fabric({.topology = real("topologies/topograph-example.out")});
  EXPECT_THAT(census(ndr), testing::ElementsAre(40, 542, 40, testing::_));
  EXPECT_EQ(adapters_by_host(ndr).at(""), 72);
  EXPECT_EQ(ndr.cables.front().rate_gbps(), 400);

  EXPECT_EQ(census(read_fabric({.topology = real("topologies/loginoff.topo")})), (Census{8, 144, 0, 192}));
  EXPECT_THAT(refusal([] { read_fabric({.topology = real("topologies/topograph-example-bad.out")}); }),
              HasSubstr("1 adapter, no switch and no cable; it looks cut short"));
}

TEST_F(RealData, TheNameMapGivesTheSitesOwnSlurmLeaves) {
  Fabric fabric = read_fabric({.topology = real("topologies/psmn-X5.topofile")});
  EXPECT_THAT(census(fabric), testing::ElementsAre(11, 89, 0, testing::_));
  EXPECT_EQ(adapters_by_host(fabric).at(""), 89);
  apply_node_name_map(read_text_file(real("topologies/psmn-X5.map")), fabric);
  // The site's file calls an adapter without a name by its GUID.
  for (FabricNode& node : fabric.nodes) {
    if (node.host.empty()) node.host = fmt::format("H-{:016x}", node.guid);
  }
  std::map<std::string, std::string> by_slurm_name;
  for (const auto& [guid, hosts] : hosts_by_leaf(fabric)) by_slurm_name["S-" + guid.substr(2)] = hosts;
  EXPECT_EQ(by_slurm_name, hosts_by_leaf(read_fabric({.topology = real("slurm/psmn-X5.topology.conf")})));
}

TEST_F(RealData, SlurmFiles) {
  const auto leaves_and_hosts = [](const std::string& name) {
    const Fabric fabric = read_fabric({.topology = real("slurm/" + name)});
    return Census{hosts_by_leaf(fabric).size(), fabric.count(NodeKind::adapter)};
  };
  EXPECT_EQ(leaves_and_hosts("nstda.conf"), (Census{4, 10}));
  EXPECT_EQ(leaves_and_hosts("azure-tree.conf"), (Census{5, 16}));
  EXPECT_EQ(leaves_and_hosts("azure-block.conf"), (Census{4, 72}));
}

TEST_F(RealData, AvakasRoutes) {
  const Fabric fabric = read_fabric(
      {.topology = real("routed/avakas/ibnetdiscover-p.txt"), .routes = real("routed/avakas/ibroute")});
  const std::vector<Endpoint> endpoints = endpoints_of(fabric);
  EXPECT_EQ(fabric.count(NodeKind::network_switch), 25U);
  ASSERT_EQ(endpoints.size(), 281U);
  const FabricMap map(fabric, endpoints);
  std::map<std::uint32_t, int> pairs_by_switches;
  std::vector<std::string> slow_hosts;
  Path path;
  for (EndpointId src = 0; src < endpoints.size(); ++src) {
    if (fabric.cables[cable_of(fabric.port(map.adapter_port(src)).out)].speed != "QDR")
      slow_hosts.push_back(endpoints[src].host);
    for (EndpointId dst = 0; dst < endpoints.size(); ++dst) {
      if (src != dst && map.trace(src, dst, path) && path.size - 1 == map.switches_between(src, dst))
        ++pairs_by_switches[path.size - 1];
    }
  }
  EXPECT_EQ(pairs_by_switches, (std::map<std::uint32_t, int>{{1, 4660}, {3, 74020}}));
  EXPECT_EQ(slow_hosts, std::vector<std::string>{"node008"});
}

TEST_F(RealData, PathsAreIbtracerts) {
  const std::string folder = real("routed/fat-tree-128x2/");
  const Fabric fabric = read_fabric({.topology = folder + "ibnetdiscover.txt", .routes = folder + "fts.txt"});
  EXPECT_EQ(census(fabric), (Census{24, 256, 0, 256 + 128}));
  EXPECT_EQ(expect_ibtracert_paths(fabric, read_text_file(folder + "traces.txt")), 40);
  EXPECT_TRUE(fabric.notes.empty());
}

}  // namespace
}  // namespace fabscope::text_samples
