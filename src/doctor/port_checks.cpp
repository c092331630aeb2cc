#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "checks.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/inventory/tally.hpp"

namespace fabscope {
namespace {

using PortList = std::vector<const Endpoint*>;

Problem why_down(const Endpoint& port) {
  if (port.link_layer != LinkLayer::infiniband) {
    const std::string interface = port.interface.empty() ? "INTERFACE" : shell_quoted(port.interface);
    return {
        HostCheck::port_down, "the port is down: its interface is switched off or has no carrier.",
        fmt::format("Run `ip link set {0} up`; if `ethtool {0}` then shows no link, check the cable and the "
                    "switch port.",
                    interface)};
  }
  if (port.physical_state == "LinkUp") {
    const bool has_guid = port.guid != 0 && !port.gids.empty();
    return {
        has_guid ? HostCheck::port_not_active : HostCheck::no_guid,
        has_guid ? "the port is down though its link is up, as a virtual function is that no subnet manager "
                   "serves."
                 : "the port is down though its link is up, and its GUID is 0: a virtual function that was "
                   "given none.",
        fmt::format(
            "On the hypervisor, {}`ip link set INTERFACE vf N state auto`, and bind the function again. The "
            "subnet manager must support virtualization (`virt_enabled 2`).",
            has_guid
                ? "run "
                : "give it a GUID with `ip link set INTERFACE vf N node_guid GUID port_guid GUID`, run ")};
  }
  if (port.physical_state == "Disabled") {
    return {
        HostCheck::port_down, "the port is down (Disabled): it was switched off, or has no usable cable.",
        "Check the cable with `mlxlink -m -d DEVICE`, and enable the port with `ibportstate -C DEVICE -D 0 "
        "PORT enable`."};
  }
  const bool polling = port.physical_state == "Polling";
  return {
      HostCheck::port_down,
      fmt::format("the port is down{}: {}",
                  port.physical_state.empty() ? "" : " (" + port.physical_state + ")",
                  polling ? "nothing answers at the other end of the cable." : "the link does not train."),
      "Reseat or replace the cable, and check that the switch port is powered and enabled (`iblinkinfo`)."};
}

Problem why_not_active(const Endpoint& port) {
  if (port.state == PortState::down) return why_down(port);
  if (port.link_layer != LinkLayer::infiniband) {
    return {HostCheck::port_not_active, "the port has a link but is not active.",
            "Check its interface with `ip link`, and the kernel log."};
  }
  if (port.state == PortState::init && port.lid == 0) {
    return {
        HostCheck::no_subnet_manager,
        "the port is in INIT with LID 0: it has a link, but no subnet manager has reached it.",
        "Start a subnet manager on this fabric (`systemctl start opensm`, or on a switch); `sminfo` shows "
        "whether one runs."};
  }
  return {HostCheck::port_not_active,
          fmt::format("the port is in {}: the subnet manager has not finished setting it up.",
                      port.state == PortState::init ? "INIT" : "ARMED"),
          "Check with `sminfo` that the subnet manager still runs, and read its log."};
}

void check_states(const PortList& rail, ProblemList& problems) {
  const auto is_active = [](const Endpoint* port) { return port->state == PortState::active; };
  const bool whole_rail = rail.size() > 1 && std::none_of(rail.begin(), rail.end(), is_active);
  for (const Endpoint* port : rail) {
    if (is_active(port) || port->state == PortState::missing) continue;
    Problem problem = why_not_active(*port);
    problem.symptom = Symptom::dead;
    if (whole_rail) problem.seen += fmt::format(" No port of rail {} is active.", port->rail);
    if (port->state == PortState::down && (whole_rail || rail.size() == 1)) {
      problem.advice += " If it is unused on purpose, name the other ports with --device.";
    }
    problems.add(*port, problem, whole_rail ? FindingKind::rail : FindingKind::port);
  }
}

void check_port_counts(const Examination& exam, ProblemList& problems) {
  std::set<std::string> explained;  // check_devices() says why a host has no port at all
  for (const ExaminedHost& host : exam.hosts) {
    if (host.ports.empty() && capabilities_of(exam.settings.transport).rdma)
      explained.insert(host.facts->host);
  }
  for (const Endpoint& port : exam.rails.endpoints) {
    if (port.state == PortState::missing && !explained.contains(port.host)) {
      problems.add(
          port,
          {HostCheck::port_missing,
           "the port count differs: other hosts have this port, and here it is missing.",
           "Compare `lspci` and the kernel log with a good host's, and reseat the adapter. If the hosts "
           "differ on purpose, say so with --rail-map HOSTS/PORT=none.",
           Symptom::dead});
    }
    const bool on_partial_rail =
        port.rail != no_rail && 2 * exam.by_rail[port.rail].size() < exam.hosts.size();
    if (on_partial_rail || port.excluded_because == lone_port_reason) {
      problems.add(
          port,
          {.check = HostCheck::extra_port,
           .seen = "the port count differs: most hosts have no port to match this one.",
           .advice = "If the others should have one, look for it there with `lspci`. If the hosts differ "
                     "on purpose, choose ports with --device or --rail-map.",
           .harmful = !exam.settings.ports_named});
    }
  }
}

double link_gbps(const Endpoint& port) { return port.rate_gbps; }

std::string link_words(const Endpoint& port) {
  const std::string rate = format_gbps(port.rate_gbps);
  return port.lanes == 0 ? rate : fmt::format("{} ({}X {})", rate, port.lanes, port.speed_name);
}

// Why a port is below a peer.
enum class Gap : std::uint8_t {
  none,
  odd_port,     // below its model on its rail
  whole_rail,   // its rail is below the same model on other rails
  many_alike,   // as odd_port, but too many are like it for an accident
  other_model,  // only another model on its rail does better
};

struct Shortfall {
  Gap gap = Gap::none;
  const Endpoint* better = nullptr;
};

std::string model_of(const Endpoint& port) {
  return fmt::format("{} {} {} {}", name_of(port.link_layer), port.driver, port.board_id, port.fabric);
}

// What a port is held to: the best that a quarter of its peers reach. Half of them may be degraded, and one
// that is better than the rest proves nothing.
class Standards {
 public:
  Standards(const PortList& ports, double (*measure)(const Endpoint&)) : measure_(measure) {
    PortList best_first = ports;
    std::erase_if(best_first, [&](const Endpoint* port) { return measure(*port) <= 0; });
    std::stable_sort(best_first.begin(), best_first.end(), [&](const Endpoint* left, const Endpoint* right) {
      return measure(*left) > measure(*right);
    });
    for (const Endpoint* port : best_first) {
      const std::string model = model_of(*port);
      by_rail_[port->rail].push_back(port);
      by_model_[model].push_back(port);
      Type& type = by_type_[{port->rail, model}];
      type.ports.push_back(port);
      type.values.add(measure(*port));
    }
  }

