#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope::cli {

// The host of `simulate --host-tree`, as discovery and the doctor see it.
struct HostTree {
  std::vector<Endpoint> ports;  // with their rails
  // The host checks, on hosts that are all like it but for these endpoints.
  std::function<Assessment(const RunInfo& run)> check;
};

// `devices` is --device, or empty. Throws InputError.
HostTree read_host_tree(const std::string& folder, const std::string& devices);

}  // namespace fabscope::cli
