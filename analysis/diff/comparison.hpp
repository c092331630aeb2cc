#pragma once

#include <map>
#include <string>
#include <vector>

#include "fabscope/diff/matching.hpp"
#include "measured.hpp"

namespace fabscope::diff {

// A run's ports by their own names and by their hosts'.
class PortNames {
 public:
  explicit PortNames(const RunInfo& run);
  [[nodiscard]] const std::vector<EndpointId>& ports_of(const std::string& name) const;

 private:
  std::map<std::string, std::vector<EndpointId>> ports_;
};

// Where a finding lies. Both lists are sorted.
struct Footprint {
  std::vector<EndpointId> ports;   // of a port, host, leaf, group or rail
  std::vector<OrderedPair> pairs;  // of a fault between ports
};

// One run of a verdict.
struct RunOfVerdict {
  const RunSource& source;
  const Analysis& analysis;
  std::size_t index = 0;
};

// Such a run, with the ports and the findings of the whole verdict.
struct JudgedRun {
  explicit JudgedRun(const RunOfVerdict& run);

  [[nodiscard]] const RunSummary& summary() const { return analysis.runs.at(index); }

  std::size_t index;
  RunInfo info;
  std::vector<EndpointId> port_of;  // by the run's own endpoint
  const RunEnd& end;
  const Analysis& analysis;
  const std::vector<Finding>& findings;
  PortNames names;
  std::vector<Footprint> footprints;  // one for each finding
};

// Two runs side by side.
struct Comparison {
  // Throws InputError if they have no endpoint in common.
  Comparison(const RunOfVerdict& old_run, const RunOfVerdict& new_run);

  [[nodiscard]] bool is_proven(EndpointId new_id) const;

  JudgedRun before;
  JudgedRun after;
  Matching matching;
  // Of the old findings, in the new run's ids. What is gone is no_endpoint.
  std::vector<Footprint> carried;
  Measured measured_before;
  Measured measured_after;
};

// Pairs the old findings with the new ones. Those that are left are in `introduced`, and in the list
// returned.
std::vector<std::size_t> match_findings(const Comparison& runs, RunDiff& diff);
// What keeps the new run from showing that an old finding, which it does not have, is fixed.
std::optional<MissingProof> missing_proof(const Comparison& runs, std::size_t old_finding);

}  // namespace fabscope::diff
