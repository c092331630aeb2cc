#pragma once

#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope {

// The port's `counters/` and `hw_counters/`, and its device's `hw_counters/`, sorted by name. On Ethernet,
// also what read_ethernet_counters() gives; for a TCP endpoint, its interface's error and drop statistics. A
// read may ask the firmware and take milliseconds.
std::vector<Counter> read_counters(const Endpoint& port, const std::string& sysfs_root = "/sys");

}  // namespace fabscope
