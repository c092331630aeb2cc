#pragma once

#include <cstdint>
#include <string>

namespace fabscope::transport {

// What no verbs call reports. The defaults are safe on any provider.
struct ProviderQuirks {
  // Destroying a queue pair removes its completions, so that its completion queues can serve another. qedr
  // leaves them, and polling one follows a freed pointer.
  bool cleans_completion_queues = false;
  std::uint32_t most_mtu_bytes = UINT32_MAX;  // unless --mtu asks for more
};

// By the ids that ibv_query_device gives.
ProviderQuirks provider_quirks(std::uint32_t vendor_id, std::uint32_t part_id);

// Whether the PCI device with this sysfs folder is below a root port that relaxed ordering cripples.
bool root_port_mishandles_relaxed_ordering(const std::string& device_folder);

}  // namespace fabscope::transport
