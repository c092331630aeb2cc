#pragma once

#include <vector>

#include "fabscope/diff/diff.hpp"

namespace fabscope::diff {

struct Matching {
  std::vector<EndpointId> new_of_old;  // no_endpoint where it is gone
  EndpointChanges changes;
};

Matching match_endpoints(const RunInfo& old_run, const RunInfo& new_run);

}  // namespace fabscope::diff
