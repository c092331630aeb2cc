#include "problem_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {

std::string short_name(const Endpoint& port) { return fmt::format("{}:{}", port.device, port.port); }

Finding Problem::finding_for(FindingKind kind, std::vector<std::string> subjects) const {
  return identified({.kind = kind,
                     .symptom = symptom,
                     .direction = symptom == Symptom::config ? Direction::none : Direction::both,
                     .subjects = std::move(subjects),
                     .evidence = seen,
                     .advice = advice,
                     .check = std::string(name_of(check)),
                     .measured = measured_gbps,
                     .expected = expected_gbps,
                     .unit = std::isnan(measured_gbps) ? "" : "Gb/s",
                     .memory = kind == FindingKind::gpu ? Memory::gpu : Memory::host});
}

ProblemList::Group& ProblemList::group_for(FindingKind kind, Problem problem) {
  const auto [place, added] =
      places_.try_emplace({kind, problem.harmful, problem.seen, problem.advice}, groups_.size());
  if (added) groups_.push_back({kind, std::move(problem), {}});
  return groups_[place->second];
}

void ProblemList::add(const std::string& host, Problem problem) {
  group_for(FindingKind::host, std::move(problem)).ports_by_host[host];
}

void ProblemList::add(const Endpoint& port, Problem problem, FindingKind kind) {
  group_for(kind, std::move(problem)).ports_by_host[port.host].push_back(&port);
}

std::vector<std::string> ProblemList::Group::notes() const {
  std::map<std::string, std::vector<std::string>> hosts_by_ports;
  for (const auto& [host, ports] : ports_by_host) {
    std::vector<std::string> names;
    for (const Endpoint* port : ports) names.push_back(short_name(*port));
    hosts_by_ports[names.empty() ? "" : join(names, ", ") + ": "].push_back(host);
  }
  std::vector<std::string> lines;
  for (const auto& [ports, hosts] : hosts_by_ports) {
    lines.push_back(fmt::format("{}: {}{}{}{} [{}]", compress_hostlist(hosts), ports, problem.seen,
                                problem.advice.empty() ? "" : " ", problem.advice, name_of(problem.check)));
  }
  return lines;
}

std::vector<std::vector<std::string>> ProblemList::Group::faulty_parts() const {
  std::vector<std::string> names;
  for (const auto& [host, ports] : ports_by_host) {
    if (ports.empty()) names.push_back(host);
    for (const Endpoint* port : ports) names.push_back(port->name());
  }
  std::ranges::sort(names, natural_less);
  if (kind == FindingKind::rail) return {names};  // its words name the rail
  std::vector<std::vector<std::string>> parts;
  for (const std::string& name : names) parts.push_back({name});
  return parts;
}

void ProblemList::write_into(Assessment& assessment, bool only_notes) const {
  std::map<std::string, std::size_t> places_by_id;
  for (const Group& entry : groups_) {
    if (!entry.problem.harmful || only_notes) {
      std::ranges::move(entry.notes(), std::back_inserter(assessment.notes));
      continue;
    }
    for (std::vector<std::string>& subjects : entry.faulty_parts()) {
      Finding finding = entry.problem.finding_for(entry.kind, std::move(subjects));
      // Two adapters of a host can fail one check in different words.
      const auto [place, is_new] = places_by_id.try_emplace(finding.id, assessment.findings.size());
      if (is_new) {
        assessment.findings.push_back(std::move(finding));
        continue;
      }
      Finding& first = assessment.findings[place->second];
      first.evidence += ' ' + finding.evidence;
      if (first.advice != finding.advice) first.advice += ' ' + finding.advice;
    }
  }
  std::stable_sort(assessment.findings.begin(), assessment.findings.end(),
                   [](const Finding& left, const Finding& right) { return left.symptom < right.symptom; });
  if (!assessment.findings.empty()) assessment.verdict = Verdict::fail;
}

}  // namespace fabscope
