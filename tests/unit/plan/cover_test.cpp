#include <gmock/gmock.h>

#include <map>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/fabric/routes_among.hpp"
#include "planned_run.hpp"

namespace fabscope::scripted {
namespace {

using Ends = std::pair<EndpointId, EndpointId>;

// Leaves of four ports under spines that all rails share, and one more spine that no route uses.
class Cover : public testing::Test {
 protected:
  static constexpr std::uint32_t leaf_ports = 4;

  // `spine_for(leaf, port)` routes; the last `absent` ports are not in the fabric.
  template <class SpineFor>
  void build(std::uint32_t hosts, std::uint32_t rails, std::uint32_t spines, SpineFor spine_for,
             std::uint32_t absent = 0) {
    run = cluster(hosts, rails);
    run.settings.plan.pattern = Pattern::cover;
    fabric = {};
    const std::uint32_t leaves = (hosts + leaf_ports - 1) / leaf_ports * rails;
    for (NodeId node = 0; node <= leaves + spines; ++node)
      fabric.add_switch(1 + node, "sw" + std::to_string(node));
    for (NodeId leaf = 0; leaf < leaves; ++leaf) {
      for (std::uint32_t spine = 0; spine <= spines; ++spine)
        fabric.connect({leaf, 1 + leaf_ports + spine}, {leaves + spine, 1 + leaf});
    }
    for (EndpointId id = 0; id + absent < run.endpoints.size(); ++id) {
      const Endpoint& port = run.endpoints[id];
      const PortRef at{id / rails / leaf_ports * rails + id % rails, 1 + id / rails % leaf_ports};
      fabric.connect({fabric.add_adapter(port.guid, port.host, port.device, 1 + id), 1}, at);
      for (NodeId leaf = 0; leaf < leaves; ++leaf)
        fabric.set_route(leaf, 1 + id,
                         leaf == at.node ? at.port : 1 + leaf_ports + spine_for(leaf, id) % spines);
      for (std::uint32_t spine = 0; spine < spines; ++spine)
        fabric.set_route(leaves + spine, 1 + id, 1 + at.node);
    }
    map = std::make_shared<const FabricMap>(fabric, run.endpoints);
  }
  void build_regular(std::uint32_t hosts, std::uint32_t rails, std::uint32_t absent = 0) {
    build(
        hosts, rails, leaf_ports, [rails](NodeId, EndpointId id) { return id / rails; }, absent);
  }

  [[nodiscard]] std::vector<Round> rounds() const { return rounds_of(run, {.routed_fabric = map}); }

  [[nodiscard]] std::set<LinkId> links_of(Ends flow) const {
    Path path;
    const std::span<const LinkId> links = switch_links(*map, flow.first, flow.second, path);
    return {links.begin(), links.end()};
  }

  [[nodiscard]] std::vector<Ends> flows() const {
    std::vector<Ends> all;
    for (const Round& round : rounds()) {
      for (const Connection& one : round.connections)
        all.insert(all.end(), {{one.first, one.second}, {one.second, one.first}});
    }
    return all;
  }

  [[nodiscard]] std::size_t in_common(Ends one, Ends other) const {
    std::size_t count = (one.first == other.first ? 1 : 0) + (one.second == other.second ? 1 : 0);
    for (const LinkId link : links_of(one)) count += links_of(other).count(link);
    return count - 1;
  }

