#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "attributes.hpp"
#include "fabscope/fabric/survey.hpp"

namespace fabscope::survey {

struct ChartedPort {
  SurveyedPort surveyed;  // the counters and the FEC mode, as they arrive
  std::optional<PortInfo> info;
  // Empty while it is not known whether QDR is FDR10.
  std::optional<NvidiaPortInfo> nvidia;
  bool probe_lost = false;  // nothing behind it said who it is
  bool dead_end = false;    // what is behind it is known, and makes no cable
};

struct ChartedNode {
  NodeInfo info;
  bool described = false;
  std::vector<ChartedPort> ports;  // by number, from 0
  // The rest is a switch's.
  bool mute = false;
  std::optional<std::uint32_t> top_lid;
  std::vector<bool> blocks_read;
  std::optional<bool> adaptive_routing;

  [[nodiscard]] bool has_whole_table() const;
};

// What the walks from all of a host's ports have learnt so far.
class Chart {
 public:
  Fabric fabric;

  [[nodiscard]] std::optional<NodeId> find(const NodeInfo& info) const;
  // Nothing beyond a fabric's limits.
  std::optional<NodeId> add(const NodeInfo& info);
  ChartedNode& operator[](NodeId node) { return nodes_[node]; }
  ChartedPort& operator[](PortRef at) { return nodes_[at.node].ports[at.port]; }
  // Where a port has its GUID, LID and capabilities: a switch's port 0, or the port itself.
  [[nodiscard]] PortRef address_of(PortRef at) const {
    return {at.node, fabric.is_switch(at.node) ? 0 : at.port};
  }

  // For both ends of its cable.
  void set_fec(PortRef at, Fec fec);
  // Why part of the fabric may be missing. Each reason is kept once.
  void cut_short(const std::string& reason);
  // Two cables claim one port.
  void add_conflict(PortRef from, PortRef to) { conflicts_.push_back({from, to}); }

  Survey finish() &&;

 private:
  void finish_port(PortRef at, Survey& survey);
  void finish_switches(Survey& survey);

  std::deque<ChartedNode> nodes_;  // as Fabric::nodes
  // A switch and the aggregation node within it can share a GUID.
  std::map<std::pair<bool, std::uint64_t>, NodeId> ids_;
  std::size_t switch_count_ = 0;
  std::vector<std::string> reasons_;
  std::vector<std::array<PortRef, 2>> conflicts_;
};

}  // namespace fabscope::survey
