#include "cabled_leaves.hpp"

namespace fabscope::diagnosis {
namespace {

// Its neighbours have more hosts, or as many and fewer cables, and unlike the switches of a mesh, are not
// cabled to each other.
bool lies_above_leaves(const Cabled& own, const std::map<NodeId, Cabled>& cabled) {
  const auto leafiness = [](const Cabled& one) { return std::pair(one.host_gbps, -one.uplink_gbps); };
  int votes = 0;
  for (const NodeId node : own.neighbours) {
    const auto neighbour = cabled.find(node);
    if (neighbour == cabled.end()) continue;
    if (std::ranges::any_of(neighbour->second.neighbours,
                            [&](NodeId id) { return own.neighbours.contains(id); }))
      return false;
    votes += leafiness(neighbour->second) > leafiness(own) ? 1 : -1;
  }
  return votes > 0;
}

}  // namespace

std::map<NodeId, Cabled> count_cables(const Context& context, const std::vector<Leaf>& leaves) {
  std::map<NodeId, Cabled> cabled;
  if (!context.has_cables()) return cabled;
  const Fabric& fabric = context.map->fabric();
  const auto gbps_of = [&](LinkId link) {
    const double gbps = fabric.cables[cable_of(link)].rate_gbps();
    return gbps > 0 ? gbps : no_figure;
  };
  for (const Leaf& leaf : leaves) {
    for (const EndpointId id : leaf.ports) {
      const PortRef at = context.map->switch_port(id);
      if (at.known()) cabled[at.node].host_gbps += gbps_of(fabric.port(at).out);
    }
  }
  for (auto& [node, own] : cabled) {
    std::size_t to_spines = 0;
    for (const FabricPort& port : fabric.nodes[node].ports) {
      if (port.out == no_link || !fabric.joins_switches(cable_of(port.out))) continue;
      ++own.uplinks;
      own.neighbours.insert(fabric.target(port.out).node);
      own.uplink_gbps += gbps_of(port.out);
      to_spines += cabled.contains(fabric.target(port.out).node) ? 0 : 1;
    }
    own.under_spines = to_spines * 2 > own.uplinks;
  }
  for (auto& entry : cabled) entry.second.is_spine = lies_above_leaves(entry.second, cabled);
  std::erase_if(cabled, [](const auto& entry) {
    return !(entry.second.host_gbps > 0 && entry.second.uplink_gbps > 0);
  });
  return cabled;
}

}  // namespace fabscope::diagnosis
