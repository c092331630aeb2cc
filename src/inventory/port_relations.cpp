// What one host's ports are to each other: functions of one port, halves of one card, or parts of the board.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/host.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "port_details.hpp"

namespace fabscope {
namespace {

// No adapter has more cables.
constexpr std::size_t most_ports_of_a_device = 4;

bool is_physical(const Endpoint& port) {
  return !port.software && port.physical_function.empty() && port.pcie_width > 0;
}

// In switchdev mode the physical function is a switch, with a port for each representor and no GID table.
void exclude_switch_functions(std::vector<Endpoint>& ports) {
  std::map<std::string, std::size_t> port_counts;
  std::set<std::string> devices_with_gids;
  std::set<std::string> functions_with_gids;
  for (const Endpoint& port : ports) {
    ++port_counts[port.device];
    if (port.gids.empty() || port.software) continue;
    devices_with_gids.insert(port.device);
    functions_with_gids.insert({port.pci_address, port.physical_function});
  }
  functions_with_gids.erase("");
  for (Endpoint& port : ports) {
    if (port.link_layer != LinkLayer::roce || port.software || devices_with_gids.contains(port.device))
      continue;
    if (functions_with_gids.contains(port.pci_address) || port_counts[port.device] > most_ports_of_a_device) {
      port.excluded_because = switchdev_reason;
      port.rate_gbps = 0;  // a representor has no cable
    }
  }
}

// One function measures each port: the physical one, else the first virtual one that is active.
void exclude_virtual_functions(std::vector<Endpoint>& ports) {
  std::vector<Endpoint*> functions;
  for (Endpoint& port : ports) {
    if (!port.software && port.excluded_because.empty()) functions.push_back(&port);
  }
  std::ranges::stable_sort(functions, {}, [](const Endpoint* port) {
    return std::pair(!port->physical_function.empty(), port->state != PortState::active);
  });
  std::set<std::string> measured;
  for (Endpoint* port : functions) {
    if (!measured.insert(cable_key(*port)).second && !port->physical_function.empty())
      port->excluded_because = virtual_function_reason;
  }
}

// A card that sits in two slots (Socket Direct) has one system image, and in each slot a function for each
// cable.
void join_split_cards(std::vector<Endpoint>& ports, const std::string& sysfs_root) {
  std::map<std::string, std::vector<Endpoint*>> by_cable;
  for (Endpoint& port : ports) {
    if (!is_physical(port)) continue;
    const std::string image =
        sysfs::read_text(fmt::format("{}/class/infiniband/{}/sys_image_guid", sysfs_root, port.device));
    if (image.find_first_not_of("0:") == std::string::npos) continue;
    by_cable[fmt::format("{} {} {}", image, port.pci_address.substr(port.card().size()), port.port)]
        .push_back(&port);
  }
  for (const auto& [cable, halves] : by_cable) {
    const std::string first = std::ranges::min(halves, {}, &Endpoint::pci_address)->pci_address;
    if (halves.size() != 2 || halves[0]->card() == halves[1]->card()) continue;
    for (Endpoint& port : ports) {
      const auto is_its_half = [&](const Endpoint* half) {
        return half == &port || (half->pci_address == port.physical_function && half->port == port.port);
      };
      if (std::ranges::any_of(halves, is_its_half)) port.cable_function = first;
    }
  }
}

// The bridge to a GPU board's NVSwitches has four InfiniBand functions. No adapter has more than two cables
// for InfiniBand.
void mark_internal_ports(std::vector<Endpoint>& ports) {
  constexpr std::size_t bridge_functions = 4;
  const auto counts = [](const Endpoint& port) {
    return is_physical(port) && port.link_layer == LinkLayer::infiniband;
  };
  std::map<std::string, std::set<std::string>> functions_by_card;
  for (const Endpoint& port : ports) {
    if (counts(port)) functions_by_card[port.card()].insert(port.pci_address);
  }
  for (Endpoint& port : ports)
    port.internal = counts(port) && functions_by_card[port.card()].size() >= bridge_functions;
}

}  // namespace

void relate_ports(std::vector<Endpoint>& ports, const std::string& sysfs_root) {
  exclude_switch_functions(ports);
  exclude_virtual_functions(ports);
  join_split_cards(ports, sysfs_root);
  mark_internal_ports(ports);
}

}  // namespace fabscope
