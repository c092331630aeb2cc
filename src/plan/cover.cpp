#include "cover.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/fabric/routes_among.hpp"

namespace fabscope {

bool can_cover(const RunInfo& run, const PlanOptions& options) {
  if (!options.routed_fabric) return false;
  return std::ranges::any_of(ports_that_meet(run), [&](const std::vector<RoutesAmong::Port>& ports) {
    return std::ranges::any_of(ports, [&](const RoutesAmong::Port& port) {
      return options.routed_fabric->leaf(port.id) != no_node;
    });
  });
}

namespace plan {
namespace {

// As many as the verdict wants witnesses against a port.
constexpr std::uint32_t least_cover_partners = 3;
// Of the routes over a link, so many compete for a place in the earliest round.
constexpr std::size_t routes_to_choose_from = 12;

// Puts each pair into the first round that has its ports and links free. A host's ports are all the first of
// their pairs or all the second, so they send in one step, and a round that they all pass shows them at once.
class RoundPacker {
 public:
  struct Place {
    std::size_t round = 0;
    Pair pair;
  };

  RoundPacker(const EndpointGrid& grid, const FabricMap& map)
      : grid_(grid), map_(map), partners_(grid.endpoint_count()) {}

  // `links`: those of the pair that are known so far. More can only make it later.
  Place first_place(EndpointId one, EndpointId other, std::span<const LinkId> links) {
    const auto place_of = [&](Pair pair) {
      return Place{fit_.first_free(resources(pair, links, pair.second, pair.first)), pair};
    };
    const Place forward = place_of({one, other});
    const Place backward = place_of({other, one});
    return backward.round < forward.round ? backward : forward;
  }
  Place first_place(EndpointId one, EndpointId other) {
    return first_place(one, other, both_ways(one, other));
  }

  // Unless they have met, or are of one host.
  void add(EndpointId one, EndpointId other) {
    if (!may_meet(one, other)) return;
    const auto [round, pair] = first_place(one, other);
    fit_.take(resources(pair, both_ways(one, other), pair.first, pair.second), round);
    if (round == rounds_.size()) rounds_.emplace_back();
    rounds_[round].push_back(pair);
    met_.insert(unordered_key(one, other));
    ++partners_[one];
    ++partners_[other];
  }

  [[nodiscard]] bool may_meet(EndpointId one, EndpointId other) const {
    return grid_.host_of(one) != grid_.host_of(other) && !met_.contains(unordered_key(one, other));
  }
  [[nodiscard]] std::uint32_t partners(EndpointId port) const { return partners_[port]; }
  [[nodiscard]] const std::vector<Batch>& rounds() const { return rounds_; }

 private:
  std::span<const LinkId> both_ways(EndpointId one, EndpointId other) {
    Path path;
    links_.clear();
    std::ranges::copy(switch_links(map_, one, other, path), std::back_inserter(links_));
    std::ranges::copy(switch_links(map_, other, one, path), std::back_inserter(links_));
    return links_;
  }

  // Ports, then each host as a first and as a second, then links.
  std::span<const std::uint32_t> resources(const Pair& pair, std::span<const LinkId> links,
                                           EndpointId as_first, EndpointId as_second) {
    const auto ports = static_cast<std::uint32_t>(grid_.endpoint_count());
    resources_ = {pair.first, pair.second, ports + 2 * grid_.host_of(as_first),
                  ports + 2 * grid_.host_of(as_second) + 1};
    for (const LinkId link : links) resources_.push_back(ports + 2 * grid_.hosts() + link);
    return resources_;
  }

  const EndpointGrid& grid_;
  const FabricMap& map_;
  FirstFit fit_;
  std::vector<Batch> rounds_;
  std::unordered_set<std::uint64_t> met_;
  std::vector<std::uint32_t> partners_;
  std::vector<LinkId> links_;
  std::vector<std::uint32_t> resources_;
};

// Covers the links that the routes among some ports use. The verdict judges each rail by itself, so a link
// that several rails use is covered for each.
class LinkCover {
 public:
  LinkCover(const RunInfo& run, const FabricMap& map, const std::vector<RoutesAmong::Port>& ports,
            RoundPacker& packer)
      : run_(run),
        map_(map),
        routes_(map, run.endpoints, ports),
        packer_(packer),
        random_(mix_bits(run.settings.plan.seed) + ports.front().id),
        crossings_(map.fabric().link_count()),
        firsts_(crossings_.size()) {
    std::vector<bool> is_own(run.endpoints.size());
    for (const RoutesAmong::Port& port : ports) is_own[port.id] = true;
    for (const Batch& round : packer.rounds()) {
      for (const Pair& pair : round) {
        if (is_own[pair.first] && is_own[pair.second]) note_crossings(pair.first, pair.second);
      }
    }
  }

