#include "chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/files.hpp"

namespace fabscope::survey {
namespace {

void note_ports(Survey& survey, std::string_view what, const auto& holds) {
  const auto first = std::ranges::find_if(survey.ports, holds);
  if (first == survey.ports.end()) return;
  survey.fabric.notes.push_back(fmt::format("{} of {} could not be read; the first is {}", what,
                                            counted(std::ranges::count_if(survey.ports, holds), "port"),
                                            survey.fabric.describe(first->at)));
}

}  // namespace

bool ChartedNode::has_whole_table() const {
  return top_lid && std::find(blocks_read.begin(), blocks_read.end(), false) == blocks_read.end();
}

std::optional<NodeId> Chart::find(const NodeInfo& info) const {
  const auto known = ids_.find({info.kind == NodeKind::network_switch, info.guid});
  return known == ids_.end() ? std::nullopt : std::optional(known->second);
}

std::optional<NodeId> Chart::add(const NodeInfo& info) {
  const bool is_switch = info.kind == NodeKind::network_switch;
  if (nodes_.size() == max_fabric_nodes || (is_switch && switch_count_ == max_fabric_switches)) {
    cut_short(fmt::format("it reached the limit of {} switches or {} nodes", max_fabric_switches,
                          max_fabric_nodes));
    return std::nullopt;
  }
  switch_count_ += is_switch ? 1 : 0;
  const NodeId id = nodes_.size();
  ids_[{is_switch, info.guid}] = id;
  nodes_.push_back({.info = info, .ports = std::vector<ChartedPort>(info.port_count + 1)});
  // An adapter has only the ports up to the highest that is found, as from ibnetdiscover.
  fabric.nodes.push_back({.kind = info.kind,
                          .guid = info.guid,
                          .ports = std::vector<FabricPort>(is_switch ? info.port_count + 1 : 1),
                          .device_id = info.device_id});
  if (is_switch) fabric.nodes[id].ports[0].guid = info.port_guid;
  return id;
}

void Chart::set_fec(PortRef at, Fec fec) {
  for (const PortRef end : {at, fabric.peer(at)}) {
    if (end.known() && (*this)[end].surveyed.fec == Fec::unknown) (*this)[end].surveyed.fec = fec;
  }
}

void Chart::cut_short(const std::string& reason) {
  if (std::ranges::find(reasons_, reason) == reasons_.end()) reasons_.push_back(reason);
}

void Chart::finish_port(PortRef at, Survey& survey) {
  const ChartedPort& charted = (*this)[at];
  const LinkId link = fabric.port(at).out;
  if (!charted.info && link == no_link) return;
  SurveyedPort& port = survey.ports.emplace_back(charted.surveyed);
  port.at = at;
  if (!charted.info) return;
  port.state = charted.info->state;
  port.physical_state = physical_state_name(charted.info->physical_state);
  // Silence behind a mute switch says nothing of its neighbour.
  port.unanswered = charted.probe_lost && charted.info->up() && link == no_link && !nodes_[at.node].mute;

  const LinkValues<std::uint32_t> lanes = lanes_of(*charted.info);
  LinkValues<std::string> speeds;
  if (const std::optional<PortInfo>& address = (*this)[address_of(at)].info)
    speeds = speeds_of(*charted.info, address->capabilities, charted.nvidia.value_or(NvidiaPortInfo{}));
  if (speeds.active == "QDR" && charted.info->up() && nodes_[at.node].info.nvidia && !charted.nvidia)
    speeds.active.clear();
  port.enabled_lanes = lanes.enabled;
  port.supported_lanes = lanes.supported;
  port.enabled_speed = speeds.enabled;
  port.supported_speed = speeds.supported;
  if (link == no_link || !charted.info->up()) return;
  Cable& cable = fabric.cables[cable_of(link)];
  if (cable.lanes == 0) cable.lanes = lanes.active;
  if (cable.speed.empty()) cable.speed = speeds.active;
}

void Chart::finish_switches(Survey& survey) {
  std::size_t routing_statically = 0;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    const ChartedNode& node = nodes_[id];
    if (!fabric.is_switch(id)) continue;
    if (node.mute) survey.mute_switches.push_back(id);
    // What is missing from a table would pass for holes in the routes.
    if (!node.has_whole_table()) fabric.nodes[id].forwarding.clear();
    if (node.adaptive_routing == true) fabric.adaptive_routing = AdaptiveRouting::on;
    routing_statically += node.adaptive_routing == false ? 1 : 0;
  }
  if (switch_count_ > 0 && routing_statically == switch_count_)
    fabric.adaptive_routing = AdaptiveRouting::off;
}

Survey Chart::finish() && {
  Survey survey;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    for (std::uint32_t number = 1; number < fabric.nodes[id].ports.size(); ++number)
      finish_port({id, number}, survey);
  }
  finish_switches(survey);
  if (!conflicts_.empty()) {
    const auto [from, to] = conflicts_.front();
    cut_short(
        fmt::format("{} leads to port {} of the node {}, which does not fit what else was seen ({} in all): "
                    "two nodes have one GUID, or cables were moved meanwhile",
                    fabric.describe(from), to.port, format_guid(fabric.nodes[to.node].guid),
                    counted(conflicts_.size(), "such port")));
  }
  survey.cut_short = join(reasons_, "; ");
  survey.fabric = std::move(fabric);
  note_ports(survey, "the state", [](const SurveyedPort& port) { return port.state == LinkState::unknown; });
  note_ports(survey, "the counters", [](const SurveyedPort& port) {
    return port.state == LinkState::active &&
           (std::isnan(port[SwitchCounter::symbol_error]) || std::isnan(port[SwitchCounter::port_xmit_data]));
  });
  return survey;
}

}  // namespace fabscope::survey
