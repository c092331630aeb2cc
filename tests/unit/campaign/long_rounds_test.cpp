#include <set>

#include "campaign_fixture.hpp"

namespace fabscope::scripted {
namespace {

class LongRounds : public CampaignTest, public ::testing::WithParamInterface<Background> {
 protected:
  using Cells =
      std::multiset<std::tuple<EndpointId, EndpointId, fabscope::Test, std::uint32_t, Load, Status>>;

  static RunInfo with_two_sizes() {
    RunInfo run = cluster(8, 1);
    run.settings.plan.sizes_bytes = {2, 4096};
    run.settings.plan.background = GetParam();
    if (GetParam() != Background::none) run.settings.plan.tests = {fabscope::Test::send_lat};
    return run;
  }

  [[nodiscard]] Cells cells_after(const RunInfo& run, const Prepare& prepare = {}) const {
    EXPECT_NE(run_job(run, prepare).status, ExitStatus::bad_input);
    Cells cells;
    for (const fabscope::Test test : run.settings.plan.tests) {
      stored()->scan({.test = test}, [&](std::span<const Measurement> rows) {
        for (const Measurement& row : rows) {
          if (row.phase == Phase::sweep)
            cells.emplace(row.src, row.dst, row.test, row.size_bytes, row.load, row.outcome.status);
        }
      });
    }
    return cells;
  }
};

TEST_P(LongRounds, StoringStepByStepGivesTheSameRowsOnABrokenFabric) {
  const auto broken = [](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.probe = ScriptedRunner::cut({1, 2, 6});
    runner.step = ScriptedRunner::cut({4}, ScriptedRunner::stalled);
  };
  const Cells whole = cells_after(with_two_sizes(), broken);
  options.output_path = path("steps.h5");
  int interims = 0;
  const Cells by_step = cells_after(with_two_sizes(), [&](ScriptedRunner& runner, CampaignHooks& hooks) {
    broken(runner, hooks);
    runner.before_step = [&] { ++interims; };
  });
  EXPECT_GT(interims, 0);
  EXPECT_EQ(by_step, whole);
}

TEST_P(LongRounds, AResumeAfterAnyStepGivesEveryCellOnce) {
  const Cells whole = cells_after(with_two_sizes());
  options.resume = true;
  std::size_t fewer_rows = 0;
  for (int steps = 1; steps < 6; ++steps) {
    options.output_path = path(std::to_string(steps) + ".h5");
    const Cells kept =
        cells_after(with_two_sizes(), [steps](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
          runner.before_step = [left = steps]() mutable {
            if (left-- == 0) throw RunInterrupted("SIGTERM", RunInterrupted::TimeLeft::one_second);
          };
        });
    EXPECT_GT(kept.size(), std::exchange(fewer_rows, kept.size()));
    EXPECT_LT(kept.size(), whole.size());
    EXPECT_EQ(cells_after(with_two_sizes()), whole) << steps;
  }
}

INSTANTIATE_TEST_SUITE_P(QuietAndLoaded, LongRounds,
                         ::testing::Values(Background::none, Background::bisection));

}  // namespace
}  // namespace fabscope::scripted
