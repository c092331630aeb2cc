#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

// The Ethernet side of an RDMA port. Nothing here needs privilege, or fails where a driver does not tell.
namespace fabscope {

// The interfaces that have the cables of `interface`: itself, or what a VLAN or bond stands on.
std::vector<std::string> cabled_interfaces(const std::string& interface, const std::string& sysfs_root);

// All of `ethtool -S`. Empty where the driver has none; nothing where it refuses.
using DriverStatistics = std::optional<std::vector<Counter>>;
DriverStatistics read_ethtool_statistics(const std::string& interface);

// The kernel's error and drop statistics of one interface.
std::vector<Counter> read_interface_counters(const std::string& interface, const std::string& sysfs_root);

inline constexpr double ethtool_patience_seconds = 3;

// Those, and the driver's that ethernet_counter() knows, for each cable under `interface`. A driver that does
// not answer in time is left behind on a thread of its own. `ethtool` may be empty.
std::vector<Counter> read_ethernet_counters(
    const std::string& interface, const std::string& sysfs_root,
    const std::function<DriverStatistics(const std::string&)>& ethtool,
    double patience_seconds = ethtool_patience_seconds);

// What `dcb pfc show` and `dcb app show` say of one interface.
struct DcbSettings {
  std::string interface;
  std::uint8_t pfc_priorities = 0;  // a bit for each
  // By DSCP, or -1. Empty where the interface trusts the VLAN tag's priority instead.
  std::vector<std::int8_t> priority_of_dscp;

  [[nodiscard]] bool trusts_dscp() const { return !priority_of_dscp.empty(); }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("interface", self.interface);
    visit("pfc_priorities", self.pfc_priorities);
    visit("priority_of_dscp", self.priority_of_dscp);
  }
};

// Nothing for virtual functions, software interfaces and drivers without DCB.
std::optional<DcbSettings> read_dcb(const std::string& interface);
// From the payload of the kernel's answer to DCB_CMD_IEEE_GET.
std::optional<DcbSettings> parse_dcb(const std::string& interface, std::span<const std::byte> payload);

}  // namespace fabscope
