#include "case_book.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {

std::string short_name(const Endpoint& port) { return fmt::format("{}:{}", port.device, port.port); }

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

void CaseBook::write_into(Assessment& assessment, bool only_notes) const {
  for (const Case& entry : cases_) {
    struct Group {
      std::vector<std::string> hosts;
      std::vector<std::string> subjects;
    };
    std::map<std::string, Group> groups;  // by the names of the ports
    for (const auto& [host, ports] : entry.ports_by_host) {
      std::vector<std::string> names;
      for (const Endpoint* port : ports) names.push_back(short_name(*port));
      Group& group = groups[names.empty() ? "" : join(names, ", ") + ": "];
      group.hosts.push_back(host);
      if (ports.empty()) group.subjects.push_back(host);
      for (const Endpoint* port : ports) group.subjects.push_back(port->name());
    }
    const Complaint& complaint = entry.complaint;
    for (auto& [ports, group] : groups) {
      const std::string seen = fmt::format("{}: {}{}", compress_hostlist(group.hosts), ports, complaint.seen);
      if (!complaint.harmful || only_notes) {
        assessment.notes.push_back(complaint.advice.empty() ? seen : seen + ' ' + complaint.advice);
        continue;
      }
      std::sort(group.subjects.begin(), group.subjects.end(), natural_less);
      assessment.findings.push_back(
          {.kind = entry.kind,
           .symptom = complaint.symptom,
           .direction = complaint.symptom == Symptom::config ? Direction::none : Direction::both,
           .subjects = std::move(group.subjects),
           .evidence = seen,
           .advice = complaint.advice});
    }
  }
  std::stable_sort(assessment.findings.begin(), assessment.findings.end(),
                   [](const Finding& left, const Finding& right) { return left.symptom < right.symptom; });
  if (!assessment.findings.empty()) assessment.verdict = Verdict::fail;
}

}  // namespace fabscope
