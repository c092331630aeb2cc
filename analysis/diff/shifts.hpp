#pragma once

#include <set>
#include <utility>

#include "matching.hpp"

namespace fabscope::diff {

// What the new run measured successfully, so that a finding is not called fixed unseen.
struct Seen {
  std::vector<bool> latency;  // by endpoint of the new run
  std::vector<bool> bandwidth;
  // Given with the pairs that old findings name, lower id first; those that were measured are removed.
  std::set<std::pair<EndpointId, EndpointId>> unseen_pairs;
};

struct Comparison {
  std::vector<Shift> shifts;  // worst first
  std::uint64_t common_readings = 0;
};

// Compares the sweeps' readings of the same pairs, one rail and test at a time.
Comparison compare_readings(const RunSource& old_run, const RunSource& new_run, const Matching& matching,
                            Seen& seen);

}  // namespace fabscope::diff
