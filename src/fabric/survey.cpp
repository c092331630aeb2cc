#include "fabscope/fabric/survey.hpp"

#include <algorithm>
#include <unordered_map>

namespace fabscope {
namespace {

// Some tools give only an adapter's port GUIDs, and others its node's too.
std::vector<std::uint64_t> guids_of(const FabricNode& node) {
  std::vector<std::uint64_t> guids;
  for (const FabricPort& port : node.ports) guids.push_back(port.guid);
  guids.push_back(node.guid);
  std::erase(guids, 0);
  return guids;
}

}  // namespace

double saturation_of(SwitchCounter counter) {
  switch (counter) {
    case SwitchCounter::local_link_integrity_errors:
    case SwitchCounter::excessive_buffer_overrun_errors:
      return 0xf;
    case SwitchCounter::link_error_recovery:
    case SwitchCounter::link_downed:
      return 0xff;
    case SwitchCounter::port_xmit_wait:
    case SwitchCounter::port_xmit_data:
    case SwitchCounter::port_rcv_data:
      return 0xffffffff;
    default:
      return 0xffff;
  }
}

std::vector<NodeId> add_fabric(const Fabric& more, Fabric& fabric) {
  // A switch and the aggregation node within it can share a GUID.
  std::array<std::unordered_map<std::uint64_t, NodeId>, 2> known;
  for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
    for (const std::uint64_t guid : guids_of(fabric.nodes[id])) known[fabric.is_switch(id)].emplace(guid, id);
  }
  std::vector<NodeId> ids;
  for (const FabricNode& node : more.nodes) {
    const auto& like = known[node.kind == NodeKind::network_switch];
    const std::vector<std::uint64_t> guids = guids_of(node);
    const auto guid = std::ranges::find_if(guids, [&](std::uint64_t one) { return like.contains(one); });
    ids.push_back(guid == guids.end() ? fabric.nodes.size() : like.at(*guid));
    if (guid == guids.end()) fabric.nodes.emplace_back(node).ports.clear();
    FabricNode& own = fabric.nodes[ids.back()];
    if (own.name.empty()) own.name = node.name;
    if (own.forwarding.empty()) own.forwarding = node.forwarding;
    own.ports.resize(std::max(own.ports.size(), node.ports.size()));
    for (std::size_t number = 0; number < node.ports.size(); ++number) {
      FabricPort& port = own.ports[number];
      if (port.guid == 0) port.guid = node.ports[number].guid;
      if (port.lid == 0) port.lid = node.ports[number].lid;
      if (port.label.empty()) port.label = node.ports[number].label;
    }
  }
  for (const Cable& cable : more.cables) {
    const PortRef from{ids[cable.ends[0].node], cable.ends[0].port};
    const PortRef to{ids[cable.ends[1].node], cable.ends[1].port};
    if (from != to && !fabric.peer(from).known() && !fabric.peer(to).known())
      fabric.connect(from, to, cable.lanes, cable.speed);
  }
  fabric.adaptive_routing = std::max(fabric.adaptive_routing, more.adaptive_routing);
  return ids;
}

std::shared_ptr<Fabric> topology_of(const Surveys& surveys) {
  std::shared_ptr<Fabric> fabric;
  for (const auto& survey : surveys) {
    if (survey->fabric.cables.empty()) continue;
    if (fabric) add_fabric(survey->fabric, *fabric);
    if (!fabric) fabric = std::make_shared<Fabric>(survey->fabric);
  }
  return fabric;
}

}  // namespace fabscope
