#include <gmock/gmock.h>

#include "fabscope/core/check_words.hpp"
#include "fabscope/spec/spec.hpp"
#include "fabscope/verdict/formats.hpp"
#include "scripted_run.hpp"

namespace fabscope::scripted {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Row = const Measurement&;

MemoryRun swept(std::uint32_t hosts, std::uint32_t rails = 1, const Script& script = healthy) {
  MemoryRun run = cluster(hosts, rails);
  sweep(run, script);
  return run;
}

Script dead(EndpointId id) {
  return bandwidth_times([id](Row row) { return touches(row, id) ? 0 : 1; });
}
Verdict verdict_of(const MemoryRun& run, const AnalysisOptions& options = {}) {
  return analyze_run(run, options).assessment.verdict;
}
AnalysisOptions with(const Spec& spec) { return {.spec = std::make_shared<Spec>(spec)}; }

void rise(MemoryRun& run, EndpointId id, const std::string& name, std::uint64_t by) {
  run.snapshots.push_back({id, 0, 0, true, {{name, 5}}});
  run.snapshots.push_back({id, 9, 1, false, {{name, 5 + by}}});
}

TEST(Verdict, HealthyRunPassesAndSaysWhatItLeftOut) {
  const Analysis analysis = analyze_run(swept(8, 2));
  EXPECT_EQ(analysis.assessment.verdict, Verdict::pass);
  EXPECT_EQ(analysis.coverage.pairs_measured, 112U);
  EXPECT_EQ(analysis.coverage.pairs_possible, 112U);
  EXPECT_THAT(analysis.coverage.not_covered, Contains("cross-rail paths"));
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
  EXPECT_THAT(analysis.assessment.notes, Contains(HasSubstr("h1 stopped answering")));
}

TEST(Verdict, APortThatAnsweredOnlyItsRetriesIsANote) {
  MemoryRun run = swept(6);
  run.event_log.push_back({EventKind::fell_silent, 1, 4});
  EXPECT_EQ(verdict_of(run), Verdict::pass);
  EXPECT_THAT(analyze_run(run).assessment.notes, Contains(HasSubstr("h1: a port missed several probes")));
}

TEST(Verdict, WhatFailedBeforeARankFellSilentStillCounts) {
  MemoryRun run = swept(6, 1, dead(1));
  run.event_log.push_back({EventKind::rank_silent, 1, 0});
  EXPECT_THAT(headlines(run), ElementsAre("port h1/d0:1: dead"));
}

TEST(Failures, NamesPortHostAndRail) {
  EXPECT_THAT(headlines(swept(3, 2, dead(3))), ElementsAre("port h1/d1:1: dead"));
  EXPECT_THAT(
      headlines(swept(5, 2, bandwidth_times([](Row row) { return row.src / 2 != 1 && row.dst / 2 != 1; }))),
      ElementsAre("host h1: dead"));
  EXPECT_THAT(headlines(swept(3, 2, bandwidth_times([](Row row) { return row.src % 2; }))),
              ElementsAre("rail h0/d0:1, h1/d0:1, h2/d0:1: dead"));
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
  EXPECT_THAT(headlines(run), ElementsAre("group h3/d0:1: dead"));
  EXPECT_THAT(analyze_run(run).scopes.at(0).hosts_at_fault, IsEmpty());

  run.event_log = {{EventKind::set_aside, 3, 10}, {EventKind::reinstated, 3, 11}};
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));
  run.event_log = {{EventKind::port_down, 3, 8}, {EventKind::port_up, 3, 11}};
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));
  run.event_log.clear();
  run.rows.push_back(filled({3, 5, 16, 2, 7, 1, fabscope::Test::send_lat, Phase::retest}, healthy));
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: flapping"));
}

