#include "fabscope/diff/diff.hpp"

#include <gmock/gmock.h>

#include <functional>

#include "fabscope/core/memory_run.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Rates = std::function<double(EndpointId src, EndpointId dst)>;

// Hosts h0 and up; 100 Gb/s with 1% of noise, times `rates`.
MemoryRun run_of(std::uint64_t seed, const Rates& rates = {}, EndpointId hosts = 32) {
  MemoryRun run;
  Random random(seed);
  for (EndpointId src = 0; src < hosts; ++src) {
    run.run_info.endpoints.push_back(
        {.host = "h" + std::to_string(src), .device = "ib", .guid = 100 + src, .rail = 0});
    for (EndpointId dst = 0; dst < hosts; ++dst) {
      const double gbps = 100 * (rates ? rates(src, dst) : 1) * (0.99 + 0.02 * random.uniform());
      if (src == dst || gbps == 0) continue;
      run.rows.push_back({.src = src,
                          .dst = dst,
                          .size_bytes = 65536,
                          .test = Test::write_bw,
                          .transfer = {.bytes = static_cast<std::uint64_t>(gbps / 8e-9), .seconds = 1}});
    }
  }
  return run;
}

Finding port(const std::string& host, Symptom symptom = Symptom::slow) {
  return {.symptom = symptom, .subjects = {host + "/ib:1"}};
}

Assessment failing(std::vector<Finding> findings) { return {Verdict::fail, std::move(findings)}; }

auto names(const std::string& host) {
  return testing::Field(&Finding::subjects, ElementsAre(host + "/ib:1"));
}

TEST(Diff, SortsFindingsIntoFixedNewAndLasting) {
  const RunDiff diff =
      diff_runs(run_of(1), failing({port("h1"), port("h2")}), run_of(2), failing({port("h2"), port("h3")}));
  EXPECT_THAT(diff.fixed, ElementsAre(names("h1")));
  EXPECT_THAT(diff.introduced, ElementsAre(names("h3")));
  EXPECT_THAT(diff.lasting, ElementsAre(testing::Field(&LastingFinding::after, names("h2"))));
  EXPECT_THAT(diff.shifts, IsEmpty());
  EXPECT_EQ(diff.exit_status(), ExitStatus::failed);
}

TEST(Diff, ALastingFindingIsARegressionOnlyIfThePortDied) {
  const Assessment slow = failing({port("h1")});
  const Assessment dead = failing({port("h1", Symptom::dead)});
  EXPECT_FALSE(diff_runs(run_of(1), slow, run_of(2), slow).regressed());
  EXPECT_FALSE(diff_runs(run_of(1), dead, run_of(2), slow).regressed());
  EXPECT_TRUE(diff_runs(run_of(1), slow, run_of(2), dead).regressed());
}

TEST(Diff, MatchesByGuidThenByName) {
  MemoryRun after = run_of(2);
  after.run_info.endpoints[1].host = "renamed";
  after.run_info.endpoints[2].guid = 999;
  const RunDiff diff =
      diff_runs(run_of(1), failing({port("h1"), port("h2")}), after, failing({port("renamed")}));
  EXPECT_EQ(diff.endpoints.matched, 32U);
  EXPECT_THAT(diff.endpoints.replaced, ElementsAre("h2/ib:1"));
  EXPECT_EQ(diff.endpoints.moved.at(0).new_name, "renamed/ib:1");
  EXPECT_EQ(diff.lasting.size(), 1U);
  EXPECT_THAT(diff.fixed, ElementsAre(names("h2")));
  EXPECT_FALSE(diff.regressed());
}

TEST(Diff, WhatWasNotMeasuredAgainIsNotFixed) {
  const Finding pair{.kind = FindingKind::pair, .symptom = Symptom::slow, .subjects = {"h1/ib:1", "h2/ib:1"}};
  const MemoryRun after = run_of(
      2, [](EndpointId src, EndpointId dst) { return src * dst == 2 ? 0 : 1; }, 30);
  const RunDiff diff =
      diff_runs(run_of(1), failing({port("h31"), port("h3", Symptom::latency), pair}), after, {});
  EXPECT_THAT(diff.fixed, IsEmpty());
  EXPECT_EQ(diff.unverified.size(), 3U);
  EXPECT_THAT(diff.endpoints.removed, ElementsAre("h30/ib:1", "h31/ib:1"));
}

TEST(Diff, ACandidateThatBecomesTheSubjectLasts) {
  const Finding unsure{.kind = FindingKind::link, .candidates = {{"a:1", "b:1"}, {"b:2", "c:1"}}};
  const Finding sure{.kind = FindingKind::link, .subjects = {"c:1", "b:2"}};
  EXPECT_EQ(diff_runs(run_of(1), failing({unsure}), run_of(2), failing({sure})).lasting.size(), 1U);
}

TEST(Diff, NamesTheEndpointOrTheRailThatShifted) {
  const MemoryRun one_port =
      run_of(2, [](EndpointId /*src*/, EndpointId dst) { return dst == 7 ? 0.92 : 1; });
  const RunDiff worse = diff_runs(run_of(1), {}, one_port, {});
  ASSERT_EQ(worse.shifts.size(), 1U);
  EXPECT_THAT(describe(worse.shifts[0]), HasSubstr("h7/ib:1 write_bw at 64 KiB (rx)"));
  EXPECT_NEAR(worse.shifts[0].change, -0.08, 0.01);
  EXPECT_TRUE(worse.regressed());

  const RunDiff better = diff_runs(run_of(1), {}, run_of(2, [](EndpointId, EndpointId) { return 1.2; }), {});
  ASSERT_EQ(better.shifts.size(), 1U);
  EXPECT_EQ(better.shifts[0].endpoint, "");
  EXPECT_FALSE(better.regressed());
}

TEST(Diff, OtherCollisionsAreNoShift) {
  Random random(3);
  const Rates colliding = [&](EndpointId, EndpointId) {
    return 1.0 / static_cast<double>(1 + random.below(4));
  };
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    EXPECT_THAT(diff_runs(run_of(seed, colliding), {}, run_of(seed + 50, colliding), {}).shifts, IsEmpty());
  }
}

TEST(Diff, AnIncompleteRunDoesNotPass) {
  EXPECT_EQ(diff_runs(run_of(1), {}, run_of(2), {Verdict::incomplete}).exit_status(), ExitStatus::incomplete);
}

TEST(Diff, RefusesUnrelatedRunsAndEscapesNames) {
  MemoryRun other = run_of(2, {}, 2);
  other.run_info.endpoints[0] = {.host = "x\x1b[2J", .rail = 0};
  EXPECT_THAT(diff_text(diff_runs(run_of(1), {}, other, {})), Not(HasSubstr("\x1b")));
  other.run_info.endpoints[1] = {.host = "y", .rail = 0};
  EXPECT_THROW(diff_runs(run_of(1), {}, other, {}), InputError);
}

}  // namespace
}  // namespace fabscope
