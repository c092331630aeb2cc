#include "case_book.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {

std::string short_name(const Endpoint& port) { return fmt::format("{}:{}", port.device, port.port); }

Finding Complaint::finding_for(FindingKind kind, std::vector<std::string> subjects) const {
  return identified({.kind = kind,
                     .symptom = symptom,
                     .direction = symptom == Symptom::config ? Direction::none : Direction::both,
                     .subjects = std::move(subjects),
                     .evidence = seen,
                     .advice = advice,
                     .check = std::string(name_of(check)),
                     .measured = measured_gbps,
                     .expected = expected_gbps,
                     .unit = std::isnan(measured_gbps) ? "" : "Gb/s"});
}

CaseBook::Case& CaseBook::case_for(FindingKind kind, Complaint complaint) {
  const auto [place, added] =
      places_.try_emplace({kind, complaint.harmful, complaint.seen, complaint.advice}, cases_.size());
  if (added) cases_.push_back({kind, std::move(complaint), {}});
  return cases_[place->second];
}

void CaseBook::add(const std::string& host, Complaint complaint) {
  case_for(FindingKind::host, std::move(complaint)).ports_by_host[host];
}

void CaseBook::add(const Endpoint& port, Complaint complaint, FindingKind kind) {
  case_for(kind, std::move(complaint)).ports_by_host[port.host].push_back(&port);
}

std::vector<std::string> CaseBook::Case::notes() const {
  std::map<std::string, std::vector<std::string>> hosts_by_ports;
  for (const auto& [host, ports] : ports_by_host) {
    std::vector<std::string> names;
    for (const Endpoint* port : ports) names.push_back(short_name(*port));
    hosts_by_ports[names.empty() ? "" : join(names, ", ") + ": "].push_back(host);
  }
  std::vector<std::string> lines;
  for (const auto& [ports, hosts] : hosts_by_ports) {
    lines.push_back(fmt::format("{}: {}{}{}{} [{}]", compress_hostlist(hosts), ports, complaint.seen,
                                complaint.advice.empty() ? "" : " ", complaint.advice,
                                name_of(complaint.check)));
  }
  return lines;
}

std::vector<std::vector<std::string>> CaseBook::Case::faulty_parts() const {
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

void CaseBook::write_into(Assessment& assessment, bool only_notes) const {
  std::map<std::string, std::size_t> places_by_id;
  for (const Case& entry : cases_) {
    if (!entry.complaint.harmful || only_notes) {
      std::ranges::move(entry.notes(), std::back_inserter(assessment.notes));
      continue;
    }
    for (std::vector<std::string>& subjects : entry.faulty_parts()) {
      Finding finding = entry.complaint.finding_for(entry.kind, std::move(subjects));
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
