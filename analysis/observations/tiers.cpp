#include "fabscope/observations/tiers.hpp"

#include <algorithm>
#include <set>

namespace fabscope::observed {
namespace {

struct Attached {
  double host_gbps = 0;
  double switch_gbps = 0;
  std::set<NodeId> neighbours;
};

// Its neighbours have more hosts, or as many and fewer cables, and unlike the switches of a mesh, are not
// cabled to each other.
bool lies_above_leaves(const Attached& own, const std::vector<Attached>& all) {
  const auto leafiness = [](const Attached& one) { return std::pair(one.host_gbps, -one.switch_gbps); };
  int votes = 0;
  for (const NodeId node : own.neighbours) {
    if (all[node].host_gbps == 0) continue;
    if (std::ranges::any_of(all[node].neighbours, [&](NodeId id) { return own.neighbours.contains(id); }))
      return false;
    votes += leafiness(all[node]) > leafiness(own) ? 1 : -1;
  }
  return votes > 0;
}

}  // namespace

std::vector<std::uint32_t> switch_tiers(const Fabric& fabric) {
  std::vector<Attached> attached(fabric.nodes.size());
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    const NodeId from = fabric.source(link).node;
    const NodeId to = fabric.target(link).node;
    if (!fabric.is_switch(from) || from == to) continue;
    const double gbps = std::max(1.0, fabric.cables[cable_of(link)].rate_gbps());
    if (fabric.nodes[to].kind == NodeKind::adapter) attached[from].host_gbps += gbps;
    if (!fabric.is_switch(to)) continue;
    attached[from].switch_gbps += gbps;
    attached[from].neighbours.insert(to);
  }
  std::vector<std::uint32_t> tiers(fabric.nodes.size());
  std::vector<NodeId> reached;
  for (NodeId node = 0; node < tiers.size(); ++node) {
    if (attached[node].host_gbps == 0 || lies_above_leaves(attached[node], attached)) continue;
    tiers[node] = 1;
    reached.push_back(node);
  }
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const NodeId node = reached[next];
    for (const NodeId above : attached[node].neighbours) {
      if (tiers[above] != 0) continue;
      tiers[above] = tiers[node] + 1;
      reached.push_back(above);
    }
  }
  // A core joins pods. What hangs on the spines of only one is a leaf whose hosts are absent.
  const std::vector<NodeId> pods = switch_pods(fabric, tiers);
  for (const NodeId node : reached) {
    const std::set<NodeId>& spines = attached[node].neighbours;
    const auto is_of_one_pod = [&](NodeId id) {
      return pods[id] != no_node && pods[id] == pods[*spines.begin()];
    };
    if (tiers[node] == 3 && spines.size() > 1 && std::ranges::all_of(spines, is_of_one_pod)) tiers[node] = 1;
  }
  return tiers;
}

std::vector<NodeId> switch_pods(const Fabric& fabric, const std::vector<std::uint32_t>& tiers) {
  std::vector<NodeId> pods(tiers.size(), no_node);
  for (NodeId first = 0; first < tiers.size(); ++first) {
    if (tiers[first] != 1 || pods[first] != no_node) continue;
    pods[first] = first;
    for (std::vector<NodeId> open{first}; !open.empty();) {
      const NodeId node = open.back();
      open.pop_back();
      for (const FabricPort& port : fabric.nodes[node].ports) {
        const NodeId peer = port.out == no_link ? node : fabric.target(port.out).node;
        if (tiers[peer] != (tiers[node] == 1 ? 2 : 1) || pods[peer] != no_node) continue;
        pods[peer] = first;
        open.push_back(peer);
      }
    }
  }
  return pods;
}

}  // namespace fabscope::observed
