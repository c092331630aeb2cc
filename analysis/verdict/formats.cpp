#include "fabscope/verdict/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

// Slurm would read anything else as a list of hosts, or as the keyword for all of them.
bool is_plain_host_name(const std::string& host) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  return !host.empty() && std::ranges::all_of(host, is_plain) && lower_case(host) != "all";
}

std::string reason_for(const Finding& finding, const std::string& host) {
  std::vector<std::string> devices;
  for (const std::string& subject : finding.subjects) {
    if (subject.starts_with(host + '/')) devices.push_back(subject.substr(host.size() + 1));
  }
  return fmt::format("{}{}{} {}", name_of(finding.kind), devices.empty() ? "" : " ", join(devices, " "),
                     name_of(finding.symptom));
}

std::string xml_text(std::string_view text) {
  const std::map<std::string_view, std::string_view> escapes{
      {"&", "&amp;"},
      {"<", "&lt;"},
      {">", "&gt;"},
      {"\"", "&quot;"},
      {"\xef\xbf\xbe", "\\uFFFE"},
      {"\xef\xbf\xbf", "\\uFFFF"}};  // valid UTF-8, but not valid XML
  const std::string safe = printable(text);
  std::string out;
  for (std::string_view rest = safe; !rest.empty();) {
    const auto escape =
        std::ranges::find_if(escapes, [&](const auto& entry) { return rest.starts_with(entry.first); });
    out += escape == escapes.end() ? rest.substr(0, 1) : escape->second;
    rest.remove_prefix(escape == escapes.end() ? 1 : escape->first.size());
  }
  return out;
}

}  // namespace

std::string drain_commands(const Analysis& analysis) {
  std::map<std::string, std::vector<std::string>> reasons;
  std::string comments;
  for (std::size_t index = 0; index < analysis.scopes.size(); ++index) {
    const Finding& finding = analysis.assessment.findings[index];
    const std::vector<std::string>& hosts = analysis.scopes[index].hosts_at_fault;
    for (const std::string& host : hosts) reasons[host].push_back(reason_for(finding, host));
    if (hosts.empty()) comments += fmt::format("# no host to drain for {}\n", printable(headline(finding)));
  }
  std::string text;
  for (const auto& [host, own] : reasons) {
    text += is_plain_host_name(host)
                ? fmt::format("scontrol update NodeName={} State=DRAIN Reason={}\n", host,
                              shell_quoted(printable("fabscope: " + join(own, "; "))))
                : fmt::format("# not a Slurm node name: {}\n", printable(host));
  }
  return text + comments;
}

std::string good_hosts_text(const Analysis& analysis) {
  std::vector<std::string> hosts = analysis.good_hosts;
  std::erase_if(hosts, [](const std::string& host) { return !is_plain_host_name(host); });
  return hosts.empty() ? "" : compress_hostlist(std::move(hosts)) + '\n';
}

std::string junit_xml(const Assessment& assessment) {
  std::string cases;
  for (const Finding& finding : assessment.findings) {
    cases += fmt::format(
        "    <testcase classname=\"fabscope.{}\" name=\"{}\">\n"
        "      <failure type=\"{}\" message=\"{}\">{}</failure>\n    </testcase>\n",
        name_of(finding.kind), xml_text(headline(finding)), name_of(finding.symptom),
        xml_text(finding.evidence), xml_text(finding.advice));
  }
  const bool incomplete = assessment.verdict == Verdict::incomplete;
  if (assessment.findings.empty()) {
    cases = fmt::format("    <testcase classname=\"fabscope\" name=\"verdict\">{}</testcase>\n",
                        incomplete ? R"(<error type="incomplete" message="the run is incomplete"/>)" : "");
  }
  std::string notes;
  for (const std::string& note : assessment.notes) notes += xml_text(note) + '\n';
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"fabscope\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n"
      "{}    <system-out>{}</system-out>\n  </testsuite>\n</testsuites>\n",
      std::max<std::size_t>(1, assessment.findings.size()), assessment.findings.size(), incomplete ? 1 : 0,
      cases, notes);
}

}  // namespace fabscope
