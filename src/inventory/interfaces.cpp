#include "fabscope/inventory/interfaces.hpp"

#include <ifaddrs.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

// sysfs does not hold a VLAN's id, so a captured tree has only the name to go by: eth1.3 or vlan3.
std::int32_t vlan_from_name(const std::string& name) {
  const std::string digits = name.substr(name.find_last_not_of("0123456789") + 1);
  return digits.empty() ? -1 : static_cast<std::int32_t>(sysfs::leading_number(digits));
}

std::int32_t vlan_from_kernel(const std::string& name) {
  vlan_ioctl_args request{};
  request.cmd = GET_VLAN_VID_CMD;
  name.copy(request.device1, sizeof request.device1 - 1);
  const int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (handle < 0) return vlan_from_name(name);
  const bool known = ioctl(handle, SIOCGIFVLAN, &request) == 0;
  close(handle);
  return known ? request.u.VID : vlan_from_name(name);
}

NetInterface read_interface(const std::string& folder, const std::string& name) {
  NetInterface interface;
  interface.name = name;
  interface.up = sysfs::read_text(folder + "/operstate") == "up";
  interface.management = sysfs::exists(folder + '/' + captured_management_file);
  interface.ipoib = sysfs::read_unsigned(folder + "/type") == ARPHRD_INFINIBAND;
  if (interface.ipoib) interface.pkey = sysfs::read_unsigned(folder + "/pkey").value_or(0);
  if (sysfs::uevent_value(folder, "DEVTYPE") == "vlan") interface.vlan = vlan_from_name(name);
  for (const std::string& byte : split(sysfs::read_text(folder + "/address"), ':')) {
    if (!byte.empty()) interface.hardware_address.push_back(std::strtoul(byte.c_str(), nullptr, 16));
  }
  constexpr std::string_view lower = "lower_";
  for (const std::string& entry : sysfs::list(folder)) {
    if (entry.starts_with(lower)) interface.lowers.push_back(entry.substr(lower.size()));
  }
  return interface;
}

// IPv4 is mapped, with `filler` in the first ten bytes: 0 for an address, 0xff for a mask.
AddressBytes socket_address_bytes(const sockaddr* address, int family, std::uint8_t filler) {
  AddressBytes bytes{};
  if (family == AF_INET6) {
    std::memcpy(bytes.data(), &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, bytes.size());
  } else {
    bytes.fill(filler);
    bytes[10] = bytes[11] = 0xff;
    std::memcpy(&bytes[12], &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, 4);
  }
  return bytes;
}

void add_kernel_entry(Network& network, const ifaddrs& entry) {
  const std::string name = split(entry.ifa_name, ':').front();  // "eth0:1" is a label
  auto interface = std::find_if(network.interfaces.begin(), network.interfaces.end(),
                                [&](const NetInterface& known) { return known.name == name; });
  // A network namespace may still see the sysfs of its parent.
  if (interface == network.interfaces.end()) interface = network.interfaces.insert(interface, {.name = name});
  interface->up = (entry.ifa_flags & IFF_UP) != 0 && (entry.ifa_flags & IFF_RUNNING) != 0;
  interface->uses_arp = (entry.ifa_flags & IFF_NOARP) == 0;

  const int family = entry.ifa_addr == nullptr ? AF_UNSPEC : entry.ifa_addr->sa_family;
  if ((family != AF_INET && family != AF_INET6) || entry.ifa_netmask == nullptr) return;
  IpAddress address{.value = socket_address_bytes(entry.ifa_addr, family, 0),
                    .vlan = interface->vlan,
                    .interface = name,
                    .pkey = interface->pkey};
  for (const std::uint8_t byte : socket_address_bytes(entry.ifa_netmask, family, 0xff)) {
    address.prefix_bits += std::popcount(byte);
  }
  interface->addresses.push_back(address);
}

std::vector<std::string> blank_separated(std::string line) {
  std::replace(line.begin(), line.end(), '\t', ' ');
  auto words = split(line.substr(0, line.find('#')), ' ');
  std::erase(words, "");
  return words;
}

