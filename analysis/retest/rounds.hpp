#pragma once

#include <cstddef>
#include <vector>

#include "fabscope/plan/round.hpp"
#include "fabscope/verdict/suspects.hpp"

namespace fabscope::retest {

// Flows that run at once; all have the same test and size.
using Batch = std::vector<Recheck>;

// Batches of at most `width` flows that need nothing in common. What does not fit in `max_batches` is left
// out, so the first rechecks are the surest to be measured.
std::vector<Batch> pack(const std::vector<Recheck>& rechecks, std::size_t width, std::size_t max_batches);

struct RoundShape {
  Load load = Load::quiet;
  std::uint16_t queue_pairs = 1;
  bool bidirectional = false;
  double timeout_seconds = 2;
  std::size_t max_steps = 64;
};

// One step for each batch.
std::vector<Round> rounds_of(const std::vector<Batch>& batches, const RoundShape& shape);

}  // namespace fabscope::retest
