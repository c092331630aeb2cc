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

// Of run_of(), with every port proven, so that a test can take away one proof at a time.
Analysis failing(const std::vector<Finding>& findings, const FindingScope& scope = {}) {
  Analysis analysis{.assessment = {Verdict::fail, findings}, .scopes = std::vector(findings.size(), scope)};
  for (EndpointId id = 0; id < 32; ++id) analysis.proven_endpoints.push_back(id);
  return analysis;
}

Analysis passing() {
  Analysis analysis = failing({});
  analysis.assessment.verdict = Verdict::pass;
  return analysis;
}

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
  const Analysis slow = failing({port("h1")});
  const Analysis dead = failing({port("h1", Symptom::dead)});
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
      diff_runs(run_of(1), failing({port("h31"), port("h3", Symptom::latency), pair}), after, passing());
  EXPECT_THAT(diff.fixed, IsEmpty());
  EXPECT_EQ(diff.unverified.size(), 3U);
  EXPECT_THAT(diff.endpoints.removed, ElementsAre("h30/ib:1", "h31/ib:1"));
}

// One finding of an old run, and a new run that shows it repaired until a test spoils it.
struct Repair {
  Finding finding = port("h1");
  FindingScope scope{.test = fabscope::Test::write_bw, .size_bytes = 65536};
  MemoryRun before = run_of(1);
  MemoryRun after = run_of(2);
  Analysis was = passing();
  Analysis now = passing();

  Repair() {
    was.runs.resize(1);
    now.runs.resize(1);
  }

  [[nodiscard]] std::string outcome() const {
    Analysis old = was;
    old.assessment.findings = {finding};
    old.scopes = {scope};
    const RunDiff diff = diff_runs(before, old, after, now);
    EXPECT_EQ(diff.fixed.size() + diff.unverified.size() + diff.lasting.size(), 1U);
    if (!diff.unverified.empty()) return std::string(name_of(diff.unverified[0].missing));
    return diff.fixed.empty() ? "lasting" : "fixed";
  }

  void make_it_a_cable() {
    finding = {.kind = FindingKind::link, .symptom = Symptom::slow, .subjects = {"a:1", "b:1"}};
    scope.pairs = {{1, 20}, {2, 21}, {3, 22}};
  }
};

// `condition` sets the old fault up; `spoil` takes away what would show it again.
void expect_needs(const std::string& missing, const std::function<void(Repair&)>& condition,
                  const std::function<void(Repair&)>& spoil) {
  Repair repair;
  if (condition) condition(repair);
  EXPECT_EQ(repair.outcome(), "fixed") << missing;
  spoil(repair);
  EXPECT_EQ(repair.outcome(), missing);
}

TEST(Fixed, NeedsTheSameTestSizeDirectionAndPairs) {
  expect_needs("readings", {}, [](Repair& it) { it.scope.test = fabscope::Test::read_bw; });
  expect_needs(
      "readings", [](Repair& it) { it.scope.size_bytes = 64; },
      [](Repair& it) { it.scope.size_bytes = 1 << 20; });
  expect_needs(
      "readings",
      [](Repair& it) {
        it.finding.direction = Direction::tx;
        std::erase_if(it.after.rows, [](const Measurement& row) { return row.dst == 1; });
      },
      [](Repair& it) { it.finding.direction = Direction::rx; });
  expect_needs("readings", &Repair::make_it_a_cable, [](Repair& it) {
    std::erase_if(it.after.rows, [](const Measurement& row) { return row.src == 2 && row.dst == 21; });
  });
  expect_needs(
      "readings", [](Repair& it) { it.finding = {.kind = FindingKind::fabric, .symptom = Symptom::slow}; },
      [](Repair& it) { it.after.run_end.state = RunState::stopped; });
}

TEST(Fixed, ALatencyNeedsMessagesAsSmall) {
  const auto time_at = [](Repair& it, std::uint32_t size_bytes) {
    it.finding.symptom = Symptom::latency;
    it.scope = {.test = fabscope::Test::send_lat, .size_bytes = 64};
    it.after.rows = {{.src = 0, .dst = 1, .size_bytes = size_bytes, .latency = {.median_us = 1}}};
  };
  expect_needs(
      "readings", [&](Repair& it) { time_at(it, 2); }, [&](Repair& it) { time_at(it, 65536); });
}