// Only /etc/hosts is asked: a name server could block, and would be asked by every rank at once.
std::vector<AddressBytes> host_name_addresses() {
  const std::string host = local_host_name();
  std::vector<AddressBytes> addresses;
  for (const std::string& line : split(sysfs::read_text("/etc/hosts"), '\n')) {
    if (line.find(host) == std::string::npos) continue;
    const auto words = blank_separated(line);
    const bool named = std::any_of(words.begin(), words.end(), [&](const std::string& word) {
      return word == host || word.starts_with(host + '.');
    });
    const auto address = named ? parse_address(words.front()) : std::nullopt;
    if (address) addresses.push_back(*address);
  }
  return addresses;
}

std::string default_route_interface() {
  // The columns are Iface, Destination, Gateway, Flags, RefCnt, Use, Metric, Mask; the best route is first.
  for (const std::string& line : split(sysfs::read_text("/proc/net/route"), '\n')) {
    const auto words = blank_separated(line);
    if (words.size() > 7 && words[1] == "00000000" && words[7] == "00000000") return words[0];
  }
  return "";
}

void mark_management(Network& network) {
  const auto named = host_name_addresses();
  std::string chosen;
  for (const NetInterface& interface : network.interfaces) {
    for (const IpAddress& address : interface.addresses) {
      if (interface.name != "lo" && std::count(named.begin(), named.end(), address.value) > 0) {
        chosen = interface.name;
      }
    }
  }
  if (chosen.empty()) chosen = default_route_interface();
  for (NetInterface& interface : network.interfaces) interface.management = interface.name == chosen;
}

}  // namespace

const NetInterface* Network::find(const std::string& name) const {
  const auto found = std::find_if(interfaces.begin(), interfaces.end(),
                                  [&](const NetInterface& interface) { return interface.name == name; });
  return found == interfaces.end() ? nullptr : &*found;
}

std::vector<std::string> Network::stack_under(const std::string& name) const {
  std::vector<std::string> stack{name};
  for (std::size_t next = 0; next < stack.size(); ++next) {
    const NetInterface* interface = find(stack[next]);
    if (interface == nullptr) continue;
    for (const std::string& lower : interface->lowers) {
      if (std::count(stack.begin(), stack.end(), lower) == 0) stack.push_back(lower);
    }
  }
  return stack;
}

std::string Network::base_of(const std::string& name) const {
  for (const std::string& layer : stack_under(name)) {
    const NetInterface* interface = find(layer);
    if (interface == nullptr || interface->vlan < 0) return layer;
  }
  return name;
}

std::string Network::device_folder(const std::string& name) const {
  for (const std::string& layer : stack_under(name)) {
    if (sysfs::exists(folder(layer) + "/device")) return folder(layer) + "/device";
  }
  return "";
}

bool Network::is_host_only(const std::string& name) const {
  const std::string type = sysfs::uevent_value(folder(name), "DEVTYPE");
  return device_folder(name).empty() && (type == "bridge" || type == "vxlan" || type == "wireguard" ||
                                         sysfs::exists(folder(name) + "/tun_flags"));
}

double Network::speed_gbps(const std::string& name) const {
  return std::max(0.0, sysfs::leading_number(sysfs::read_text(folder(name) + "/speed")) / 1000);
}

Network read_sysfs_network(const std::string& sysfs_root) {
  Network network{.sysfs_root = sysfs_root};
  for (const std::string& name : sysfs::list(sysfs_root + "/class/net")) {
    network.interfaces.push_back(read_interface(network.folder(name), name));
  }
  return network;
}

Network read_live_network(const std::string& sysfs_root) {
  Network network = read_sysfs_network(sysfs_root);
  for (NetInterface& interface : network.interfaces) {
    if (sysfs::uevent_value(network.folder(interface.name), "DEVTYPE") == "vlan") {
      interface.vlan = vlan_from_kernel(interface.name);
    }
  }
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return network;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> entries(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    add_kernel_entry(network, *entry);
  }
  mark_management(network);
  return network;
}

}  // namespace fabscope
