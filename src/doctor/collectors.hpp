#pragma once

#include <string>
#include <vector>

#include "fabscope/doctor/facts.hpp"

namespace fabscope {

// Adapters, modules and devices. `facts.captured` says whether absence from the tree proves anything.
void read_sysfs_facts(const std::string& sysfs_root, const std::vector<Endpoint>& ports, HostFacts& facts);

// Binds each port's own address and resolves it to itself.
std::vector<CmFailure> try_rdma_cm(const std::vector<Endpoint>& ports, const AddressSettings& settings);

// A provider that the kernel does not know locks no memory and has no rdma_cm.
inline bool is_kernel_device(const Endpoint& port) {
  return port.link_layer != LinkLayer::tcp &&
         (!port.software || port.driver == "rxe" || port.driver == "siw");
}

}  // namespace fabscope
