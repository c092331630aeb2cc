#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/fabric/fabric.hpp"

namespace fabscope {

// Host names compare without letter case and domain.
std::string host_key(std::string_view host);

// Mellanox's start-up script describes adapters as HCA-1, HCA-2, in an order that need not be the devices'.
bool is_placeholder_device(std::string_view device);

// The names that LLDP may know an endpoint's cable by, other than its bond's members.
std::vector<std::string> interfaces_of(const Endpoint& endpoint);

// Finds the cabled adapter port of a fabric that an endpoint stands for.
class PortFinder {
 public:
  explicit PortFinder(const Fabric& fabric);

  [[nodiscard]] PortRef by_guid(const Endpoint& endpoint) const;
  // `alone`: the endpoint is its host's only one, so the device names need not agree.
  [[nodiscard]] PortRef by_name(const Endpoint& endpoint, bool alone) const;
  // The cabled ports of a host's adapters.
  [[nodiscard]] const std::vector<PortRef>& ports_of(std::string_view host) const;
  // In a fabric from LLDP: the port of the endpoint's interface, or those of its bond's members.
  [[nodiscard]] std::vector<PortRef> by_interface(const Endpoint& endpoint) const;

 private:
  [[nodiscard]] PortRef in_lldp(const Endpoint& endpoint, bool alone) const;
  [[nodiscard]] PortRef in_slurm_file(const std::vector<PortRef>& ports) const;

  const Fabric& fabric_;
  std::unordered_map<std::uint64_t, PortRef> by_port_guid_;
  std::unordered_map<std::uint64_t, NodeId> by_node_guid_;
  std::unordered_map<std::string, std::vector<PortRef>> by_full_host_;
  std::unordered_map<std::string, std::vector<PortRef>> by_short_host_;
  std::unordered_map<NodeId, std::size_t> leaf_hosts_hash_;
};

}  // namespace fabscope
