#include "campaign_fixture.hpp"

namespace fabscope::scripted {
namespace {

using ::testing::ElementsAre;
using ::testing::Gt;

class OneRoundPlanner final : public Planner {
 public:
  std::optional<Round> next() override {
    if (std::exchange(done_, true)) return std::nullopt;
    return Round{.phase = Phase::retest,
                 .connections = {{0, 1, 1}},
                 .steps = {{.test = fabscope::Test::write_bw, .size_bytes = 65536, .flows = {{}}}}};
  }
  void absorb(const Round& /*round*/, RoundResult& /*result*/) override {}
  [[nodiscard]] std::uint64_t rounds_left() const override { return done_ ? 0 : 1; }

 private:
  bool done_ = false;
};

std::size_t retest_rows(const RunSource& run) {
  std::size_t count = 0;
  run.scan({.test = fabscope::Test::write_bw}, [&](std::span<const Measurement> rows) {
    count += std::ranges::count(rows, Phase::retest, &Measurement::phase);
  });
  return count;
}

class ThreeWaveJudge final : public Judge {
 public:
  [[nodiscard]] std::unique_ptr<Planner> plan_retest(const RunSource& run, const RunInputs& /*inputs*/,
                                                     unsigned wave, double spent_seconds) const override {
    rows_seen.push_back(retest_rows(run));
    seconds_seen.push_back(spent_seconds);
    return wave < 3 ? std::make_unique<OneRoundPlanner>() : nullptr;
  }
  [[nodiscard]] RetestTargets retest_targets(const RunSource& /*run*/,
                                             const RunInputs& /*inputs*/) const override {
    return {};
  }
  [[nodiscard]] Judgement judge(const RunSource& /*run*/, const RunInputs& /*inputs*/) const override {
    if (breaks) throw std::bad_alloc();
    return {};
  }

  bool breaks = false;
  mutable std::vector<std::size_t> rows_seen;
  mutable std::vector<double> seconds_seen;
};

class Judged : public CampaignTest {
 protected:
  Judged() { options.judge = judge; }

  // Of each endpoint, those that it sent to in the run's last job.
  [[nodiscard]] std::map<EndpointId, std::set<EndpointId>> fresh_partners() const {
    const std::unique_ptr<RunSource> run = stored();
    std::map<EndpointId, std::set<EndpointId>> partners;
    run->scan({.test = fabscope::Test::write_bw}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (row.round >= run->info().later_jobs.back().first_round) partners[row.src].insert(row.dst);
      }
    });
    return partners;
  }

  Job sweep_and_retest(RunInfo run) {
    options.retest_suspects = false;
    options.force = true;
    options.retest_path = "";
    EXPECT_EQ(run_job(run).status, ExitStatus::passed);
    options.retest_path = options.output_path;
    run.started_utc = "2031-02-03T04:05:06Z";
    return run_job(run);
  }

  std::shared_ptr<ThreeWaveJudge> judge = std::make_shared<ThreeWaveJudge>();
};

TEST_F(Judged, EachWaveOfTheRetestSeesTheWavesBeforeIt) {
  EXPECT_EQ(run_job(cluster(4, 1)).rounds, 3U + 3U);
  EXPECT_THAT(judge->rows_seen, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(judge->seconds_seen, ElementsAre(0, Gt(0.02), Gt(0.04), Gt(0.06)));
}

TEST_F(Judged, AJudgeThatFailsLeavesTheFinishedFile) {
  judge->breaks = true;
  EXPECT_THROW(static_cast<void>(run_job(cluster(4, 1))), std::bad_alloc);
  EXPECT_EQ(stored()->end().state, RunState::complete);
  EXPECT_FALSE(std::filesystem::exists(options.output_path + ".journal"));
}

TEST_F(Judged, ARetestWithoutSuspectsScreensEveryPortNearAndFarInFewRounds) {
  for (const Pattern pattern : {Pattern::all_pairs, Pattern::sample}) {
    for (const std::uint32_t hosts : {2, 3, 4, 5, 6, 7, 16}) {
      RunInfo run = cluster(hosts, 2);
      run.settings.plan.pattern = pattern;
      EXPECT_LE(sweep_and_retest(run).rounds, 7U);
      const auto partners = fresh_partners();
      ASSERT_EQ(partners.size(), 2 * hosts);
      for (const auto& [port, met] : partners) {
        EXPECT_EQ(met.size(), std::min(4U, hosts - 1));
        EXPECT_TRUE(met.contains((port + 2) % (2 * hosts)));
        EXPECT_TRUE(hosts < 16 || met.contains((port + 14) % 32));
      }
    }
  }
  EXPECT_EQ(stored()->info().later_jobs.at(0).started_utc, "2031-02-03T04:05:06Z");
}

TEST_F(Judged, ARetestOfListedPairsStaysWithinTheList) {
  RunInfo run = cluster(8, 1);
  run.settings.plan.pattern = Pattern::pairs;
  run.settings.plan.listed_pairs = {"cn0", "cn5", "cn2", "cn3"};
  sweep_and_retest(run);
  EXPECT_EQ(fresh_partners(), (std::map<EndpointId, std::set<EndpointId>>{{0, {5}}, {2, {3}}}));
}

TEST_F(Judged, ARetestOfALoadPatternRepeatsItsRoundsWhole) {
  RunInfo run = cluster(8, 1);
  run.settings.plan.pattern = Pattern::bisection;
  run.settings.plan.rounds = 3;
  EXPECT_EQ(sweep_and_retest(run).rounds, 3U);
  EXPECT_EQ(fresh_partners().size(), 8U);
}

TEST_F(Judged, TheRoundsOfASoakCanBeTimedFromAFewMarks) {
  RunInfo run = cluster(4, 1);
  run.settings.plan.soak_seconds = 60;
  options.retest_suspects = false;
  std::map<std::uint32_t, double> ends;
  static_cast<void>(run_job(run, [&ends](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.probe_seconds = [&runner] {
      return runner.now_seconds > 20 && runner.now_seconds < 30 ? 0.02 : 0.003;
    };
    runner.step = [&runner, stalled = false](EndpointId /*src*/, EndpointId /*dst*/) mutable {
      return runner.now_seconds > 40 && !std::exchange(stalled, true) ? ScriptedRunner::stalled : Outcome{};
    };
    runner.on_collected = [&ends, &runner](std::uint32_t round) { ends[round] = runner.now_seconds; };
  }));
  std::map<std::uint32_t, double> marks{*ends.rbegin()};
  for (const Event& mark : events_of(EventKind::time_mark)) marks[mark.round] = mark.seconds;
  EXPECT_LT(marks.size(), 12U);
  for (const auto& [round, seconds] : ends) {
    const auto after = marks.upper_bound(round);
    if (after == marks.end()) continue;
    const auto before = std::prev(after);
    const double pace = (after->second - before->second) / (after->first - before->first);
    ASSERT_NEAR(before->second + pace * (round - before->first), seconds, 0.51) << round;
  }
}

}  // namespace
}  // namespace fabscope::scripted
