#pragma once

#include <string>

#include "fabscope/core/endpoint.hpp"

// sysfs nests each PCI function in the bridge above it. hwloc has that tree too, but not what a link's ends
// could do.
namespace fabscope {

// Whether the folder is named like "0000:82:00.0".
bool is_pci_folder(const std::string& folder);
// The real folder of the PCI function that a device is or hangs below, or "".
std::string pci_folder_of(const std::string& device_folder);
// The port's PCI address, NUMA node, physical function, and PCIe links up to the root.
void read_pci_details(Endpoint& port, const std::string& device_folder);
// A GPU's link, then those above it. Empty where they are hidden, or carry none of its data.
std::vector<PcieLink> read_gpu_links(const std::string& folder);
// Only root may read enough of a bridge's configuration. A capture keeps the answer in this file.
inline constexpr const char* captured_acs_file = "fabscope_acs";
Acs read_acs(const std::string& bridge_folder);

}  // namespace fabscope
