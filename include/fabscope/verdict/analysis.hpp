#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/memory_run.hpp"
#include "fabscope/diagnosis/diagnosis.hpp"
#include "fabscope/verdict/options.hpp"
#include "fabscope/verdict/summary.hpp"

namespace fabscope {

// A thing to walk to. What is not known is empty.
struct WorkSite {
  std::string host;    // or a hostlist
  std::string device;  // "mlx5_0:1"
  std::string host_location;
  std::string switch_name;
  std::string switch_port;
  std::string switch_location;

  auto operator<=>(const WorkSite&) const = default;
};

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
  bool of_switches = false;  // a survey or the topology showed it
  std::size_t run = 0;       // that showed it best
  std::vector<WorkSite> sites;
  Severities severities;
  double pair_share = 1;  // of its part's pairs that are bad
};

// Endpoints are those of the first run, then those that only later runs have.
struct Analysis {
  Assessment assessment;
  std::vector<FindingScope> scopes;          // one for each of assessment.findings
  std::vector<std::string> good_hosts;       // every port of theirs has met its criteria
  std::vector<EndpointId> proven_endpoints;  // those ports; sorted
  std::vector<RunSummary> runs;
  std::vector<Endpoint> ports;
  SwitchSummary switches;  // where AnalysisOptions asks for it
  bool surveyed = false;
  // What `sweep --retest` should measure again: every pair of these endpoints, and these pairs. They
  // failed, belong to a finding, or looked bad and were not cleared by a retest.
  std::vector<EndpointId> suspect_endpoints;
  std::vector<OrderedPair> suspect_pairs;
};

struct NamedRun {
  std::string name;
  const RunSource* source = nullptr;
};

// One verdict over the runs of one cluster, with each cause named once. Throws InputError for a run that
// shares no host with the others, and for a survey of another fabric.
Analysis analyze_runs(const std::vector<NamedRun>& runs, const AnalysisOptions& options = {});
inline Analysis analyze_run(const RunSource& run, const AnalysisOptions& options = {}) {
  return analyze_runs({{"", &run}}, options);
}

// For a verdict on surveys alone: a run without traffic, of the adapters that they show.
MemoryRun surveyed_run(const AnalysisOptions& options);

// What would settle the run's hypotheses and prove what it owes. Empty once the retest can do no more.
std::vector<diagnosis::Recheck> wanted_rechecks(const RunSource& run, const AnalysisOptions& options);

// What was measured on what, the figures per rail and the pattern's summary; assessment_text() follows it.
std::string summary_text(const RunInfo& run, const RunSummary& summary);

}  // namespace fabscope
