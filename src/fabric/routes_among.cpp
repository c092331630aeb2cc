#include "fabscope/fabric/routes_among.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr std::size_t most_named_cables = 8;

void keep_if_among_best(const RoutesAmong::Route& route, std::size_t most,
                        std::vector<RoutesAmong::Route>& best) {
  const auto rank = [](const RoutesAmong::Route& one) { return std::tuple(-one.gbps, one.cost, one.lot); };
  if (best.size() == most) {
    if (rank(route) >= rank(best.back())) return;
    best.pop_back();
  }
  best.insert(std::ranges::upper_bound(best, rank(route), {}, rank), route);
}

}  // namespace

RoutesAmong::RoutesAmong(const FabricMap& map, std::span<const Endpoint> endpoints, std::vector<Port> ports)
    : map_(map), endpoints_(endpoints) {
  std::ranges::stable_sort(ports, std::greater{}, &Port::gbps);
  std::map<NodeId, std::vector<Port>> by_leaf;
  for (const Port& port : ports) by_leaf[map.leaf(port.id)].push_back(port);
  by_leaf.erase(no_node);
  for (auto& entry : by_leaf) leaves_.push_back(std::move(entry.second));
}

std::vector<std::vector<RoutesAmong::Route>> RoutesAmong::best_by_link(std::size_t most, std::uint64_t seed,
                                                                       const Cost& cost) const {
  std::vector<std::vector<Route>> best(map_.fabric().link_count());
  Random random(seed);
  Path path;
  for (const std::vector<Port>& sources : leaves_) {
    const std::string& first_host = endpoints_[sources.front().id].host;
    const auto of_second_host = std::ranges::find_if(
        sources, [&](const Port& port) { return endpoints_[port.id].host != first_host; });
    const bool all_as_fast = of_second_host != sources.end() && of_second_host->gbps == sources.front().gbps;
    for (const std::vector<Port>& leaf : leaves_) {
      if (&leaf == &sources) continue;
      for (const Port& dst : leaf) {
        const auto src =
            all_as_fast || endpoints_[dst.id].host != first_host ? sources.begin() : of_second_host;
        if (src == sources.end()) continue;
        Route route{sources, dst, std::min(src->gbps, dst.gbps)};
        const std::span<const LinkId> links = switch_links(map_, src->id, dst.id, path);
        for (const LinkId link : links) {
          const std::optional<std::uint32_t> own = cost(link, route, links);
          if (!own) continue;
          route.cost = *own;
          route.lot = static_cast<std::uint32_t>(random.next());
          keep_if_among_best(route, most, best[link]);
        }
      }
    }
  }
  return best;
}

std::span<const LinkId> switch_links(const FabricMap& map, EndpointId src, EndpointId dst, Path& path) {
  if (!map.trace(src, dst, path) || path.size <= 2) return {};
  return {path.begin() + 1, path.end() - 1};
}

std::vector<std::vector<RoutesAmong::Port>> ports_that_meet(const RunInfo& run) {
  std::map<std::int32_t, std::vector<RoutesAmong::Port>> by_number;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail == no_rail || port.state != PortState::active) continue;
    by_number[run.settings.plan.rails == RailMode::cross ? port.fabric : port.rail].push_back(
        {id, static_cast<float>(port.rate_gbps)});
  }
  std::vector<std::vector<RoutesAmong::Port>> groups;
  for (auto& entry : by_number) groups.push_back(std::move(entry.second));
  return groups;
}

std::string some_cables(const Fabric& fabric, const std::vector<CableId>& cables) {
  std::vector<std::string> names;
  for (const CableId cable : std::span(cables).first(std::min(cables.size(), most_named_cables))) {
    const std::array<PortRef, 2>& ends = fabric.cables[cable].ends;
    names.push_back(fmt::format("{} - {}", fabric.describe(ends[0]), fabric.describe(ends[1])));
  }
  if (cables.size() > names.size()) names.push_back(fmt::format("and {} more", cables.size() - names.size()));
  return join(names, ", ");
}

std::vector<std::string> describe_routed_cables(const FabricMap& map, const RunInfo& run) {
  const Fabric& fabric = map.fabric();
  std::vector<bool> routed(fabric.link_count());
  for (std::vector<RoutesAmong::Port>& ports : ports_that_meet(run)) {
    const auto mark = [&routed](LinkId link, const auto& /*route*/, auto /*links*/) {
      routed[link] = true;
      return std::nullopt;
    };
    std::ignore = RoutesAmong(map, run.endpoints, std::move(ports)).best_by_link(1, 0, mark);
  }
  std::array<std::vector<CableId>, 3> by_ways;
  for (LinkId link = 0; link < fabric.link_count(); link += 2) {
    if (fabric.joins_switches(cable_of(link)))
      by_ways.at((routed[link] ? 1 : 0) + (routed[opposite(link)] ? 1 : 0)).push_back(cable_of(link));
  }
  const auto& [unused, one_way, both_ways] = by_ways;
  std::vector<std::string> sentences{
      fmt::format("The routes between the run's ports use {} of {} between switches both ways.",
                  both_ways.size(), counted(unused.size() + one_way.size() + both_ways.size(), "cable"))};
  if (!one_way.empty()) {
    sentences.push_back(fmt::format("Routes use {} one way only, so the other is not measured: {}.",
                                    counted(one_way.size(), "cable"), some_cables(fabric, one_way)));
  }
  if (!unused.empty()) {
    sentences.push_back(fmt::format("No route uses {}, which no flow can measure: {}.",
                                    counted(unused.size(), "cable"), some_cables(fabric, unused)));
  }
  return sentences;
}

}  // namespace fabscope
