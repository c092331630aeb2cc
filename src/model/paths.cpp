#include "paths.hpp"

#include <algorithm>
#include <map>

#include "fabscope/core/random.hpp"

namespace fabscope::model {
namespace {

class TableWriter {
 public:
  explicit TableWriter(Wiring& wiring)
      : wiring_(wiring), fabric_(wiring.fabric), routes_on_link_(wiring.fabric.link_count()) {
    for (EndpointId id = 0; id < wiring.endpoints.size(); ++id) residents_[wiring.leaf(id)].push_back(id);
  }

  void write_all() {
    std::size_t ordinal = 0;
    for (const auto& [leaf, endpoints] : residents_) {
      const NextHops hops(wiring_, leaf);
      for (const EndpointId endpoint : endpoints) write_routes_to(endpoint, ordinal++, hops);
    }
  }

 private:
  [[nodiscard]] bool routed(NodeId network_switch, std::uint32_t lid) const {
    const std::vector<std::uint8_t>& table = fabric_.nodes[network_switch].forwarding;
    return lid < table.size() && table[lid] != no_route;
  }
  void route(std::uint32_t lid, LinkId link) {
    const PortRef exit = fabric_.source(link);
    fabric_.set_route(exit.node, lid, static_cast<std::uint8_t>(exit.port));
  }

  // Leaves deal destinations out in turn. Switches above them balance only the traffic that reaches them.
  void write_routes_to(EndpointId endpoint, std::size_t ordinal, const NextHops& hops) {
    const std::uint32_t lid = fabric_.port(wiring_.ports[endpoint]).lid;
    route(lid, opposite(wiring_.sending_link(endpoint)));
    for (const NodeId start : hops.switches()) {
      if (!residents_.contains(start)) continue;
      for (NodeId at = start; !routed(at, lid);) {
        const std::span<const LinkId> choices = hops.from(at);
        const auto load = [&](LinkId link) { return routes_on_link_[link]; };
        const LinkId link =
            at == start ? choices[ordinal % choices.size()] : std::ranges::min(choices, {}, load);
        route(lid, link);
        ++routes_on_link_[link];
        at = fabric_.target(link).node;
      }
    }
    for (const NodeId idle : hops.switches()) {
      if (!routed(idle, lid)) route(lid, hops.from(idle)[ordinal % hops.from(idle).size()]);
    }
  }

