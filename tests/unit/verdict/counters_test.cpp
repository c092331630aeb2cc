#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Counters, OnlyTheLossyPortIsNamed) {
  MemoryRun run = cluster(3, 1, true);
  sweep(run, bandwidth_times([](Row row) { return row.src == 1 ? 0.2 : 1; }));
  rise(run, 1, "rcvd_seq_err", 300);
  rise(run, 0, "out_of_seq_request", 190);
  rise(run, 2, "out_of_seq_request", 110);
  rise(run, 2, "duplicate_request", 900);
  EXPECT_THAT(headlines(run), ElementsAre("port h1/d0:1: errors (tx)"));
}

// Loss slows each try by chance, so that one pair alone may be slow often enough to be named.
TEST(Counters, ALossyPortIsNamedThoughOnlyOneOfItsPairsIsSlow) {
  const auto named = [](std::uint64_t lost_to_the_other) {
    MemoryRun run = cluster(3, 1, true);
    const Script script = bandwidth_times([](Row row) { return row.src == 1 && row.dst == 2 ? 0.2 : 1; });
    sweep(run, script);
    for (std::uint32_t round = 3; round < 9; ++round) {
      Measurement again{1, 2, round, run.rows.back().size_bytes, 7, 1, fabscope::Test::write_bw};
      again.phase = Phase::retest;
      again.load = Load::quiet;
      run.rows.push_back(filled(again, script));
    }
    rise(run, 1, "rcvd_seq_err", 190 + lost_to_the_other);
    rise(run, 0, "out_of_seq_request", lost_to_the_other);
    rise(run, 2, "out_of_seq_request", 190);
    return headlines(run);
  };
  EXPECT_THAT(named(110), ElementsAre("port h1/d0:1: errors (tx)"));
  EXPECT_THAT(named(0), ElementsAre("pair h1/d0:1, h2/d0:1: slow (tx)"));
}

TEST(Counters, CongestionIsNoErrorAndTheSpecSetsLimits) {
  MemoryRun run = swept(6);
  rise(run, 1, "port_xmit_wait", 100000);
  rise(run, 2, "symbol_error", 3);
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(headlines(run, with({.counters = {{"symbol_error", 0}}})), ElementsAre("port h2/d0:1: errors"));
  EXPECT_EQ(
      criterion(analyze_run(run, with({.counters = {{"symbol_eror", 0}}})), "counters.symbol_eror").result,
      CriterionResult::unproven);
}

TEST(Counters, ABaselineProvesNothingAndUnreadRoundsAreNoted) {
  MemoryRun run = swept(6);
  const auto read = [&](std::uint32_t round, bool baseline) {
    for (EndpointId id = 0; id < 6; ++id)
      run.snapshots.push_back({id, round, 30.0 * round, baseline, {{"symbol_error", 5}}});
    return criterion(analyze_run(run, with({.counters = {{"symbol_error", 0}}})), "counters.symbol_error")
        .result;
  };
  EXPECT_EQ(read(0, true), CriterionResult::unproven);
  EXPECT_EQ(read(3, false), CriterionResult::met);
  const auto unseen = testing::Contains(testing::HasSubstr("round 3"));
  EXPECT_THAT(analyze_run(run).assessment.notes, unseen);
  read(6, false);
  EXPECT_THAT(analyze_run(run).assessment.notes, testing::Not(unseen));
  EXPECT_THAT(analyze_run(run).runs[0].pattern_summary, IsEmpty()) << "readings in mid-run make no soak";

  // A job was killed after round 3, and the next began with a new baseline.
  run.snapshots.resize(12);
  read(5, true);
  read(6, false);
  EXPECT_THAT(analyze_run(run).assessment.notes, unseen);
}

}  // namespace
}  // namespace fabscope::scripted
