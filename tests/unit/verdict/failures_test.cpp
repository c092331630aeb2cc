#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::ElementsAre;

using testing::IsEmpty;

TEST(Failures, NamesPortHostAndRail) {
  EXPECT_THAT(headlines(swept(3, 2, dead(3))), ElementsAre("port h1/d1:1: dead"));
  EXPECT_THAT(
      headlines(swept(5, 2, bandwidth_times([](Row row) { return row.src / 2 != 1 && row.dst / 2 != 1; }))),
      ElementsAre("host h1: dead"));
  EXPECT_THAT(headlines(swept(3, 2, bandwidth_times([](Row row) { return row.src % 2; }))),
              ElementsAre("rail h[0-2]/d0:1: dead"));
}

TEST(Failures, TwoHostsGiveCandidates) {
  const Analysis analysis = analyze_run(swept(2, 2, dead(1)));
  EXPECT_THAT(headlines(analysis), ElementsAre("port one of [h0/d1:1 | h1/d1:1]: dead"));
  EXPECT_THAT(analysis.scopes.at(0).hosts_at_fault, IsEmpty());
  EXPECT_THAT(analysis.good_hosts, IsEmpty());
}

TEST(Failures, TimeTellsDeathFromAFlap) {
  const auto down_in = [](std::uint32_t first, std::uint32_t last) {
    return swept(16, 1, bandwidth_times([=](Row row) {
                   return !touches(row, 3) || row.round < first || row.round > last;
                 }));
  };
  EXPECT_THAT(headlines(down_in(9, 99)), ElementsAre("port h3/d0:1: dead"));
  MemoryRun run = down_in(8, 10);
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));

  run.event_log = {{EventKind::set_aside, 3, 10}, {EventKind::reinstated, 3, 11}};
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));
  run.event_log = {{EventKind::port_down, 3, 8}, {EventKind::port_up, 3, 11}};
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));
  run.event_log.clear();
  for (Measurement row : std::vector(run.rows)) {
    if (row.outcome.ok()) continue;
    run.rows.push_back(
        filled({row.src, row.dst, 16, row.size_bytes, 7, 1, row.test, Phase::retest}, healthy));
  }
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));
}

TEST(Failures, PortThatDiesAfterAnEarlierFailureIsDead) {
  MemoryRun run = swept(
      16, 1, bandwidth_times([](Row row) { return !touches(row, 3) || (row.round != 2 && row.round < 9); }));
  run.event_log = {{EventKind::set_aside, 3, 11}};
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: dead"));
}

TEST(Failures, AFewSoundPartnersConvictAPort) {
  MemoryRun run = swept(32, 1, dead(20));
  std::erase_if(run.rows, [](Row row) { return row.round > 4; });
  EXPECT_THAT(headlines(run), ElementsAre("port h20/d0:1: dead"));
  run.event_log = {{EventKind::set_aside, 20, 4}};
  EXPECT_THAT(headlines(run), ElementsAre("port h20/d0:1: dead"));
}

TEST(Failures, FoldedGroupsListNoMorePairsThanAllowed) {
  // In a pod of 128, one leaf of 32 reaches few ports of other pods, and the rest miss a seventh.
  const Analysis analysis = analyze_run(swept(640, 1, [](Row row) {
    const auto [low, high] = std::minmax(row.src, row.dst);
    const bool far = low / 128 != high / 128;
    if (far && low < 128 && (low < 32 ? (low + high) % 15 != 0 : (low + high) % 7 == 0)) return 0.0;
    return healthy(row) + (is_latency(row.test) ? (far ? 0.3 : 0) + (low / 32 != high / 32 ? 0.3 : 0) : 0);
  }));
  ASSERT_THAT(headlines(analysis), testing::SizeIs(1));
  EXPECT_LE(analysis.scopes[0].pairs.size(), max_listed_pairs);
  EXPECT_GE(analysis.scopes[0].pairs.size(), max_listed_pairs / 2);
}

TEST(Failures, StatusGivesTheSymptom) {
  for (const auto& [status, symptom] :
       {std::pair{Status::mtu_mismatch, "config"}, {Status::corrupt, "corrupt"}}) {
    MemoryRun run = swept(4, 1, dead(2));
    for (Measurement& row : run.rows) row.outcome.status = row.outcome.ok() ? Status::ok : status;
    EXPECT_THAT(headlines(run), ElementsAre(std::string("port h2/d0:1: ") + symptom));
  }
}

TEST(Failures, RepairedPortPassesAfterARetestJob) {
  MemoryRun run = swept(5, 1, dead(2));
  run.event_log = {{EventKind::port_down, 2, 0}, {EventKind::resumed, no_endpoint, 10, 0, "retest"}};
  rise(run, 2, "link_downed", 1);
  EXPECT_THAT(analyze_run(run).suspect_endpoints, ElementsAre(2));
  sweep(run, healthy, 10);
  EXPECT_EQ(verdict_of(run), Verdict::pass);
  run.event_log.back().detail = "resume";
  EXPECT_THAT(headlines(run), ElementsAre("port h2/d0:1: flapping"));
}

}  // namespace
}  // namespace fabscope::scripted
