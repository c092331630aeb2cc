#pragma once

#include <string>

#include "fabscope/plan/sweep_planner.hpp"

namespace fabscope {

// "all-pairs, send_lat and write_bw over verbs: 3 hosts, 2 rails, 6 endpoints"
std::string plan_headline(const RunInfo& run);

// What --dry-run prints: placement, rails, rounds, and the time and file size to expect.
std::string plan_text(const RunInfo& run, const PlanOptions& options, std::uint64_t most_soak_rows);

}  // namespace fabscope