  [[nodiscard]] Shortfall shortfall_of(const Endpoint& port) const {
    const double own = measure_(port);
    if (own <= 0) return {};
    const std::string model = model_of(port);
    const Type& type = by_type_.at({port.rail, model});
    const Endpoint* of_type = example_of(type.ports);
    const Endpoint* of_model = example_of(by_model_.at(model));
    const Endpoint* of_rail = example_of(by_rail_.at(port.rail));
    if (measure_(*of_type) > own) {
      // Splitter cables look like this. Only the spec can tell, so the verdict decides.
      const std::size_t alike = type.values.count(own);
      return {alike >= 4 && alike * 4 >= type.ports.size() ? Gap::many_alike : Gap::odd_port, of_type};
    }
    if (!port.board_id.empty() && measure_(*of_model) > own) return {Gap::whole_rail, of_model};
    return measure_(*of_rail) > own ? Shortfall{Gap::other_model, of_rail} : Shortfall{};
  }

 private:
  struct Type {
    PortList ports;
    Tally<double> values;
  };

  static const Endpoint* example_of(const PortList& best_first) {
    return best_first[(best_first.size() - 1) / 4];
  }

  double (*measure_)(const Endpoint&);
  std::map<std::int32_t, PortList> by_rail_;
  std::map<std::string, PortList> by_model_;
  std::map<std::pair<std::int32_t, std::string>, Type> by_type_;
};

// sysfs does not tell a port's top speed, but it tells the chip.
std::pair<double, const char*> fastest_lane_of(const Endpoint& port, const DeviceFacts* device) {
  if (port.speed_name == "FDR10") return {14.0625 * 64 / 66, "FDR"};  // only adapters for FDR have it
  const std::string model = device == nullptr ? "" : device->model;
  if (model == "MT4115" || model == "MT4119" || model == "MT4121") return {25, "EDR"};
  if (model == "MT4123") return {50, "HDR"};
  if (model == "MT4129") return {100, "NDR"};
  if (model == "MT4131") return {200, "XDR"};
  return {0, ""};
}

void check_link(const Endpoint& port, const Shortfall& shortfall, const DeviceFacts* device,
                ProblemList& problems) {
  const char* advice =
      "Reseat or replace the cable, and compare the switch port's speed and width with its neighbours' "
      "(`iblinkinfo`, `mlxlink` or `ethtool`).";
  const auto [fastest_gbps, fastest_name] = fastest_lane_of(port, device);
  const auto [gap, better] = shortfall;
  if (gap == Gap::odd_port || gap == Gap::whole_rail) {
    problems.add(port, {HostCheck::link_rate,
                        fmt::format("the link runs at {}, below its peers' {}: it trained down.",
                                    link_words(port), link_words(*better)),
                        advice, Symptom::slow, true, port.rate_gbps, better->rate_gbps});
  } else if (port.lanes == 1) {
    problems.add(
        port, {HostCheck::link_rate,
               fmt::format("the link runs at {}, on one lane: the others failed to train.", link_words(port)),
               advice, Symptom::slow, true, port.rate_gbps});
  } else if (better != nullptr) {
    problems.note(
        port, HostCheck::mixed_link_rates,
        fmt::format("the link runs at {}, below its peers' {}. {}.", link_words(port), link_words(*better),
                    gap == Gap::other_model
                        ? "It is another model of adapter"
                        : "Many ports do; if that is the design, declare their rate in the spec"));
  } else if (port.lanes > 0 && port.rate_gbps < port.lanes * fastest_gbps) {
    problems.note(
        port, HostCheck::link_below_chip,
        fmt::format("the link runs at {}, and the adapter's chip can do {}. That is right if the card, "
                    "cables or switches are the slower kind.",
                    link_words(port), fastest_name));
  }
}

std::string carried_words(const Endpoint& port, double gbps) {
  const bool limits = is_pcie_bound(port) && gbps <= pcie_path_gbps(port);
  return fmt::format("That carries about {}{}.", format_gbps(gbps), limits ? ", less than the link" : "");
}

// Returns whether any link up to the root trained below what its ends can do.
bool check_training(const Endpoint& port, bool odd, ProblemList& problems) {
  bool low = false;
  for (const PcieLink& link : pcie_path(port)) {
    if (trained_gbps(link) >= design_gbps(link)) continue;
    low = true;
    const bool own = link.address == port.card();
    // Where the slot is hidden, it may be the weaker end.
    const bool certain = port.pcie_slot_width > 0;
    problems.add(
        port,
        {HostCheck::pcie_link,
         fmt::format("{} runs at {}, below the {} that {} can do. {}",
                     own ? "PCIe" : fmt::format("the PCIe link above the switch {}", link.address),
                     pcie_words(link.speed_gts, link.width), pcie_words(link.best_speed_gts, link.best_width),
                     certain ? "both ends" : "the adapter", carried_words(port, trained_gbps(link))),
         fmt::format("Reseat {}, and check the slot's width and generation in the BIOS (`lspci -vv` shows "
                     "LnkCap and LnkSta).",
                     own ? "the adapter and its riser" : "the switch's board and its cables"),
         Symptom::slow, certain || odd || is_pcie_bound(port), trained_gbps(link), design_gbps(link)});
  }
  return low;
}

void check_slot(const Endpoint& port, const Shortfall& shortfall, ProblemList& problems) {
  const bool odd = shortfall.gap == Gap::odd_port;
  if (check_training(port, odd, problems)) return;
  const PcieLink own = narrowest_pcie_link(port);
  const std::string words = pcie_words(own.speed_gts, own.width);
  // A slot that is seen to be built so is the design, unless it is the odd one among its like.
  if (odd ||
      (shortfall.better != nullptr && shortfall.gap != Gap::other_model && port.pcie_slot_width == 0)) {
    const PcieLink usual = narrowest_pcie_link(*shortfall.better);
    problems.add(
        port, {HostCheck::pcie_link,
               fmt::format("PCIe runs at {}, below its peers' {}. {}", words,
                           pcie_words(usual.speed_gts, usual.width), carried_words(port, trained_gbps(own))),
               "Compare the adapter's slot, and its width and generation in the BIOS, with a good host's.",
               Symptom::slow, odd || is_pcie_bound(port), trained_gbps(own), trained_gbps(usual)});
  } else if (is_pcie_bound(port)) {
    problems.note(
        port, HostCheck::pcie_limit,
        fmt::format(
            "the way to host memory is {} by design. It carries about {} of the link's {}, and no more is "
            "expected.",
            words, format_gbps(trained_gbps(own)), format_gbps(queue_pair_link_gbps(port))));
  }
}

void check_speeds(const Examination& exam, ProblemList& problems) {
  PortList ports;
  std::map<const Endpoint*, const DeviceFacts*> devices;
  std::map<std::string, std::set<std::string>> hosts_by_model;
  for (const ExaminedHost& host : exam.hosts) {
    for (const Endpoint* port : host.active_rail_ports()) {
      if (port->software) continue;
      ports.push_back(port);
      devices[port] = host.device_of(*port);
      hosts_by_model[model_of(*port)].insert(port->host);
    }
  }
  const auto chip_of = [&](const Endpoint* port) {
    const DeviceFacts* device = devices.at(port);
    return device == nullptr ? "" : device->model;
  };
  const Standards links(ports, link_gbps);
  const Standards slots(ports, pcie_path_gbps);
  for (const Endpoint* port : ports) {
    Shortfall link = links.shortfall_of(*port);
    // Another board with its peers' chip, in one host only, is a replacement and no kind of host.
    if (link.gap == Gap::other_model && hosts_by_model.at(model_of(*port)).size() == 1 &&
        !chip_of(port).empty() && chip_of(port) == chip_of(link.better)) {
      link.gap = Gap::odd_port;
    }
    check_link(*port, link, devices.at(port), problems);
    check_slot(*port, slots.shortfall_of(*port), problems);
  }
}

// Reports ports whose `value` is not the usual one; of equally usual ones, the greatest counts as right.
void check_alike(HostCheck check, const PortList& ports,
                 const std::function<std::string(const Endpoint&)>& value, const char* what,
                 const char* advice, ProblemList& problems) {
  std::vector<std::string> values;
  for (const Endpoint* port : ports) values.push_back(value(*port));
  std::erase(values, "");
  std::sort(values.rbegin(), values.rend(), natural_less);
  Tally<std::string> tally;
  for (const std::string& one : values) tally.add(one);
  const std::string usual = tally.usual();
  for (const Endpoint* port : ports) {
    const std::string own = value(*port);
    if (own.empty() || own == usual) continue;
    problems.add(*port, {check, fmt::format("{} is {}, where its peers have {}.", what, own, usual), advice});
  }
}

void check_settings_alike(const Examination& exam, ProblemList& problems) {
  std::map<std::string, PortList> by_model;
  std::map<std::int32_t, PortList> active_by_rail;
  for (const PortList& rail : exam.by_rail) {
    for (const Endpoint* port : rail) {
      if (port->state == PortState::missing) continue;
      if (!port->software) by_model[port->driver + ' ' + port->board_id].push_back(port);
      // A host alone has only its own other ports for peers.
      if (port->state == PortState::active)
        active_by_rail[exam.hosts.size() > 1 ? port->rail : 0].push_back(port);
    }
    check_alike(
        HostCheck::link_layer, rail,
        [](const Endpoint& port) { return std::string(name_of(port.link_layer)); }, "the link layer",
        "Set the port's type (`mlxconfig -d DEVICE set LINK_TYPE_P1=IB` or `ETH`) and reboot.", problems);
  }
  for (const auto& [model, ports] : by_model) {
    check_alike(
        HostCheck::firmware, ports, [](const Endpoint& port) { return port.firmware; }, "the firmware",
        "Flash one version on all adapters of a model (`mlxfwmanager`, or the vendor's tool) and reboot.",
        problems);
  }
  for (const auto& [rail, ports] : active_by_rail) {
    check_alike(
        HostCheck::mtu, ports,
        [](const Endpoint& port) { return port.mtu_bytes == 0 ? "" : std::to_string(port.mtu_bytes); },
        "the MTU",
        "Set one MTU everywhere: on Ethernet `ip link set INTERFACE mtu 4200` or more gives RoCE 4096; on "
        "InfiniBand, check the switch port and the subnet manager.",
        problems);
  }
}

}  // namespace

void check_ports(const Examination& exam, ProblemList& problems) {
  for (const PortList& rail : exam.by_rail) check_states(rail, problems);
  check_port_counts(exam, problems);
  check_speeds(exam, problems);
  check_settings_alike(exam, problems);
}

}  // namespace fabscope
