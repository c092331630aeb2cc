#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/host_check.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "node_names.hpp"
#include "port_finder.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

// The number that ibnetdiscover gives a front-panel label. "17", "P17" and "IB1/17" are 17, and so are "9/1"
// and "1/9/1", the first of the two ports in cage 9.
std::optional<std::uint64_t> port_of_label(std::string_view label) {
  Scanner scanner(label.substr(std::min(label.find_first_of("0123456789"), label.size())));
  std::vector<std::uint64_t> parts;
  do {
    const std::optional<std::uint64_t> part = scanner.decimal();
    if (!part || *part == 0 || *part >= no_route) return std::nullopt;
    parts.push_back(*part);
  } while (scanner.take("/"));
  if (!scanner.take(".0")) scanner.take(",0");
  if (!scanner.rest().empty()) return std::nullopt;
  if (parts.size() > 1 && parts.front() == 1) parts.erase(parts.begin());
  if (parts.size() == 1) return parts[0];
  if (parts.size() == 2 && parts[1] <= 2) return 2 * (parts[0] - 1) + parts[1];
  return std::nullopt;
}

class CablingCheck {
 public:
  CablingCheck(const CablingPlan& plan, const Fabric& fabric, std::span<const Endpoint> endpoints)
      : plan_(plan), fabric_(fabric), finder_(fabric) {
    for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
      if (!fabric.is_switch(id)) continue;
      const FabricNode& node = fabric.nodes[id];
      const std::unordered_set<std::string> keys{format_guid(node.guid), lower_case(node.name),
                                                 lower_case(short_switch_name(node.name))};
      for (const std::string& key : keys) switches_[key].push_back(id);
    }
    for (const Endpoint& endpoint : endpoints) {
      const PlannedCable* cable = plan.find(endpoint);
      if (cable != nullptr && (endpoint.excluded_because.empty() || !cable->device.empty())) {
        // A row without a device stands for no port of a host that has several.
        const auto [entry, is_new] = measured_.emplace(cable, &endpoint);
        if (!is_new) entry->second = nullptr;
      }
      if (cable == nullptr && endpoint.excluded_because.empty())
        doubt("endpoints that the plan lacks", endpoint.name());
    }
    for (const PlannedCable& cable : plan.cables) {
      const std::vector<NodeId>& named = switches_named(cable);
      if (named.size() == 1) planned_switches_.insert(named.front());
    }
  }

  Assessment run() {
    for (const PlannedCable& cable : plan_.cables) check(cable);
    if (compared_ == 0) {
      const PlannedCable& first = plan_.cables.front();
      throw InputError(fmt::format(
          "no row of the cabling plan can be compared with the topology file, which names hosts or switches "
          "otherwise: line {} has {} on {}. Give switches by GUID, or a --node-name-map",
          first.line, excerpt(first.host), excerpt(first.switch_name)));
    }
    result_.notes.push_back(fmt::format("Compared {} of the cabling plan's {} with the topology file.",
                                        compared_, counted(plan_.cables.size(), "cable")));
    for (const auto& [cause, doubts] : doubts_) {
      result_.notes.push_back(
          fmt::format("Not compared, {}: {}, such as {}.", cause, doubts.size(), doubts.front()));
    }
    result_.verdict = result_.findings.empty() ? Verdict::pass : Verdict::fail;
    return std::move(result_);
  }

 private:
  void doubt(const std::string& cause, std::string example) { doubts_[cause].push_back(std::move(example)); }

  [[nodiscard]] const std::vector<NodeId>& switches_named(const PlannedCable& cable) const {
    static const std::vector<NodeId> none;
    const std::optional<std::uint64_t> guid = parse_node_guid(cable.switch_name);
    const auto found = switches_.find(guid ? format_guid(*guid) : lower_case(cable.switch_name));
    return found == switches_.end() ? none : found->second;
  }

  void check(const PlannedCable& cable) {
    const auto measured = measured_.find(&cable);
    const Endpoint endpoint = measured != measured_.end() && measured->second != nullptr
                                  ? *measured->second
                                  : Endpoint{.host = cable.host, .device = cable.device, .port = cable.port};
    PortRef adapter = finder_.by_guid(endpoint);
    if (!adapter.known())
      adapter = finder_.by_name(endpoint, plan_.rows_by_host.count(host_key(cable.host)) == 1);
    if (adapter.known()) {
      check_place(cable, endpoint.name(), fabric_.peer(adapter));
    } else if (endpoint.state != PortState::active) {
      doubt("ports that are down", endpoint.name());
    } else {
      check_absent(cable, endpoint);
    }
  }

  void check_place(const PlannedCable& cable, const std::string& name, PortRef actual) {
    const std::vector<NodeId>& named = switches_named(cable);
    if (named.empty() && !planned_switches_.contains(actual.node)) {
      return doubt("cables to a switch that the topology file does not name", cable.switch_name);
    }
    const bool right_switch = std::find(named.begin(), named.end(), actual.node) != named.end();
    const std::optional<std::uint64_t> port = port_of_label(cable.switch_port);
    ++compared_;
    if (right_switch && !port) return doubt("switch ports that are no number", cable.switch_port);
    if (right_switch && port == actual.port) return;
    const PortRef occupant = named.size() == 1 && port ? occupant_of(named.front(), *port) : PortRef{};
    report(HostCheck::cable_misplaced, name,
           fmt::format("It is cabled to {}; line {} of the plan has {}.", fabric_.describe(actual),
                       cable.line, cable.whereabouts()),
           fmt::format("Move its cable from {} to {}{}, or correct the plan.", fabric_.describe(actual),
                       cable.whereabouts(),
                       occupant.known() ? ", which now holds " + fabric_.describe(occupant.node) : ""));
  }

  // The fabric has no adapter of this name, so what sits on the planned port decides.
  void check_absent(const PlannedCable& cable, const Endpoint& endpoint) {
    const std::vector<NodeId>& named = switches_named(cable);
    const std::optional<std::uint64_t> port = port_of_label(cable.switch_port);
    if (named.size() != 1 || !port)
      return doubt("cables with neither end in the topology file", endpoint.name());
    const PortRef occupant = occupant_of(named.front(), *port);
    if (occupant.known() && fabric_.nodes[occupant.node].kind == NodeKind::adapter) {
      const FabricNode& node = fabric_.nodes[occupant.node];
      if (node.host.empty())
        return doubt("adapters without a host name in the topology file", endpoint.name());
      if (host_key(node.host) == host_key(cable.host) &&
          (is_placeholder_device(node.device) || cable.device.empty())) {
        ++compared_;
        return doubt("devices that the topology file names otherwise (their host is right)", endpoint.name());
      }
    }
    ++compared_;
    report(HostCheck::cable_absent, endpoint.name(),
           fmt::format("Line {} of the plan has it on {}, but in the topology file that port {}.", cable.line,
                       cable.whereabouts(),
                       occupant.known() ? "leads to " + fabric_.describe(occupant.node) : "has no link"),
           fmt::format("Connect it to {}, or correct the plan.", cable.whereabouts()));
  }

  [[nodiscard]] PortRef occupant_of(NodeId network_switch, std::uint64_t port) const {
    return fabric_.peer({.node = network_switch, .port = static_cast<std::uint32_t>(port)});
  }

  void report(HostCheck failed, const std::string& name, std::string evidence, std::string advice) {
    result_.findings.push_back(identified({.kind = FindingKind::miscabled,
                                           .symptom = Symptom::config,
                                           .subjects = {name},
                                           .evidence = std::move(evidence),
                                           .advice = std::move(advice),
                                           .check = std::string(name_of(failed))}));
  }

  const CablingPlan& plan_;
  const Fabric& fabric_;
  PortFinder finder_;
  std::unordered_map<std::string, std::vector<NodeId>> switches_;  // by GUID and by name
  std::unordered_set<NodeId> planned_switches_;
  std::unordered_map<const PlannedCable*, const Endpoint*> measured_;
  std::map<std::string, std::vector<std::string>> doubts_;
  std::size_t compared_ = 0;
  Assessment result_;
};

}  // namespace

Assessment compare_cabling(const CablingPlan& plan, const Fabric& fabric,
                           std::span<const Endpoint> endpoints) {
  if (fabric.format != FabricFormat::ibnetdiscover || plan.cables.empty()) {
    return {.notes = {"The cabling plan was not compared: that takes ibnetdiscover's output as --topology."}};
  }
  return CablingCheck(plan, fabric, endpoints).run();
}

}  // namespace fabscope
