#include "fabric_samples.hpp"

namespace fabscope::text_samples {
namespace {

std::string topology_refusal(const std::string& bytes) {
  return refusal([&] { parse_topology(text(bytes)); });
}

std::string tables_of(const Fabric& fabric) {
  std::string tables;
  write_dump_fts(fabric, [&](std::string_view table) { tables += table; });
  return tables;
}

Fabric routed_by(const std::string& routes) {
  Fabric fabric = parse_topology(sample("topology/plain.txt"));
  apply_routes(text(routes), fabric);
  return fabric;
}

TEST(Ibnetdiscover, PlainAndPortsReportAgree) {
  const Fabric plain = parse_topology(sample("topology/plain.txt"));
  EXPECT_THAT(census(plain), testing::ElementsAre(4, 5, 0, 10));
  EXPECT_EQ(hosts_by_leaf(plain).at("0x0000000000200000"), "cn[01-02],store1");
  EXPECT_EQ(hosts_by_leaf(parse_topology(sample("topology/ports.txt"))), hosts_by_leaf(plain));
}

TEST(Ibnetdiscover, ReadsChassisRoutersAndAggregationNodes) {
  Fabric fabric = parse_topology(sample("topology/grouped.txt"));
  EXPECT_THAT(census(fabric), testing::ElementsAre(2, 2, 1, 5));
  EXPECT_TRUE(fabric.notes.empty());
  EXPECT_EQ(fabric.nodes.back().name, "router \"east\"");
  EXPECT_EQ(fabric.cables[1].rate_gbps(), 100);
  EXPECT_EQ(fabric.cables[2].rate_gbps(), 40);
  EXPECT_EQ(fabric.describe(fabric.source(0)), "core:CS7500/S01/U1 port 1");
  EXPECT_THAT(fabric.cable_subjects(0),
              testing::ElementsAre("0x0008f10400400e10:1", "0x0008f10400400e20:13"));
  EXPECT_EQ(endpoints_of(fabric)[1].host, "");
  apply_node_name_map(sample("name_map/site.map"), fabric);
  EXPECT_EQ(endpoints_of(fabric)[1].name(), "gpu2/mlx5_0:2");
  EXPECT_EQ(fabric.describe(NodeId{0}), "spine-a");
}

TEST(Ibnetdiscover, CountsForeignLines) {
  const Fabric fabric = parse_topology(
      text("$ ibnetdiscover\nibwarn: [77] mad_rpc failed\n" + lower_case(sample("topology/plain.txt").text)));
  EXPECT_EQ(fabric.cables.size(), 10U);
  EXPECT_THAT(fabric.notes, testing::ElementsAre(HasSubstr("skipped 2 lines")));
}

TEST(Ibnetdiscover, PassesOverColourCodes) {
  EXPECT_EQ(parse_topology(text(replaced(sample("topology/ports.txt").text, "CA ", "\x1b[1;31mCA\x1b[0m ")))
                .cables.size(),
            10U);
}

TEST(Ibnetdiscover, RefusesAFileCutAtAnyLine) {
  const std::string plain(trim(sample("topology/plain.txt").text));
  for (std::size_t end = plain.find('\n'); end != std::string::npos; end = plain.find('\n', end + 1)) {
    EXPECT_NE(topology_refusal(plain.substr(0, end)), "accepted") << "cut at byte " << end;
  }
  // A ports report shows a cut only where it parts a cable's two lines.
  const std::string ports = sample("topology/ports.txt").text;
  EXPECT_THAT(topology_refusal(ports.substr(0, ports.rfind("\nCA"))), HasSubstr("cut short"));
}

TEST(Ibnetdiscover, RefusesContradictionsAndOtherFiles) {
  const std::string plain = sample("topology/plain.txt").text;
  EXPECT_THAT(topology_refusal(replaced(plain, "\"S-0000000000200000\"[2]", "\"S-0000000000200000\"[7]")),
              HasSubstr("second cable"));
  EXPECT_THAT(topology_refusal(replaced(plain, "[6]", "[600]")), HasSubstr("600 is no port number"));
  EXPECT_THAT(topology_refusal(sample("routes/dump_fts.txt").text), HasSubstr("go to --routes"));
  EXPECT_THAT(topology_refusal("a,b\n"), HasSubstr("neither"));
}

TEST(Slurm, TreesAndBlocksGiveTheSameHierarchy) {
  const std::vector<Endpoint> endpoints = hosts_named("cn[01-08]");
  for (const char* name : {"topology/tree.conf", "topology/block.conf"}) {
    const Fabric fabric = parse_topology(sample(name));
    const FabricMap map(fabric, endpoints);
    std::string groups;
    for (std::size_t level = 0; level < map.level_count(); ++level) {
      for (EndpointId id = 0; id < 8; ++id)
        groups += std::to_string(map.group(level, id)) + (id == 7 ? " " : "");
    }
    EXPECT_EQ(groups, "00112233 00001111 00000000 ") << name;
    EXPECT_EQ(map.switches_between(0, 1), 1U);
    EXPECT_EQ(map.switches_between(0, 2), 3U);
    EXPECT_EQ(map.switches_between(7, 0), 5U);
  }
}

TEST(Slurm, ReadsScontrolsListing) {
  const Fabric fabric = parse_topology(
      text("SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=b Level=0 LinkSpeed=1 Nodes=n3\n"
           "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-3] Switches=a,b\n"));
  EXPECT_EQ(hosts_by_leaf(fabric), (std::map<std::string, std::string>{{"a", "n[1-2]"}, {"b", "n3"}}));
}

TEST(Slurm, NamesTheLineAndTheCause) {
  const std::string leaf = "SwitchName=s0 Nodes=n1\n";
  EXPECT_THAT(topology_refusal(leaf + "SwitchName=s1 Node=n2"),
              HasSubstr("line 2: unknown key 'Node'; did you mean Nodes?"));
  EXPECT_THAT(topology_refusal(leaf + "SwichName=s1 Nodes=n2"), HasSubstr("did you mean SwitchName?"));
  EXPECT_THAT(topology_refusal(leaf + "SwitchName=top Switches=s[0-1]"),
              HasSubstr("line 2: Switches= names 's1'"));
  EXPECT_THAT(topology_refusal(leaf + leaf), HasSubstr("defined twice"));
  EXPECT_THAT(topology_refusal(leaf + "BlockName=b Nodes=n2"), HasSubstr("mixes"));
  EXPECT_THAT(topology_refusal(leaf + "Include more.conf"), HasSubstr("not followed"));
  EXPECT_THAT(topology_refusal("SwitchName=s Nodes=n[1-9999999999]"), HasSubstr("line 1: the hostlist"));
  std::string chain = leaf;
  for (int level = 1; level < 40; ++level)
    chain += fmt::format("SwitchName=s{} Switches=s{}\n", level, level - 1);
  EXPECT_THAT(topology_refusal(chain), HasSubstr("limit of 32 levels"));
}

TEST(Routes, PathsAreIbtracertsFromEitherDump) {
  for (const char* name : {"routes/dump_fts.txt", "routes/opensm-lfts.txt"}) {
    const Fabric fabric = routed_by(sample(name).text);
    EXPECT_EQ(expect_ibtracert_paths(fabric, sample("ibtracert.txt")), 6);
    EXPECT_TRUE(fabric.notes.empty());
  }
  const Fabric folder =
      read_fabric({.topology = "tests/samples/topology/ports.txt", .routes = "tests/samples/routes"});
  EXPECT_EQ(expect_ibtracert_paths(folder, sample("ibtracert.txt")), 6);
}

TEST(Routes, TheirOwnLidsWin) {
  Fabric fabric = parse_topology(text(replaced(sample("topology/plain.txt").text, "lid 14 ", "lid 99 ")));
  apply_routes(sample("routes/dump_fts.txt"), fabric);
  EXPECT_THAT(fabric.notes, testing::ElementsAre(HasSubstr("1 port had another LID")));
  EXPECT_EQ(expect_ibtracert_paths(fabric, sample("ibtracert.txt")), 6);
}

TEST(Routes, SayWhatIsMissingOrForeign) {
  const std::string routes = sample("routes/dump_fts.txt").text;
  EXPECT_THAT(routed_by(routes.substr(0, routes.rfind("Unicast"))).notes,
              testing::ElementsAre(HasSubstr("no table for 1 switch")));
  EXPECT_THAT(refusal([&] { routed_by(routes.substr(0, routes.rfind("\n0x0010"))); }),
              HasSubstr("cut short"));
  EXPECT_THAT(refusal([&] { routed_by(replaced(routes, "guid 0x00000000002", "guid 0x00000000009")); }),
              HasSubstr("same fabric"));
  EXPECT_THAT(refusal([&] { routed_by(routes + replaced(routes, "0x0002 005", "0x0002 006")); }),
              HasSubstr("two dumps"));
  EXPECT_THAT(refusal([&] { routed_by("hello"); }), HasSubstr("no forwarding table"));
  Fabric slurm = parse_topology(sample("topology/tree.conf"));
  EXPECT_THAT(refusal([&] { apply_routes(text(routes), slurm); }), HasSubstr("not a Slurm file"));
}

TEST(Writers, TheReadersTakeTheirTextBack) {
  const Fabric fabric = small_routed_fabric();
  Fabric again = parse_topology(text(ibnetdiscover_text(fabric)));
  apply_routes(text(tables_of(fabric)), again);
  EXPECT_EQ(ibnetdiscover_text(again), ibnetdiscover_text(fabric));
  EXPECT_EQ(tables_of(again), tables_of(fabric));
  EXPECT_EQ(expect_ibtracert_paths(again, sample("ibtracert.txt")), 6);
  EXPECT_TRUE(again.notes.empty());
}

}  // namespace
}  // namespace fabscope::text_samples
