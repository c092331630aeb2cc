#pragma once

#include <string>

namespace fabscope {

// Saves what discovery and the doctor read of a sysfs tree into a new or empty folder. It holds no host name,
// MAC address or serial number, and GUIDs, IP addresses, LIDs and partitions are made up. With `live`, the
// tree is this running system's, and devices that this process cannot open are saved as such. Throws
// InputError.
void capture_host(const std::string& sysfs_root, bool live, const std::string& folder);

}  // namespace fabscope
