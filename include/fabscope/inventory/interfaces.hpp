#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"

namespace fabscope {

struct NetInterface {
  std::string name;
  bool up = false;  // with a carrier
  bool ipoib = false;
  bool management = false;
  bool uses_arp = true;
  std::int32_t vlan = -1;
  std::uint16_t pkey = 0;
  std::vector<std::uint8_t> hardware_address;
  std::vector<std::string> lowers;  // what a VLAN, bond or bridge stands on
  std::vector<IpAddress> addresses;
};

// A host's network interfaces.
struct Network {
  std::string sysfs_root;
  std::vector<NetInterface> interfaces;

  [[nodiscard]] const NetInterface* find(const std::string& name) const;
  [[nodiscard]] std::string folder(const std::string& name) const {
    return sysfs_root + "/class/net/" + name;
  }
  // `name`, and all that it stands on, directly or not, nearest first.
  [[nodiscard]] std::vector<std::string> stack_under(const std::string& name) const;
  // The interface that a VLAN is on; any other is its own base.
  [[nodiscard]] std::string base_of(const std::string& name) const;
  // The sysfs folder of the first hardware under `name`, or "".
  [[nodiscard]] std::string device_folder(const std::string& name) const;
  // A bridge or tunnel with no hardware under it, such as docker0, which leads to no fabric.
  [[nodiscard]] bool is_host_only(const std::string& name) const;
  // 0 if unknown.
  [[nodiscard]] double speed_gbps(const std::string& name) const;
};

// sysfs does not tell the management interface, so a capture puts this file into its folder.
inline constexpr const char* captured_management_file = "fabscope_management";

// sysfs alone knows no addresses.
Network read_sysfs_network(const std::string& sysfs_root);
// Adds addresses, VLAN ids and the management interface from the running kernel.
Network read_live_network(const std::string& sysfs_root);

}  // namespace fabscope
