#include "fabscope/fabric/survey.hpp"

#include <algorithm>
#include <unordered_map>

#include "fabscope/core/units.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "port_finder.hpp"

namespace fabscope {
namespace {

// Some tools give only an adapter's port GUIDs, others its node's too, and LLDP only names.
std::vector<std::string> keys_of(const FabricNode& node) {
  std::vector<std::string> keys;
  for (const FabricPort& port : node.ports) {
    if (port.guid != 0) keys.push_back(format_guid(port.guid));
  }
  if (node.guid != 0) keys.push_back(format_guid(node.guid));
  if (!node.name.empty() && keys.empty()) keys.push_back(node.name);
  return keys;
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
  std::array<std::unordered_map<std::string, NodeId>, 2> known;
  for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
    for (std::string& key : keys_of(fabric.nodes[id]))
      known[fabric.is_switch(id)].emplace(std::move(key), id);
  }
  std::vector<NodeId> ids;
  for (const FabricNode& node : more.nodes) {
    const auto& like = known[node.kind == NodeKind::network_switch];
    const std::vector<std::string> keys = keys_of(node);
    const auto key = std::ranges::find_if(keys, [&](const std::string& one) { return like.contains(one); });
    ids.push_back(key == keys.end() ? fabric.nodes.size() : like.at(*key));
    if (key == keys.end()) fabric.nodes.emplace_back(node).ports.clear();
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

void carry_routes_over(const Fabric& from, Fabric& to) {
  std::unordered_map<std::uint64_t, const FabricNode*> by_guid;
  for (const FabricNode& node : from.nodes) by_guid.emplace(node.guid, &node);
  for (FabricNode& node : to.nodes) {
    const auto found = by_guid.find(node.guid);
    if (node.guid == 0 || found == by_guid.end() || found->second->kind != node.kind) continue;
    const FabricNode& same = *found->second;
    node.forwarding = same.forwarding;
    for (std::size_t port = 0; port < std::min(node.ports.size(), same.ports.size()); ++port) {
      if (same.ports[port].lid != 0) node.ports[port].lid = same.ports[port].lid;
    }
  }
}

bool shows_a_port_of(const Fabric& fabric, std::span<const Endpoint> endpoints) {
  const PortFinder finder(fabric);
  return std::ranges::any_of(endpoints, [&](const Endpoint& port) {
    const bool has_guids = port.guid != 0 && fabric.format == FabricFormat::ibnetdiscover;
    return port.rail != no_rail &&
           (has_guids ? finder.by_guid(port).known() : !finder.ports_of(port.host).empty());
  });
}

std::shared_ptr<Fabric> topology_of(const Surveys& surveys) {
  // The latest cabling holds, but the latest sweep planned by its own.
  Surveys ordered(surveys.rbegin(), surveys.rend());
  const auto baseline = std::ranges::find_if(ordered, [](const auto& one) { return one->baseline; });
  if (baseline != ordered.end()) std::rotate(ordered.begin(), baseline, baseline + 1);
  std::shared_ptr<Fabric> fabric;
  for (const auto& survey : ordered) {
    if (survey->fabric.cables.empty()) continue;
    if (fabric) add_fabric(survey->fabric, *fabric);
    if (!fabric) fabric = std::make_shared<Fabric>(survey->fabric);
  }
  return fabric;
}

}  // namespace fabscope