TEST(Failures, PortThatDiesAfterAnEarlierFailureIsDead) {
  MemoryRun run = swept(
      16, 1, bandwidth_times([](Row row) { return !touches(row, 3) || (row.round != 2 && row.round < 9); }));
  run.event_log = {{EventKind::set_aside, 3, 11}};
  EXPECT_THAT(headlines(run), ElementsAre("port h3/d0:1: dead"));
}

TEST(Failures, FewPartnersConvictOnlyAPortThatWasSetAside) {
  MemoryRun run = swept(32, 1, dead(20));
  std::erase_if(run.rows, [](Row row) { return row.round > 4; });
  EXPECT_THAT(headlines(run), ElementsAre("group h20/d0:1: dead"));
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
  EXPECT_THAT(analysis.assessment.findings[0].evidence, HasSubstr("Worst are"));
  EXPECT_EQ(analysis.scopes[0].pairs.size(), max_listed_pairs);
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

TEST(Checks, OneCauseIsNamedOnce) {
  MemoryRun run = swept(5, 1, dead(2));
  run.run_info.endpoints[2].state = PortState::down;
  run.run_info.checks.findings = {
      {.subjects = {"h2/d0:1"}, .evidence = "no link", .advice = "plug it in"},
      {.symptom = Symptom::config, .subjects = {"h4/d0:1"}, .evidence = "old firmware"}};
  const Analysis analysis = analyze_run(run);
  EXPECT_THAT(headlines(analysis), ElementsAre("port h2/d0:1: dead", "port h4/d0:1: config"));
  EXPECT_THAT(analysis.assessment.findings[0].evidence, HasSubstr("no link"));
}

TEST(Checks, TrafficSentToTheWrongAdapterBlamesNoCable) {
  MemoryRun run = swept(6, 1, dead(2));
  run.run_info.checks.findings = {
      {.symptom = Symptom::config, .subjects = {"h2/d0:1"}, .evidence = misdirected_traffic_words}};
  EXPECT_THAT(headlines(run), ElementsAre("port h2/d0:1: config"));
  run.run_info.checks.findings[0].subjects = {"h4/d0:1"};
  EXPECT_THAT(headlines(run), ElementsAre("port h2/d0:1: dead", "port h4/d0:1: config"));
}

TEST(Checks, ASharedSubnetDoesNotHideADeadPort) {
  const auto on_one_subnet = [](MemoryRun run) {
    Finding check{.symptom = Symptom::config, .evidence = misdirected_traffic_words};
    for (const Endpoint& port : run.run_info.endpoints) check.subjects.push_back(port.name());
    run.run_info.checks.findings = {check};
    return run;
  };
  const auto config = testing::EndsWith("config");
  EXPECT_THAT(headlines(on_one_subnet(swept(6, 2, dead(2)))), ElementsAre("port h1/d0:1: dead", config));
  const Script many_dead =
      bandwidth_times([](Row row) { return row.src % 2 == 0 || std::min(row.src, row.dst) > 5; });
  EXPECT_THAT(headlines(on_one_subnet(swept(6, 2, many_dead))), ElementsAre(config));

  MemoryRun few = on_one_subnet(swept(3, 2, dead(2)));
  ASSERT_THAT(headlines(few), ElementsAre(config));
  EXPECT_THAT(analyze_run(few).assessment.findings[0].advice, HasSubstr("If h1/d0:1 still"));
  few.event_log = {{EventKind::port_down, 2, 0}};
  EXPECT_THAT(headlines(few), ElementsAre("port h1/d0:1: dead", config));
}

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
  EXPECT_EQ(analysis.assessment.verdict, Verdict::pass);
  EXPECT_THAT(analysis.assessment.notes, Contains(HasSubstr("without a retest")));
}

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

// Every row that `loses` picks gets 16 lost messages beside the 64 that arrived.
MemoryRun with_loss(MemoryRun run, Test test, const std::function<bool(Row)>& loses) {
  run.run_info.settings.measure.connection = Connection::uc;
  for (Measurement& row : run.rows) {
    if (is_latency(row.test)) row.latency.samples = 64;
    if (row.test == test && loses(row)) row.transfer.lost_messages = 16;
  }
  return run;
}

