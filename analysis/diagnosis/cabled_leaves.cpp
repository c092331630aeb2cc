#include "cabled_leaves.hpp"

#include "fabscope/observations/tiers.hpp"

namespace fabscope::diagnosis {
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
      own.uplink_gbps += gbps_of(port.out);
      to_spines += cabled.contains(fabric.target(port.out).node) ? 0 : 1;
    }
    own.under_spines = to_spines * 2 > own.uplinks;
  }
  const std::vector<std::uint32_t> tiers = switch_tiers(fabric);
  for (auto& [node, own] : cabled) own.is_spine = tiers[node] > 1;
  std::erase_if(cabled, [](const auto& entry) {
    return !(entry.second.host_gbps > 0 && entry.second.uplink_gbps > 0);
  });
  return cabled;
}

}  // namespace fabscope::diagnosis
