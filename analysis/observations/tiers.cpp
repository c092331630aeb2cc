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
  return tiers;
}

}  // namespace fabscope::observed
