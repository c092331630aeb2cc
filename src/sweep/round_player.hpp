#pragma once

#include "crew.hpp"
#include "reports.hpp"
#include "share.hpp"

namespace fabscope::sweep {

// What every rank knows once measuring starts.
struct Roster {
  std::vector<Endpoint> endpoints;
  Settings settings;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("endpoints", self.endpoints);
    visit("settings", self.settings);
  }
};

// Plays this rank's part in one round. `own` holds the id of each member of the crew.
RankReport play_round(const Share& share, const Roster& roster, const std::vector<EndpointId>& own,
                      Crew& crew, Team& team);

}  // namespace fabscope::sweep
