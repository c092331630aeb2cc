#pragma once

#include "fabscope/core/random.hpp"
#include "scenario.hpp"

namespace fabscope::accuracy {

struct FabricChoice {
  std::uint32_t least_hosts = 2;
  std::uint32_t most_hosts = 1024;
  bool rough = false;
};

// A sound fabric with one default sweep. Small ones are the likeliest.
Scenario draw_fabric(Random& random, std::uint64_t seed, const FabricChoice& choice);

// The leaves whose every host port is in use.
std::uint32_t full_leaves(const model::TreeShape& shape);

}  // namespace fabscope::accuracy
