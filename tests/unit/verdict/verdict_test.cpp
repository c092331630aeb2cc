#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Verdict, HealthyRunPassesAndSaysWhatItLeftOut) {
  const Analysis analysis = analyze_run(swept(8, 2));
  EXPECT_EQ(analysis.assessment.verdict, Verdict::pass);
  EXPECT_EQ(analysis.runs[0].coverage.pairs_measured, 112U);
  EXPECT_EQ(analysis.runs[0].coverage.pairs_possible, 112U);
  EXPECT_THAT(analysis.runs[0].coverage.not_covered, Contains("cross-rail paths"));
}

TEST(Verdict, AnUnreliableRunDoesNotVouchForReliableConnections) {
  MemoryRun run = swept(4);
  EXPECT_THAT(analyze_run(run).assessment.notes.back(), testing::Not(HasSubstr("reliable connections")));
  run.run_info.settings.measure.connection = QpType::uc;
  EXPECT_THAT(analyze_run(run).assessment.notes.back(), HasSubstr("reliable connections (this is -c uc)"));
}

TEST(Verdict, NeverPassesByAccident) {
  MemoryRun run = swept(4);
  run.run_end.state = RunState::unfinished;
  EXPECT_EQ(verdict_of(run), Verdict::incomplete);
  run = swept(4);
  for (Measurement& row : run.rows) row.outcome.status = Status::unsupported;
  EXPECT_EQ(verdict_of(run), Verdict::incomplete);
  run = swept(4);
  std::erase_if(run.rows, [](Row row) { return touches(row, 2); });
  EXPECT_EQ(verdict_of(run), Verdict::incomplete);
  EXPECT_EQ(verdict_of(cluster(4)), Verdict::incomplete);
  run = swept(4);
  for (Measurement& row : run.rows) row.outcome.status = touches(row, 2) ? Status::unsupported : Status::ok;
  EXPECT_EQ(verdict_of(run), Verdict::incomplete);
}

TEST(Verdict, FailOutranksIncomplete) {
  MemoryRun run = swept(4, 1, dead(1));
  run.run_end.state = RunState::stopped;
  EXPECT_EQ(verdict_of(run), Verdict::fail);
}

TEST(Verdict, SilentRankIsNamedAndIsNoFinding) {
  MemoryRun run = swept(6, 1, dead(9));
  std::erase_if(run.rows, [](Row row) { return row.round >= 4; });
  run.event_log.push_back({EventKind::rank_silent, 1, 4});
  const Analysis analysis = analyze_run(run);
  EXPECT_EQ(analysis.assessment.verdict, Verdict::incomplete);
  EXPECT_THAT(criterion(analysis, "run.finished").remedy, HasSubstr("h1"));
  EXPECT_THAT(headlines(analysis), testing::IsEmpty());
}

TEST(Verdict, APortThatAnsweredOnlyItsRetriesIsANote) {
  MemoryRun run = swept(6);
  run.event_log.push_back({EventKind::fell_silent, 1, 4});
  EXPECT_EQ(verdict_of(run), Verdict::pass);
  EXPECT_THAT(analyze_run(run).assessment.notes, Contains(testing::StartsWith("h1:")));
}

TEST(Verdict, WhatFailedBeforeARankFellSilentStillCounts) {
  MemoryRun run = swept(6, 1, dead(1));
  run.event_log.push_back({EventKind::rank_silent, 1, 0});
  EXPECT_THAT(headlines(run), ElementsAre("port h1/d0:1: dead"));
}

TEST(SeveralRuns, OneVerdictNamesEachCauseOnce) {
  const AnalysisOptions options = with({.min_coverage = 1});
  MemoryRun sampled = swept(8, 1, dead(2));
  std::erase_if(sampled.rows, [](Row row) { return row.round > 4; });
  const MemoryRun whole = swept(8, 1, dead(2));
  const Analysis all = analyze_runs({{"a", &whole}, {"b", &sampled}}, options);
  EXPECT_THAT(headlines(all), ElementsAre("port h2/d0:1: dead"));
  EXPECT_EQ(criterion(all, "cluster.min_coverage").result, CriterionResult::met);
  EXPECT_EQ(criterion(analyze_run(sampled, options), "cluster.min_coverage").result,
            CriterionResult::unproven);
  EXPECT_EQ(all.good_hosts, (std::vector<std::string>{"h0", "h1", "h3", "h4", "h5", "h6", "h7"}));
  EXPECT_EQ(all.scopes.at(0).hosts_at_fault, std::vector<std::string>{"h2"});
}

TEST(SeveralRuns, ARunOneWayAtATimeSaysTheDirection) {
  MemoryRun both_ways = swept(8, 1, bandwidth_times([](Row row) { return touches(row, 5) ? 0.5 : 1; }));
  both_ways.run_info.settings.plan.bidirectional = true;
  const MemoryRun one_way = swept(8, 1, bandwidth_times([](Row row) { return row.dst == 5 ? 0.5 : 1; }));
  EXPECT_THAT(headlines(analyze_runs({{"a", &both_ways}, {"b", &one_way}})),
              ElementsAre("port h5/d0:1: slow (rx)"));
}

}  // namespace
}  // namespace fabscope::scripted
