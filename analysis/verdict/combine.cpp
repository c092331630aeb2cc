#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/text.hpp"
#include "inquiry.hpp"

namespace fabscope {
namespace {

using verdict::Cause;

template <class Items, class Item>
bool holds(const Items& items, const Item& item) {
  return std::ranges::find(items, item) != items.end();
}

// One run may see all of a host's ports fail, or all of a rail's, where another reached only some of them.
bool is_part_of(const Cause& part, const Cause& whole) {
  if (&part == &whole || part.finding.symptom != whole.finding.symptom || part.finding.subjects.empty())
    return false;
  if (part.finding.kind == FindingKind::rail) return whole.finding.kind == FindingKind::fabric;
  if (part.finding.kind == FindingKind::pair && whole.finding.kind == FindingKind::port) {
    return std::ranges::any_of(part.finding.subjects,
                               [&](const std::string& end) { return holds(whole.finding.subjects, end); });
  }
  if (part.finding.kind != FindingKind::port || whole.finding.kind != FindingKind::host) return false;
  return std::ranges::all_of(part.scope.hosts_at_fault,
                             [&](const std::string& host) { return holds(whole.finding.subjects, host); });
}

bool has_known_direction(const std::vector<NamedAnalysis>& runs, const Finding& finding) {
  return std::ranges::any_of(runs, [&](const NamedAnalysis& run) {
    return !run.analysis.both_ways_at_once &&
           std::ranges::any_of(run.analysis.assessment.findings, [&](const Finding& other) {
             return other.symptom == finding.symptom && other.subjects == finding.subjects &&
                    other.candidates == finding.candidates;
           });
  });
}

verdict::Causes causes_of(const std::vector<NamedAnalysis>& runs) {
  verdict::Causes causes;
  std::set<std::pair<std::vector<std::string>, std::string>> seen;
  for (const NamedAnalysis& run : runs) {
    const std::vector<Finding>& findings = run.analysis.assessment.findings;
    for (std::size_t index = 0; index < findings.size(); ++index) {
      // The spec and the checks say the same of every run.
      if (!seen.insert({findings[index].subjects, findings[index].evidence}).second) continue;
      causes.push_back({findings[index], {.hosts_at_fault = run.analysis.scopes[index].hosts_at_fault}});
      causes.back().finding.evidence.insert(0, fmt::format("[{}] ", run.name));
      if (run.analysis.both_ways_at_once && has_known_direction(runs, findings[index]))
        causes.back().finding.direction = Direction::none;
    }
  }
  verdict::merge_same_subjects(causes);
  verdict::Causes kept;
  for (const Cause& cause : causes) {
    if (std::ranges::none_of(causes, [&](const Cause& whole) { return is_part_of(cause, whole); }))
      kept.push_back(cause);
  }
  verdict::sort_worst_first(kept);
  return kept;
}

// Without the notes that conclude() writes anew. One that every run has needs no name.
std::vector<std::string> notes_of(const std::vector<NamedAnalysis>& runs) {
  std::vector<std::string> order;
  std::map<std::string, std::vector<std::string>> names;
  for (const NamedAnalysis& run : runs) {
    const std::vector<std::string>& notes = run.analysis.assessment.notes;
    const std::size_t first =
        run.analysis.incomplete_because.size() + (run.analysis.below_least_coverage ? 1 : 0);
    for (std::size_t index = first; index + 1 < notes.size(); ++index) {
      if (!names.contains(notes[index])) order.push_back(notes[index]);
      names[notes[index]].push_back(run.name);
    }
  }
  for (std::string& note : order) {
    if (names[note].size() < runs.size()) note = fmt::format("[{}] {}", join(names[note], ", "), note);
  }
  return order;
}

std::vector<std::string> good_hosts_of(const std::vector<NamedAnalysis>& runs) {
  std::set<std::string> good;
  for (const NamedAnalysis& run : runs)
    good.insert(run.analysis.good_hosts.begin(), run.analysis.good_hosts.end());
  for (const NamedAnalysis& run : runs) {
    for (const std::string& host : run.analysis.doubted_hosts) good.erase(host);
  }
  return {good.begin(), good.end()};
}

}  // namespace

Analysis combine_analyses(const std::vector<NamedAnalysis>& runs) {
  if (runs.size() == 1) return runs.front().analysis;
  Analysis all;
  for (Cause& cause : causes_of(runs)) {
    all.assessment.findings.push_back(std::move(cause.finding));
    all.scopes.push_back(std::move(cause.scope));
  }
  all.assessment.notes = notes_of(runs);
  all.good_hosts = good_hosts_of(runs);
  all.below_least_coverage = true;
  for (const NamedAnalysis& run : runs) {
    const Analysis& one = run.analysis;
    for (const std::string& reason : one.incomplete_because)
      all.incomplete_because.push_back(fmt::format("[{}] {}", run.name, reason));
    all.below_least_coverage = all.below_least_coverage && one.below_least_coverage;
    if (one.coverage.pairs_measured >= all.coverage.pairs_measured) all.coverage = one.coverage;
  }
  std::erase_if(all.coverage.not_covered, [&](const std::string& gap) {
    return std::ranges::any_of(
        runs, [&](const NamedAnalysis& run) { return !holds(run.analysis.coverage.not_covered, gap); });
  });
  verdict::conclude(all);
  return all;
}

}  // namespace fabscope