  RunInfo run;
  Fabric fabric;
  std::shared_ptr<const FabricMap> map;
};

TEST_F(Cover, CrossesEachRoutedLinkByTwoFlowsWithTheLeastInCommon) {
  for (const std::uint32_t spines : {2, 4, 7}) {
    build(22, 1, spines, [](NodeId leaf, EndpointId id) { return mix_bits(100 * leaf + id); });
    std::map<LinkId, std::vector<Ends>> possible;
    for (EndpointId src = 0; src < run.endpoints.size(); ++src) {
      for (EndpointId dst = 0; dst < run.endpoints.size(); ++dst) {
        for (const LinkId link : links_of({src, dst})) possible[link].emplace_back(src, dst);
      }
    }
    std::map<LinkId, std::vector<Ends>> planned;
    for (const Ends& flow : flows()) {
      for (const LinkId link : links_of(flow)) planned[link].push_back(flow);
    }
    for (const auto& [link, all] : possible) {
      const auto least_with = [&](Ends flow, const std::vector<Ends>& others) {
        std::size_t least = SIZE_MAX;
        for (const Ends& other : others)
          least = other == flow ? least : std::min(least, in_common(flow, other));
        return least;
      };
      const std::vector<Ends>& own = planned[link];
      EXPECT_GE(own.size(), 2U);
      EXPECT_TRUE(std::ranges::any_of(
          own, [&, &all = all](Ends flow) { return least_with(flow, own) == least_with(flow, all); }));
    }
  }
}

TEST_F(Cover, ARoundSharesNoPortOrLinkAndAHostSendsInOneStep) {
  for (const RailMode mode : {RailMode::same, RailMode::cross}) {
    build(15, 3, 3, [](NodeId leaf, EndpointId id) { return mix_bits(100 * leaf + id); });
    run.settings.plan.rails = mode;
    for (const Round& round : rounds()) {
      std::set<EndpointId> ports;
      std::set<LinkId> links;
      std::map<std::string, bool> is_first;
      for (const Connection& one : round.connections) {
        for (const Ends& flow : {Ends{one.first, one.second}, Ends{one.second, one.first}}) {
          EXPECT_TRUE(ports.insert(flow.first).second);
          for (const LinkId link : links_of(flow)) EXPECT_TRUE(links.insert(link).second);
          const bool first = flow.first == one.first;
          EXPECT_EQ(is_first.try_emplace(run.endpoints[flow.first].host, first).first->second, first);
        }
      }
    }
  }
}

TEST_F(Cover, EveryPortHasThreePartnersEvenIfTheTopologyLacksIt) {
  build_regular(18, 2, 3);
  std::vector<std::set<EndpointId>> partners(run.endpoints.size());
  for (const auto& [src, dst] : flows()) EXPECT_TRUE(partners[src].insert(dst).second);
  EXPECT_THAT(partners, testing::Each(testing::SizeIs(testing::Ge(3U))));
}

TEST_F(Cover, AcrossRailsEachPortMeetsEveryRail) {
  build_regular(9, 3);
  run.settings.plan.rails = RailMode::cross;
  std::vector<std::set<std::int32_t>> rails(run.endpoints.size());
  for (const auto& [src, dst] : flows()) rails[src].insert(run.endpoints[dst].rail);
  EXPECT_THAT(rails, testing::Each(testing::SizeIs(3)));
}

TEST_F(Cover, TheFastestPortsCrossALink) {
  build_regular(16, 1);
  for (EndpointId id = 0; id < run.endpoints.size(); ++id)
    run.endpoints[id].rate_gbps = id % 4 == 0 ? 400 : 200;
  std::set<LinkId> crossed;
  for (const Ends& flow : flows()) {
    if (flow.first % 4 == 0 && flow.second % 4 == 0) crossed.merge(links_of(flow));
  }
  EXPECT_EQ(crossed.size(), 8U);  // the first spine's
}

TEST_F(Cover, ItsRoundsDoNotGrowWithTheCluster) {
  build_regular(32, 2);
  const std::size_t few = rounds().size();
  build_regular(480, 2);
  EXPECT_LE(rounds().size(), 2 * few);
  EXPECT_LE(rounds().size(), 16U);
}

TEST_F(Cover, TheSeedDecidesThePairs) {
  build_regular(32, 1);
  const std::vector<Ends> first = flows();
  EXPECT_EQ(flows(), first);
  run.settings.plan.seed = 2;
  EXPECT_NE(flows(), first);
}

TEST_F(Cover, NamesTheCablesThatNoRouteUses) {
  build_regular(8, 1);
  EXPECT_THAT(describe_routed_cables(*map, run),
              testing::ElementsAre(testing::HasSubstr("8 of 10 cables"),
                                   testing::HasSubstr("sw0 port 9 - sw6 port 1, sw1 port 9 - sw6 port 2.")));
}

TEST_F(Cover, IsRefusedWithoutTheRoutesOfThesePorts) {
  build_regular(8, 1, 8);
  EXPECT_THROW(check_plan(run), InputError);
  EXPECT_THROW(check_plan(run, {.routed_fabric = map}), InputError);
}

}  // namespace
}  // namespace fabscope::scripted
