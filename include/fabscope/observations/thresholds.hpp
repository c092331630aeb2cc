#pragma once

#include <array>
#include <string_view>

namespace fabscope::threshold {

#define THRESHOLD(name, value, unit, reason) inline constexpr double name = value;
#include "fabscope/observations/thresholds.inc"
#undef THRESHOLD

struct Entry {
  std::string_view name;
  double value = 0;
  std::string_view unit;
  std::string_view reason;
};

inline constexpr std::array all{
#define THRESHOLD(name, value, unit, reason) Entry{#name, value, unit, reason},
#include "fabscope/observations/thresholds.inc"
#undef THRESHOLD
};

}  // namespace fabscope::threshold
