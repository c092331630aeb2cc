#pragma once

#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope::sweep {

// Says which GPUs the host has, without starting their driver where the PCI bus shows them.
void note_present_gpus(std::vector<Endpoint>& ports, const std::string& sysfs_root, bool live);

// On a rank, before it opens its ports: gives each port of its host a GPU that this process may use.
void take_visible_gpus(std::vector<Endpoint>& endpoints, const std::string& host, const Settings& settings);

// One message on the ports that cannot use GPU memory, or "". Throws InputError if no two hosts can.
std::string gpu_trouble_text(const std::vector<Endpoint>& endpoints, const Settings& settings);

}  // namespace fabscope::sweep
