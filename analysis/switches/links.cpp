#include <algorithm>

#include "fabscope/observations/statistics.hpp"
#include "inspection.hpp"

// Cables and switches that are down, silent or elsewhere.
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

}  // namespace fabscope::switches
