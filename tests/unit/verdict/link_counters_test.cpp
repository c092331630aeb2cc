#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using Lines = std::vector<std::string>;

// In `swept(6)` each port sends and receives this much.
constexpr std::uint64_t swept_port_bytes = 5 << 22;

// Class 106 on priority 3, which has PFC.
MemoryRun lossless_roce() {
  MemoryRun run = swept(6);
  run.run_info.settings.address.traffic_class = 106;
  for (Endpoint& port : run.run_info.endpoints) {
    port.link_layer = LinkLayer::roce;
    port.pfc_priorities = 1 << 3;
    port.priority = 3;
  }
  return run;
}

MemoryRun counting(MemoryRun run, const std::vector<EndpointId>& ids, double seconds,
                   const std::vector<Counter>& rises) {
  std::vector<Counter> before = rises;
  for (Counter& counter : before) counter.value = counter.state == CounterState::ok ? 0 : counter.value;
  for (const EndpointId id : ids) {
    run.snapshots.push_back({id, 0, 0, true, before});
    run.snapshots.push_back({id, 9, seconds, false, rises});
  }
  return run;
}

std::vector<EndpointId> six_ports() { return {0, 1, 2, 3, 4, 5}; }

Lines found_on_h2(double seconds, const std::vector<Counter>& rises, const AnalysisOptions& options = {}) {
  return headlines(counting(lossless_roce(), {2}, seconds, rises), options);
}

bool has_note(const MemoryRun& run, const std::string& words) {
  return std::ranges::any_of(analyze_run(run).assessment.notes,
                             [&](const std::string& note) { return note.find(words) != std::string::npos; });
}

TEST(BitErrors, TheLimitIsARate) {
  for (const char* name : {"symbol_error", "rx_crc_errors", "rx_crc_errors_phy", "eth2/rx_fcs_err_frames"}) {
    EXPECT_EQ(found_on_h2(900, {{name, 360}}), Lines{}) << name;
    EXPECT_EQ(found_on_h2(900, {{name, 500}}), Lines{"port h2/d0:1: errors"}) << name;
    EXPECT_EQ(found_on_h2(1, {{name, 9}}), Lines{"port h2/d0:1: errors"}) << name;
  }
  EXPECT_EQ(found_on_h2(900, {{"link_error_recovery", 1}}), Lines{"port h2/d0:1: errors"});
  EXPECT_EQ(found_on_h2(900, {{"eth2/link_down_events_phy", 1}}), Lines{"port h2/d0:1: flapping"});
}

TEST(BitErrors, TheSpecsCountsHoldForEachMemberOfABond) {
  const auto options = with({.counters = {{"rx_crc_errors_phy", 1}}});
  const auto result = [&](std::uint64_t errors) {
    const MemoryRun run = counting(lossless_roce(), six_ports(), 900,
                                   {{"eth1/rx_crc_errors_phy", 1}, {"eth2/rx_crc_errors_phy", errors}});
    return criterion(analyze_run(run, options), "counters.rx_crc_errors_phy").result;
  };
  EXPECT_EQ(result(1), CriterionResult::met);
  EXPECT_EQ(result(2), CriterionResult::broken);
}

TEST(BitErrors, ACleanRunSupportsARateOnlyAfterEnoughBits) {
  const auto clean = [](double seconds) {
    return counting(swept(6), six_ports(), seconds, {{"symbol_error", 0}});
  };
  const auto result = [](const MemoryRun& run) {
    return criterion(analyze_run(run, with({.max_bit_error_rate = 1e-14})), "ports.max_bit_error_rate")
        .result;
  };
  EXPECT_EQ(result(clean(700)), CriterionResult::unproven);
  EXPECT_EQ(result(clean(750)), CriterionResult::met) << "3e14 bits";
  EXPECT_EQ(result(counting(swept(6), six_ports(), 900, {{"symbol_error", 30}})), CriterionResult::broken);
  EXPECT_EQ(result(swept(6)), CriterionResult::unproven);
  EXPECT_TRUE(has_note(clean(750), "6 ports support a bit error rate below 9.9e-15"));
  // A CRC sees only the bits of packets.
  EXPECT_TRUE(has_note(counting(lossless_roce(), six_ports(), 750,
                                {{"rx_crc_errors", 0}, {"port_rcv_data", 1'000'000'000'000 / 32}}),
                       "below 3.0e-12"));
  EXPECT_FALSE(
      has_note(counting(lossless_roce(), six_ports(), 750, {{"rx_crc_errors", 0}}), "bit error rate"));
}

TEST(BitErrors, ASaturatedCounterProvesNothing) {
  const std::vector<Counter> stuck{{"symbol_error", 65535, CounterState::saturated}, {"link_downed", 0}};
  const MemoryRun all = counting(swept(6), six_ports(), 900, stuck);
  EXPECT_EQ(std::ranges::count(analyze_run(all).assessment.criteria, "errors.link", &Criterion::name), 0);
  EXPECT_FALSE(has_note(all, "bit error rate"));
  const MemoryRun one =
      counting(counting(swept(6), {0}, 900, stuck), {1, 2, 3, 4, 5}, 900, {{"symbol_error", 0}});
  EXPECT_EQ(verdict_of(one), Verdict::pass);
  EXPECT_TRUE(has_note(one, "link errors where a counter is at its maximum"));
  EXPECT_EQ(verdict_of(one, with({.max_bit_error_rate = 1e-12})), Verdict::incomplete);
}

