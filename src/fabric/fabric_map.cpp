#include "fabscope/fabric/fabric_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "fabscope/core/text.hpp"
#include "port_finder.hpp"

namespace fabscope {
namespace {

constexpr std::uint8_t farthest_distance = 255;

std::vector<PortRef> match_endpoints(const Fabric& fabric, std::span<const Endpoint> endpoints) {
  const PortFinder finder(fabric);
  std::vector<PortRef> ports;
  std::vector<bool> taken(fabric.link_count());
  std::unordered_map<std::string, std::size_t> rail_ports_of_host;
  for (const Endpoint& endpoint : endpoints) {
    ports.push_back(finder.by_guid(endpoint));
    if (ports.back().known()) taken[fabric.port(ports.back()).out] = true;
    if (endpoint.excluded_because.empty()) ++rail_ports_of_host[endpoint.host];
  }
  for (std::size_t id = 0; id < endpoints.size(); ++id) {
    if (ports[id].known()) continue;
    const Endpoint& endpoint = endpoints[id];
    const bool alone = endpoint.excluded_because.empty() && rail_ports_of_host[endpoint.host] == 1;
    const PortRef named = finder.by_name(endpoint, alone);
    if (named.known() && !taken[fabric.port(named).out]) ports[id] = named;
  }
  return ports;
}

std::string some_names(const std::vector<std::string>& names) {
  constexpr std::size_t shown = 4;
  const std::vector<std::string> first(names.begin(), names.begin() + std::min(names.size(), shown));
  return join(first, ", ") + (names.size() > shown ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::vector<std::string> matching_notes(const Fabric& fabric, std::span<const Endpoint> endpoints,
                                        const std::vector<PortRef>& ports) {
  std::vector<std::string> unmatched;
  std::vector<std::string> readdressed;
  for (std::size_t id = 0; id < endpoints.size(); ++id) {
    const Endpoint& endpoint = endpoints[id];
    if (!endpoint.excluded_because.empty()) continue;
    const std::uint32_t lid = ports[id].known() ? fabric.port(ports[id]).lid : 0;
    if (!ports[id].known()) unmatched.push_back(endpoint.name());
    if (lid != 0 && endpoint.lid != 0 && lid != endpoint.lid) readdressed.push_back(endpoint.name());
  }
  std::vector<std::string> notes;
  if (!unmatched.empty()) {
    notes.push_back(fmt::format("The topology file has no single place for {}: {}.",
                                counted(unmatched.size(), "endpoint"), some_names(unmatched)));
  }
  if (!readdressed.empty() && fabric.has_routes()) {
    notes.push_back(fmt::format("The routes may be out of date: {} had another LID during the run ({}).",
                                counted(readdressed.size(), "endpoint"), some_names(readdressed)));
  }
  return notes;
}

// For each node, the switches that it has a cable to; empty for adapters.
std::vector<std::vector<NodeId>> switch_neighbours(const Fabric& fabric) {
  std::vector<std::vector<NodeId>> neighbours(fabric.nodes.size());
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    if (fabric.joins_switches(cable_of(link)))
      neighbours[fabric.source(link).node].push_back(fabric.target(link).node);
  }
  for (std::vector<NodeId>& list : neighbours) {
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }
  return neighbours;
}

// Breadth first from `reached`, which it extends. `depths` is 0 on entry; the starting switches get 1.
void spread_depths(const std::vector<std::vector<NodeId>>& neighbours, std::vector<NodeId>& reached,
                   std::vector<std::uint32_t>& depths) {
  for (const NodeId start : reached) depths[start] = 1;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const NodeId node = reached[next];
    for (const NodeId neighbour : neighbours[node]) {
      if (depths[neighbour] != 0) continue;
      depths[neighbour] = depths[node] + 1;
      reached.push_back(neighbour);
    }
  }
}

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  NodeId root(NodeId node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }
  void unite(NodeId left, NodeId right) {
    const NodeId left_root = root(left);
    parents_[left_root] = root(right);
  }

