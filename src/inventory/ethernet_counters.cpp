#include <algorithm>
#include <chrono>
#include <future>
#include <system_error>
#include <thread>

#include "fabscope/core/ethernet.hpp"
#include "fabscope/inventory/ethernet.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

// ethtool waits for a lock of the whole network stack, and then for the adapter's firmware.
DriverStatistics ask_with_patience(const std::function<DriverStatistics(const std::string&)>& ethtool,
                                   const std::string& interface, double patience_seconds) {
  std::packaged_task<DriverStatistics()> task([ethtool, interface] { return ethtool(interface); });
  std::future<DriverStatistics> answer = task.get_future();
  try {
    std::thread(std::move(task)).detach();
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  if (answer.wait_for(std::chrono::duration<double>(patience_seconds)) != std::future_status::ready)
    return std::nullopt;
  return answer.get();
}

}  // namespace

std::vector<std::string> cabled_interfaces(const std::string& interface, const std::string& sysfs_root) {
  constexpr std::string_view lower = "lower_";
  const std::string net = sysfs_root + "/class/net/";
  std::vector<std::string> stack{interface};
  std::vector<std::string> lowest;
  for (std::size_t next = 0; next < stack.size(); ++next) {
    bool has_lower = false;
    for (const std::string& entry : sysfs::list(net + stack[next])) {
      if (!entry.starts_with(lower)) continue;
      has_lower = true;
      const std::string name = entry.substr(lower.size());
      if (std::ranges::count(stack, name) == 0) stack.push_back(name);
    }
    if (!has_lower) lowest.push_back(stack[next]);
  }
  // A bridge also stands on its guests' interfaces.
  const auto is_virtual = [&](const std::string& name) { return !sysfs::exists(net + name + "/device"); };
  if (!std::ranges::all_of(lowest, is_virtual)) std::erase_if(lowest, is_virtual);
  return lowest;
}

std::vector<Counter> read_ethernet_counters(
    const std::string& interface, const std::string& sysfs_root,
    const std::function<DriverStatistics(const std::string&)>& ethtool, double patience_seconds) {
  const std::vector<std::string> cables = cabled_interfaces(interface, sysfs_root);
  std::vector<Counter> all;
  for (const std::string& cable : cables) {
    std::vector<Counter> own = read_interface_counters(cable, sysfs_root);
    if (ethtool) {
      if (const DriverStatistics statistics = ask_with_patience(ethtool, cable, patience_seconds)) {
        std::ranges::copy_if(*statistics, std::back_inserter(own), [](const Counter& counter) {
          return ethernet_counter(counter.name).has_value();
        });
      } else {
        own.push_back({std::string(ethtool_counters_name), 0, CounterState::unreadable});
      }
    }
    for (Counter& counter : own) {
      if (cables.size() > 1) counter.name = cable + '/' + counter.name;
      all.push_back(std::move(counter));
    }
  }
  return all;
}

}  // namespace fabscope
