#pragma once

#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/core/outcome.hpp"
#include "fabscope/inventory/rails.hpp"

// The doctor's quick probe: a small and a full-size message between a few pairs of each rail.
namespace fabscope {

struct ProbeResult {
  ProbePair pair;
  Outcome outcome;  // Status::mtu_mismatch if only the small message passed
};

// The pairs of pass 0, 1, 2, ... given all results so far; none when the probe is over. A healthy fabric
// takes one pass and any other at most three. Each keeps to max_probes_per_endpoint.
std::vector<ProbePair> probe_pairs(const Rails& rails, const std::vector<ProbeResult>& results,
                                   unsigned pass);

// Adds silent ports, islands, MTU mismatches and failing pairs to what the host checks found.
void add_probe_findings(const Rails& rails, const std::vector<ProbeResult>& results, Assessment& assessment);

}  // namespace fabscope
