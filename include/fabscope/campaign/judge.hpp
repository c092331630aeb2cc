#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/plan/round.hpp"
#include "fabscope/store/run_inputs.hpp"

namespace fabscope {

// What --retest measures again, beside what failed and its screen of every port.
struct RetestTargets {
  std::vector<EndpointId> endpoints;  // every pair of these
  std::vector<std::pair<EndpointId, EndpointId>> pairs;
};

struct Judgement {
  Assessment assessment;
  std::string text;  // the summary and the verdict, as the user reads them
};

// All that a campaign asks of the analysis.
class Judge {
 public:
  virtual ~Judge() = default;
  // The next wave of the retest, counted from 0; null ends the retest. `run` holds every earlier wave, and
  // outlives the planner.
  [[nodiscard]] virtual std::unique_ptr<Planner> plan_retest(const RunSource& run, const RunInputs& inputs,
                                                             unsigned wave, double spent_seconds) const = 0;
  [[nodiscard]] virtual RetestTargets retest_targets(const RunSource& run, const RunInputs& inputs) const = 0;
  [[nodiscard]] virtual Judgement judge(const RunSource& run, const RunInputs& inputs) const = 0;
};

}  // namespace fabscope
