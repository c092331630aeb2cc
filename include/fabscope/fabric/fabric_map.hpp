#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/measurement.hpp"
#include "fabscope/fabric/fabric.hpp"

namespace fabscope {

// Tables go by the LIDs of their own day, so those come along.
void carry_routes_over(const Fabric& from, Fabric& to);

// Whether the fabric has one of these ports that are on a rail: by GUID or, if they have none, by name.
bool shows_a_port_of(const Fabric& fabric, std::span<const Endpoint> endpoints);

// Where a run's endpoints sit in a fabric: matched by GUID, else by host and device name, and by host alone
// in a Slurm file. What is ambiguous stays unmatched. The fabric must outlive the map.
class FabricMap {
 public:
  static constexpr std::uint32_t no_group = UINT32_MAX;

  FabricMap(const Fabric& fabric, std::span<const Endpoint> endpoints);

  [[nodiscard]] const Fabric& fabric() const { return *fabric_; }
  [[nodiscard]] std::size_t matched_count() const { return matched_count_; }
  // Endpoints that the file lacks, LIDs that have changed since it was written, and the like.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  // Not known(), or no_node, for an endpoint without a match.
  [[nodiscard]] PortRef adapter_port(EndpointId endpoint) const { return adapter_ports_[endpoint]; }
  [[nodiscard]] PortRef switch_port(EndpointId endpoint) const;
  [[nodiscard]] NodeId leaf(EndpointId endpoint) const { return switch_port(endpoint).node; }

  // The switches on a shortest path: 1 within a leaf, 3 across a spine. 0 if unknown or not connected.
  [[nodiscard]] std::uint32_t switches_between(EndpointId src, EndpointId dst) const;

  // The hierarchy, finest first. Level 0 groups endpoints by leaf, and each next level by what one more tier
  // of switches joins; the last is what is connected at all. Groups count from 0 within a level.
  [[nodiscard]] std::size_t level_count() const { return levels_.size(); }
  [[nodiscard]] std::uint32_t group(std::size_t level, EndpointId endpoint) const;
  // 1 for the leaves of these endpoints, 2 for the switches next to those, and so on; 0 for other nodes.
  [[nodiscard]] std::uint32_t tier(NodeId node) const { return tiers_[node]; }

  bool trace(EndpointId src, EndpointId dst, Path& path) const {
    return fabric_->trace(adapter_ports_[src], adapter_ports_[dst], path);
  }

 private:
  void measure_distances();
  void build_levels();

  const Fabric* fabric_;
  std::vector<PortRef> adapter_ports_;
  std::size_t matched_count_ = 0;
  std::vector<std::string> notes_;
  std::vector<NodeId> leaves_;
  std::vector<std::uint32_t> leaf_index_;           // by endpoint, into leaves_
  std::vector<std::uint8_t> leaf_distances_;        // leaves_ by leaves_
  std::vector<std::vector<std::uint32_t>> levels_;  // by level and leaf
  std::vector<std::uint32_t> tiers_;
};

}  // namespace fabscope