  const Wiring& wiring_;
  Fabric& fabric_;
  std::map<NodeId, std::vector<EndpointId>> residents_;
  std::vector<std::uint32_t> routes_on_link_;
};

}  // namespace

void compute_routes(Wiring& wiring) { TableWriter(wiring).write_all(); }

NextHops::NextHops(const Wiring& wiring, NodeId leaf) : switches_{leaf} {
  constexpr std::uint32_t unreached = UINT32_MAX;
  std::vector<std::uint32_t> distance(wiring.fabric.nodes.size(), unreached);
  distance[leaf] = 0;
  for (std::size_t next = 0; next < switches_.size(); ++next) {
    const NodeId node = switches_[next];
    const auto begin = static_cast<std::uint32_t>(links_.size());
    for (const LinkId link : wiring.switch_links(node)) {
      const NodeId other = wiring.fabric.target(link).node;
      if (distance[other] < distance[node]) links_.push_back(link);
      if (distance[other] != unreached) continue;
      distance[other] = distance[node] + 1;
      switches_.push_back(other);
    }
    ranges_[node] = {begin, static_cast<std::uint32_t>(links_.size()) - begin};
  }
}

std::span<const LinkId> NextHops::from(NodeId network_switch) const {
  const auto range = ranges_.find(network_switch);
  if (range == ranges_.end()) return {};
  return {links_.data() + range->second.first, range->second.second};
}

const NextHops& Paths::next_hops(NodeId leaf) {
  return next_hops_.try_emplace(leaf, wiring_, leaf).first->second;
}

// Back pressure steers adaptive traffic: each link draws what it and the links behind it can carry.
const std::vector<Usage>& Paths::adaptive_shares(NodeId from, NodeId to) {
  const auto [entry, is_new] = adaptive_shares_.try_emplace(std::uint64_t{from} << 32 | to);
  if (!is_new) return entry->second;
  const NextHops& hops = next_hops(to);
  std::vector<NodeId> passed{from};  // farthest first
  std::unordered_map<NodeId, double> arriving{{from, 1}};
  std::unordered_map<NodeId, std::uint32_t> hop_from{{from, 1}};
  for (std::size_t next = 0; next < passed.size(); ++next) {
    for (const LinkId link : hops.from(passed[next])) {
      const NodeId other = wiring_.fabric.target(link).node;
      if (!arriving.emplace(other, 0).second) continue;
      hop_from[other] = hop_from[passed[next]] + 1;
      passed.push_back(other);
    }
  }
  std::unordered_map<NodeId, double> onward_gbps;
  const auto draw = [&](LinkId link) {
    const NodeId other = wiring_.fabric.target(link).node;
    return other == to ? link_gbps_[link] : std::min(link_gbps_[link], onward_gbps[other]);
  };
  for (auto node = passed.rbegin(); node != passed.rend(); ++node) {
    double total_gbps = 0;
    for (const LinkId link : hops.from(*node)) total_gbps += draw(link);
    onward_gbps[*node] = total_gbps;
  }
  for (const NodeId node : passed) {
    for (const LinkId link : hops.from(node)) {
      if (draw(link) == 0 || arriving[node] == 0) continue;
      const double share = arriving[node] * draw(link) / onward_gbps[node];
      arriving[wiring_.fabric.target(link).node] += share;
      entry->second.push_back({link, static_cast<float>(share), hop_from[node]});
    }
  }
  return entry->second;
}

bool Paths::hash_path(EndpointId src, EndpointId dst, std::uint32_t flow_label, Path& path) {
  const NodeId first = wiring_.leaf(src);
  const NodeId last = wiring_.leaf(dst);
  const NextHops& hops = next_hops(last);
  Random hash(mix_bits(std::uint64_t{src} << 32 | dst) ^ flow_label);
  path.size = 0;
  path.links[path.size++] = wiring_.sending_link(src);
  for (NodeId at = first; at != last;) {
    const std::span<const LinkId> choices = hops.from(at);
    if (choices.empty() || path.size + 1 == Path::max_links) return false;
    const LinkId link = choices[hash.below(choices.size())];
    path.links[path.size++] = link;
    at = wiring_.fabric.target(link).node;
  }
  path.links[path.size++] = opposite(wiring_.sending_link(dst));
  return true;
}

bool Paths::follow(EndpointId src, EndpointId dst, std::uint32_t flow_label, Path& path) {
  const bool found = routing_ == Routing::fixed
                         ? wiring_.fabric.trace(wiring_.ports[src], wiring_.ports[dst], path)
                         : hash_path(src, dst, flow_label, path);
  if (!found || path.size == 0) return false;
  const auto alive = [&](LinkId link) { return link_gbps_[link] > 0; };
  if (std::all_of(path.begin(), path.end(), alive)) return true;
  // Adaptive routing goes round a dead link, on a path as long as this one.
  return routing_ == Routing::adaptive && alive(path.links[0]) && alive(path.links[path.size - 1]) &&
         !adaptive_shares(wiring_.leaf(src), wiring_.leaf(dst)).empty();
}

void Paths::spread(EndpointId src, EndpointId dst, std::uint32_t flow_label, std::vector<Usage>& usages) {
  if (routing_ == Routing::adaptive) {
    const std::vector<Usage>& shares = adaptive_shares(wiring_.leaf(src), wiring_.leaf(dst));
    usages.insert(usages.end(), shares.begin(), shares.end());
    usages.push_back({wiring_.sending_link(src), 1});
    usages.push_back({opposite(wiring_.sending_link(dst)), 1, Path::max_links - 1});
    return;
  }
  Path path;
  follow(src, dst, flow_label, path);
  for (std::uint32_t hop = 0; hop < path.size; ++hop) usages.push_back({path.links[hop], 1, hop});
}

}  // namespace fabscope::model
