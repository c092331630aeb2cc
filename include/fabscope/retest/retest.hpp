#pragma once

#include <memory>

#include "fabscope/core/run_source.hpp"
#include "fabscope/plan/round.hpp"
#include "fabscope/verdict/options.hpp"

namespace fabscope {

// The next wave of the retest, counted from 0: what separates the leading hypotheses of `run`, and what it
// has left unproven. Null once nothing is wanted, or the waves or their time are spent. It reads `run` here
// and keeps no reference to it. Its rounds have Phase::retest, and absorb() adds the rows of failed links.
std::unique_ptr<Planner> plan_retest(const RunSource& run, const AnalysisOptions& options, unsigned wave,
                                     double spent_seconds);

}  // namespace fabscope
