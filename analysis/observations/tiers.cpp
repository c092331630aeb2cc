#include "fabscope/observations/tiers.hpp"

#include <algorithm>
#include <map>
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

std::set<NodeId> pods_of(const std::set<NodeId>& nodes, const std::vector<NodeId>& pods) {
  std::set<NodeId> found;
  for (const NodeId node : nodes) found.insert(pods[node]);
  return found;
}

// It hangs on spines of one pod, whose cores join several. Between just two pods, a core that has lost the
// other looks the same, if it shares those spines with a core that has not.
bool is_leaf_without_hosts(NodeId node, const std::vector<Attached>& all, const std::vector<NodeId>& pods) {
  const std::set<NodeId>& spines = all[node].neighbours;
  if (spines.size() < 2 || pods_of(spines, pods).size() > 1) return false;
  bool has_cores = false;
  for (const NodeId core : all[*spines.begin()].neighbours) {
    const std::size_t joined = pods[core] == no_node ? pods_of(all[core].neighbours, pods).size() : 0;
    if (joined == 2 && std::ranges::includes(all[core].neighbours, spines)) return false;
    has_cores = has_cores || joined > 1;
  }
  return has_cores;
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
  const std::vector<NodeId> pods = switch_pods(fabric, tiers);
  for (const NodeId node : reached) {
    if (tiers[node] == 3 && is_leaf_without_hosts(node, attached, pods)) tiers[node] = 1;
  }
  return tiers;
}

std::vector<NodeId> switch_pods(const Fabric& fabric, const std::vector<std::uint32_t>& tiers) {
  std::vector<std::set<NodeId>> across(tiers.size());  // a leaf's spines, and a spine's leaves
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    const NodeId from = fabric.source(link).node;
    const NodeId to = fabric.target(link).node;
    if (tiers[from] == 1 && tiers[to] == 2) across[from].insert(to), across[to].insert(from);
  }
  std::vector<NodeId> pods(tiers.size(), no_node);
  for (NodeId first = 0; first < tiers.size(); ++first) {
    if (tiers[first] != 2 || pods[first] != no_node) continue;
    pods[first] = first;
    for (std::vector<NodeId> open{first}; !open.empty();) {
      const NodeId spine = open.back();
      open.pop_back();
      std::map<NodeId, std::size_t> shared;
      for (const NodeId leaf : across[spine]) {
        for (const NodeId other : across[leaf]) ++shared[other];
      }
      for (const auto& [other, leaves] : shared) {
        if (pods[other] != no_node || 2 * leaves <= std::min(across[spine].size(), across[other].size()))
          continue;
        pods[other] = first;
        open.push_back(other);
      }
    }
  }
  for (NodeId leaf = 0; leaf < tiers.size(); ++leaf) {
    if (tiers[leaf] != 1) continue;
    const std::set<NodeId> above = pods_of(across[leaf], pods);
    pods[leaf] = above.size() == 1 ? *above.begin() : leaf;
  }
  return pods;
}

}  // namespace fabscope::observed