TEST(Fixed, NeedsConditionsThatWouldShowItAgain) {
  expect_needs("settings", {}, [](Repair& it) { it.after.run_info.settings.address.mtu_bytes = 1024; });
  expect_needs("settings", {},
               [](Repair& it) { it.after.run_info.settings.measure.transport = Transport::tcp; });
  expect_needs(
      "settings",
      [](Repair& it) {
        it.make_it_a_cable();
        for (Measurement& row : it.before.rows) row.flow_label = 7;
      },
      [](Repair& it) { it.before.run_info.endpoints[1].link_layer = LinkLayer::roce; });
  expect_needs(
      "load", [](Repair& it) { it.scope.under_load = true; },
      [](Repair& it) { it.before.run_info.settings.plan.pattern = Pattern::bisection; });
  expect_needs(
      "soak",
      [](Repair& it) {
        it.scope.for_a_while = true;
        it.before.run_info.settings.plan.soak_seconds = it.after.run_info.settings.plan.soak_seconds = 40;
      },
      [](Repair& it) { it.after.run_info.settings.plan.soak_seconds = 10; });
  expect_needs(
      "verify",
      [](Repair& it) {
        it.finding.symptom = Symptom::corrupt;
        it.after.run_info.settings.measure.verify = true;
      },
      [](Repair& it) { it.after.run_info.settings.measure.verify = false; });
  expect_needs(
      "counters",
      [](Repair& it) {
        it.finding.symptom = Symptom::errors;
        it.before.snapshots.assign(2, {.endpoint = 1, .counters = {{"symbol_error"}}});
        it.after.snapshots = it.before.snapshots;
      },
      [](Repair& it) { it.after.snapshots.pop_back(); });
  expect_needs("routes", &Repair::make_it_a_cable,
               [](Repair& it) { it.was.runs[0].coverage.switch_links_covered = 8; });
  expect_needs(
      "routes", [](Repair& it) { it.finding.kind = FindingKind::miscabled; },
      [](Repair& it) { it.was.runs[0].groups = {{.inferred = false}}; });
  expect_needs(
      "checks", [](Repair& it) { it.finding.check = "link-rate"; },
      [](Repair& it) { it.after.run_info.origin = Origin::imported; });
}

TEST(Fixed, NeedsProvenPortsAndNoSuspect) {
  expect_needs("criteria", {}, [](Repair& it) { std::erase(it.now.proven_endpoints, 1); });
  expect_needs("suspects", {}, [](Repair& it) {
    it.now.assessment.suspects = {{"h9/ib:1", "h1/ib:1", "write_bw"}};
  });
  expect_needs("suspects", &Repair::make_it_a_cable, [](Repair& it) {
    it.now.assessment.suspects = {{"h21/ib:1", "h2/ib:1", "write_bw"}};
  });
}

TEST(Fixed, IsNotWhatAWiderFindingMayHide) {
  for (const FindingKind kind : {FindingKind::host, FindingKind::network_switch, FindingKind::rail}) {
    const Finding wide{.kind = kind, .symptom = Symptom::slow, .subjects = {"other"}};
    expect_needs(
        "lasting",
        [&](Repair& it) {
          it.now = failing({wide}, {.endpoints = {2, 3}});
        },
        [&](Repair& it) {
          it.now = failing({wide}, {.endpoints = {1, 2}});
        });
  }
}

TEST(Diff, AFaultThatSpreadsIsARegressionAndOneThatShrinksIsNot) {
  const Analysis one_port = failing({port("h1")});
  const Analysis host = failing({{.kind = FindingKind::host, .symptom = Symptom::slow, .subjects = {"h1"}}});
  EXPECT_TRUE(diff_runs(run_of(1), one_port, run_of(2), host).regressed());
  const RunDiff shrunk = diff_runs(run_of(1), host, run_of(2), one_port);
  EXPECT_FALSE(shrunk.regressed());
  EXPECT_EQ(shrunk.lasting.size(), 1U);
}

TEST(Diff, AnotherCheckOfTheSamePortIsANewFinding) {
  const auto failed = [](const char* check) {
    return failing({{.symptom = Symptom::config, .subjects = {"h1/ib:1"}, .check = check}});
  };
  EXPECT_TRUE(diff_runs(run_of(1), failed("mtu"), run_of(2), failed("firmware")).regressed());
}

TEST(Diff, APortOrHostThatIsGoneIsARegressionUnlessByChoice) {
  const auto since_whole = [](const MemoryRun& after) {
    return diff_runs(run_of(1), passing(), after, passing());
  };
  EXPECT_FALSE(since_whole(run_of(2)).is_partial());
  EXPECT_THAT(since_whole(run_of(2, {}, 31)).endpoints.lost, ElementsAre("h31/ib:1"));
  const RunDiff part = since_whole(run_of(2, {}, 8));
  EXPECT_EQ(std::tuple(part.regressed(), part.is_partial(), part.endpoints.not_compared.size()),
            std::tuple(false, true, 24U));

  MemoryRun after = run_of(2, [](EndpointId src, EndpointId dst) { return src == 5 || dst == 5 ? 0 : 1; });
  EXPECT_THAT(since_whole(after).endpoints.not_compared, ElementsAre("h5/ib:1"));
  after.run_info.endpoints[5].state = PortState::down;
  EXPECT_EQ(since_whole(after).exit_status(), ExitStatus::failed);
  after.run_info.endpoints[5].rail = no_rail;
  EXPECT_EQ(since_whole(after).exit_status(), ExitStatus::failed);
  after.run_info.requested["device"] = "other";
  EXPECT_EQ(since_whole(after).exit_status(), ExitStatus::passed);
  EXPECT_THAT(diff_text(since_whole(after)), HasSubstr("h5/ib:1"));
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
  EXPECT_EQ(diff_runs(run_of(1), {}, run_of(2), {.assessment = {Verdict::incomplete}}).exit_status(),
            ExitStatus::incomplete);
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
