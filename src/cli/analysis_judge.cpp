#include "fabscope/cli/analysis_judge.hpp"

#include "analysis_options.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/retest/retest.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope::cli {
namespace {

class AnalysisJudge final : public Judge {
 public:
  [[nodiscard]] std::unique_ptr<Planner> plan_retest(const RunSource& run, const RunInputs& inputs,
                                                     unsigned wave, double spent_seconds) const override {
    return fabscope::plan_retest(run, analysis_options_of(inputs), wave, spent_seconds);
  }

  [[nodiscard]] RetestTargets retest_targets(const RunSource& run, const RunInputs& inputs) const override {
    Analysis analysis = analyze_run(run, analysis_options_of(inputs));
    RetestTargets targets{.endpoints = std::move(analysis.suspect_endpoints)};
    for (const OrderedPair& pair : analysis.suspect_pairs) targets.pairs.emplace_back(pair.src, pair.dst);
    return targets;
  }

  [[nodiscard]] Judgement judge(const RunSource& run, const RunInputs& inputs) const override {
    const Analysis analysis = analyze_run(run, analysis_options_of(inputs));
    return {analysis.assessment,
            summary_text(run.info(), analysis.runs.front()) + '\n' + assessment_text(analysis.assessment)};
  }
};

}  // namespace

std::shared_ptr<const Judge> analysis_judge() { return std::make_shared<AnalysisJudge>(); }

}  // namespace fabscope::cli
