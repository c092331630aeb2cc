#pragma once

#include <deque>
#include <vector>

#include "fabscope/diagnosis/diagnosis.hpp"
#include "fabscope/plan/round.hpp"

namespace fabscope::retest {

// Packs rechecks into steps that share nothing they need, and those into rounds, the most telling first.
// Failures come last and all at once, so that dead pairs share one timeout.
std::deque<Round> rounds_of(std::vector<diagnosis::Recheck> rechecks, const Settings& settings,
                            bool software);

}  // namespace fabscope::retest
