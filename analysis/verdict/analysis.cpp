#include "fabscope/verdict/analysis.hpp"

#include <algorithm>

#include "fabscope/diagnosis/gpu_paths.hpp"
#include "gpu_findings.hpp"
#include "switch_study.hpp"

// Observations, hypotheses, causes, criteria, and words last.
namespace fabscope::verdict {
namespace {

std::vector<const Proof*> proofs_from_host(const Dossier& dossier, const std::vector<Proof>& proofs) {
  std::vector<const Proof*> list;
  for (const Proof& proof : proofs) {
    if (!proof.figure.on_gpu) list.push_back(&proof);
  }
  for (const auto& study : dossier.studies) {
    for (const Proof& proof : study->diagnosis.host_controls) list.push_back(&proof);
  }
  return list;
}

void list_good_hosts(const Cluster& cluster, const Entries& entries, std::vector<bool> proven,
                     Analysis& analysis) {
  for (const Entry& entry : entries) {
    for (const EndpointId id : entry.spoilt) proven[id] = false;
  }
  for (EndpointId id = 0; id < proven.size(); ++id) {
    if (proven[id]) analysis.proven_endpoints.push_back(id);
  }
  std::set<std::string> at_fault;
  for (const Entry& entry : entries)
    at_fault.insert(entry.scope.hosts_at_fault.begin(), entry.scope.hosts_at_fault.end());
  for (const std::vector<EndpointId>& ports : cluster.ports_of_host) {
    if (ports.empty() || !std::ranges::all_of(ports, [&](EndpointId id) { return proven[id]; })) continue;
    if (const std::string& host = cluster.ports[ports.front()].host; !at_fault.contains(host))
      analysis.good_hosts.push_back(host);
  }
}

void list_suspects(const Dossier& dossier, const std::vector<Doubts>& doubts, const Ledger& ledger,
                   Assessment& assessment) {
  std::set<std::tuple<std::string, std::string, std::string, bool>> seen;
  const auto add = [&](Suspect suspect) {
    if (seen.emplace(suspect.src, suspect.dst, suspect.test, on_gpu(suspect.memory)).second)
      assessment.suspects.push_back(std::move(suspect));
  };
  for (const Doubts& of_test : doubts) {
    for (const Doubt& doubt : of_test.listed) {
      add({dossier.cluster.ports[doubt.pair.src].name(), dossier.cluster.ports[doubt.pair.dst].name(),
           std::string(name_of(of_test.test)), of_test.memory});
    }
  }
  // Under a fail, the ports that owe a reading are mostly those at fault.
  if (assessment.verdict == Verdict::incomplete) std::ranges::for_each(ledger.pairs_that_would_prove(), add);
}

void list_retest_targets(const Dossier& dossier, const Entries& entries, const std::vector<Doubts>& doubts,
                         Analysis& analysis) {
  std::set<EndpointId> endpoints;
  std::set<OrderedPair> pairs;
  for (const Entry& entry : entries) {
    endpoints.insert(entry.scope.endpoints.begin(), entry.scope.endpoints.end());
    pairs.insert(entry.scope.pairs.begin(), entry.scope.pairs.end());
    // A list that was cut short, or none at all, leaves only the endpoints to go by.
    for (const OrderedPair& pair : entry.scope.pairs) {
      if (entry.scope.pairs.size() * 2 >= max_listed_pairs) endpoints.insert({pair.src, pair.dst});
    }
    for (const auto& [rail, ports] : dossier.cluster.ports_of_rail) {
      if (entry.finding.kind == FindingKind::fabric) endpoints.insert(ports.begin(), ports.end());
    }
  }
  for (const Doubts& of_test : doubts) {
    for (const Doubt& doubt : of_test.listed) pairs.insert(doubt.pair);
  }
  for (const auto& study : dossier.studies) {
    for (const OrderedPair& pair : study->diagnosis.recovered) pairs.insert({pair, {pair.dst, pair.src}});
  }
  analysis.suspect_endpoints.assign(endpoints.begin(), endpoints.end());
  analysis.suspect_pairs.assign(pairs.begin(), pairs.end());
}

// Of the first run that has the test, at the size that is judged.
std::vector<RailFigure> rail_figures(const std::vector<RunSummary>& runs) {
  std::map<std::tuple<bool, std::int32_t, Test>, RailFigure> figures;
  for (const RunSummary& run : runs) {
    for (const SeriesSummary& series : run.series) {
      if (series.worst.empty()) continue;
      figures.try_emplace({on_gpu(series.memory), series.rail, series.test},
                          RailFigure{series.rail, std::string(name_of(series.test)), series.values.median,
                                     is_latency(series.test) ? "us" : "Gb/s", series.memory});
    }
  }
  std::vector<RailFigure> list;
  for (auto& entry : figures) list.push_back(std::move(entry.second));
  return list;
}

}  // namespace
}  // namespace fabscope::verdict

