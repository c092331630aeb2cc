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

// Empty for a new run. That includes --resume without a file, so that a requeued job needs only one command.
std::string earlier_run_path(const CampaignOptions& options);

struct MergedRun {
  RunInfo run;
  std::vector<EndpointId> ids_of_found;
  std::vector<Event> replaced;  // without their round
};

// Keeps the earlier run's ids and rails, with the inventory of today.
MergedRun merge_runs(const RunInfo& earlier, const RunInfo& found, bool retesting);

struct RemainingWork {
  PlanOptions plan;
  StoredCells stored;
  std::uint32_t first_round = 0;
};

// The pairs that lack rows and, when retesting, those that failed or were suspect.
RemainingWork remaining_work(const RunSource& earlier, const MergedRun& merged,
                             const CampaignOptions& options);

}  // namespace fabscope