  void cross_each_twice() {
    cross_each();
    Path path;
    for (LinkId link = 0; link < crossings_.size(); ++link) {
      std::vector<Crossing>& flows = crossings_[link];
      if (flows.empty()) continue;
      const auto fastest = std::ranges::max_element(flows, {}, [&](Crossing flow) { return gbps_of(flow); });
      const std::span<const LinkId> links = switch_links(map_, fastest->src, fastest->dst, path);
      firsts_[link] = {*fastest, {links.begin(), links.end()}};
      flows.erase(fastest);
    }
    cross_each();
  }

 private:
  struct Crossing {
    EndpointId src = no_endpoint;
    EndpointId dst = no_endpoint;
  };
  struct FirstFlow {
    Crossing ends;
    std::vector<LinkId> links;
  };
  // Less is better. A slow port cannot show what a link can do, so speed comes before what is in common.
  using Rank = std::pair<float, std::uint32_t>;
  static constexpr Rank no_flow{INFINITY, 0};

  [[nodiscard]] float gbps_of(Crossing flow) const {
    return static_cast<float>(
        std::min(run_.endpoints[flow.src].rate_gbps, run_.endpoints[flow.dst].rate_gbps));
  }

  // The ports and other links that a flow shares with the first over this link.
  [[nodiscard]] std::uint32_t in_common(LinkId link, Crossing flow, std::span<const LinkId> links) const {
    const FirstFlow& first = firsts_[link];
    if (first.links.empty()) return 0;
    std::uint32_t count = (flow.src == first.ends.src ? 1 : 0) + (flow.dst == first.ends.dst ? 1 : 0);
    for (const LinkId other : links) count += other == link ? 0 : std::ranges::count(first.links, other);
    return count;
  }

  [[nodiscard]] Rank best_so_far(LinkId link) const {
    Rank best = no_flow;
    Path path;
    for (const Crossing flow : crossings_[link])
      best = std::min(best,
                      {-gbps_of(flow), in_common(link, flow, switch_links(map_, flow.src, flow.dst, path))});
    return best;
  }

  void cross_each() {
    const std::vector<std::vector<RoutesAmong::Route>> routes = routes_.best_by_link(
        routes_to_choose_from, random_.next(),
        [this](LinkId link, const RoutesAmong::Route& route, std::span<const LinkId> links) {
          const EndpointId src = route.sources.size() == 1 ? route.sources.front().id : no_endpoint;
          return std::optional(in_common(link, {src, route.dst.id}, links));
        });
    std::vector<LinkId> order;
    for (LinkId link = 0; link < routes.size(); ++link) {
      if (!routes[link].empty()) order.push_back(link);
    }
    random_.shuffle(order);
    // Those with little choice go first, and their flows cross others on the way.
    std::ranges::stable_sort(order, {}, [&](LinkId link) { return routes[link].size(); });
    for (const LinkId link : order) cross(link, routes[link]);
  }

  // Adds the earliest of the best flows, if that is better than those that cross the link already.
  void cross(LinkId link, const std::vector<RoutesAmong::Route>& routes) {
    std::pair<Rank, std::size_t> best{best_so_far(link), 0};  // with its round
    Crossing chosen;
    Path path;
    for (const RoutesAmong::Route& route : routes) {
      if (std::pair(Rank(-route.gbps, route.cost), std::size_t{0}) >= best) break;
      const std::span<const LinkId> links = switch_links(map_, route.sources.front().id, route.dst.id, path);
      for (std::size_t at = 0; at < route.sources.size(); ++at) {
        const Crossing flow{route.sources[(route.lot + at) % route.sources.size()].id, route.dst.id};
        const Rank rank{-gbps_of(flow), in_common(link, flow, links)};
        if (rank > best.first ||
            std::pair(rank, packer_.first_place(flow.src, flow.dst, links).round) >= best ||
            !packer_.may_meet(flow.src, flow.dst))
          continue;
        const std::pair own(rank, packer_.first_place(flow.src, flow.dst).round);
        if (own < best) best = own, chosen = flow;
      }
    }
    if (chosen.src == no_endpoint) return;
    packer_.add(chosen.src, chosen.dst);
    note_crossings(chosen.src, chosen.dst);
  }

