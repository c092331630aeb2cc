#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/core/endpoint.hpp"

// Finding one host's ports. None has a rail yet; one that can never have a rail has `excluded_because` set.
namespace fabscope {

// The one `excluded_because` that naming the port overrules.
inline constexpr const char* virtual_function_reason =
    "an SR-IOV virtual function of a port that another function measures";

inline constexpr const char* switchdev_reason =
    "a function in switchdev mode, which has no GID table and leaves RDMA to others";

// Without the domain.
std::string local_host_name();

// Every port that verbs can open, down ones too, enriched from sysfs and the host's IP addresses. Empty
// where there is none. Call it again for fresh GID tables and LIDs after a port event.
std::vector<Endpoint> discover_rdma_ports(const std::string& host, const std::string& sysfs_root = "/sys");

// By RDMA device, the name of its file in /dev/infiniband. A device without one cannot be opened.
std::map<std::string, std::string> read_uverbs_names(const std::string& sysfs_root);

// The ports in a sysfs tree that verbs would list, without asking verbs or the running kernel.
std::vector<Endpoint> read_sysfs_ports(const std::string& host, const std::string& sysfs_root);

// The folder that holds `class/`: `folder` itself, or its `sys`. Throws InputError if it is no sysfs tree.
std::string find_sysfs_root(const std::string& folder, std::string_view flag = "--sysfs-root");

// The `driver` of a bridge or tunnel with no hardware under it.
inline constexpr const char* virtual_interface_driver = "virtual";

// For TCP: the interfaces that are up and have an address, `lo` too; find_rails() chooses among them.
// A VLAN's addresses belong to the interface below it.
std::vector<Endpoint> discover_interfaces(const std::string& host, const std::string& sysfs_root = "/sys");

}  // namespace fabscope