TEST(LostMessages, NameThePortOnWhichTheyGather) {
  const auto lose = [](const std::function<bool(Row)>& loses) {
    return with_loss(swept(12), fabscope::Test::write_bw, loses);
  };
  EXPECT_THAT(headlines(lose([](Row row) { return row.dst == 3 || row.src == 5; })),
              testing::UnorderedElementsAre("port h3/d0:1: errors (rx)", "port h5/d0:1: errors (tx)"));
  EXPECT_THAT(headlines(lose([](Row row) { return touches(row, 3) && touches(row, 5); })), IsEmpty());
  EXPECT_THAT(headlines(lose([](Row) { return true; })), IsEmpty());

  MemoryRun run = lose([](Row row) { return row.dst == 3; });
  run.run_info.endpoints[0].software = true;
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(analyze_run(run).pattern_summary, ElementsAre(HasSubstr("gather on h3/d0:1 (176)")));

  run.event_log = {{EventKind::resumed, no_endpoint, 12, 0, "retest"}};
  sweep(run, healthy, 12);
  EXPECT_THAT(analyze_run(run).pattern_summary, IsEmpty());
}

TEST(LostMessages, OfALatencyTestCountAgainstItsSamples) {
  const MemoryRun run = with_loss(swept(4), fabscope::Test::send_lat, [](Row) { return true; });
  EXPECT_THAT(analyze_run(run).pattern_summary, ElementsAre(HasSubstr("192, 20% of those sent")));
}

TEST(Spec, EachLimitIsEnforced) {
  const MemoryRun run = swept(8, 1, bandwidth_times([](Row row) { return row.dst == 3 ? 0.965 : 1; }));
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(headlines(run, with({.hosts = {"h1", "H2.site.example", "h9"}})), ElementsAre("host h9: dead"));
  EXPECT_EQ(headlines(run, with({.ports_per_host = 2})).size(), 8U);
  EXPECT_THAT(headlines(run, with({.bandwidth = {.min_gbps = 385}})), ElementsAre("port h3/d0:1: slow (rx)"));
  EXPECT_THAT(headlines(run, with({.bandwidth = {.min_fraction_of_peers = 0.98}})),
              ElementsAre("port h3/d0:1: slow (rx)"));
  EXPECT_THAT(headlines(run, with({.bandwidth = {.min_fraction_of_link = 0.999}})),
              ElementsAre("fabric: slow (both)"));
  EXPECT_THAT(headlines(run, with({.latency = {.max_us = 1}})), ElementsAre("fabric: latency"));
  EXPECT_THAT(headlines(run, with({.tail = {.max_p99_us = 1.4}})), ElementsAre("fabric: latency"));
  EXPECT_THAT(headlines(run, with({.tail = {.max_ratio_to_median = 1.5}})), IsEmpty());
  EXPECT_EQ(verdict_of(run, with({.service_level = 3})), Verdict::incomplete);
}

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
  EXPECT_EQ(incast(1).assessment.verdict, Verdict::pass);
  EXPECT_THAT(incast(1).pattern_summary, ElementsAre(HasSubstr("(Jain's index) is 1.00")));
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
  EXPECT_THAT(analyze_run(run).assessment.notes, Contains(HasSubstr("is only 0.18")));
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
  EXPECT_THAT(analysis.assessment.findings[0].evidence, HasSubstr("Jain"));
}

