#include "campaign_fixture.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::scripted {
namespace {

// 32 ports for 50 s make 70,000 rows, of which one in 14 may be stored: a whole round every 0.4 s.
class ThinnedSoak : public CampaignTest {
 protected:
  static constexpr EndpointId victim = 5;
  static constexpr std::uint64_t first_pass_rows = 16 * 32;

  ThinnedSoak() {
    run.settings.plan = {.pattern = Pattern::bisection,
                         .tests = {fabscope::Test::write_bw},
                         .bidirectional = true,
                         .soak_seconds = 50};
    options.most_soak_rows = 5000;
    options.retest_suspects = false;
  }

  std::vector<Finding> soak(const std::function<void(ScriptedRunner&)>& script) {
    static_cast<void>(
        run_job(run, [&](ScriptedRunner& runner, CampaignHooks& /*unused*/) { script(runner); }));
    EXPECT_EQ(events_of(EventKind::thinned).size(), 1U);
    std::uint32_t last_round = 0;
    stored()->scan({.test = fabscope::Test::write_bw}, [&](std::span<const Measurement> batch) {
      for (const Measurement& row : batch) {
        EXPECT_LE(std::exchange(last_round, row.round), row.round);
        rows.push_back(row);
      }
    });
    EXPECT_LE(rows.size(), options.most_soak_rows + 2 * first_pass_rows);
    EXPECT_GT(rows.size(), options.most_soak_rows * 9 / 10);
    return options.judge->judge(*stored(), {}).assessment.findings;
  }

  RunInfo run = cluster(32, 1);
  std::vector<Measurement> rows;
};

TEST_F(ThinnedSoak, RandomDipsMakeNoFindingAndHardlyGainWeight) {
  // Enough readings to tell one dip in a hundred from a port that keeps collapsing.
  run.settings.plan.soak_seconds *= 4;
  options.most_soak_rows *= 4;
  const auto findings = soak([](ScriptedRunner& runner) {
    runner.gbps = [random = Random(1)](auto, auto) mutable { return random.below(100) == 0 ? 30 : 390; };
  });
  EXPECT_THAT(findings, testing::IsEmpty());
  EXPECT_LT(std::ranges::count_if(rows, [](const Measurement& row) { return row.value() < 100; }),
            rows.size() / 50);
}

TEST_F(ThinnedSoak, ACollapseBetweenTwoWholeRoundsKeepsEveryReadingItsOwnerAndItsTime) {
  int collapsed = 0;
  const auto findings = soak([&](ScriptedRunner& runner) {
    runner.gbps = [&](EndpointId src, EndpointId dst) {
      if ((src != victim && dst != victim) || runner.now_seconds < 30 || runner.now_seconds > 30.35)
        return 390;
      ++collapsed;
      return 8;
    };
  });
  EXPECT_EQ(std::ranges::count_if(rows, [](const Measurement& row) { return row.value() < 100; }), collapsed);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_THAT(findings[0].subjects, testing::ElementsAre(run.endpoints[victim].name()));
  EXPECT_THAT(findings[0].evidence, testing::HasSubstr("from 30.0 s to 30.4 s"));
}

TEST_F(ThinnedSoak, AnOutageKeepsItsOwner) {
  const auto findings = soak([](ScriptedRunner& runner) {
    runner.probe = [&runner](EndpointId one, EndpointId other) {
      const bool out = runner.now_seconds > 30 && runner.now_seconds < 34;
      return out ? ScriptedRunner::cut({victim})(one, other) : Outcome{};
    };
  });
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_THAT(findings[0].subjects, testing::ElementsAre(run.endpoints[victim].name()));
}

}  // namespace
}  // namespace fabscope::scripted
