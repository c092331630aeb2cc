#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Each of 9 hosts is the target once; `share` is of an even eighth of the link.
MemoryRun incast_run(const Script& share) {
  MemoryRun run = cluster(9);
  run.run_info.settings.plan.pattern = Pattern::incast;
  const auto script = [&](Row row) { return healthy(row) / 8 * share(row); };
  for (EndpointId dst = 0; dst < 9; ++dst) {
    for (EndpointId src = 0; src < 9; ++src) {
      if (src != dst) run.rows.push_back(filled({src, dst, dst, 65536, 0, 1, Test::write_bw}, script));
    }
  }
  return run;
}

TEST(Patterns, IncastIsJudgedOnFairnessAndNotOnItsShares) {
  const auto incast = [](double share_of_h2) {
    // The others take up what h2 leaves.
    return analyze_run(incast_run([=](Row row) {
      if (row.dst == 2) return 1.0;
      return row.src == 2 ? share_of_h2 : (8 - share_of_h2) / 7;
    }));
  };
  EXPECT_THAT(headlines(incast(1)), IsEmpty());
  EXPECT_EQ(criterion(incast(1), "fabric.incast").result, CriterionResult::met);
  EXPECT_THAT(incast(1).runs[0].pattern_summary, ElementsAre(HasSubstr("(Jain's index) is 1.00")));
  EXPECT_THAT(headlines(incast(0.05)), ElementsAre("port h2/d0:1: slow (tx)"));
}

TEST(Patterns, IncastMustFillTheLinkAndLoseNothing) {
  const MemoryRun full = incast_run([](Row) { return 1; });
  EXPECT_THAT(headlines(with_loss(full, fabscope::Test::write_bw, [](Row) { return true; })),
              ElementsAre("fabric: errors"));
  EXPECT_THAT(headlines(incast_run([](Row) { return 0.7; })), ElementsAre("fabric: slow (both)"));
}

TEST(Patterns, UnfairIncastFailsWhereTheLeavesAreKnown) {
  MemoryRun run = incast_run([](Row row) { return row.src == (row.dst + 1) % 9 ? 6.6 : 0.2; });
  EXPECT_NEAR(criterion(analyze_run(run), "fabric.incast").measured, 0.18, 0.005);
  EXPECT_EQ(verdict_of(run), Verdict::incomplete);
  EXPECT_THAT(headlines(run), IsEmpty());

  run = cluster(24);
  run.run_info.settings.plan.pattern = Pattern::incast;
  sweep(run, [](Row row) {
    if (is_latency(row.test)) return healthy(row) + (row.src / 8 == row.dst / 8 ? 0 : 0.3);
    return healthy(row) * (row.src == (row.dst + 1) % 24 || row.src == (row.dst + 12) % 24 ? 0.395 : 0.01);
  });
  for (Measurement& row : run.rows) row.round = row.dst;
  const Analysis analysis = analyze_run(run);
  ASSERT_THAT(headlines(analysis), ElementsAre("fabric: slow (both)"));
  EXPECT_EQ(criterion(analysis, "fabric.incast").result, CriterionResult::broken);
}

TEST(Patterns, RingAndBisectionCountDeadFlows) {
  MemoryRun run = swept(4, 1, dead(2));
  // As for a port that was set aside.
  for (Measurement& row : run.rows) {
    if (touches(row, 2) && touches(row, 3)) row.outcome = failure(Status::skipped, Stage::none);
  }
  run.run_info.settings.plan.pattern = Pattern::bisection;
  EXPECT_THAT(analyze_run(run).runs[0].pattern_summary,
              ElementsAre(AllOf(HasSubstr("is 196 Gb/s a flow"), HasSubstr("count as 0: 6 of 12"))));
  run.run_info.settings.plan.pattern = Pattern::ring;
  std::erase_if(run.rows, [](Row row) { return row.dst != (row.src + 1) % 4; });
  EXPECT_THAT(analyze_run(run).runs[0].pattern_summary, ElementsAre(HasSubstr("broken at 2 of 4 hops")));
}

TEST(Patterns, SizeCurveGivesLatencyPeakAndHalfSize) {
  MemoryRun run = cluster(3);
  run.run_info.settings.plan.tests = {fabscope::Test::send_lat};
  run.run_info.settings.plan.sizes_bytes = {2, 1024, 65536, 1U << 20};
  sweep(run, [](Row row) { return 1.5 + row.size_bytes * 8e-3 / 200; });
  const SizeCurve curve = analyze_run(run).runs[0].curves.at(0);
  EXPECT_NEAR(curve.latency_us, 1.5, 0.01);
  EXPECT_NEAR(curve.peak_gbps, 200, 1);
  EXPECT_NEAR(curve.half_bandwidth_bytes, 37500, 200);
}

TEST(Patterns, SizeCurveSaysNothingOfWhatLiesOutsideTheRange) {
  const auto curve_at = [](const std::vector<std::uint32_t>& sizes) {
    MemoryRun run = cluster(3);
    run.run_info.settings.plan.tests = {fabscope::Test::write_bw};
    run.run_info.settings.plan.sizes_bytes = sizes;
    sweep(run, [](Row row) { return std::min(row.size_bytes * 0.08, healthy_gbps); });
    return analyze_run(run).runs[0].curves.at(0);
  };
  const SizeCurve rising = curve_at({256, 512, 1024, 1050});
  EXPECT_NEAR(rising.latency_us, 0.1, 0.001);
  EXPECT_TRUE(std::isnan(rising.peak_gbps));
  const SizeCurve level = curve_at({1U << 16, 1U << 17, 1U << 18});
  EXPECT_NEAR(level.peak_gbps, healthy_gbps, 1);
  EXPECT_TRUE(std::isnan(level.latency_us));
  EXPECT_TRUE(std::isnan(level.half_bandwidth_bytes));
  EXPECT_TRUE(std::isnan(curve_at({2, 1U << 16}).peak_gbps));
}

TEST(Patterns, IncastProvesNothingOfPortsThatWereNoTarget) {
  MemoryRun run = swept(6);
  run.run_info.settings.plan.pattern = Pattern::incast;
  std::erase_if(run.rows, [](Row row) { return row.dst > 1; });
  EXPECT_EQ(criterion(analyze_run(run), "bandwidth.min_fraction_of_link").result, CriterionResult::unproven);
}

// One port's first 40 partners are beyond a crowded link.
TEST(Patterns, CrowdingInARowIsACollapseOnlyWhereTheRoundsWereShuffled) {
  constexpr std::uint32_t hosts = 100;
  MemoryRun run = cluster(hosts);
  run.run_info.settings.plan.soak_seconds = 60;
  sweep(run, bandwidth_times([](Row row) { return row.src == 0 && row.round <= 40 ? 0.5 : 1; }));
  const auto collapses = [&] {
    return criterion(analyze_run(run), "pairs.steady").result == CriterionResult::broken;
  };
  EXPECT_TRUE(collapses());
  run.run_info.soaked_in_order = true;
  EXPECT_FALSE(collapses());
}

TEST(Patterns, SoakThatSagsIsSaidSo) {
  MemoryRun run = swept(6);
  run.event_log.push_back({EventKind::soak_pass, no_endpoint, 6});
  sweep(run, bandwidth_times([](Row) { return 0.86; }), 6);
  EXPECT_THAT(analyze_run(run).assessment.notes, Contains(HasSubstr("got 14% worse")));
}

}  // namespace
}  // namespace fabscope::scripted
