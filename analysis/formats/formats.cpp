#include "fabscope/formats/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/store/csv_export.hpp"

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

class JunitSuite {
 public:
  void add_passed(std::string_view group, std::string_view name, std::string_view output) {
    add(group, name, fmt::format("<system-out>{}</system-out>", xml_text(output)));
  }
  void add_failure(std::string_view group, std::string_view name, std::string_view type,
                   std::string_view message, std::string_view detail) {
    ++failures_;
    add(group, name, problem("failure", type, message, detail));
  }
  void add_error(std::string_view group, std::string_view name, std::string_view type,
                 std::string_view message, std::string_view detail) {
    ++errors_;
    add(group, name, problem("error", type, message, detail));
  }

  void show_verdict(Verdict verdict) {
    if (verdict == Verdict::fail && failures_ == 0) add_failure("", "verdict", "fail", "the run failed", "");
    if (verdict == Verdict::incomplete && errors_ == 0)
      add_error("", "verdict", "incomplete", "the run is incomplete", "");
    if (tests_ == 0) add_passed("", "verdict", name_of(verdict));
  }

  [[nodiscard]] std::string xml(const std::vector<std::string>& output_lines) const {
    std::string output;
    for (const std::string& line : output_lines) output += xml_text(line) + '\n';
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"fabscope\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n"
        "{}    <system-out>{}</system-out>\n  </testsuite>\n</testsuites>\n",
        tests_, failures_, errors_, cases_, output);
  }

 private:
  static std::string problem(std::string_view element, std::string_view type, std::string_view message,
                             std::string_view detail) {
    return fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)", element, type, xml_text(message),
                       xml_text(detail));
  }

  void add(std::string_view group, std::string_view name, std::string_view body) {
    ++tests_;
    cases_ +=
        fmt::format("    <testcase classname=\"fabscope{}{}\" name=\"{}\">\n      {}\n    </testcase>\n",
                    group.empty() ? "" : ".", group, xml_text(name), body);
  }

  std::string cases_;
  std::size_t tests_ = 0;
  std::size_t failures_ = 0;
  std::size_t errors_ = 0;
};

void add_criterion(const Criterion& criterion, JunitSuite& suite) {
  const CriterionFigures figures = figures_of(criterion);
  const std::string message = fmt::format("limit {}, measured {}", figures.limit, figures.measured);
  const std::string_view result = name_of(criterion.result);
  switch (criterion.result) {
    case CriterionResult::met:
      return suite.add_passed("criteria", criterion.name, message);
    case CriterionResult::waived:
      return suite.add_passed("criteria", criterion.name, message + "; waived");
    case CriterionResult::broken:
      return suite.add_failure("criteria", criterion.name, result, message, criterion.remedy);
    case CriterionResult::unproven:
      return suite.add_error("criteria", criterion.name, result, message, criterion.remedy);
  }
}

}  // namespace

std::string drain_commands(const Analysis& analysis) {
  std::map<std::string, std::vector<std::string>> reasons;
  std::string comments;
  for (std::size_t index = 0; index < analysis.scopes.size(); ++index) {
    const Finding& finding = analysis.assessment.findings[index];
    if (!finding.waiver.empty()) continue;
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

std::string resume_commands(const std::vector<std::string>& hosts) {
  std::string text;
  for (const std::string& host : hosts) {
    text += is_plain_host_name(host) ? fmt::format("scontrol update NodeName={} State=RESUME\n", host)
                                     : fmt::format("# not a Slurm node name: {}\n", printable(host));
  }
  return text;
}

std::string good_hosts_text(const Analysis& analysis) {
  std::vector<std::string> hosts = analysis.good_hosts;
  std::erase_if(hosts, [](const std::string& host) { return !is_plain_host_name(host); });
  return hosts.empty() ? "" : compress_hostlist(std::move(hosts)) + '\n';
}

std::string suspects_csv(const Assessment& assessment) {
  const bool names_memory = std::ranges::any_of(assessment.suspects, on_gpu, &Suspect::memory);
  std::string text = names_memory ? "src,dst,test,memory\n" : "src,dst,test\n";
  for (const Suspect& suspect : assessment.suspects) {
    text += fmt::format("{},{},{}", csv_text_field(suspect.src), csv_text_field(suspect.dst),
                        csv_text_field(suspect.test));
    text += names_memory ? fmt::format(",{}\n", name_of(suspect.memory)) : "\n";
  }
  return text;
}

std::string junit_xml(const Assessment& assessment) {
  JunitSuite suite;
  for (const Criterion& criterion : assessment.criteria) add_criterion(criterion, suite);
  for (const Finding& finding : assessment.findings) {
    if (!finding.waiver.empty()) {
      suite.add_passed(name_of(finding.kind), headline(finding), "waived: " + finding.waiver);
      continue;
    }
    suite.add_failure(name_of(finding.kind), headline(finding), name_of(finding.symptom), finding.evidence,
                      finding.advice);
  }
  suite.show_verdict(assessment.verdict);
  std::vector<std::string> output = assessment.notes;
  for (const Suspect& suspect : assessment.suspects) output.push_back("Suspect: " + describe(suspect));
  return suite.xml(output);
}

}  // namespace fabscope
