#pragma once

#include <memory>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/diagnosis/diagnosis.hpp"
#include "fabscope/plan/round.hpp"

namespace fabscope::retest {

// Probes the watched ports again and again, which yields their link events and no rows. It ends when its time
// is up, or every one of them has gone down and come back. Null if none is left to watch.
std::unique_ptr<Planner> plan_watch(const RunSource& run, const std::vector<diagnosis::Recheck>& rechecks,
                                    double budget_seconds);

}  // namespace fabscope::retest
