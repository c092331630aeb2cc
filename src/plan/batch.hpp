#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "endpoint_grid.hpp"
#include "fabscope/plan/first_fit.hpp"
#include "fabscope/plan/sweep_planner.hpp"

namespace fabscope::plan {

// Two endpoints to measure.
struct Pair {
  EndpointId first = 0;
  EndpointId second = 0;
  bool both_ways = true;           // false: only from first to second
  bool vouched = false;            // it has passed a probe with the full timeout, and now gets that again
  std::uint8_t failures = 0;       // that have rows
  std::uint16_t dropped_rows = 0;  // of steps that only missed the short timeout
};

// The pairs of one round.
using Batch = std::vector<Pair>;

constexpr std::uint64_t unordered_key(EndpointId one, EndpointId other) {
  return one < other ? std::uint64_t{one} << 32 | other : std::uint64_t{other} << 32 | one;
}

// Batches in which each endpoint has one partner.
std::vector<Batch> into_matchings(const Batch& pairs);

// Drops the pairs that an earlier job has done. A load pattern's batch stays whole if any of it is wanted.
void keep_wanted(Batch& batch, const PlanSettings& settings, const PlanOptions& options);

// Takes a batch apart as far as the serial pattern, --background and the routes demand.
std::vector<Batch> split_batch(Batch batch, const PlanSettings& settings, const EndpointGrid& grid,
                               const RouteLookup& route);

}  // namespace fabscope::plan
