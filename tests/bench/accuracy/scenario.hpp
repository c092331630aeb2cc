#pragma once

#include <array>
#include <string>

#include "fabscope/model/model.hpp"

namespace fabscope::accuracy {

enum class Suite : std::uint8_t {
  faulty,   // 1 to 5 faults of ports, hosts, cables and uplinks
  healthy,  // none
  other,    // one fault of a switch, a rail, a pair, the cabling or the whole fabric
  leaves,   // latency alone: a 100 ns step under 30 ns of noise and 50 ns offsets
};
constexpr auto enum_names(Suite /*unused*/) { return std::array{"faulty", "healthy", "other", "leaves"}; }

struct Scenario {
  model::ModelSettings model;
  Settings run;
  bool topology_given = false;
  bool routes_given = false;

  // The flags that make `fabscope simulate` run the same.
  [[nodiscard]] std::string simulate_flags() const;
};

// Everything follows from the seed. `hosts` 0 draws the size too, up to `most_hosts`.
Scenario draw_scenario(Suite suite, std::uint64_t seed, std::uint32_t hosts, std::uint32_t most_hosts);

}  // namespace fabscope::accuracy
