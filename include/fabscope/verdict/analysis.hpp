#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/verdict/options.hpp"
#include "fabscope/verdict/summary.hpp"

namespace fabscope {

struct OrderedPair {
  EndpointId src = 0;
  EndpointId dst = 0;
  auto operator<=>(const OrderedPair&) const = default;
};

inline constexpr std::size_t max_listed_pairs = 20000;

// The measurements that a finding explains.
struct FindingScope {
  // For a port, host, group or rail: its endpoints, whose rows (tx) or columns (rx) are meant. For
  // candidates, those of every candidate. Empty for a pair, a link and the fabric.
  std::vector<EndpointId> endpoints;
  // For a pair, link, switch or group: the bad pairs, at most max_listed_pairs.
  std::vector<OrderedPair> pairs;
  // Hosts to take out of service. Empty where the fault is the network's or the data cannot choose.
  std::vector<std::string> hosts_at_fault;
  // What showed it. No test: an event, a counter, a check or the inventory.
  std::optional<Test> test;
  std::uint32_t size_bytes = 0;
  bool under_load = false;   // its pairs are sound alone
  bool for_a_while = false;  // it came and went
};

struct Analysis {
  Assessment assessment;
  std::vector<FindingScope> scopes;             // one for each of assessment.findings
  std::vector<std::string> incomplete_because;  // these are among the notes too
  bool both_ways_at_once = false;            // so a slow direction also holds up the other's acknowledgements
  bool below_least_coverage = false;         // the spec's
  std::vector<std::string> good_hosts;       // measured, and neither at fault nor a candidate for it
  std::vector<std::string> doubted_hosts;    // at fault, a candidate for it, or silent
  std::vector<EndpointId> proven_endpoints;  // every criterion of theirs is met; sorted
  Coverage coverage;
  std::vector<SeriesSummary> series;  // by rail, test and size
  std::vector<RailGroups> groups;     // by rail
  std::vector<LoadComparison> loaded_against_quiet;
  std::vector<SizeCurve> curves;
  std::vector<RisenCounter> risen_counters;  // worst first
  // What the pattern, the soak and the background load showed, a sentence each.
  std::vector<std::string> pattern_summary;
  // What `sweep --retest` should measure again: every pair of these endpoints, and these pairs. They
  // failed, belong to a finding, or looked bad and were not cleared by a retest.
  std::vector<EndpointId> suspect_endpoints;
  std::vector<OrderedPair> suspect_pairs;
};

// Scans each rail and test once.
Analysis analyze_run(const RunSource& run, const AnalysisOptions& options = {});

struct NamedAnalysis {
  std::string name;
  Analysis analysis;
};

// One verdict over several runs of one cluster, with each cause named once. It has the assessment, the hosts,
// the widest coverage, and of each scope only hosts_at_fault. For one run it is that run's analysis.
Analysis combine_analyses(const std::vector<NamedAnalysis>& runs);

// What was measured on what, the figures per rail and the pattern's summary; assessment_text() follows it.
std::string summary_text(const RunInfo& run, const Analysis& analysis);

}  // namespace fabscope
