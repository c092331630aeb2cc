#pragma once

#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"

// A host's GPUs, and the way from each port to its own.
namespace fabscope {

struct PciGpu {
  Memory vendor = Memory::cuda;
  std::string pci_address;
  std::string driver;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("vendor", self.vendor);
    visit("pci_address", self.pci_address);
    visit("driver", self.driver);
  }
};

// Those that compute, whether or not a driver or the launcher offers them.
std::vector<PciGpu> read_pci_gpus(const std::string& sysfs_root);

// Gives each port the nearest of `gpus`, which have only their identity; among equals, the least used. `map`
// is --gpu-map. A port gets `trouble` where that names a GPU that is not among them.
void choose_gpus(const std::vector<Endpoint*>& ports, const std::vector<GpuPath>& gpus,
                 const std::string& map, const std::string& sysfs_root);
// The same among the GPUs on the PCI bus, for the ports that may be measured.
void choose_pci_gpus(std::vector<Endpoint>& ports, const std::string& sysfs_root);

// Throws InputError for one that cannot be read.
std::vector<std::string> ports_in_gpu_map(const std::string& map);

}  // namespace fabscope
