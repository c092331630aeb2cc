#include "fabscope/inventory/counters.hpp"

#include <algorithm>
#include <string_view>

#include "fabscope/inventory/ethernet.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

// The widths in InfiniBand's PortCounters attribute. These counters stop at their maximum.
unsigned port_counter_bits(std::string_view name) {
  if (name == "local_link_integrity_errors" || name == "excessive_buffer_overrun_errors") return 4;
  if (name == "link_error_recovery" || name == "link_downed" || name.ends_with("_constraint_errors"))
    return 8;
  if (name == "symbol_error" || name == "port_xmit_discards" || name == "VL15_dropped" ||
      name.ends_with("_errors")) {
    return 16;
  }
  return 32;  // or 64 on newer adapters, which are then hardly ever read at exactly this value
}

Counter read_counter(const std::string& folder, const std::string& name, unsigned bits) {
  const auto value = sysfs::read_unsigned(folder + '/' + name);
  if (!value) return {name, 0, CounterState::unreadable};
  const bool saturated = *value == UINT64_MAX >> (64 - bits) || *value == UINT64_MAX;
  return {name, *value, saturated ? CounterState::saturated : CounterState::ok};
}

std::vector<Counter> read_rdma_counters(const std::string& device, std::uint32_t port_number) {
  const std::string port = device + "/ports/" + std::to_string(port_number);
  std::vector<Counter> counters;
  for (const std::string& name : sysfs::list(port + "/counters")) {
    counters.push_back(read_counter(port + "/counters", name, port_counter_bits(name)));
  }
  for (const std::string& folder : {port + "/hw_counters", device + "/hw_counters"}) {
    for (const std::string& name : sysfs::list(folder)) {
      const bool taken = std::any_of(counters.begin(), counters.end(),
                                     [&](const Counter& counter) { return counter.name == name; });
      // `lifespan` is a setting: how long the kernel caches the others.
      if (!taken && name != "lifespan") counters.push_back(read_counter(folder, name, 64));
    }
  }
  return counters;
}

// A captured tree's interfaces are not this kernel's.
void add_ethernet_counters(const Endpoint& port, const std::string& sysfs_root,
                           std::vector<Counter>& counters) {
  const bool ethernet = port.link_layer == LinkLayer::roce || port.link_layer == LinkLayer::iwarp;
  if (!ethernet || port.interface.empty()) return;
  for (Counter& counter : read_ethernet_counters(port.interface, sysfs_root,
                                                 sysfs_root == "/sys" ? read_ethtool_statistics : nullptr)) {
    if (std::ranges::count(counters, counter.name, &Counter::name) == 0)
      counters.push_back(std::move(counter));
  }
}

}  // namespace

std::vector<Counter> read_interface_counters(const std::string& interface, const std::string& sysfs_root) {
  const std::string folder = sysfs_root + "/class/net/" + interface + "/statistics";
  std::vector<Counter> counters;
  for (const std::string& name : sysfs::list(folder)) {
    if (name.ends_with("_errors") || name.ends_with("_dropped")) {
      counters.push_back(read_counter(folder, name, 64));
    }
  }
  return counters;
}

std::vector<Counter> read_counters(const Endpoint& port, const std::string& sysfs_root) {
  auto counters = port.link_layer == LinkLayer::tcp
                      ? read_interface_counters(port.device, sysfs_root)
                      : read_rdma_counters(sysfs_root + "/class/infiniband/" + port.device, port.port);
  add_ethernet_counters(port, sysfs_root, counters);
  std::sort(counters.begin(), counters.end(),
            [](const Counter& left, const Counter& right) { return left.name < right.name; });
  return counters;
}

}  // namespace fabscope
