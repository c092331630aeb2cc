#pragma once

#include <vector>

#include "batch.hpp"

namespace fabscope::plan {

// Throws InputError unless `options` has the routes that Pattern::cover needs.
void require_routes(const RunInfo& run, const PlanOptions& options);

// Rounds whose flows share no port and no link. Each port meets others of its leaf, and each link that a
// route uses is crossed by two flows with as little else in common as the routes allow.
std::vector<Batch> cover_rounds(const RunInfo& run, const EndpointGrid& grid, const PlanOptions& options);

}  // namespace fabscope::plan
