#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/folding.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/diff/diff.hpp"

namespace fabscope {
namespace {

using Json = nlohmann::ordered_json;

std::string section(std::string_view title, const std::vector<std::string>& lines,
                    std::size_t most = SIZE_MAX) {
  if (lines.empty()) return "";
  std::string text = fmt::format("\n{}:\n", title);
  for (std::size_t at = 0; at < std::min(lines.size(), most); ++at)
    text += fmt::format("  - {}\n", printable(lines[at]));
  if (lines.size() > most) text += fmt::format("  and {} more; --json lists them all\n", lines.size() - most);
  return text;
}

std::vector<std::string> headlines(const std::vector<Finding>& findings, bool with_evidence) {
  std::vector<std::string> lines;
  for (const auto& [finding, members] : fold_findings(findings))
    lines.push_back(headline(finding) + (with_evidence ? ". " + finding.evidence : ""));
  return lines;
}

std::string verdict_with_labels(Verdict verdict, const std::vector<std::string>& labels) {
  return std::string(name_of(verdict)) + (labels.empty() ? "" : " (" + join(labels, ", ") + ")");
}

std::string_view conclusion(const RunDiff& diff) {
  if (diff.regressed()) return "Regression";
  return diff.is_partial() ? "No regression in what was compared" : "No regression";
}

std::string gaps_of(const RunDiff& diff) {
  const EndpointChanges& ports = diff.endpoints;
  std::string text;
  if (!diff.unverified.empty()) text += fmt::format(", {} unverified", diff.unverified.size());
  if (!ports.lost.empty()) text += fmt::format(", {} lost", counted(ports.lost.size(), "port"));
  if (!ports.not_compared.empty())
    text += fmt::format(", {} not compared", counted(ports.not_compared.size(), "port"));
  return text;
}

// In the form that `analyze --json` has.
Json findings_json(std::vector<Finding> findings) {
  return Json::parse(assessment_json({.findings = std::move(findings)}))["findings"];
}

Json shift_json(const Shift& shift) {
  return {{"endpoint", shift.endpoint.empty() ? Json() : Json(shift.endpoint)},
          {"rail", shift.rail},
          {"direction", shift.direction == Direction::none ? Json() : Json(name_of(shift.direction))},
          {"test", name_of(shift.test)},
          {"bytes", shift.size_bytes},
          {"memory", name_of(shift.memory)},
          {"pairs", shift.pairs},
          {"unit", is_latency(shift.test) ? "us" : "Gb/s"},
          {"before", shift.before},
          {"after", shift.after},
          {"change", shift.change},
          {"worse", shift.worse}};
}

}  // namespace

std::string describe(const Shift& shift) {
  const auto figure = is_latency(shift.test) ? format_microseconds : format_gbps;
  return fmt::format(
      "{} {}{}{}{}: {} to {} ({:+.0f}%, {})",
      shift.endpoint.empty() ? fmt::format("rail {}", shift.rail) : shift.endpoint, name_of(shift.test),
      shift.size_bytes == 0 ? "" : " at " + format_bytes(shift.size_bytes), memory_words(shift.memory),
      shift.direction == Direction::none ? "" : fmt::format(" ({})", name_of(shift.direction)),
      figure(shift.before), figure(shift.after), 100 * shift.change, counted(shift.pairs, "pair"));
}

std::string_view describe(MissingProof missing) {
  constexpr std::array words{"its ports or pairs were not all measured again with that test, size and memory",
                             "the transport, addresses, MTU or flow labels differ",
                             "the new run had less load",
                             "the new run was shorter",
                             "the new run had no --verify",
                             "the new run read no counters",
                             "the new run knew or crossed fewer of the cables",
                             "the new run had no host checks",
                             "not all of its ports have met their criteria",
                             "its pairs are still in doubt",
                             "the new run had no survey"};
  static_assert(words.size() == enum_names(MissingProof{}).size());
  return words.at(static_cast<std::size_t>(missing));
}

std::map<MissingProof, std::vector<Finding>> by_missing_proof(
    const std::vector<UnverifiedFinding>& unverified) {
  std::map<MissingProof, std::vector<Finding>> groups;
  for (const auto& [finding, missing] : unverified) groups[missing].push_back(finding);
  return groups;
}

std::string diff_text(const RunDiff& diff) {
  constexpr std::size_t most_lines = 20;
  std::vector<std::string> lasting;
  std::vector<Finding> unchanged;
  for (const auto& [before, after, worse] : diff.lasting) {
    if (headline(before) != headline(after))
      lasting.push_back(headline(after) + "; was " + headline(before));
    else if (worse)
      lasting.push_back(headline(after) + "; was so with fewer partners");
    else
      unchanged.push_back(after);
  }
  std::ranges::move(headlines(unchanged, false), std::back_inserter(lasting));
  std::vector<std::string> unverified;
  for (const auto& [missing, findings] : by_missing_proof(diff.unverified)) {
    for (const std::string& line : headlines(findings, false))
      unverified.push_back(fmt::format("{}; {}", line, describe(missing)));
  }
  std::vector<std::string> worse;
  std::vector<std::string> better;
  for (const Shift& shift : diff.shifts) (shift.worse ? worse : better).push_back(describe(shift));
  std::vector<std::string> moved;
  for (const auto& [old_name, new_name] : diff.endpoints.moved)
    moved.push_back(fmt::format("{} is now {}", old_name, new_name));

  return fmt::format("{}: {} fixed, {} new, {} lasting, {}{}\nVerdict: {} before, {} now; {} in both runs\n",
                     conclusion(diff), diff.fixed.size(), diff.introduced.size(), diff.lasting.size(),
                     counted(diff.shifts.size(), "shift"), gaps_of(diff),
                     verdict_with_labels(diff.old_verdict, diff.old_labels),
                     verdict_with_labels(diff.new_verdict, diff.new_labels),
                     counted(diff.endpoints.matched, "endpoint")) +
         section("New findings", headlines(diff.introduced, true)) + section("Lasting findings", lasting) +
         section("Fixed", headlines(diff.fixed, false)) + section("Not known to be fixed", unverified) +
         section("Measured before, and now down, excluded or absent", fold_names(diff.endpoints.lost),
                 most_lines) +
         section("Measured before, and not compared", fold_names(diff.endpoints.not_compared), most_lines) +
         section("Worse", worse, most_lines) + section("Better", better, most_lines) +
         section("Replaced adapters", diff.endpoints.replaced, most_lines) +
         section("Moved adapters", moved, most_lines) +
         section("Only in the old run", fold_names(diff.endpoints.removed), most_lines) +
         section("Only in the new run", fold_names(diff.endpoints.added), most_lines) +
         section("Notes", diff.notes);
}

std::string diff_json(const RunDiff& diff) {
  Json root{{"regression", diff.regressed()},
            {"partial", diff.is_partial()},
            {"before", {{"verdict", name_of(diff.old_verdict)}, {"labels", diff.old_labels}}},
            {"after", {{"verdict", name_of(diff.new_verdict)}, {"labels", diff.new_labels}}},
            {"fixed", findings_json(diff.fixed)},
            {"new", findings_json(diff.introduced)},
            {"lasting", Json::array()},
            {"unverified", Json::array()},
            {"shifts", Json::array()}};
  for (const auto& [before, after, worse] : diff.lasting) {
    const Json both = findings_json({before, after});
    Json& item = root["lasting"].emplace_back(both[1]);
    item["before"] = both[0];
    item["worse"] = worse;
  }
  for (const auto& [finding, missing] : diff.unverified)
    root["unverified"].emplace_back(findings_json({finding})[0])["missing"] = name_of(missing);
  for (const Shift& shift : diff.shifts) root["shifts"].push_back(shift_json(shift));
  Json moved = Json::array();
  for (const auto& [old_name, new_name] : diff.endpoints.moved)
    moved.push_back({{"from", old_name}, {"to", new_name}});
  root["endpoints"] = {{"matched", diff.endpoints.matched},
                       {"replaced", diff.endpoints.replaced},
                       {"moved", moved},
                       {"removed", diff.endpoints.removed},
                       {"added", diff.endpoints.added},
                       {"lost", diff.endpoints.lost},
                       {"not_compared", diff.endpoints.not_compared}};
  root["notes"] = diff.notes;
  return root.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

std::string assessment_json(const Assessment& assessment, const RunDiff& changes) {
  Json root = Json::parse(assessment_json(assessment));
  root["changes"] = Json::parse(diff_json(changes));
  return root.dump(2, ' ', true) + '\n';
}

}  // namespace fabscope
