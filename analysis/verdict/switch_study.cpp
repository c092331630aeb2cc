#include "switch_study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/cabling.hpp"

namespace fabscope::verdict {
namespace {

// A survey must show a port of the runs, or a switch of a survey that does.
void refuse_other_fabrics(const Dossier& dossier, bool has_traffic) {
  Surveys left = dossier.options.surveys;
  std::unordered_set<std::uint64_t> switches;
  const auto joins = [&](const std::shared_ptr<const Survey>& survey) {
    const std::vector<FabricNode>& nodes = survey->fabric.nodes;
    const bool is_tied =
        std::ranges::any_of(nodes, [&](const FabricNode& node) { return switches.contains(node.guid); }) ||
        (has_traffic ? shows_a_port_of(survey->fabric, dossier.cluster.ports) : switches.empty());
    for (const FabricNode& node : is_tied ? nodes : std::vector<FabricNode>{}) {
      if (node.kind == NodeKind::network_switch && node.guid != 0) switches.insert(node.guid);
    }
    return is_tied;
  };
  const Fabric* planned = (topology_of(left) ? dossier.options.planned : dossier.options.fabric).get();
  if (planned != nullptr && (!has_traffic || shows_a_port_of(*planned, dossier.cluster.ports)))
    joins(std::make_shared<Survey>(Survey{.fabric = *planned}));
  // A list of errors may well name no switch at all.
  std::erase_if(left, [](const auto& survey) { return survey->fabric.nodes.empty(); });
  while (std::erase_if(left, joins) > 0) {
  }
  if (left.empty()) return;
  const std::string& time = left.front()->taken_utc;
  throw InputError(fmt::format("the survey{} is of another fabric: it shares no GUID with {}",
                               time.empty() ? "" : " of " + printable(time),
                               has_traffic ? "the run's ports" : "the other files"));
}

void list_surveyed_leaves(const FabricMap& map, Cluster& cluster) {
  std::map<NodeId, Leaf> leaves;
  for (EndpointId id = 0; id < cluster.ports.size(); ++id) {
    if (map.leaf(id) != no_node)
      leaves.try_emplace(map.leaf(id), Leaf{.node = map.leaf(id)}).first->second.ports.push_back(id);
  }
  for (auto& entry : leaves) cluster.leaves.push_back(std::move(entry.second));
}

}  // namespace

void study_switches(Dossier& dossier) {
  const AnalysisOptions& options = dossier.options;
  if (!options.fabric && options.surveys.empty()) return;
  const bool has_traffic = dossier.studies.front()->context.has_traffic();
  if (!options.surveys.empty()) refuse_other_fabrics(dossier, has_traffic);
  dossier.view =
      std::make_unique<switches::View>(options.fabric.get(), options.planned.get(), options.surveys);
  dossier.cluster.fabric = &dossier.view->fabric;
  dossier.map = std::make_unique<FabricMap>(dossier.view->fabric, dossier.cluster.ports);
  if (!has_traffic) list_surveyed_leaves(*dossier.map, dossier.cluster);
  switches::Scope scope{*dossier.view, dossier.cluster, *dossier.map, dossier.spec(), has_traffic};
  for (EndpointId port = 0; port < dossier.cluster.ports.size(); ++port) {
    const Context& context = *dossier.context_of[port];
    scope.knows_own_link.push_back(has_traffic && !context.imported() &&
                                   context.endpoint(dossier.id_in_run[port]).link_layer != LinkLayer::tcp);
    scope.is_in_plan.push_back(options.cabling &&
                               options.cabling->find(dossier.cluster.ports[port]) != nullptr);
    scope.declared_gbps.push_back(dossier.terms(port).ports.link_gbps);
  }
  dossier.of_switches = switches::diagnose_switches(scope);
}

void judge_surveys(const Dossier& dossier, Ledger& ledger) {
  if (const std::vector<PortRef>& ports = dossier.of_switches.may_be_split; !ports.empty()) {
    ledger.add_gap(
        {Clause::cable_rates},
        fmt::format("Many adapters run on two lanes, and others of their chip on four: {}. Give "
                    "ports.link_gbps in the spec, or take a survey, which reads what they support.",
                    ports_words(dossier, ports)));
  }
  const Surveys& surveys = dossier.options.surveys;
  if (surveys.empty()) return;
  ledger.add({{Clause::surveyed}});
  for (const auto& survey : surveys) {
    if (!survey->cut_short.empty())
      ledger.add_gap({Clause::surveyed},
                     fmt::format("A survey is not whole: {}. Take it again.", printable(survey->cut_short)));
  }
  if (surveys.back()->baseline)
    ledger.add_gap({Clause::surveyed},
                   "The sweep has no closing survey. Take one, and analyse both files together.");
  if (const std::vector<PortRef>& ports = dossier.of_switches.saturated; !ports.empty()) {
    ledger.add_gap(
        {Clause::switch_errors},
        fmt::format("Counters at their maximum hide new errors at {}. Clear them (perfquery -R), and "
                    "survey again.",
                    ports_words(dossier, ports)));
  }
  if (const std::size_t cables = dossier.of_switches.unread_cables; cables > 0) {
    ledger.add_gap(
        {Clause::switch_errors},
        fmt::format("The counters of {} could not be read. Check the routes to their switches, and "
                    "survey again.",
                    counted(cables, "cable")));
  }
}

SwitchSummary summarize_switches(const Dossier& dossier, const Entries& entries) {
  SwitchSummary summary;
  if (!dossier.view || !dossier.view->has_cables()) return summary;
  const switches::View& view = *dossier.view;
  const Fabric& fabric = view.fabric;
  std::map<CableId, std::size_t> finding_of_cable;
  std::map<NodeId, std::size_t> finding_of_switch;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    for (const Component& part : entries[index].parts) {
      if (!part.addresses.empty()) continue;
      if (part.kind == FindingKind::link) finding_of_cable.emplace(part.id, index);
      if (part.kind == FindingKind::network_switch) finding_of_switch.emplace(part.id, index);
      const bool of_ports = part.kind == FindingKind::port || part.kind == FindingKind::miscabled ||
                            part.kind == FindingKind::host;
      for (const EndpointId id : part.ports) {
        const PortRef at = dossier.map->switch_port(id);
        if (at.known() && of_ports) finding_of_cable.emplace(cable_of(fabric.port(at).out), index);
        if (at.known() && part.kind == FindingKind::group) finding_of_switch.emplace(at.node, index);
      }
    }
  }
  const auto finding_of = [](const auto& findings, auto key) {
    return findings.contains(key) ? std::optional(findings.at(key)) : std::nullopt;
  };
  for (NodeId node = 0; node < fabric.nodes.size(); ++node) {
    if (!fabric.is_switch(node)) continue;
    SwitchSummary::Switch& own = summary.switches.emplace_back(
        SwitchSummary::Switch{fabric.describe(node), view.tiers[node], finding_of(finding_of_switch, node)});
    for (PortRef at{node, 1}; at.port < fabric.nodes[node].ports.size(); ++at.port) {
      const PortRef peer = fabric.peer(at);
      if (!peer.known() || fabric.nodes[peer.node].kind == NodeKind::aggregation_node) continue;
      const CableId id = cable_of(fabric.port(at).out);
      const Cable& cable = fabric.cables[id];
      const FabricNode& far = fabric.nodes[peer.node];
      own.cables.push_back(
          {at.port,
           fmt::format("{} port {}", far.name.empty() ? format_guid(far.guid) : short_switch_name(far.name),
                       peer.port),
           !view.is_linked(id) ? "no link"
           : cable.lanes > 0   ? fmt::format("{}x {}", cable.lanes, cable.speed)
                               : "",
           finding_of(finding_of_cable, id)});
    }
  }
  return summary;
}

}  // namespace fabscope::verdict

