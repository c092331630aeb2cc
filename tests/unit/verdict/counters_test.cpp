#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST(Counters, OnlyTheLossyPortIsNamed) {
  MemoryRun run = cluster(3, 1, true);
  sweep(run, bandwidth_times([](Row row) { return row.src == 1 ? 0.2 : 1; }));
  rise(run, 1, "rcvd_seq_err", 300);
  rise(run, 0, "out_of_seq_request", 190);
  rise(run, 2, "out_of_seq_request", 110);
  rise(run, 2, "duplicate_request", 900);
  EXPECT_THAT(headlines(run), ElementsAre("port h1/d0:1: errors (tx)"));
}

TEST(Counters, CongestionIsNoErrorAndTheSpecSetsLimits) {
  MemoryRun run = swept(6);
  rise(run, 1, "port_xmit_wait", 100000);
  rise(run, 2, "symbol_error", 3);
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(headlines(run, with({.counters = {{"symbol_error", 0}}})), ElementsAre("port h2/d0:1: errors"));
  EXPECT_THAT(analyze_run(run, with({.counters = {{"symbol_eror", 0}}})).coverage.not_covered,
              Contains("the spec's symbol_eror"));
}

TEST(Counters, RoundsAfterTheLastReadingAreNoted) {
  MemoryRun run = swept(6);
  const auto read = [&](std::uint32_t round, bool baseline) {
    run.snapshots.push_back({1, round, 30.0 * round, baseline, {{"symbol_error", 5}}});
    return analyze_run(run, with({.counters = {{"symbol_error", 0}}}));
  };
  const Analysis only_baseline = read(0, true);
  EXPECT_THAT(only_baseline.assessment.notes, Contains(HasSubstr("(h1/d0:1) have no closing reading")));
  EXPECT_THAT(only_baseline.coverage.not_covered,
              AllOf(Contains("error counters"), Contains("the spec's symbol_error")));
  EXPECT_THAT(read(3, false).assessment.notes, Contains(HasSubstr("from round 3")));

  const Analysis closed = read(6, false);
  EXPECT_THAT(closed.assessment.notes, Not(Contains(HasSubstr("closing reading"))));
  EXPECT_THAT(closed.pattern_summary, IsEmpty()) << "readings in mid-run make no soak";

  run.snapshots.pop_back();
  read(5, true);
  EXPECT_THAT(read(6, false).assessment.notes, Contains(HasSubstr("from round 3")));
}

}  // namespace
}  // namespace fabscope::scripted