namespace fabscope {

Analysis analyze_runs(const std::vector<NamedRun>& runs, const AnalysisOptions& options) {
  using namespace verdict;
  Dossier dossier = gather(runs, options);
  std::vector<Hypothesis> hypotheses;
  std::vector<Proof> proofs;
  for (const auto& study : dossier.studies) {
    std::ranges::move(study->diagnosis.hypotheses, std::back_inserter(hypotheses));
    std::ranges::move(study->diagnosis.proofs, std::back_inserter(proofs));
  }
  std::ranges::copy(dossier.of_switches.hypotheses, std::back_inserter(hypotheses));
  std::ranges::copy(dossier.of_switches.proofs, std::back_inserter(proofs));
  lay_to_gpu_paths(dossier.cluster, proofs_from_host(dossier, proofs), hypotheses);
  const Reduction reduction = reduce(dossier.cluster, std::move(hypotheses));
  for (const Hypothesis& hop : reduction.hops) {
    for (const Direction direction : {Direction::tx, Direction::rx})
      proofs.push_back({{.clause = Clause::latency_ratio, .on_gpu = on_gpu(hop.memory)},
                        hop.test,
                        direction,
                        hop.component().ports});
  }
  Entries entries;
  for (const Cause& cause : reduction.causes) entries.push_back(entry_of(dossier, cause));
  compare_memories(dossier, entries);
  std::vector<std::string> notes_of_checks;
  add_checks(dossier, entries, proofs, notes_of_checks);
  keep_to_the_part(dossier, entries, notes_of_checks);
  apply_waivers(dossier, entries, notes_of_checks);
  locate(dossier, entries);

  Ledger ledger(dossier);
  for (const Proof& proof : proofs) ledger.add(proof);
  for (const Entry& entry : entries) {
    if (!entry.finding.waiver.empty()) continue;
    for (const Figure& breach : entry.breaches) ledger.add_breach(breach);
  }
  const bool has_traffic = dossier.studies.front()->context.has_traffic();
  judge_runs(dossier, ledger);
  judge_surveys(dossier, ledger);
  const std::vector<Doubts> doubts = has_traffic ? judge_doubts(dossier, ledger) : std::vector<Doubts>{};
  for (const Entry& entry : entries) {
    if (!entry.finding.waiver.empty()) ledger.waive(entry);
  }
  if (!options.judged_hosts.empty()) ledger.narrow_to(judged_ports(dossier));

  Analysis analysis;
  Assessment& assessment = analysis.assessment;
  for (Criterion& criterion : ledger.criteria(entries)) assessment.add(std::move(criterion));
  assessment.notes = notes_of(dossier, reduction, std::move(notes_of_checks));
  list_suspects(dossier, doubts, ledger, assessment);
  list_good_hosts(dossier.cluster, entries, ledger.proven_ports(), analysis);
  list_retest_targets(dossier, entries, doubts, analysis);
  if (options.lists_switches) analysis.switches = summarize_switches(dossier, entries);
  analysis.surveyed = !options.surveys.empty() && !options.surveys.back()->baseline;
  for (Entry& entry : entries) {
    assessment.findings.push_back(std::move(entry.finding));
    analysis.scopes.push_back(std::move(entry.scope));
  }
  for (const auto& study : dossier.studies) {
    revise_gaps(dossier, study->figures.summary.coverage.not_covered);
    add_gpu_gaps(dossier, study->figures.summary.coverage.not_covered);
  }
  for (const auto& study : dossier.studies)
    analysis.runs.emplace_back(std::move(study->figures.summary)).port_of = std::move(study->port_of);
  assessment.rails = rail_figures(analysis.runs);
  analysis.ports = std::move(dossier.cluster.ports);
  return analysis;
}

}  // namespace fabscope