TEST(FlowControl, PausesAndCorrectedBitsAreNoFault) {
  const MemoryRun run = counting(lossless_roce(), six_ports(), 10,
                                 {{"rx_corrected_bits_phy", 1'000'000},
                                  {"rx_prio3_pause", 900'000},
                                  {"tx_prio3_pause", 900'000},
                                  {"tx_prio3_pause_duration", 5'000'000},
                                  {"rx_prio3_pause_duration", 8'000'000},
                                  {"rx_dropped", 900},
                                  {"ethtool", 0, CounterState::unreadable}});
  EXPECT_EQ(verdict_of(run), Verdict::pass);
  EXPECT_TRUE(has_note(run, "could not be read: ethtool"));
  EXPECT_FALSE(has_note(run, "pause storm"));
}

TEST(FlowControl, AStormIsLaidToThePortThatSendsIt) {
  const Lines storm{"port h2/d0:1: errors (rx)"};
  EXPECT_EQ(found_on_h2(10, {{"tx_pause_storm_error_events", 1}}), storm);
  EXPECT_EQ(found_on_h2(10, {{"pfc_pri3_tx_duration_us", 9'500'000}}), storm);
  const MemoryRun victim = counting(lossless_roce(), {2}, 10, {{"rx_prio3_pause_duration", 9'500'000}});
  EXPECT_EQ(headlines(victim), Lines{});
  EXPECT_TRUE(has_note(victim, "paused 1 port (h2/d0:1)"));
}

TEST(FlowControl, DiscardsCountOnTheRunsOwnPriority) {
  const Lines discards{"port h2/d0:1: errors (rx)"};
  EXPECT_EQ(found_on_h2(10, {{"rx_prio3_discards", 50}}), discards);
  EXPECT_EQ(found_on_h2(10, {{"rx_discards_phy", 50}}), discards);
  EXPECT_EQ(found_on_h2(10, {{"rx_discards_phy", 50}, {"rx_prio0_discards", 50}, {"rx_prio3_discards", 0}}),
            Lines{});
  EXPECT_EQ(found_on_h2(10, {{"rx_prio3_discards", 50}}, with({.counters = {{"rx_prio3_discards", 50}}})),
            Lines{});

  // 50 of 50 million packets: too many only where PFC promises none.
  MemoryRun run = counting(lossless_roce(), {2}, 10, {{"rx_prio3_discards", 50}});
  for (Measurement& row : run.rows) {
    if (!is_latency(row.test))
      row.transfer.bytes *= 10000, row.transfer.messages *= 10000, row.transfer.seconds *= 10000;
  }
  EXPECT_EQ(headlines(run), discards);
  run.run_info.endpoints[2].pfc_priorities = 0;
  EXPECT_EQ(headlines(run), Lines{});
}

TEST(FlowControl, SoftwareDevicesMayDrop) {
  MemoryRun run = cluster(6, 1, true);
  sweep(run);
  EXPECT_EQ(
      headlines(counting(
          run, {2}, 10,
          {{"rx_dropped", 9000}, {"tx_dropped", 9000}, {"rx_errors", 9000}, {"rx_discards_phy", 9000}})),
      Lines{});
}

TEST(Priorities, BytesShowWhetherTheTrafficTookItsClass) {
  const std::vector<Counter> right{
      {"tx_prio3_bytes", swept_port_bytes}, {"tx_prio0_bytes", 9}, {"rx_prio3_bytes", swept_port_bytes}};
  const MemoryRun sound = counting(lossless_roce(), six_ports(), 1, right);
  EXPECT_EQ(verdict_of(sound), Verdict::pass);
  EXPECT_TRUE(has_note(sound, "priority 3 (with PFC) on 6 ports"));
  EXPECT_EQ(
      found_on_h2(1, {{"tx_prio3_bytes", swept_port_bytes}, {"tx_prio0_bytes", 100 * swept_port_bytes}}),
      Lines{})
      << "storage shares the port";
  EXPECT_EQ(found_on_h2(1, {{"tx_prio3_bytes", 0}, {"tx_prio0_bytes", 9}}), Lines{})
      << "the counters miss RDMA";

  const std::vector<Counter> rewritten{{"rx_prio3_bytes", 0}, {"rx_prio0_bytes", swept_port_bytes}};
  const Analysis one = analyze_run(counting(lossless_roce(), {2}, 1, rewritten));
  ASSERT_EQ(headlines(one), Lines{"port h2/d0:1: config (rx)"});
  EXPECT_THAT(one.assessment.findings[0].evidence, testing::HasSubstr("arrived on priority 0"));
  EXPECT_EQ(criterion(one, "fabric.traffic_class").result, CriterionResult::broken);
  EXPECT_THAT(headlines(counting(lossless_roce(), six_ports(), 1, rewritten)),
              testing::ElementsAre(testing::StartsWith("fabric")));
}

TEST(Priorities, ALosslessClassThatWasMissedIsNotCovered) {
  MemoryRun run = lossless_roce();
  EXPECT_FALSE(has_note(run, "lossless class"));
  run.run_info.endpoints[1].priority = 0;
  EXPECT_TRUE(has_note(run, "lossless class"));
  for (Endpoint& port : run.run_info.endpoints) port.priority = port.pfc_priorities = -1;
  EXPECT_FALSE(has_note(run, "lossless class"));
  run.run_info.settings.address.traffic_class = 0;
  EXPECT_TRUE(has_note(run, "lossless class"));
  EXPECT_EQ(verdict_of(run), Verdict::pass);
  EXPECT_FALSE(has_note(swept(6), "lossless class"));
}

}  // namespace
}  // namespace fabscope::scripted
