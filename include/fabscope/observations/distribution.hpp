#pragma once

#include <cstdint>

#include "fabscope/core/measurement.hpp"

namespace fabscope {

// Of the sweep's readings, one for each pair.
struct Distribution {
  std::uint64_t count = 0;
  double min = no_value;
  double p05 = no_value;
  double p25 = no_value;
  double median = no_value;
  double p75 = no_value;
  double p95 = no_value;
  double max = no_value;
};

}  // namespace fabscope
