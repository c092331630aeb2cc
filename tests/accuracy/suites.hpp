#pragma once

#include <array>

#include "fabrics.hpp"

namespace fabscope::accuracy {

enum class Suite : std::uint8_t {
  faulty,      // 1 to 5 faults of ports, hosts, cables and uplinks
  healthy,     // none
  other,       // one fault of a switch, a rail, a pair, the cabling or the whole fabric
  leaves,      // latency alone: a 100 ns step under 30 ns of noise and 50 ns offsets
  many,        // 30 faults at once
  acceptance,  // the stages of jobs/acceptance.sh under one verdict; half are sound
  soak,        // a fault that lasts a few seconds of a soak; a third are sound
  one_test,    // a fault that only one of three tests shows
  cables,      // 1 to 3 faulty cables between switches, under adaptive routing, with surveys
  surveyed,    // as `faulty`, with surveys, under static or adaptive routing; half are sound
  gpu,         // 1 to 3 faulty GPU paths, in half beside a fault of the fabric; a quarter are sound
  uplinks,     // one leaf of three or more lacks uplinks, and nothing else is wrong
};
constexpr auto enum_names(Suite /*unused*/) {
  return std::array{"faulty", "healthy",  "other",  "leaves",   "many", "acceptance",
                    "soak",   "one-test", "cables", "surveyed", "gpu",  "uplinks"};
}

// Everything follows from the seed. Every fault names its part, and has an effect that can be measured.
Scenario draw_scenario(Suite suite, std::uint64_t seed, FabricChoice choice);

// Gives a fabric the acceptance's stages.
void plan_acceptance(Scenario& scenario, bool cross_rail);

}  // namespace fabscope::accuracy
