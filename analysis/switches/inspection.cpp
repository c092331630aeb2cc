#include "inspection.hpp"

#include <algorithm>

namespace fabscope::switches {

Inspection::Inspection(const Scope& given, SwitchDiagnosis& diagnosis)
    : scope(given),
      view(given.view),
      fabric(view.fabric),
      found(diagnosis),
      impaired(fabric.cables.size()),
      used_(fabric.cables.size(), !scope.has_traffic) {
  for (EndpointId id = 0; id < scope.cluster.ports.size(); ++id) {
    const PortRef at = scope.map.adapter_port(id);
    if (at.known() && scope.cluster.ports[id].rail != no_rail) port_at_[{at.node, at.port}] = id;
  }
  if (scope.has_traffic && view.has_cables()) mark_shortest_paths();
  for (CableId cable = 0; cable < used_.size(); ++cable) {
    if (!fabric.joins_switches(cable)) used_[cable] = port_on(cable).has_value();
    impaired[cable] = !view.is_linked(cable);
  }
}

void Inspection::mark_shortest_paths() {
  std::vector<std::vector<LinkId>> links_from(fabric.nodes.size());
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    if (fabric.joins_switches(cable_of(link))) links_from[fabric.source(link).node].push_back(link);
  }
  std::set<NodeId> leaves;
  for (const auto& entry : port_at_) leaves.insert(scope.map.leaf(entry.second));
  leaves.erase(no_node);
  std::vector<std::uint32_t> depths(fabric.nodes.size());
  std::vector<bool> leads_to_leaf(fabric.nodes.size());
  for (const NodeId leaf : leaves) {
    std::vector<NodeId> reached{leaf};
    depths[leaf] = 1;
    for (std::size_t next = 0; next < reached.size(); ++next) {
      for (const LinkId link : links_from[reached[next]]) {
        const NodeId node = fabric.target(link).node;
        if (depths[node] == 0) depths[node] = depths[reached[next]] + 1, reached.push_back(node);
      }
    }
    for (auto node = reached.rbegin(); node != reached.rend(); ++node) {
      leads_to_leaf[*node] = leaves.contains(*node);
      for (const LinkId link : links_from[*node]) {
        const NodeId onward = fabric.target(link).node;
        if (depths[onward] > depths[*node] && leads_to_leaf[onward])
          used_[cable_of(link)] = leads_to_leaf[*node] = true;
      }
    }
    for (const NodeId node : reached) depths[node] = 0;
  }
}

std::optional<EndpointId> Inspection::port_on(CableId cable) const {
  for (const PortRef end : fabric.cables[cable].ends) {
    if (const auto port = port_at_.find({end.node, end.port}); port != port_at_.end()) return port->second;
  }
  return std::nullopt;
}

std::vector<EndpointId> Inspection::ports_on(NodeId network_switch) const {
  std::vector<EndpointId> ports;
  for (const FabricPort& port : fabric.nodes[network_switch].ports) {
    if (const auto id = port.out == no_link ? std::nullopt : port_on(cable_of(port.out)))
      ports.push_back(*id);
  }
  std::ranges::sort(ports);
  return ports;
}

bool Inspection::uses_uplinks_of(NodeId network_switch) const {
  return std::ranges::any_of(view.uplinks(network_switch),
                             [&](LinkId link) { return used_[cable_of(link)]; });
}

void Inspection::add(Hypothesis hypothesis, bool is_in_scope) {
  (is_in_scope ? found.hypotheses : found.elsewhere).push_back(std::move(hypothesis));
}

void Inspection::blame_cable(CableId cable, Hypothesis hypothesis) {
  const auto& ends = fabric.cables[cable].ends;
  // An aggregation node is part of its switch, and is switched off where SHARP is not used.
  const auto is_inside = [&](PortRef end) {
    return fabric.nodes[end.node].kind == NodeKind::aggregation_node;
  };
  if (std::ranges::any_of(ends, is_inside)) return;
  const std::optional<EndpointId> port = port_on(cable);
  hypothesis.candidates = {port ? Component{.ports = {*port}} : Component{FindingKind::link, {}, cable}};
  add(std::move(hypothesis), used_[cable]);
}

void Inspection::blame_switch(NodeId node, Hypothesis hypothesis) {
  hypothesis.candidates = {{FindingKind::network_switch, ports_on(node), node}};
  const auto is_used_port = [&](const FabricPort& port) {
    return port.out != no_link && used_[cable_of(port.out)];
  };
  add(std::move(hypothesis),
      !scope.has_traffic || std::ranges::any_of(fabric.nodes[node].ports, is_used_port));
}

void Inspection::blame_ends(FindingKind kind, const std::vector<PortRef>& ends, Hypothesis hypothesis) {
  Component component{kind};
  for (const PortRef end : ends)
    component.addresses.push_back(fabric.switch_subject(end.node) + ':' + std::to_string(end.port));
  std::ranges::sort(component.addresses);
  hypothesis.candidates = {std::move(component)};
  hypothesis.seen_at = ends;
  const auto is_on_the_way = [&](PortRef end) {
    return std::ranges::any_of(fabric.nodes[end.node].ports, [&](const FabricPort& port) {
      return port.out != no_link && fabric.joins_switches(cable_of(port.out)) && used_[cable_of(port.out)];
    });
  };
  add(std::move(hypothesis),
      !scope.has_traffic || fabric.cables.empty() || std::ranges::any_of(ends, is_on_the_way));
}

SwitchDiagnosis diagnose_switches(const Scope& scope) {
  SwitchDiagnosis diagnosis;
  Inspection inspection(scope, diagnosis);
  if (scope.view.has_cables() && !scope.view.fabric.cables.empty()) {
    const bool managed = inspect_manager(inspection);
    inspect_links(inspection, managed);
    inspect_rates(inspection);
    inspect_uplinks(inspection);
    inspect_rails(inspection);
    if (managed) inspect_addresses(inspection), inspect_routes(inspection);
    inspect_shares(inspection);
  }
  inspect_counters(inspection);
  return diagnosis;
}

}  // namespace fabscope::switches
