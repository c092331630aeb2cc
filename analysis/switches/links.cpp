#include <algorithm>

#include "fabscope/observations/statistics.hpp"
#include "inspection.hpp"

// Cables and switches that are down, silent or elsewhere, and switches that lack uplinks.
namespace fabscope::switches {
namespace {

// The switches of which no cable that a survey saw is linked.
std::set<NodeId> inspect_lost_switches(Inspection& inspection) {
  const View& view = inspection.view;
  std::set<NodeId> lost;
  for (NodeId node = 0; node < view.fabric.nodes.size(); ++node) {
    if (!view.fabric.is_switch(node)) continue;
    std::vector<PortRef> neighbours;
    bool silent = view.mute_switches.contains(node);
    bool reached = false;
    for (const FabricPort& port : view.fabric.nodes[node].ports) {
      if (port.out == no_link || !view.cables[cable_of(port.out)].surveyed) continue;
      const CableRecord& record = view.cables[cable_of(port.out)];
      silent = silent || (record.standing == Standing::unanswered && record.seen_at.node != node);
      reached = reached || view.is_linked(cable_of(port.out)) || record.standing == Standing::moved;
      neighbours.push_back(view.fabric.target(port.out));
    }
    if (!view.mute_switches.contains(node) && (reached || neighbours.size() < 2)) continue;
    lost.insert(node);
    inspection.blame_switch(
        node, silent ? seen(Symptom::dead, Basis::mute_switch, {Clause::switches_answer}, neighbours)
                     : seen(Symptom::dead, Basis::cable_down, {Clause::links_up}, neighbours));
  }
  return lost;
}

// Nothing says what they lead to. Several switches' ports are likeliest to share one silent neighbour.
void inspect_silent_ends(Inspection& inspection) {
  std::vector<PortRef> ends;
  for (const auto& [at, record] : inspection.view.ports) {
    const PortRef end{at.first, at.second};
    if (record.status != nullptr && record.status->unanswered && !inspection.fabric.peer(end).known())
      ends.push_back(end);
  }
  if (ends.empty()) return;
  const bool several = ends.size() > 1;
  inspection.blame_ends(
      several ? FindingKind::network_switch : FindingKind::link, ends,
      seen(Symptom::dead, several ? Basis::mute_switch : Basis::cable_unanswered, {Clause::switches_answer}));
}

void inspect_moved_cable(Inspection& inspection, CableId cable) {
  const View& view = inspection.view;
  const CableRecord& record = view.cables[cable];
  const auto& ends = view.fabric.cables[cable].ends;
  Hypothesis moved =
      seen(Symptom::config, Basis::cable_moved, {Clause::cabling}, {record.seen_at, record.new_peer});
  if (view.fabric.joins_switches(cable)) {
    moved.candidates = {{FindingKind::link, {}, cable}};
    return inspection.add(std::move(moved), inspection.is_used(cable));
  }
  const auto now_at = view.moved_adapters.find(ends[ends[0] == record.seen_at ? 1 : 0].node);
  const std::optional<EndpointId> port = inspection.port_on(cable);
  if (now_at == view.moved_adapters.end() || !port) return;
  // The move may have been the repair. The plan and the rails tell where the cable belongs.
  const std::string& host = view.fabric.nodes[now_at->first].host;
  const bool within_host =
      record.new_peer.known() && !host.empty() && view.fabric.nodes[record.new_peer.node].host == host;
  if (inspection.scope.is_in_plan[*port] || (within_host && !view.is_connected(cable))) return;
  moved.candidates = {{FindingKind::miscabled, {*port}}};
  moved.seen_at.back() = now_at->second;
  inspection.add(std::move(moved), true);
}

// So many cables are better told as their switch's want.
bool lacks_many(const Shortage& shortage) {
  return shortage.like_cables - shortage.cables >= threshold::several_parts;
}

void inspect_oversubscription(Inspection& inspection, double ratio) {
  const Scope& scope = inspection.scope;
  const auto gbps_of = [&](LinkId link) { return inspection.fabric.cables[cable_of(link)].rate_gbps(); };
  std::map<NodeId, double> host_gbps;
  std::set<NodeId> sharing_a_rail;
  std::map<std::int32_t, std::set<NodeId>> leaves_of_rail;
  for (const auto& [rail, ports] : scope.cluster.ports_of_rail) {
    std::set<NodeId>& leaves = leaves_of_rail[rail];
    for (const EndpointId id : ports) {
      const PortRef at = scope.map.switch_port(id);
      if (!at.known()) continue;
      host_gbps[at.node] += gbps_of(inspection.fabric.port(at).out);
      leaves.insert(at.node);
    }
    if (leaves.size() > 1) sharing_a_rail.insert(leaves.begin(), leaves.end());
  }
  std::map<NodeId, Hypothesis> thin;
  Proof proof{{Clause::oversubscription, 1, ratio}};
  for (const auto& [node, gbps] : host_gbps) {
    Hypothesis own = seen(Symptom::slow, Basis::uplinks_counted, {Clause::oversubscription});
    own.measured = 0;
    bool used = false;
    for (const FabricPort& port : inspection.fabric.nodes[node].ports) {
      if (port.out == no_link || !inspection.fabric.joins_switches(cable_of(port.out))) continue;
      used = used || inspection.is_used(cable_of(port.out));
      if (inspection.view.is_linked(cable_of(port.out))) ++own.count, own.measured += gbps_of(port.out);
    }
    own.expected = gbps / ratio;
    const bool has_uplinks = used && own.measured > 0;
    if (!has_uplinks || own.measured >= threshold::uplink_count_share * own.expected) {
      // A fabric of one switch needs none.
      const bool met = has_uplinks || !sharing_a_rail.contains(node);
      std::ranges::copy(inspection.ports_on(node), std::back_inserter(met ? proof.met : proof.open));
      if (has_uplinks) proof.figure.measured = std::max(proof.figure.measured, gbps / own.measured);
      continue;
    }
    own.candidates = {{FindingKind::group, inspection.ports_on(node)}};
    own.extent = Extent::under_load;
    own.breaches = {{Clause::oversubscription, gbps / own.measured, ratio}};
    own.promised = true;
    thin.emplace(node, std::move(own));
  }
  // A run must also show that the uplinks carry it.
  if (!scope.has_traffic) inspection.found.proofs.push_back(std::move(proof));
  // Most leaves short of a promise have one cause.
  std::set<NodeId> named;
  for (const auto& [rail, ports] : scope.cluster.ports_of_rail) {
    const std::set<NodeId>& leaves = leaves_of_rail.at(rail);
    const bool most = 2 * std::ranges::count_if(leaves, [&](NodeId leaf) { return thin.contains(leaf); }) >
                      std::ssize(leaves);
    for (const NodeId leaf : leaves) {
      if (!thin.contains(leaf) || (!most && !named.insert(leaf).second)) continue;
      inspection.add(thin.at(leaf), true);
      if (most) inspection.found.hypotheses.back().candidates = {{FindingKind::rail, ports}};
    }
  }
}

}  // namespace

bool inspect_manager(Inspection& inspection) {
  std::set<LinkState> states;
  for (const auto& entry : inspection.view.ports) {
    if (entry.second.status != nullptr && entry.first.second > 0) states.insert(entry.second.status->state);
  }
  if (!states.contains(LinkState::init) || states.contains(LinkState::active)) return true;
  Hypothesis hypothesis = seen(Symptom::config, Basis::no_manager, {Clause::links_up});
  hypothesis.candidates = {{FindingKind::fabric}};
  inspection.add(std::move(hypothesis), true);
  return false;
}

void inspect_links(Inspection& inspection, bool managed) {
  const View& view = inspection.view;
  if (std::ranges::none_of(view.cables, &CableRecord::surveyed)) return;
  inspection.prove({Clause::links_up});
  if (std::ranges::any_of(view.surveys,
                          [](const auto& survey) { return survey->origin != Origin::imported; }))
    inspection.prove({Clause::switches_answer});
  std::set<NodeId> told = inspect_lost_switches(inspection);
  inspect_silent_ends(inspection);
  std::set<NodeId> short_of_many;
  for (const Shortage& shortage : view.shortages) {
    if (lacks_many(shortage)) short_of_many.insert(shortage.node);
  }
  for (CableId cable = 0; cable < view.cables.size(); ++cable) {
    const CableRecord& record = view.cables[cable];
    const auto& ends = view.fabric.cables[cable].ends;
    if (told.contains(ends[0].node) || told.contains(ends[1].node)) continue;
    const auto blame = [&](Symptom symptom, Basis basis, Clause clause) {
      inspection.blame_cable(cable, seen(symptom, basis, {clause}, {record.seen_at}));
    };
    if (record.standing == Standing::inactive && managed)
      blame(Symptom::config, Basis::cable_inactive, Clause::links_up);
    const bool came_back = view.record(record.seen_at)[SwitchCounter::link_downed].rise > 1;
    if (record.standing == Standing::down)
      blame(came_back ? Symptom::flapping : Symptom::dead, Basis::cable_down, Clause::links_up);
    if (record.standing == Standing::inferred && !short_of_many.contains(record.seen_at.node))
      blame(Symptom::dead, Basis::cable_inferred, Clause::links_up);
    if (record.standing == Standing::unanswered)
      blame(Symptom::dead, Basis::cable_unanswered, Clause::switches_answer);
    if (record.standing == Standing::moved) inspect_moved_cable(inspection, cable);
  }
}

void inspect_uplinks(Inspection& inspection) {
  for (const Shortage& shortage : inspection.view.shortages) {
    if (shortage.explained && !lacks_many(shortage)) continue;
    Hypothesis hypothesis = seen(Symptom::slow, Basis::uplinks_lacking, {Clause::uplinks}, {{shortage.node}});
    hypothesis.extent = Extent::under_load;
    hypothesis.measured = shortage.cables;
    hypothesis.expected = shortage.like_cables;
    hypothesis.breaches = {{Clause::uplinks, hypothesis.measured / hypothesis.expected, 1}};
    const std::vector<EndpointId> ports = inspection.ports_on(shortage.node);
    const bool is_leaf = inspection.view.tiers[shortage.node] == 1;
    hypothesis.candidates = {is_leaf && !ports.empty()
                                 ? Component{FindingKind::group, ports}
                                 : Component{FindingKind::network_switch, {}, shortage.node}};
    const auto is_used = [&](NodeId node) { return inspection.uses_uplinks_of(node); };
    inspection.add(std::move(hypothesis), shortage.of_downlinks
                                              ? std::ranges::any_of(shortage.lacking, is_used)
                                              : is_used(shortage.node));
  }
  if (const std::optional<double> ratio = inspection.scope.spec.oversubscription)
    inspect_oversubscription(inspection, std::max(1.0, *ratio));
}

}  // namespace fabscope::switches
