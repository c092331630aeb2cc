#include "fabscope/doctor/output.hpp"

#include <fmt/core.h>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "problem_list.hpp"

namespace fabscope {
namespace {

// One line, or nothing for no finding.
std::string drain_reason(const std::vector<Finding>& findings) {
  if (findings.empty()) return "";
  const Finding& worst = findings.front();
  const bool names_port = worst.kind != FindingKind::host && !worst.subjects.empty();
  const std::string subject = names_port ? worst.subjects.front() : "";
  const std::string port = subject.substr(subject.rfind('/') + 1);
  return printable(fmt::format(
             "{}{}{}", worst.evidence.find(port) == std::string::npos ? port + ": " : "", worst.evidence,
             findings.size() > 1 ? fmt::format(" And {} more.", findings.size() - 1) : "")) +
         '\n';
}

std::string spare_ports(const Rails& rails) {
  std::string lines;
  for (const Endpoint& port : rails.endpoints) {
    if (port.rail == no_rail) lines += printable(short_name(port)) + '\n';
  }
  return lines;
}

}  // namespace

std::string doctor_output(DoctorFormat format, const std::string& host, const Assessment& assessment,
                          const Rails& rails, const CheckSettings& settings) {
  if (format == DoctorFormat::json) return doctor_json(assessment, rails.endpoints);
  if (format == DoctorFormat::spare_ports) return spare_ports(rails);
  std::vector<Finding> findings = assessment.findings;
  if (format == DoctorFormat::host_reason)
    std::erase_if(findings, [](const Finding& finding) { return finding.kind != FindingKind::host; });
  if (format != DoctorFormat::text) return drain_reason(findings);
  const bool gives_reason = settings.spec != nullptr && !findings.empty();
  return port_table(host, rails, settings) + '\n' + assessment_text(assessment) +
         (gives_reason ? "\nReason: " + drain_reason(findings) : "");
}

}  // namespace fabscope