namespace fabscope {

MemoryRun surveyed_run(const AnalysisOptions& options) {
  MemoryRun run;
  RunInfo& info = run.run_info;
  info.origin = options.surveys.back()->origin;
  info.started_utc = options.surveys.back()->taken_utc;
  info.settings.plan.tests.clear();
  const Fabric fabric = switches::View(options.fabric.get(), options.planned.get(), options.surveys).fabric;
  std::set<std::string> names;
  for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
    const FabricNode& node = fabric.nodes[id];
    for (PortRef at{id, 1}; node.kind == NodeKind::adapter && at.port < node.ports.size(); ++at.port) {
      const FabricPort& port = fabric.port(at);
      if (port.out == no_link) continue;
      const Cable& cable = fabric.cables[cable_of(port.out)];
      Endpoint& endpoint =
          info.endpoints.emplace_back(Endpoint{.host = node.host,
                                               .device = node.device.empty() ? "hca0" : node.device,
                                               .port = at.port,
                                               .guid = port.guid,
                                               .node_guid = node.guid,
                                               .rail = 0,
                                               .link_layer = LinkLayer::infiniband,
                                               .rate_gbps = cable.rate_gbps(),
                                               .lanes = cable.lanes,
                                               .speed_name = cable.speed,
                                               .lid = static_cast<std::uint16_t>(port.lid)});
      if (node.host.empty() || !names.insert(endpoint.name()).second) endpoint.host = format_guid(node.guid);
    }
  }
  return run;
}

}  // namespace fabscope
