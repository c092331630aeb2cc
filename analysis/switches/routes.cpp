#include <algorithm>

#include "inspection.hpp"

// Ports without a LID of their own, and forwarding tables that lead nowhere or in circles.
namespace fabscope::switches {
namespace {

bool is_lid(std::uint32_t lid) { return lid != 0 && lid != permissive_lid; }

class RouteInspector {
 public:
  explicit RouteInspector(Inspection& inspection)
      : inspection_(inspection),
        view_(inspection.view),
        fabric_(view_.fabric),
        visits_(fabric_.nodes.size()) {
    const FabricMap& map = inspection.scope.map;
    const bool any_surveyed = std::ranges::any_of(view_.cables, &CableRecord::surveyed);
    std::map<NodeId, EndpointId> on_leaf;
    for (const auto& [rail, ports] : inspection.scope.cluster.ports_of_rail) {
      for (const EndpointId id : ports) {
        const PortRef at = map.switch_port(id);
        if (!at.known()) continue;
        const CableRecord& cable = view_.cables[cable_of(fabric_.port(at).out)];
        if (cable.standing != Standing::up || (any_surveyed && !cable.surveyed)) continue;
        if (is_lid(fabric_.port(map.adapter_port(id)).lid)) destinations_.push_back(id);
        // Some routing engines give hosts on spines no route to each other.
        if (view_.tiers[at.node] == 1) on_leaf.emplace(at.node, id);
      }
    }
    sources_.assign(on_leaf.begin(), on_leaf.end());
  }

  void run() {
    const FabricMap& map = inspection_.scope.map;
    std::map<std::pair<NodeId, Basis>, std::vector<EndpointId>> broken;
    for (const EndpointId dst : destinations_) {
      std::set<std::pair<NodeId, Basis>> own;
      const std::uint32_t first_walk = walk_ + 1;
      for (const auto& [leaf, src] : sources_) {
        if (map.switches_between(src, dst) == 0) continue;
        if (const auto fault = follow(leaf, map.adapter_port(dst), first_walk)) own.insert(*fault);
      }
      // The manager has missed the port, if its own leaf has.
      if (own.size() > 1 && own.contains({map.leaf(dst), Basis::route_hole})) {
        Hypothesis hypothesis = fault_of(Basis::route_hole, {dst});
        hypothesis.candidates = {{.ports = {dst}}};
        inspection_.add(std::move(hypothesis), true);
        continue;
      }
      for (const auto& fault : own) broken[fault].push_back(dst);
    }
    for (const auto& [fault, ports] : broken) {
      Hypothesis hypothesis = fault_of(fault.second, ports);
      hypothesis.candidates = {{FindingKind::network_switch, {}, fault.first}};
      inspection_.add(std::move(hypothesis), true);
    }
    inspection_.prove({Clause::routes});
  }

 private:
  [[nodiscard]] Hypothesis fault_of(Basis basis, const std::vector<EndpointId>& ports) const {
    Hypothesis hypothesis = seen(Symptom::config, basis, {Clause::routes});
    hypothesis.count = ports.size();
    hypothesis.detail = inspection_.scope.cluster.ports[ports.front()].name();
    return hypothesis;
  }

  // Of the loop through `start`: the leaf that should have delivered, else the switch that turned down
  // wrongly.
  [[nodiscard]] NodeId turning_point(NodeId start, PortRef to) const {
    const auto guilt = [&](NodeId node) {
      return std::pair(node == fabric_.peer(to).node, view_.tiers[node]);
    };
    NodeId culprit = start;
    NodeId node = start;
    do {
      node = fabric_.peer({node, fabric_.nodes[node].forwarding[fabric_.port(to).lid]}).node;
      culprit = std::ranges::max(culprit, node, {}, guilt);
    } while (node != start);
    return culprit;
  }

  // Each switch is visited once for each destination. A cable that is down is a finding of its own.
  std::optional<std::pair<NodeId, Basis>> follow(NodeId node, PortRef to, std::uint32_t first_walk) {
    const std::uint32_t lid = fabric_.port(to).lid;
    for (++walk_; visits_[node] < first_walk;) {
      visits_[node] = walk_;
      const FabricNode& at = fabric_.nodes[node];
      if (at.forwarding.empty() || view_.mute_switches.contains(node)) return std::nullopt;
      const std::uint8_t exit = lid < at.forwarding.size() ? at.forwarding[lid] : no_route;
      const PortRef next = exit == no_route ? PortRef{} : fabric_.peer({node, exit});
      if (next == to || (next.known() && view_.cables[cable_of(at.ports[exit].out)].standing != Standing::up))
        return std::nullopt;
      if (!next.known()) {
        const SurveyedPort* status = view_.record({node, exit}).status;
        if (status != nullptr && status->unanswered) return std::nullopt;
      }
      if (!next.known() || !fabric_.is_switch(next.node)) return {{node, Basis::route_hole}};
      if (visits_[next.node] == walk_) return {{turning_point(node, to), Basis::route_loop}};
      node = next.node;
    }
    return std::nullopt;
  }

