#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/topology/hierarchy.hpp"

namespace fabscope {

struct RailTopology {
  std::int32_t rail = 0;
  std::vector<std::string> names;  // of the endpoints, as the hierarchy numbers them
  std::vector<std::string> hosts;  // likewise
  std::vector<bool> measured;      // likewise
  Hierarchy hierarchy;

  // The groups of a level. Above the last level, all measured endpoints are one group.
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> groups(std::size_t level) const;
  // Endpoints that belong to no group of the finest level, or that have no reading at all.
  [[nodiscard]] std::vector<std::uint32_t> unplaced() const;
};

struct RunTopology {
  std::vector<std::string> labels;  // "modelled", "loopback", ...
  Test test = Test::send_lat;       // whose readings were used
  std::vector<RailTopology> rails;
};

// Uses the smallest messages of the run's first latency test. Throws InputError if the run has no such rail,
// or no latency within one.
RunTopology infer_topology(const RunSource& run, std::optional<std::int32_t> only_rail = std::nullopt);

std::string topology_text(const RunTopology& topology);
std::string topology_json(const RunTopology& topology);
std::string topology_dot(const RunTopology& topology);
// Slurm knows one tree of hosts: that of the first rail with the fewest unplaced endpoints. Throws InputError
// for a host name that Slurm would misread.
std::string topology_slurm(const RunTopology& topology);

}  // namespace fabscope
