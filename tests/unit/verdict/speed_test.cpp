#include <gmock/gmock.h>

#include <set>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Speed, NarrowSlotIsGivenAsTheReason) {
  MemoryRun run = swept(8, 1, bandwidth_times([](Row row) { return touches(row, 5) ? 0.55 : 1; }));
  run.run_info.endpoints[5].pcie_width = 8;
  const Analysis analysis = analyze_run(run);
  ASSERT_THAT(headlines(analysis), ElementsAre("port h5/d0:1: slow (both)"));
  EXPECT_THAT(analysis.assessment.findings[0].evidence, HasSubstr("x8"));
}

TEST(Speed, UniformlySlowFabricFailsUnlessItsRateMeansNothing) {
  MemoryRun run = swept(8, 2, bandwidth_times([](Row) { return 0.8; }));
  EXPECT_THAT(headlines(run), ElementsAre("fabric: slow (both)"));
  run.run_info.origin = Origin::imported;
  EXPECT_EQ(verdict_of(run), Verdict::pass);
}

TEST(Speed, SlowerLinkTypeIsJudgedByItsOwnRate) {
  MemoryRun run = swept(12, 1, bandwidth_times([](Row row) { return row.src < 4 || row.dst < 4 ? 0.5 : 1; }));
  for (EndpointId id = 0; id < 4; ++id) run.run_info.endpoints[id].rate_gbps = 200;
  EXPECT_THAT(headlines(run), IsEmpty());
}

TEST(Speed, MostPortsMayBeSlow) {
  EXPECT_EQ(headlines(swept(20, 1, bandwidth_times([](Row row) { return row.dst < 12 ? 0.6 : 1; }))).size(),
            12U);
}

TEST(Speed, LoopbackIsNotJudged) {
  MemoryRun run = swept(8, 1, bandwidth_times([](Row row) { return touches(row, 5) ? 0.1 : 1; }));
  run.run_info.loopback = true;
  EXPECT_EQ(verdict_of(run), Verdict::pass);
}

TEST(Speed, OnePingPongIsNotTwoWitnesses) {
  const auto spike = [](Row row) {
    return healthy(row) * (is_latency(row.test) && touches(row, 1) && touches(row, 6) ? 3 : 1);
  };
  const Analysis analysis = analyze_run(swept(12, 1, spike));
  EXPECT_THAT(headlines(analysis), IsEmpty());
  std::set<std::string> ends;
  for (const Suspect& suspect : analysis.assessment.suspects) ends.insert({suspect.src, suspect.dst});
  EXPECT_THAT(ends, ElementsAre("h1/d0:1", "h6/d0:1"));
}

}  // namespace
}  // namespace fabscope::scripted