TEST(Patterns, RingAndBisectionCountDeadFlows) {
  MemoryRun run = swept(4, 1, dead(2));
  // As for a port that was set aside.
  for (Measurement& row : run.rows) {
    if (touches(row, 2) && touches(row, 3)) row.outcome = failure(Status::skipped, Stage::none);
  }
  run.run_info.settings.plan.pattern = Pattern::bisection;
  EXPECT_THAT(analyze_run(run).pattern_summary,
              ElementsAre(AllOf(HasSubstr("is 196 Gb/s a flow"), HasSubstr("count as 0: 6 of 12"))));
  run.run_info.settings.plan.pattern = Pattern::ring;
  std::erase_if(run.rows, [](Row row) { return row.dst != (row.src + 1) % 4; });
  EXPECT_THAT(analyze_run(run).pattern_summary, ElementsAre(HasSubstr("broken at 2 of 4 hops")));
}

TEST(Patterns, SizeCurveGivesLatencyPeakAndHalfSize) {
  MemoryRun run = cluster(3);
  run.run_info.settings.plan.tests = {fabscope::Test::send_lat};
  run.run_info.settings.plan.sizes_bytes = {2, 1024, 65536, 1U << 20};
  sweep(run, [](Row row) { return 1.5 + row.size_bytes * 8e-3 / 200; });
  const SizeCurve curve = analyze_run(run).curves.at(0);
  EXPECT_NEAR(curve.latency_us, 1.5, 0.01);
  EXPECT_NEAR(curve.peak_gbps, 200, 1);
  EXPECT_NEAR(curve.half_bandwidth_bytes, 37500, 200);
}

TEST(Patterns, SoakThatSagsIsSaidSo) {
  MemoryRun run = swept(6);
  run.event_log.push_back({EventKind::soak_pass, no_endpoint, 6});
  sweep(run, bandwidth_times([](Row) { return 0.86; }), 6);
  EXPECT_THAT(analyze_run(run).assessment.notes, Contains(HasSubstr("got 14% worse")));
}

TEST(SeveralRuns, OneVerdictNamesEachCauseOnce) {
  const AnalysisOptions options = with({.min_coverage = 1});
  MemoryRun sampled = swept(8, 1, dead(2));
  std::erase_if(sampled.rows, [](Row row) { return row.round > 4; });
  const Analysis all = combine_analyses(
      {{"a", analyze_run(swept(8, 1, dead(2)), options)}, {"b", analyze_run(sampled, options)}});
  EXPECT_THAT(headlines(all), ElementsAre("port h2/d0:1: dead"));
  EXPECT_FALSE(all.below_least_coverage);
  EXPECT_TRUE(analyze_run(sampled, options).below_least_coverage);
  EXPECT_EQ(good_hosts_text(all), "h[0-1,3-7]\n");
  EXPECT_EQ(drain_commands(all),
            "scontrol update NodeName=h2 State=DRAIN Reason='fabscope: port d0:1 dead'\n");
}

TEST(SeveralRuns, ARunOneWayAtATimeSaysTheDirection) {
  MemoryRun both_ways = swept(8, 1, bandwidth_times([](Row row) { return touches(row, 5) ? 0.5 : 1; }));
  both_ways.run_info.settings.plan.bidirectional = true;
  const MemoryRun one_way = swept(8, 1, bandwidth_times([](Row row) { return row.dst == 5 ? 0.5 : 1; }));
  EXPECT_THAT(headlines(combine_analyses({{"a", analyze_run(both_ways)}, {"b", analyze_run(one_way)}})),
              ElementsAre("port h5/d0:1: slow (rx)"));
}

TEST(Formats, NamesStayText) {
  MemoryRun run = swept(4, 1, dead(2));
  run.run_info.endpoints[2].host = "a<b>&\"c\n[1-9]";
  const Analysis analysis = analyze_run(run);
  EXPECT_EQ(drain_commands(analysis), "# not a Slurm node name: a<b>&\"c\\x0a[1-9]\n");
  EXPECT_THAT(junit_xml(analysis.assessment), HasSubstr("a&lt;b&gt;&amp;&quot;c\\x0a"));
}

}  // namespace
}  // namespace fabscope::scripted
