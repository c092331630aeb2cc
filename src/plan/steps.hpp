#pragma once

#include <cstdint>
#include <vector>

#include "batch.hpp"

namespace fabscope::plan {

// Connection i is the batch's pair i. It has no steps yet.
Round round_of_connections(const Batch& batch, const PlanSettings& settings, std::uint64_t seed);

// Latency first, each endpoint with one partner at a time; then bandwidth, each direction in turn.
void add_steps(Round& round, const Batch& batch, const PlanSettings& settings);

// Adds connections between the `idle` endpoints, given by rail, and repeats the latency steps under their
// load.
void add_background(Round& round, std::vector<std::vector<EndpointId>> idle, const Settings& settings,
                    std::uint64_t seed);

[[nodiscard]] std::size_t rows_per_direction(const PlanSettings& settings);

// The rows of a pair that could not be measured. The outcome counts Pair::first as the source.
void add_failure_rows(const Pair& pair, const Outcome& outcome, const PlanSettings& settings,
                      std::uint32_t round, std::uint32_t flow_label, std::vector<Measurement>& rows);

}  // namespace fabscope::plan