  Inspection& inspection_;
  const View& view_;
  const Fabric& fabric_;
  std::vector<std::pair<NodeId, EndpointId>> sources_;  // each leaf, with one of its ports
  std::vector<EndpointId> destinations_;
  std::vector<std::uint32_t> visits_;  // by node: the last walk through it
  std::uint32_t walk_ = 0;
};

// A file may hold several subnets, each with its own LIDs.
void inspect_shared_lids(Inspection& inspection) {
  const FabricMap& map = inspection.scope.map;
  const std::vector<Endpoint>& ports = inspection.scope.cluster.ports;
  std::map<std::uint32_t, std::vector<EndpointId>> holders;
  for (EndpointId id = 0; id < ports.size(); ++id) {
    const PortRef at = map.adapter_port(id);
    if (!at.known() || !map.switch_port(id).known() || !is_lid(inspection.fabric.port(at).lid)) continue;
    const CableRecord& cable = inspection.view.cables[cable_of(inspection.fabric.port(at).out)];
    // What only an older file has may have given its LID away since.
    if (cable.standing == Standing::up && (cable.surveyed || inspection.view.surveys.empty()))
      holders[inspection.fabric.port(at).lid].push_back(id);
  }
  for (const auto& [lid, ids] : holders) {
    for (const EndpointId id : ids) {
      const auto other = std::ranges::find_if(ids, [&](EndpointId one) {
        return ports[one].host != ports[id].host && map.switches_between(id, one) > 0;
      });
      if (other == ids.end()) continue;
      Hypothesis hypothesis = seen(Symptom::config, Basis::shared_lid, {Clause::addresses});
      hypothesis.candidates = {{.ports = {id}}};
      hypothesis.count = lid;
      hypothesis.detail = ports[*other].name();
      inspection.add(std::move(hypothesis), true);
    }
  }
}

}  // namespace

void inspect_addresses(Inspection& inspection) {
  const Fabric& fabric = inspection.fabric;
  const auto has_lid = [](const FabricNode& node) {
    return std::ranges::any_of(node.ports, is_lid, &FabricPort::lid);
  };
  // A file that was typed by hand has none.
  if (std::ranges::none_of(fabric.nodes, has_lid)) return;
  inspection.prove({Clause::addresses});
  inspect_shared_lids(inspection);
  const bool is_in_band = std::ranges::count(inspection.view.surveys, Origin::measured, &Survey::origin) > 0;
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    const PortRef adapter = fabric.source(link);
    const std::optional<EndpointId> port = inspection.port_on(cable_of(link));
    if (fabric.nodes[adapter.node].kind != NodeKind::adapter || is_lid(fabric.port(adapter).lid) ||
        inspection.view.cables[cable_of(link)].standing != Standing::up ||
        (port && inspection.scope.knows_own_link[*port] &&
         (is_lid(inspection.scope.cluster.ports[*port].lid) ||
          inspection.scope.cluster.ports[*port].link_layer != LinkLayer::infiniband)))
      continue;
    // It did not answer the question.
    if (is_in_band && inspection.view.record(adapter).status == nullptr) continue;
    inspection.blame_cable(cable_of(link),
                           seen(Symptom::config, Basis::no_lid, {Clause::addresses}, {fabric.target(link)}));
  }
}

void inspect_routes(Inspection& inspection) {
  const View& view = inspection.view;
  const auto all_saw_all =
      std::ranges::all_of(view.surveys, [](const auto& one) { return one->cut_short.empty(); });
  // Files may be of different days, and a run shows for itself whether its routes work.
  const bool is_current =
      std::ranges::any_of(view.surveys, [](const auto& one) { return one->fabric.has_routes(); });
  // The latest routes are not for the cables that a sweep began with.
  for (CableId cable = 0; cable < view.cables.size(); ++cable) {
    if (view.cables[cable].standing == Standing::moved && view.is_connected(cable)) return;
  }
  if (is_current && all_saw_all) RouteInspector(inspection).run();
}

}  // namespace fabscope::switches
