#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>

#include "checks.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/inventory/tally.hpp"

namespace fabscope {
namespace {

using PortList = std::vector<const Endpoint*>;

Complaint why_down(const Endpoint& port) {
  if (port.link_layer != LinkLayer::infiniband) {
    const std::string interface = port.interface.empty() ? "INTERFACE" : shell_quoted(port.interface);
    return {
        "the port is down: its interface is switched off or has no carrier.",
        fmt::format("Run `ip link set {0} up`; if `ethtool {0}` then shows no link, check the cable and the "
                    "switch port.",
                    interface)};
  }
  if (port.physical_state == "Disabled") {
    return {
        "the port is down (Disabled): it was switched off, or has no usable cable.",
        "Check the cable with `mlxlink -m -d DEVICE`, and enable the port with `ibportstate -C DEVICE -D 0 "
        "PORT enable`."};
  }
  const bool polling = port.physical_state == "Polling";
  return {
      fmt::format("the port is down{}: {}",
                  port.physical_state.empty() ? "" : " (" + port.physical_state + ")",
                  polling ? "nothing answers at the other end of the cable." : "the link does not train."),
      "Reseat or replace the cable, and check that the switch port is powered and enabled (`iblinkinfo`)."};
}

Complaint why_not_active(const Endpoint& port) {
  if (port.state == PortState::down) return why_down(port);
  if (port.link_layer != LinkLayer::infiniband) {
    return {"the port has a link but is not active.",
            "Check its interface with `ip link`, and the kernel log."};
  }
  if (port.state == PortState::init && port.lid == 0) {
    return {
        "the port is in INIT with LID 0: it has a link, but no subnet manager has reached it.",
        "Start a subnet manager on this fabric (`systemctl start opensm`, or on a switch); `sminfo` shows "
        "whether one runs."};
  }
  return {fmt::format("the port is in {}: the subnet manager has not finished setting it up.",
                      port.state == PortState::init ? "INIT" : "ARMED"),
          "Check with `sminfo` that the subnet manager still runs, and read its log."};
}

void check_states(const PortList& rail, CaseBook& book) {
  const auto is_active = [](const Endpoint* port) { return port->state == PortState::active; };
  const bool whole_rail = rail.size() > 1 && std::none_of(rail.begin(), rail.end(), is_active);
  for (const Endpoint* port : rail) {
    if (is_active(port) || port->state == PortState::missing) continue;
    Complaint complaint = why_not_active(*port);
    complaint.symptom = Symptom::dead;
    if (whole_rail) complaint.seen += fmt::format(" No port of rail {} is active.", port->rail);
    if (port->state == PortState::down && (whole_rail || rail.size() == 1)) {
      complaint.advice += " If it is unused on purpose, name the other ports with --device.";
    }
    book.add(*port, complaint, whole_rail ? FindingKind::rail : FindingKind::port);
  }
}

void check_port_counts(const Examination& exam, CaseBook& book) {
  std::set<std::string> explained;  // check_devices() says why a host has no port at all
  for (const ExaminedHost& host : exam.hosts) {
    if (host.ports.empty() && exam.settings.transport != Transport::tcp) explained.insert(host.facts->host);
  }
  for (const Endpoint& port : exam.rails.endpoints) {
    if (port.state == PortState::missing && !explained.contains(port.host)) {
      book.add(port,
               {"the port count differs: other hosts have this port, and here it is missing.",
                "Compare `lspci` and the kernel log with a good host's, and reseat the adapter. If the hosts "
                "differ on purpose, say so with --rail-map HOSTS/PORT=none.",
                Symptom::dead});
    }
    const bool on_partial_rail =
        port.rail != no_rail && 2 * exam.by_rail[port.rail].size() < exam.hosts.size();
    if (on_partial_rail || port.excluded_because == lone_port_reason) {
      book.add(
          port,
          {.seen = "the port count differs: most hosts have no port to match this one.",
           .advice = "If the others should have one, look for it there with `lspci`. If the hosts differ "
                     "on purpose, choose ports with --device or --rail-map.",
           .harmful = !exam.settings.ports_named});
    }
  }
}

// Usable bandwidth, after line coding and about 10% of packet overhead.
double pcie_gbps(double speed_gts, std::uint32_t width) {
  return speed_gts * width * (speed_gts < 8 ? 0.8 : 128.0 / 130) * 0.9;
}
double slot_gbps(const Endpoint& port) { return pcie_gbps(port.pcie_speed_gts, port.pcie_width); }
double link_gbps(const Endpoint& port) { return port.rate_gbps; }

std::string link_words(const Endpoint& port) {
  const std::string rate = format_gbps(port.rate_gbps);
  return port.lanes == 0 ? rate : fmt::format("{} ({}X {})", rate, port.lanes, port.speed_name);
}
std::string slot_words(double speed_gts, std::uint32_t width) {
  return fmt::format("{:g} GT/s x{}", speed_gts, width);
}

// What a port is held to: the best that a quarter of the ports on its rail, or of its model, reach. Half of
// them may be degraded, and one that is better than the rest proves nothing.
class Standards {
 public:
  Standards(const PortList& ports, double (*measure)(const Endpoint&)) : measure_(measure) {
    std::map<std::string, PortList> groups;
    for (const Endpoint* port : ports) {
      if (measure(*port) <= 0) continue;
      for (const std::string& group : groups_of(*port)) groups[group].push_back(port);
    }
    for (auto& [group, members] : groups) {
      std::stable_sort(members.begin(), members.end(), [&](const Endpoint* left, const Endpoint* right) {
        return measure(*left) > measure(*right);
      });
      examples_[group] = members[(members.size() - 1) / 4];
    }
  }

