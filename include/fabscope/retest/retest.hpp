#pragma once

#include <memory>

#include "fabscope/core/run_source.hpp"
#include "fabscope/plan/round.hpp"
#include "fabscope/verdict/options.hpp"

namespace fabscope {

// Measures the suspects of a finished sweep again: alone, and against known-good partners. It reads `run`
// here and keeps no reference to it. Its rounds have Phase::retest and are bounded in number; with nothing
// suspect there are none. It adds the rows of its own failed links in absorb().
std::unique_ptr<Planner> make_retest_planner(const RunSource& run, const AnalysisOptions& options = {});

}  // namespace fabscope
