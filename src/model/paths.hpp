#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "fabscope/model/fair_share.hpp"
#include "wiring.hpp"

namespace fabscope::model {

// Fills the forwarding tables as a subnet manager does on a fat tree: by destination, over shortest paths.
void compute_routes(Wiring& wiring);

// Each switch's links that lead one step nearer to one leaf.
class NextHops {
 public:
  NextHops(const Wiring& wiring, NodeId leaf);

  [[nodiscard]] std::span<const LinkId> from(NodeId network_switch) const;
  // The switches that reach the leaf, nearest first.
  [[nodiscard]] const std::vector<NodeId>& switches() const { return switches_; }

 private:
  std::vector<NodeId> switches_;
  std::unordered_map<NodeId, std::pair<std::uint32_t, std::uint32_t>> ranges_;  // into links_
  std::vector<LinkId> links_;
};

// Which links a flow takes. `wiring` and `link_gbps` must outlive it.
class Paths {
 public:
  Paths(const Wiring& wiring, Routing routing, const std::vector<double>& link_gbps)
      : wiring_(wiring), routing_(routing), link_gbps_(link_gbps) {}

  // The path of one packet. False if there is none, or it crosses a dead link.
  bool follow(EndpointId src, EndpointId dst, std::uint32_t flow_label, Path& path);
  // Appends the links of a long flow between two endpoints that follow() joins, with its share on each.
  void spread(EndpointId src, EndpointId dst, std::uint32_t flow_label, std::vector<Usage>& usages);
  // To be called when `link_gbps` has changed.
  void reroute() { adaptive_shares_.clear(); }
  const NextHops& next_hops(NodeId leaf);
  // The path that a flow's label hashes to, dead links included.
  bool hash_path(EndpointId src, EndpointId dst, std::uint32_t flow_label, Path& path);

 private:
  const std::vector<Usage>& adaptive_shares(NodeId from, NodeId to);

  const Wiring& wiring_;
  Routing routing_;
  const std::vector<double>& link_gbps_;
  std::unordered_map<NodeId, NextHops> next_hops_;
  std::unordered_map<std::uint64_t, std::vector<Usage>> adaptive_shares_;
};

}  // namespace fabscope::model
