#include <unistd.h>

#include <algorithm>
#include <climits>

#include "fabscope/core/text.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/path.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "pci_tree.hpp"
#include "port_details.hpp"

namespace fabscope {
namespace {

// The EUI-64 of a MAC address, or the port GUID that ends an IPoIB address.
std::uint64_t interface_guid(const std::vector<std::uint8_t>& address) {
  if (address.size() >= 8) return big_endian_number(&address[address.size() - 8]);
  if (address.size() != 6 || std::count(address.begin(), address.end(), 0) == 6) return 0;
  const std::array<std::uint8_t, 8> bytes{static_cast<std::uint8_t>(address[0] ^ 2),
                                          address[1],
                                          address[2],
                                          0xff,
                                          0xfe,
                                          address[3],
                                          address[4],
                                          address[5]};
  return big_endian_number(bytes.data());
}

Endpoint interface_endpoint(const std::string& host, const Network& network, const NetInterface& base) {
  Endpoint port{.host = host, .device = base.name, .link_layer = LinkLayer::tcp, .interface = base.name};
  port.guid = port.node_guid = interface_guid(base.hardware_address);
  port.rate_gbps = network.speed_gbps(base.name);
  port.mtu_bytes = sysfs::read_unsigned(network.folder(base.name) + "/mtu").value_or(0);
  const std::string device_folder = network.device_folder(base.name);
  port.driver = network.is_host_only(base.name) ? virtual_interface_driver : sysfs::driver_of(device_folder);
  read_pci_details(port, device_folder);
  for (const NetInterface& interface : network.interfaces) {
    if (!interface.up || network.base_of(interface.name) != base.name) continue;
    port.addresses.insert(port.addresses.end(), interface.addresses.begin(), interface.addresses.end());
    port.management = port.management || interface.management;
  }
  return port;
}

}  // namespace

std::string local_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size() - 1) != 0 || name[0] == '\0') return "localhost";
  std::string full = name.data();
  const bool is_address = full.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? full : split(full, '.').front();
}

std::vector<Endpoint> discover_interfaces(const std::string& host, const std::string& sysfs_root) {
  const Network network = read_live_network(sysfs_root);
  std::vector<Endpoint> ports;
  for (const NetInterface& interface : network.interfaces) {
    if (!interface.up || network.base_of(interface.name) != interface.name) continue;
    Endpoint port = interface_endpoint(host, network, interface);
    if (preferred_address(port, {})) ports.push_back(std::move(port));
  }
  return ports;
}

}  // namespace fabscope
