#pragma once

#include <algorithm>
#include <map>

#include "detectors.hpp"

namespace fabscope::diagnosis {

// What the topology says of one leaf switch, in Gb/s on the wire.
struct Cabled {
  double host_gbps = 0;  // of the run's ports, on all rails
  double uplink_gbps = 0;
  std::size_t uplinks = 0;
  bool under_spines = false;  // in a mesh, shortest paths leave most of a switch's cables unused
  bool is_spine = false;      // with a few hosts of its own: its cables are the leaves' uplinks

  [[nodiscard]] double share() const { return std::min(1.0, uplink_gbps / host_gbps); }
};

// Empty without a topology.
std::map<NodeId, Cabled> count_cables(const Context& context, const std::vector<Leaf>& leaves);

}  // namespace fabscope::diagnosis
