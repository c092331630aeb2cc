#include "port_details.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "pci_tree.hpp"

namespace fabscope {
namespace {

struct LaneSpeed {
  std::string_view name;
  double data_gbps;
  double ethernet_gbps;  // Ethernet ports report the nearest InfiniBand code
};

// Entry n has the code 2^n.
constexpr std::array<LaneSpeed, 9> lane_speeds{{{"SDR", 2, 2.5},
                                                {"DDR", 4, 5},
                                                {"QDR", 8, 10},
                                                {"FDR10", 10, 10},
                                                {"FDR", 14.0625 * 64 / 66, 14},
                                                {"EDR", 25, 25},
                                                {"HDR", 50, 50},
                                                {"NDR", 100, 100},
                                                {"XDR", 200, 200}}};

bool is_ipoib_of(const NetInterface& interface, const Endpoint& port) {
  constexpr std::size_t ipoib_address_bytes = 20;  // flags and queue pair, then the port's GID
  return interface.hardware_address.size() == ipoib_address_bytes &&
         big_endian_number(&interface.hardware_address[12]) == port.guid;
}

std::string find_interface(const Endpoint& port, const std::string& folder, const Network& network) {
  std::string parent = sysfs::read_text(folder + "/parent");  // rxe
  if (!parent.empty()) return parent;
  for (const NetInterface& interface : network.interfaces) {
    if (is_ipoib_of(interface, port)) return interface.name;  // sorted, so ib0 comes before ib0.8001
  }
  for (const GidEntry& gid : port.gids) {
    if (!gid.interface.empty()) return network.base_of(gid.interface);
  }
  for (const std::string& name : sysfs::list(folder + "/device/net")) {
    const auto number = sysfs::read_unsigned(fmt::format("{}/device/net/{}/dev_port", folder, name));
    if (number.value_or(0) + 1 == port.port) return name;
  }
  if (port.link_layer != LinkLayer::iwarp || port.gids.empty()) return "";
  for (const NetInterface& interface : network.interfaces) {
    const auto& mac = interface.hardware_address;  // an iWARP port's GID starts with it
    if (mac.size() == 6 && std::equal(mac.begin(), mac.end(), port.gids.front().value.begin())) {
      return interface.name;
    }
  }
  return "";
}

void add_addresses(Endpoint& port, const Network& network) {
  if (port.interface.empty()) return;
  for (const NetInterface& interface : network.interfaces) {
    const auto stack = network.stack_under(interface.name);
    const bool own = std::count(stack.begin(), stack.end(), port.interface) > 0;
    if (!own && !is_ipoib_of(interface, port)) continue;
    // A VLAN or IPoIB interface that is down keeps its addresses, and they lead nowhere.
    if (!interface.up && port.state == PortState::active && interface.name != port.interface) continue;
    port.addresses.insert(port.addresses.end(), interface.addresses.begin(), interface.addresses.end());
    port.management = port.management || interface.management;
  }
}

void describe_gids(Endpoint& port, const Network& network) {
  for (GidEntry& gid : port.gids) {
    const NetInterface* interface = network.find(gid.interface);
    if (interface == nullptr) continue;
    gid.vlan = interface->vlan;
    for (const IpAddress& address : interface->addresses) {
      if (address.value == gid.value) gid.prefix_bits = address.prefix_bits;
    }
  }
  if (const auto preferred = preferred_gid(port, {})) port.gid = format_address(preferred->value);
}

void identify_driver(Endpoint& port, const std::string& folder) {
  port.driver = sysfs::driver_of(folder + "/device");
  const bool has_parent = sysfs::exists(folder + "/parent");
  const bool is_virtual =
      sysfs::exists(folder) && !sysfs::exists(folder + "/device") && port.board_id.empty();
  if (port.device.starts_with("siw") || (port.link_layer == LinkLayer::iwarp && (has_parent || is_virtual))) {
    port.driver = "siw";
  } else if (port.device.starts_with("rxe") || (port.link_layer == LinkLayer::roce && has_parent)) {
    port.driver = "rxe";
  } else if (port.device.starts_with("efa")) {
    port.driver = "efa";
  } else if (port.device.starts_with("hfi1")) {
    port.driver = "hfi1";
  }
  port.software = port.software || port.driver == "siw" || port.driver == "rxe";
}

std::vector<BondMember> members_of(const std::string& bond, const Network& network) {
  std::vector<BondMember> members;
  for (const std::string& name : split(sysfs::read_text(network.folder(bond) + "/bonding/slaves"), ' ')) {
    const NetInterface* member = network.find(name);
    if (member != nullptr) members.push_back({name, member->up, member->up ? network.speed_gbps(name) : 0});
  }
  return members;
}

void exclude_if_undrivable(Endpoint& port) {
  if (port.driver == "efa") {
    port.link_layer = LinkLayer::unknown;
    port.excluded_because = "an AWS EFA device, which has no RC queue pairs";
  } else if (port.link_layer == LinkLayer::unknown) {
    port.excluded_because = "neither InfiniBand, RoCE nor iWARP";
  }
}

}  // namespace

PortState port_state_from_code(unsigned code) {
  switch (code) {
    case 2:
      return PortState::init;
    case 3:
      return PortState::armed;
    case 4:
    case 5:  // active, and recovering from an error
      return PortState::active;
    default:
      return PortState::down;
  }
}

std::string physical_state_from_code(unsigned code) {
  constexpr std::array names{
      "",       "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery",
      "PhyTest"};
  return code < names.size() ? names[code] : "";
}

void set_link_rate(Endpoint& port, std::uint32_t lanes, unsigned speed_code) {
  for (std::size_t index = 0; index < lane_speeds.size(); ++index) {
    if (speed_code != 1U << index) continue;
    const bool infiniband = port.link_layer == LinkLayer::infiniband;
    port.rate_gbps = lanes * (infiniband ? lane_speeds[index].data_gbps : lane_speeds[index].ethernet_gbps);
    port.lanes = infiniband ? lanes : 0;
    port.speed_name = infiniband ? lane_speeds[index].name : "";
  }
}

void set_link_rate(Endpoint& port, const std::string& sysfs_rate) {
  if (sysfs_rate.empty()) return;
  port.rate_gbps = sysfs::leading_number(sysfs_rate);
  const std::size_t open = sysfs_rate.find('(');
  if (open == std::string::npos || port.link_layer != LinkLayer::infiniband) return;
  const auto words = split(sysfs_rate.substr(open + 1, sysfs_rate.find(')') - open - 1), ' ');
  const auto lanes = static_cast<std::uint32_t>(std::abs(sysfs::leading_number(words.front())));
  const std::string speed = words.size() > 1 ? words[1] : "SDR";
  for (std::size_t index = 0; index < lane_speeds.size(); ++index) {
    if (lane_speeds[index].name == speed) set_link_rate(port, lanes, 1U << index);
  }
}

std::uint64_t big_endian_number(const std::uint8_t* eight_bytes) {
  std::uint64_t number = 0;
  for (int byte = 0; byte < 8; ++byte) number = number << 8 | eight_bytes[byte];
  return number;
}

bool is_empty_gid(const AddressBytes& value) {
  return value == AddressBytes{} || value == AddressBytes{0xfe, 0x80};
}

void complete_port(Endpoint& port, const Network& network) {
  const std::string folder = network.sysfs_root + "/class/infiniband/" + port.device;
  port.board_id = sysfs::read_text(folder + "/board_id");
  port.software = !sysfs::exists(folder);  // a provider that the kernel does not know
  identify_driver(port, folder);
  exclude_if_undrivable(port);
  while (!port.pkeys.empty() && port.pkeys.back() == 0) port.pkeys.pop_back();

  const bool infiniband = port.link_layer == LinkLayer::infiniband;
  if (infiniband && !port.gids.empty()) port.guid = big_endian_number(&port.gids.front().value[8]);
  if (port.guid == 0 && port.node_guid != 0) port.guid = port.node_guid + port.port - 1;

  port.interface = find_interface(port, folder, network);
  add_addresses(port, network);
  describe_gids(port, network);

  const bool rides_interface = port.driver == "rxe" || port.driver == "siw";
  read_pci_details(port, rides_interface ? network.device_folder(port.interface) : folder + "/device");
  const double interface_gbps = infiniband ? 0 : network.speed_gbps(port.interface);
  if (interface_gbps > 0 || rides_interface) port.rate_gbps = interface_gbps;
  if (!infiniband && !port.software) port.bond_members = members_of(port.interface, network);
  if (port.state == PortState::down) {  // reports a rate all the same
    port.rate_gbps = 0;
    port.lanes = 0;
    port.speed_name.clear();
  }
}

}  // namespace fabscope
