#pragma once

#include "reports.hpp"
#include "round_slice.hpp"
#include "thread_pool.hpp"

namespace fabscope::sweep {

// What every rank knows once measuring starts.
struct RunSetup {
  std::vector<Endpoint> endpoints;
  Settings settings;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("endpoints", self.endpoints);
    visit("settings", self.settings);
  }
};

// Runs this rank's part in one round. `own` holds the id of each worker of the pool.
RankReport execute_round(const RoundSlice& slice, const RunSetup& setup, const std::vector<EndpointId>& own,
                         ThreadPool& pool, RankTree& tree);

}  // namespace fabscope::sweep