  // A peer that does better, or null.
  [[nodiscard]] const Endpoint* better_peer(const Endpoint& port) const {
    if (measure_(port) <= 0) return nullptr;
    for (const std::string& group : groups_of(port)) {
      const Endpoint* example = examples_.at(group);
      if (measure_(*example) > measure_(port)) return example;
    }
    return nullptr;
  }

 private:
  static std::vector<std::string> groups_of(const Endpoint& port) {
    std::vector<std::string> groups{fmt::format("rail {}", port.rail)};
    if (!port.board_id.empty())
      groups.push_back(fmt::format("{} {}", name_of(port.link_layer), port.board_id));
    return groups;
  }

  double (*measure_)(const Endpoint&);
  std::map<std::string, const Endpoint*> examples_;
};

// sysfs does not tell a port's top speed, but it tells the chip.
std::pair<double, const char*> fastest_lane_of(const DeviceFacts* device) {
  const std::string model = device == nullptr ? "" : device->model;
  if (model == "MT4115" || model == "MT4119" || model == "MT4121") return {25, "EDR"};
  if (model == "MT4123") return {50, "HDR"};
  if (model == "MT4129") return {100, "NDR"};
  if (model == "MT4131") return {200, "XDR"};
  return {0, ""};
}

void check_link(const Endpoint& port, const Endpoint* better, const DeviceFacts* device, CaseBook& book) {
  const char* advice =
      "Reseat or replace the cable, and compare the switch port's speed and width with its neighbours' "
      "(`iblinkinfo`, `mlxlink` or `ethtool`).";
  const auto [fastest_gbps, fastest_name] = fastest_lane_of(device);
  if (better != nullptr) {
    book.add(port, {fmt::format("the link runs at {}, below its peers' {}: it trained down.",
                                link_words(port), link_words(*better)),
                    advice, Symptom::slow});
  } else if (port.lanes == 1) {
    book.add(port,
             {fmt::format("the link runs at {}, on one lane: the others failed to train.", link_words(port)),
              advice, Symptom::slow});
  } else if (port.lanes > 0 && port.rate_gbps < port.lanes * fastest_gbps) {
    book.note(port,
              fmt::format("the link runs at {}, and the adapter's chip can do {}. That is right if the card, "
                          "cables or switches are the slower kind.",
                          link_words(port), fastest_name));
  }
}

void check_slot(const Endpoint& port, const Endpoint* better, CaseBook& book) {
  const bool below_own = slot_gbps(port) < pcie_gbps(port.pcie_max_speed_gts, port.pcie_max_width);
  if (slot_gbps(port) <= 0 || (better == nullptr && !below_own)) return;
  const bool limits_link = slot_gbps(port) < port.rate_gbps;
  const std::string standard =
      better != nullptr ? "its peers' " + slot_words(better->pcie_speed_gts, better->pcie_width)
                        : "its own maximum of " + slot_words(port.pcie_max_speed_gts, port.pcie_max_width);
  book.add(port, {fmt::format("PCIe runs at {}, below {}. That carries about {}, {}.",
                              slot_words(port.pcie_speed_gts, port.pcie_width), standard,
                              format_gbps(slot_gbps(port)),
                              limits_link ? "less than the link" : "enough for the link"),
                  "Reseat the adapter and its riser, and check the slot's width and generation in the BIOS "
                  "(`lspci -vv` shows LnkCap and LnkSta).",
                  Symptom::slow, better != nullptr || limits_link});
}

void check_speeds(const Examination& exam, CaseBook& book) {
  PortList ports;
  std::vector<const DeviceFacts*> devices;
  for (const ExaminedHost& host : exam.hosts) {
    for (const Endpoint* port : host.active_rail_ports()) {
      if (port->software) continue;
      ports.push_back(port);
      devices.push_back(host.device_of(*port));
    }
  }
  const Standards links(ports, link_gbps);
  const Standards slots(ports, slot_gbps);
  for (std::size_t index = 0; index < ports.size(); ++index) {
    check_link(*ports[index], links.better_peer(*ports[index]), devices[index], book);
    check_slot(*ports[index], slots.better_peer(*ports[index]), book);
  }
}

// Complains of ports whose `value` is not the usual one; of equally usual ones, the greatest counts as right.
void check_alike(const PortList& ports, const std::function<std::string(const Endpoint&)>& value,
                 const char* what, const char* advice, CaseBook& book) {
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
    book.add(*port, {fmt::format("{} is {}, where its peers have {}.", what, own, usual), advice});
  }
}

void check_settings_alike(const Examination& exam, CaseBook& book) {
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
        rail, [](const Endpoint& port) { return std::string(name_of(port.link_layer)); }, "the link layer",
        "Set the port's type (`mlxconfig -d DEVICE set LINK_TYPE_P1=IB` or `ETH`) and reboot.", book);
  }
  for (const auto& [model, ports] : by_model) {
    check_alike(
        ports, [](const Endpoint& port) { return port.firmware; }, "the firmware",
        "Flash one version on all adapters of a model (`mlxfwmanager`, or the vendor's tool) and reboot.",
        book);
  }
  for (const auto& [rail, ports] : active_by_rail) {
    check_alike(
        ports, [](const Endpoint& port) { return port.mtu_bytes == 0 ? "" : std::to_string(port.mtu_bytes); },
        "the MTU",
        "Set one MTU everywhere: on Ethernet `ip link set INTERFACE mtu 4200` or more gives RoCE 4096; on "
        "InfiniBand, check the switch port and the subnet manager.",
        book);
  }
}

}  // namespace

void check_ports(const Examination& exam, CaseBook& book) {
  for (const PortList& rail : exam.by_rail) check_states(rail, book);
  check_port_counts(exam, book);
  check_speeds(exam, book);
  check_settings_alike(exam, book);
}

}  // namespace fabscope
