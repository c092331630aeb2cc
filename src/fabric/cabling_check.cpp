#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/host_check.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "listing.hpp"
#include "plan_names.hpp"
#include "port_finder.hpp"

namespace fabscope {
namespace {

// "7" and "swp7", or "Eth1/1" and "Ethernet1/1".
bool is_respelled(std::string_view planned, std::string_view label) {
  const auto numbers = [](std::string_view text) {
    return lower_case(text.substr(std::min(text.find_first_of("0123456789"), text.size())));
  };
  return !numbers(label).empty() && numbers(planned) == numbers(label);
}

class CablingCheck {
 public:
  CablingCheck(const CablingPlan& plan, const Fabric& fabric, std::span<const Endpoint> endpoints)
      : plan_(plan), fabric_(fabric), finder_(fabric) {
    for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
      if (!fabric.is_switch(id)) continue;
      for (const std::string& key : switch_keys(fabric.nodes[id])) switches_[key].push_back(id);
    }
    for (const Endpoint& endpoint : endpoints) {
      measured_hosts_.insert(host_key(endpoint.host));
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
      for (const std::string* name : {&cable.switch_name, &cable.host}) {
        const std::vector<NodeId>& named = switches_named(*name);
        if (named.size() == 1) planned_switches_.insert(named.front());
      }
      switch_column_.insert(switch_key(cable.switch_name));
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

  [[nodiscard]] const std::vector<NodeId>& switches_named(const std::string& name) const {
    static const std::vector<NodeId> none;
    const auto found = switches_.find(switch_key(name));
    return found == switches_.end() ? none : found->second;
  }

  // A switch that the fabric lacks is known by how the plan uses it.
  [[nodiscard]] bool starts_at_switch(const PlannedCable& cable) const {
    if (measured_hosts_.contains(host_key(cable.host)) || !finder_.ports_of(cable.host).empty()) return false;
    return !switches_named(cable.host).empty() || switch_column_.contains(switch_key(cable.host)) ||
           (cable.device == cable.own_port && is_switch_port_label(cable.device)) ||
           (cable.device.empty() && cable.port > most_adapter_ports);
  }

  void check(const PlannedCable& cable) {
    if (starts_at_switch(cable)) return check_between_switches(cable);
    const auto measured = measured_.find(&cable);
    const bool is_measured = measured != measured_.end() && measured->second != nullptr;
    const Endpoint endpoint = is_measured
                                  ? *measured->second
                                  : Endpoint{.host = cable.host, .device = cable.device, .port = cable.port};
    if (fabric_.format == FabricFormat::lldp) return check_by_lldp(cable, endpoint, is_measured);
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
    const std::vector<NodeId>& named = switches_named(cable.switch_name);
    if (named.empty() && !planned_switches_.contains(actual.node)) {
      return doubt("cables to a switch that the topology file does not name", cable.switch_name);
    }
    const bool right_switch = std::find(named.begin(), named.end(), actual.node) != named.end();
    ++compared_;
    if (right_switch && is_port_named(fabric_, actual, cable.switch_port)) return;
    if (right_switch && fabric_.format != FabricFormat::lldp && !port_of_label(cable.switch_port))
      return doubt("switch ports that are no number", cable.switch_port);
    if (right_switch && is_respelled(cable.switch_port, fabric_.port(actual).label))
      return doubt("switch ports that LLDP spells otherwise (their numbers are right)", cable.switch_port);
    const PortRef occupant = fabric_.peer(port_named(cable.switch_name, cable.switch_port));
    report(HostCheck::cable_misplaced, name,
           fmt::format("It is cabled to {}; line {} of the plan has {}.", fabric_.describe(actual),
                       cable.line, cable.whereabouts()),
           fmt::format("Move its cable from {} to {}{}, or correct the plan.", fabric_.describe(actual),
                       cable.whereabouts(),
                       occupant.known() ? ", which now holds " + fabric_.describe(occupant.node) : ""));
  }

  // The fabric has no adapter of this name, so what sits on the planned port decides.
  void check_absent(const PlannedCable& cable, const Endpoint& endpoint) {
    const PortRef planned = port_named(cable.switch_name, cable.switch_port);
    if (!planned.known()) return doubt("cables with neither end in the topology file", endpoint.name());
    const PortRef occupant = fabric_.peer(planned);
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
    report_absent(cable, endpoint, occupant);
  }

  // A neighbour's silence proves little: an adapter's firmware may keep the frames to itself.
  void check_by_lldp(const PlannedCable& cable, const Endpoint& endpoint, bool is_measured) {
    std::vector<PortRef> ports = finder_.by_interface({.host = cable.host, .device = cable.device});
    const bool of_member = std::ranges::any_of(endpoint.bond_members, [&](const BondMember& member) {
      return lower_case(member.interface) == lower_case(cable.device);
    });
    if (ports.empty() && !of_member) ports = finder_.by_interface(endpoint);
    if (ports.empty() && interfaces_of(endpoint).empty() && finder_.ports_of(cable.host).size() == 1)
      ports = finder_.ports_of(cable.host);
    const PortRef planned = port_named(cable.switch_name, cable.switch_port);
    const PortRef occupant = fabric_.peer(planned);
    if (!ports.empty()) {
      // A row for a whole bond is right if it has one member's place.
      const bool is_member = std::ranges::count(ports, occupant) > 0;
      return check_place(cable, endpoint.name(), is_member ? planned : fabric_.peer(ports.front()));
    }
    if (endpoint.state != PortState::active) return doubt("ports that are down", endpoint.name());
    if (occupant.known() && host_key(fabric_.nodes[occupant.node].host) == host_key(cable.host) &&
        !is_measured) {
      ++compared_;
      return doubt("devices that the topology file names otherwise (their host is right)", endpoint.name());
    }
    const bool shown_absent = !is_measured && !finder_.ports_of(cable.host).empty() &&
                              switches_named(cable.switch_name).size() == 1;
    if (!occupant.known() && !shown_absent) return doubt("ports without an LLDP neighbour", endpoint.name());
    report_absent(cable, endpoint, occupant);
  }

  void check_between_switches(const PlannedCable& cable) {
    const std::string row = cable.host + (cable.own_port.empty() ? "" : " port " + cable.own_port);
    if (fabric_.format == FabricFormat::lldp)
      return doubt("cables between switches, which hosts' LLDP does not show", row);
    const std::vector<NodeId>& starts = switches_named(cable.host);
    const std::vector<NodeId>& targets = switches_named(cable.switch_name);
    if (starts.size() > 1 || targets.size() > 1)
      return doubt("cables of switches that share their name", row);
    if (!port_of_label(cable.switch_port)) return doubt("switch ports that are no number", cable.switch_port);
    if (!cable.own_port.empty() && !port_of_label(cable.own_port))
      return doubt("switch ports that are no number", cable.own_port);
    const PortRef own = port_named(cable.host, cable.own_port);
    const PortRef far = port_named(cable.switch_name, cable.switch_port);
    if (!own.known() && !far.known()) return doubt("cables with neither end in the topology file", row);
    const PortRef reached = fabric_.peer(far.known() ? far : own);
    // The end that the fabric lacks may be there under another name.
    if ((starts.empty() || targets.empty()) && reached.known() && fabric_.is_switch(reached.node) &&
        !planned_switches_.contains(reached.node))
      return doubt("cables to a switch that the topology file does not name",
                   starts.empty() ? cable.host : cable.switch_name);
    ++compared_;
    if (far.known() && !starts.empty() && reached.node == starts.front() && (!own.known() || reached == own))
      return;
    report_between_switches(cable, own, far);
  }

  void report_between_switches(const PlannedCable& cable, PortRef own, PortRef far) {
    struct PlannedEnd {
      std::pair<std::uint64_t, std::uint32_t> rank;
      std::string subject;
      std::string words;
    };
    std::vector<PlannedEnd> ends;
    std::vector<std::string> found;
    const auto add_end = [&](PortRef at, const std::string& name, const std::string& label) {
      if (!at.known()) {
        ends.push_back({{UINT64_MAX, 0},
                        label.empty() ? name : name + ':' + label,
                        label.empty() ? name : name + " port " + label});
        if (switches_named(name).empty()) found.push_back(name + " is missing");
        return;
      }
      const PortRef peer = fabric_.peer(at);
      ends.push_back({{fabric_.nodes[at.node].guid, at.port},
                      fmt::format("{}:{}", fabric_.switch_subject(at.node), at.port),
                      fabric_.describe(at)});
      found.push_back(ends.back().words +
                      (peer.known() ? " leads to " + fabric_.describe(peer) : " has no link"));
    };
    add_end(own, cable.host, cable.own_port);
    add_end(far, cable.switch_name, cable.switch_port);
    if (ends[1].rank < ends[0].rank) std::swap(ends[0], ends[1]);
    // A plan may list a cable from both its ends.
    if (!reported_.emplace(ends[0].subject, ends[1].subject).second) return;
    const bool absent = !fabric_.peer(own).known() && !fabric_.peer(far).known();
    const std::string between = ends[0].words + " and " + ends[1].words;
    result_.findings.push_back(identified(
        {.kind = FindingKind::link,
         .symptom = absent ? Symptom::dead : Symptom::config,
         .subjects = {ends[0].subject, ends[1].subject},
         .evidence = fmt::format("Line {} of the plan has this cable, but in the topology file {}.",
                                 cable.line, join(found, ", and ")),
         .advice = fmt::format("{} between {}{}, or correct the plan.",
                               absent ? "Reseat, replace or lay the cable" : "Move the cable to run", between,
                               cable.location.empty() ? "" : " (" + cable.location + ")"),
         .check = std::string(name_of(absent ? HostCheck::cable_absent : HostCheck::cable_misplaced)),
         .place = ends[0].words + " - " + ends[1].words}));
  }

  void report_absent(const PlannedCable& cable, const Endpoint& endpoint, PortRef occupant) {
    ++compared_;
    report(HostCheck::cable_absent, endpoint.name(),
           fmt::format("Line {} of the plan has it on {}, but in the topology file that port {}.", cable.line,
                       cable.whereabouts(),
                       occupant.known() ? "leads to " + fabric_.describe(occupant.node) : "has no link"),
           fmt::format("Connect it to {}, or correct the plan.", cable.whereabouts()));
  }

  // Not known() unless the name is one switch's. LLDP knows only the ports that hosts saw.
  [[nodiscard]] PortRef port_named(const std::string& switch_name, const std::string& label) const {
    const std::vector<NodeId>& named = switches_named(switch_name);
    if (named.size() != 1) return {};
    if (fabric_.format != FabricFormat::lldp) {
      const std::optional<std::uint64_t> port = port_of_label(label);
      return port ? PortRef{.node = named.front(), .port = static_cast<std::uint32_t>(*port)} : PortRef{};
    }
    PortRef respelled;
    for (PortRef at{.node = named.front(), .port = 1}; at.port < fabric_.nodes[at.node].ports.size();
         ++at.port) {
      if (is_port_named(fabric_, at, label)) return at;
      if (is_respelled(label, fabric_.port(at).label)) respelled = at;
    }
    return respelled;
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
  std::unordered_set<std::string> switch_column_;
  std::unordered_set<std::string> measured_hosts_;
  std::set<std::pair<std::string, std::string>> reported_;  // cables between switches
  std::unordered_map<const PlannedCable*, const Endpoint*> measured_;
  std::map<std::string, std::vector<std::string>> doubts_;
  std::size_t compared_ = 0;
  Assessment result_;
};

}  // namespace

Assessment compare_cabling(const CablingPlan& plan, const Fabric& fabric,
                           std::span<const Endpoint> endpoints) {
  const bool has_ports = fabric.format == FabricFormat::ibnetdiscover || fabric.format == FabricFormat::lldp;
  if (!has_ports || plan.cables.empty()) {
    return {
        .notes = {
            "The cabling plan was not compared: that takes ibnetdiscover's output or LLDP's as --topology."}};
  }
  return CablingCheck(plan, fabric, endpoints).run();
}

}  // namespace fabscope