  void note_crossings(EndpointId one, EndpointId other) {
    Path path;
    for (const Crossing flow : {Crossing{one, other}, Crossing{other, one}}) {
      for (const LinkId link : switch_links(map_, flow.src, flow.dst, path)) crossings_[link].push_back(flow);
    }
  }

  const RunInfo& run_;
  const FabricMap& map_;
  RoutesAmong routes_;
  RoundPacker& packer_;
  Random random_;
  std::vector<std::vector<Crossing>> crossings_;  // by link, without its first flow
  std::vector<FirstFlow> firsts_;                 // by link, once every link has one
};

// Pairs within a leaf cross no cable between switches, so they tell a bad port from a bad cable. Rails that
// are cabled alike get the same pairs of hosts in the same rounds.
void meet_leaf_mates(const EndpointGrid& grid, const FabricMap& map, RoundPacker& packer) {
  for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
    std::map<NodeId, std::vector<EndpointId>> leaves;
    for (const EndpointId port : grid.members(rail)) leaves[map.leaf(port)].push_back(port);
    leaves.erase(no_node);
    for (const auto& [leaf, ports] : leaves) {
      for (const std::size_t distance : {std::size_t{1}, ports.size() / 2}) {
        for (std::size_t at = 0; at < ports.size(); ++at)
          packer.add(ports[at], ports[(at + distance) % ports.size()]);
      }
    }
  }
}

// Whether or not the tables have a route for it.
void meet_other_rails(const EndpointGrid& grid, RoundPacker& packer) {
  for (std::uint32_t shift = 1; shift < grid.most_rails_of_a_fabric(); ++shift) {
    for (std::uint32_t host = 0; host < grid.hosts(); host += 2) {
      for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
        const EndpointId one = grid.at(host, rail);
        const EndpointId other = grid.at((host + 1) % grid.hosts(), grid.rail_after(rail, shift));
        if (one != no_endpoint && other != no_endpoint) packer.add(one, other);
      }
    }
  }
}

// For ports that the topology lacks, and those of small leaves.
void meet_neighbours_by_name(const EndpointGrid& grid, RoundPacker& packer) {
  for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
    const std::vector<EndpointId>& ports = grid.members(rail);
    for (std::size_t distance = 1; distance <= least_cover_partners; ++distance) {
      for (std::size_t at = 0; at < ports.size(); ++at) {
        const EndpointId other = ports[(at + distance) % ports.size()];
        if (std::min(packer.partners(ports[at]), packer.partners(other)) < least_cover_partners)
          packer.add(ports[at], other);
      }
    }
  }
}

}  // namespace

void require_routes(const RunInfo& run, const PlanOptions& options) {
  if (can_cover(run, options)) return;
  throw InputError(
      options.routed_fabric
          ? "--pattern cover: the topology has none of the active ports on a switch; give this fabric's "
            "--topology and --routes, or --survey"
          : "--pattern cover needs static routes: give --routes with --topology, a survey as --topology, or "
            "--survey. Under adaptive routing no pair has a fixed path: use --pattern sample");
}

std::vector<Batch> cover_rounds(const RunInfo& run, const EndpointGrid& grid, const PlanOptions& options) {
  require_routes(run, options);
  const FabricMap& map = *options.routed_fabric;
  RoundPacker packer(grid, map);
  meet_leaf_mates(grid, map, packer);
  if (run.settings.plan.rails == RailMode::cross) meet_other_rails(grid, packer);
  for (const std::vector<RoutesAmong::Port>& ports : ports_that_meet(run))
    LinkCover(run, map, ports, packer).cross_each_twice();
  meet_neighbours_by_name(grid, packer);
  return packer.rounds();
}

}  // namespace plan
}  // namespace fabscope
