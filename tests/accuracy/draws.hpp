#pragma once

#include <utility>
#include <vector>

#include "fabscope/core/random.hpp"

namespace fabscope::accuracy {

// Each choice comes with its weight.
template <class Value>
Value weighted(Random& random, const std::vector<std::pair<Value, int>>& choices) {
  std::uint64_t total = 0;
  for (const auto& choice : choices) total += choice.second;
  auto left = static_cast<int>(random.below(total));
  for (const auto& choice : choices) {
    if ((left -= choice.second) < 0) return choice.first;
  }
  return choices.back().first;
}

inline bool one_in(Random& random, std::uint64_t times) { return random.below(times) == 0; }

inline std::uint32_t between(Random& random, std::uint32_t least, std::uint32_t most) {
  return least + random.below(most - least + 1);
}

// Divided last, so that it prints exactly.
inline double percent_between(Random& random, std::uint32_t least, std::uint32_t most) {
  return between(random, least, most) / 100.0;
}

}  // namespace fabscope::accuracy
