#pragma once

#include "fabscope/diff/matching.hpp"

namespace fabscope::diff {

struct ComparedReadings {
  std::vector<Shift> shifts;  // worst first
  std::uint64_t common_readings = 0;
};

// Compares the sweeps' readings of the same pairs, one rail and test at a time.
ComparedReadings compare_readings(const RunSource& old_run, const RunSource& new_run,
                                  const Matching& matching);

}  // namespace fabscope::diff
