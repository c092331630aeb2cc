#include <fmt/core.h>

#include <algorithm>

#include "cover.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/plan/calibration.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "schedule.hpp"
#include "screen.hpp"
#include "steps.hpp"

namespace fabscope {
namespace {

void count_round(const plan::Batch& batch, const RunInfo& run, PlanSize& size) {
  const PlanSettings& settings = run.settings.plan;
  Round round;
  for (const plan::Pair& pair : batch) round.connections.push_back({pair.first, pair.second});
  plan::add_steps(round, batch, settings);
  take_turns(round, run.endpoints);
  ++size.rounds;
  for (const plan::Pair& pair : batch) size.pairs += pair.both_ways ? 2 : 1;
  for (const Step& step : round.steps) {
    const std::uint64_t times = is_latency(step.test) && settings.background != Background::none ? 2 : 1;
    (is_latency(step.test) ? size.latency_steps : size.bandwidth_steps) += times;
    size.rows += times * step.flows.size();
  }
}

bool has_a_pair(const RunInfo& run, const plan::EndpointGrid& grid, const PlanOptions& options) {
  if (run.settings.plan.pattern == Pattern::cover) {
    plan::require_routes(run, options);
    // Planning a large one takes seconds, and it has every port of a rail in it.
    for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
      if (grid.members(rail).size() > 1) return true;
    }
  }
  const plan::Schedule schedule(run, grid, options);
  for (std::uint64_t index = 0; index < schedule.size(); ++index) {
    if (!schedule.batch(index).empty()) return true;
  }
  return false;
}

}  // namespace

void check_plan(const RunInfo& run, const PlanOptions& options) {
  const plan::EndpointGrid grid(run.endpoints);
  if (!has_a_pair(run, grid, options)) {
    throw InputError(fmt::format("nothing to measure: {} with ports to measure, and no two share a rail",
                                 counted(grid.hosts(), "host")));
  }

  std::size_t largest_rail = 0;
  for (std::uint32_t rail = 0; rail < grid.rails(); ++rail) {
    largest_rail = std::max(largest_rail, grid.members(rail).size());
  }
  if (run.settings.plan.background != Background::none && largest_rail < 4) {
    throw InputError(fmt::format(
        "--background needs 4 hosts on a rail, two to measure and two to make the load; there are {}",
        largest_rail));
  }
}

PlanSize size_of_plan(const RunInfo& run, const PlanOptions& options) {
  const PlanSettings& settings = run.settings.plan;
  const plan::EndpointGrid grid(run.endpoints);
  const plan::Schedule schedule(run, grid, options);
  PlanSize size;
  const auto count = [&](plan::Batch batch) {
    for (const plan::Batch& part : plan::split_batch(std::move(batch), settings, grid, options.route))
      count_round(part, run, size);
  };
  PlanOptions rest = options;
  for (plan::Batch& batch : plan::take_screen(run, grid, rest)) count(std::move(batch));
  for (std::uint64_t index = 0; index < schedule.size(); ++index) {
    plan::Batch batch = schedule.batch(index);
    plan::keep_wanted(batch, settings, rest);
    count(std::move(batch));
  }
  return size;
}

}  // namespace fabscope
