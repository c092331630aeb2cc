#include "fabscope/core/assessment_output.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

std::string first_few(std::vector<std::string> names, std::string_view separator) {
  constexpr std::size_t shown = 6;
  if (names.size() <= shown) return join(names, separator);
  const std::size_t others = names.size() - shown;
  names.resize(shown);
  return fmt::format("{} and {} more", join(names, separator), others);
}

}  // namespace

void print_error(std::string_view message) {
  std::vector<std::string> lines = split(trim(message), '\n');
  for (std::string& line : lines) line = printable(line);
  std::fputs(fmt::format("fabscope: {}\n", join(lines, "\n")).c_str(), stderr);
}

ExitStatus exit_status_of(Verdict verdict) {
  if (verdict == Verdict::pass) return ExitStatus::passed;
  return verdict == Verdict::fail ? ExitStatus::failed : ExitStatus::incomplete;
}

std::string headline(const Finding& finding) {
  std::string who = first_few(finding.subjects, ", ");
  if (!finding.candidates.empty()) {
    std::vector<std::string> choices;
    for (const auto& candidate : finding.candidates) choices.push_back(first_few(candidate, " - "));
    who = "one of [" + first_few(choices, " | ") + "]";
  }
  std::string text =
      fmt::format("{}{}{}: {}", name_of(finding.kind), who.empty() ? "" : " ", who, name_of(finding.symptom));
  if (finding.direction != Direction::none) text += fmt::format(" ({})", name_of(finding.direction));
  return text;
}

std::string assessment_text(const Assessment& assessment) {
  std::string text = fmt::format("Verdict: {}", name_of(assessment.verdict));
  if (!assessment.findings.empty()) text += ", " + counted(assessment.findings.size(), "finding");
  text += '\n';
  std::size_t number = 0;
  for (const Finding& finding : assessment.findings) {
    text += fmt::format("\n{:2}. {}\n    Seen: {}\n    Do:   {}\n", ++number, printable(headline(finding)),
                        printable(finding.evidence), printable(finding.advice));
  }
  if (!assessment.notes.empty()) text += "\nNotes:\n";
  for (const std::string& note : assessment.notes) text += fmt::format("  - {}\n", printable(note));
  return text;
}

std::string assessment_json(const Assessment& assessment) {
  using Json = nlohmann::ordered_json;
  Json findings = Json::array();
  for (const Finding& finding : assessment.findings) {
    Json item;
    item["kind"] = name_of(finding.kind);
    item["symptom"] = name_of(finding.symptom);
    item["direction"] = finding.direction == Direction::none ? Json() : Json(name_of(finding.direction));
    item["subjects"] = finding.subjects;
    if (!finding.candidates.empty()) item["candidates"] = finding.candidates;
    item["evidence"] = finding.evidence;
    item["advice"] = finding.advice;
    findings.push_back(std::move(item));
  }
  Json root;
  root["verdict"] = name_of(assessment.verdict);
  root["findings"] = std::move(findings);
  root["notes"] = assessment.notes;
  return root.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace fabscope
