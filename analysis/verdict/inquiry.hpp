#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cause.hpp"
#include "fabscope/verdict/suspects.hpp"

namespace fabscope::verdict {

// Of the packets that a port moved. Software drops some whenever a CPU is late.
inline constexpr double hardware_loss_share = 1e-5;
inline constexpr double software_loss_share = 2e-3;
inline constexpr double least_lost_packets = 10;

// What the healthy pairs of one rail reach in one test.
struct RailLevel {
  std::int32_t rail = 0;
  Test test = Test::write_bw;
  std::uint32_t size_bytes = 0;
  double swept = no_value;  // in Gb/s or microseconds
  double alone = no_value;
  double loaded_mean = no_value;
  double nominal_gbps = 0;
  double noise = 0;
  bool noisy = false;

  bool swept_shows_best = false;  // some pairs had their links to themselves
  std::vector<Measurement> experiments;
  std::vector<Recheck> near_pairs;  // for the retest, should the rail be slow
};

// What an analysis has gathered so far.
struct Inquiry {
  explicit Inquiry(const Context& run_context)
      : context(run_context), activity(run_context.info.endpoints.size()) {}

  const Context& context;
  std::vector<Activity> activity;
  Causes causes;
  std::vector<std::string> notes;
  Analysis analysis;
  std::optional<Suspects> suspects;  // gathered only for a retest

  std::vector<RailLevel> rail_levels;
  std::vector<std::vector<EndpointId>> leaves;
  std::set<CableId> covered_cables;
  std::set<std::string> checked_limits;  // keys of the spec
  std::vector<OrderedPair> unsettled;    // bad once, with no cause and no retest
  std::vector<OrderedPair> recovered;    // failed once, with no cause, and passed later
  std::vector<std::string> latency_offsets;
  std::uint64_t contended_pairs = 0;
  std::uint64_t pairs_left_out = 0;  // skipped, and not because a device lacks the test
  bool crosses_rails = false;
};

// Each of these adds to the inquiry. For one rail, or for all where pairs cross rails:
void judge_failures(const Domain& domain, Inquiry& inquiry);
void judge_speed(const Domain& domain, const Series& series, Inquiry& inquiry);
void judge_limits(const Domain& domain, const Field& field, bool swept_shows_best, Inquiry& inquiry);
void judge_incast(const Domain& domain, const Series& series, Inquiry& inquiry);
void judge_lost_messages(const Domain& domain, const Series& series, Inquiry& inquiry);
void judge_uplinks(const Domain& domain, Inquiry& inquiry);
void summarize_domain(const Domain& domain, Inquiry& inquiry);
void summarize_pattern(const Domain& domain, const Series& series, Inquiry& inquiry);

// For the whole run, in this order:
void judge_rails(Inquiry& inquiry);
void judge_events(Inquiry& inquiry);
void judge_counters(Inquiry& inquiry);
void judge_expected_hosts(Inquiry& inquiry);
void fit_curves(Inquiry& inquiry);
void judge_coverage(Inquiry& inquiry);

std::string incast_summary(const Domain& domain, const Series& series);

// The share of the nominal rate that this test must reach; 0 where it cannot be expected to fill a link.
double least_share_of_link(const Context& context, Test test, std::uint32_t size_bytes);

// The notes that follow from the verdict's other parts, and the verdict itself.
void conclude(Analysis& analysis);

}  // namespace fabscope::verdict
