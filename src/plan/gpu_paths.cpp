#include "gpu_paths.hpp"

#include <algorithm>
#include <map>

namespace fabscope::plan {
namespace {

constexpr std::uint32_t most_gpu_failures = 3;
// All such ports get their next chance in one round, since a sound one may have met three broken partners.
constexpr std::uint64_t rounds_between_chances = 64;

}  // namespace

std::vector<Measurement> GpuPaths::withhold(Round& round) {
  std::vector<Measurement> rows;
  if (++rounds_ % rounds_between_chances == 0) return rows;
  const auto is_out = [&](EndpointId id) { return failures_in_a_row_[id] >= most_gpu_failures; };
  for (Step& step : round.steps) {
    if (!on_gpu(step.memory)) continue;
    std::erase_if(step.flows, [&](const Flow& flow) {
      Measurement row = blank_row(round, step, flow);
      if (flow.background || (!is_out(row.src) && !is_out(row.dst))) return false;
      row.outcome = failure(Status::skipped, Stage::none, Reason::none,
                            is_out(row.src) ? End::source : End::destination);
      if (step.load != Load::background) rows.push_back(row);
      return true;
    });
  }
  std::erase_if(round.steps,
                [](const Step& step) { return std::ranges::all_of(step.flows, &Flow::background); });
  return rows;
}

void GpuPaths::learn(const std::vector<Measurement>& rows) {
  std::map<EndpointId, bool> failed;
  for (const Measurement& row : rows) {
    if (!on_gpu(row.memory)) continue;
    const Outcome& outcome = row.outcome;
    const bool broke = outcome.status == Status::timeout || outcome.status == Status::retry_exceeded ||
                       outcome.status == Status::completion_error;
    if (!outcome.ok() && !broke) continue;
    if (outcome.end != End::destination) failed[row.src] |= broke;
    if (outcome.end != End::source) failed[row.dst] |= broke;
  }
  for (const auto& [id, broke] : failed) failures_in_a_row_[id] = broke ? failures_in_a_row_[id] + 1 : 0;
}

}  // namespace fabscope::plan