 private:
  std::vector<NodeId> parents_;
};

}  // namespace

FabricMap::FabricMap(const Fabric& fabric, std::span<const Endpoint> endpoints)
    : fabric_(&fabric),
      adapter_ports_(match_endpoints(fabric, endpoints)),
      notes_(matching_notes(fabric, endpoints, adapter_ports_)),
      leaf_index_(endpoints.size(), no_group),
      tiers_(fabric.nodes.size()) {
  std::unordered_map<NodeId, std::uint32_t> index_of_leaf;
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    matched_count_ += adapter_ports_[id].known() ? 1 : 0;
    // A management port on a spine must not make that spine a leaf.
    if (leaf(id) == no_node || !endpoints[id].excluded_because.empty()) continue;
    const auto [entry, is_new] = index_of_leaf.emplace(leaf(id), leaves_.size());
    if (is_new) leaves_.push_back(leaf(id));
    leaf_index_[id] = entry->second;
  }
  measure_distances();
  build_levels();
}

PortRef FabricMap::switch_port(EndpointId endpoint) const {
  const PortRef peer = fabric_->peer(adapter_ports_[endpoint]);
  return peer.known() && fabric_->is_switch(peer.node) ? peer : PortRef{};
}

std::uint32_t FabricMap::switches_between(EndpointId src, EndpointId dst) const {
  if (leaf_index_[src] == no_group || leaf_index_[dst] == no_group) return 0;
  return leaf_distances_[leaf_index_[src] * leaves_.size() + leaf_index_[dst]];
}

std::uint32_t FabricMap::group(std::size_t level, EndpointId endpoint) const {
  return leaf_index_[endpoint] == no_group ? no_group : levels_[level][leaf_index_[endpoint]];
}

void FabricMap::measure_distances() {
  const std::vector<std::vector<NodeId>> neighbours = switch_neighbours(*fabric_);
  std::vector<NodeId> reached = leaves_;
  spread_depths(neighbours, reached, tiers_);

  std::vector<std::uint32_t> depths(fabric_->nodes.size());
  leaf_distances_.reserve(leaves_.size() * leaves_.size());
  for (const NodeId from : leaves_) {
    reached.assign(1, from);
    spread_depths(neighbours, reached, depths);
    for (const NodeId to : leaves_)
      leaf_distances_.push_back(std::min<std::uint32_t>(depths[to], farthest_distance));
    for (const NodeId node : reached) depths[node] = 0;
  }
}

void FabricMap::build_levels() {
  if (leaves_.empty()) return;
  std::vector<std::vector<CableId>> cables_by_tier(*std::max_element(tiers_.begin(), tiers_.end()) + 1);
  for (CableId cable = 0; cable < fabric_->cables.size(); ++cable) {
    const auto& ends = fabric_->cables[cable].ends;
    // A cable between two leaves joins them one level up, as a spine would.
    const std::uint32_t tier = std::max({tiers_[ends[0].node], tiers_[ends[1].node], 2U});
    if (!fabric_->joins_switches(cable)) continue;
    cables_by_tier.resize(std::max<std::size_t>(cables_by_tier.size(), tier + 1));
    cables_by_tier[tier].push_back(cable);
  }
  DisjointSets joined(fabric_->nodes.size());
  for (const std::vector<CableId>& cables : cables_by_tier) {
    for (const CableId cable : cables)
      joined.unite(fabric_->source(2 * cable).node, fabric_->target(2 * cable).node);
    std::unordered_map<NodeId, std::uint32_t> numbers;
    std::vector<std::uint32_t> groups;
    for (const NodeId node : leaves_)
      groups.push_back(numbers.emplace(joined.root(node), numbers.size()).first->second);
    if (levels_.empty() || groups != levels_.back()) levels_.push_back(std::move(groups));
  }
  // LLDP shows no cables between switches, which is not to say that there are none.
  if (fabric_->format == FabricFormat::lldp && leaves_.size() > 1) levels_.emplace_back(leaves_.size(), 0);
}

}  // namespace fabscope
