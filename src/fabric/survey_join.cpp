#include "survey_join.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>
#include <unordered_map>

#include "fabscope/core/text.hpp"
#include "listing.hpp"

namespace fabscope {
namespace {

// Finds another file's ports. Tools name an adapter by its node's GUID or by its port's, and some files
// have only one of those, or neither.
class PortMatcher {
 public:
  explicit PortMatcher(const Fabric& fabric) : fabric_(fabric) {
    for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
      const FabricNode& node = fabric.nodes[id];
      std::set<std::uint64_t> guids{node.guid};
      for (const FabricPort& port : node.ports) guids.insert(port.guid);
      guids.erase(0);
      for (const std::uint64_t guid : guids) by_guid_.emplace(guid, id);
      for (std::uint32_t port = 1; !fabric.is_switch(id) && port < node.ports.size(); ++port) {
        const bool lacks_guid = node.guid == node.ports[port].guid;
        if (node.ports[port].out != no_link && lacks_guid) by_name_[{node.name, port}].push_back(id);
      }
    }
  }

  [[nodiscard]] NodeId find(const FabricNode& node, std::uint32_t port) const {
    NodeId found = no_node;
    const auto [first, end] = by_guid_.equal_range(node.guid);
    for (auto entry = first; entry != end; ++entry) {
      // A switch and the aggregation node within it can share a GUID.
      if (found == no_node || fabric_.nodes[entry->second].kind == node.kind) found = entry->second;
    }
    if (found != no_node || node.kind == NodeKind::network_switch) return found;
    const auto named = by_name_.find({node.name, port});
    return named != by_name_.end() && named->second.size() == 1 ? named->second.front() : no_node;
  }

 private:
  const Fabric& fabric_;
  std::unordered_multimap<std::uint64_t, NodeId> by_guid_;
  std::map<std::pair<std::string, std::uint32_t>, std::vector<NodeId>> by_name_;
};

void add_port_readings(const SurveyedPort& more, SurveyedPort& port) {
  // A link that either file saw in trouble stays so.
  if (more.state != LinkState::unknown &&
      (port.state == LinkState::unknown || port.state == LinkState::active)) {
    port.state = more.state;
    port.physical_state = more.physical_state;
  }
  if (more.fec != Fec::unknown) port.fec = more.fec;
  port.raw_ber = std::fmax(port.raw_ber, more.raw_ber);
  port.effective_ber = std::fmax(port.effective_ber, more.effective_ber);
  port.symbol_ber = std::fmax(port.symbol_ber, more.symbol_ber);
  for (std::size_t counter = 0; counter < switch_counter_count; ++counter)
    port.counts[counter] = std::fmax(port.counts[counter], more.counts[counter]);
}

// ibqueryerrors may have been asked for some nodes only.
void check_reach(const std::string& name, std::uint64_t nodes_checked, Survey& survey) {
  const std::size_t switches = survey.fabric.count(NodeKind::network_switch);
  const std::string reach = fmt::format("{} covers {}, and the cabling has {}", name,
                                        counted(nodes_checked, "node"), counted(switches, "switch"));
  if (nodes_checked < switches) add_gap(survey, reach);
  if (nodes_checked == switches)
    survey.fabric.notes.push_back(reach + ": the adapters' counters are not in it");
}

}  // namespace

bool overlap(const Listing& one, const Listing& other) {
  return (one.has_errors && other.has_errors) || (one.has_traffic && other.has_traffic) ||
         (one.has_ber && other.has_ber);
}

Listing cabling_of(const Listing& listing) {
  Listing cabling{.survey = {.fabric = listing.survey.fabric, .ports = listing.survey.ports}};
  cabling.survey.fabric.notes.clear();
  for (SurveyedPort& port : cabling.survey.ports) port.counts.fill(unread);
  return cabling;
}

void join_readings(const std::string& name, const Listing& readings, Listing& listing) {
  const Survey& more = readings.survey;
  Survey& survey = listing.survey;
  Fabric& fabric = survey.fabric;
  const bool has_cables = !fabric.cables.empty();
  if (has_cables && readings.nodes_checked) check_reach(printable(name), *readings.nodes_checked, survey);
  const PortMatcher matcher(fabric);
  PortList ports(std::move(survey.ports));
  std::map<NodeId, NodeId> added;
  for (const SurveyedPort& port : more.ports) {
    const FabricNode& node = more.fabric.nodes[port.at.node];
    NodeId id = matcher.find(node, port.at.port);
    if (id == no_node) {
      const auto [entry, is_new] = added.emplace(port.at.node, fabric.nodes.size());
      if (is_new) fabric.nodes.push_back(node);
      id = entry->second;
    }
    if (port.at.port >= fabric.nodes[id].ports.size()) fabric.nodes[id].ports.resize(port.at.port + 1);
    add_port_readings(port, ports[{.node = id, .port = port.at.port}]);
  }
  survey.ports = ports.take();
  fabric.notes.insert(fabric.notes.end(), more.fabric.notes.begin(), more.fabric.notes.end());
  if (has_cables && !added.empty()) {
    fabric.notes.push_back(fmt::format("{}: the cabling lacks {} of its nodes, such as {}", printable(name),
                                       added.size(), printable(fabric.describe(added.begin()->second))));
  }
  add_gap(survey, more.cut_short);
  survey.lists_only_errors = survey.lists_only_errors || more.lists_only_errors;
  if (survey.taken_utc.empty())
    std::tie(survey.taken_utc, survey.taken_seconds) = std::tie(more.taken_utc, more.taken_seconds);
  listing.has_errors = listing.has_errors || readings.has_errors;
  listing.has_traffic = listing.has_traffic || readings.has_traffic;
  listing.has_ber = listing.has_ber || readings.has_ber;
}

// Switches have the same GUID in every tool's output, and adapters do not.
bool have_same_cables(const Fabric& one, const Fabric& other) {
  const auto switch_ends = [](const Fabric& fabric) {
    std::set<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t, std::uint32_t, double>> ends;
    for (LinkId link = 0; link < fabric.link_count(); ++link) {
      const PortRef from = fabric.source(link);
      const PortRef to = fabric.target(link);
      if (!fabric.is_switch(from.node)) continue;
      ends.emplace(fabric.nodes[from.node].guid, from.port,
                   fabric.is_switch(to.node) ? fabric.nodes[to.node].guid : 0, to.port,
                   fabric.cables[cable_of(link)].rate_gbps());
    }
    return ends;
  };
  return switch_ends(one) == switch_ends(other);
}

}  // namespace fabscope
