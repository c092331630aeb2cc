#pragma once

#include <map>
#include <string>
#include <vector>

#include "matching.hpp"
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

struct JudgedRun {
  JudgedRun(const RunSource& source, const Analysis& its_analysis);

  const RunInfo& info;
  const RunEnd& end;
  const Analysis& analysis;
  const std::vector<Finding>& findings;
  PortNames names;
  std::vector<Footprint> footprints;  // one for each finding
};

// Two runs side by side.
struct Comparison {
  // Throws InputError if they have no endpoint in common.
  Comparison(const RunSource& old_run, const Analysis& old_analysis, const RunSource& new_run,
             const Analysis& new_analysis);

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
// Puts each of these old findings, which the new run does not have, in `fixed` or in `unverified`.
void judge_repairs(const Comparison& runs, const std::vector<std::size_t>& gone, RunDiff& diff);

}  // namespace fabscope::diff
