#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/core/run_source.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "stored_cells.hpp"

// Taking up an earlier run, for --resume and --retest.
namespace fabscope {

struct MergedRun {
  RunInfo run;
  std::vector<EndpointId> ids_of_found;
  std::vector<Event> replaced;  // without their round
};

// Keeps the earlier run's ids and rails, with the inventory of today.
MergedRun merge_runs(const RunInfo& earlier, const RunInfo& found, bool retesting);

// The earlier run's inputs, without what today's job overtakes: that a host which is now in it was left out
// and, when retesting, what the doctor found on hosts that it has checked afresh.
RunInputs inputs_still_true(RunInputs earlier, const RunInfo& found, bool retesting);

struct RemainingWork {
  PlanOptions plan;
  StoredCells stored;
  std::uint32_t first_round = 0;
};

// The pairs that lack rows and, when retesting, those that failed or were suspect, and a screen of every
// port.
RemainingWork remaining_work(const RunSource& earlier, const MergedRun& merged,
                             const CampaignOptions& options);

}  // namespace fabscope
