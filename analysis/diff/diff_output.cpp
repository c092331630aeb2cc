#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/diff/diff.hpp"

namespace fabscope {
namespace {

using Json = nlohmann::ordered_json;

std::string section(std::string_view title, const std::vector<std::string>& lines,
                    std::size_t most = SIZE_MAX) {
  if (lines.empty()) return "";
  std::string text = fmt::format("\n{} ({}):\n", title, lines.size());
  for (std::size_t at = 0; at < std::min(lines.size(), most); ++at)
    text += fmt::format("  - {}\n", printable(lines[at]));
  if (lines.size() > most) text += fmt::format("  and {} more; --json lists them all\n", lines.size() - most);
  return text;
}

std::vector<std::string> headlines(const std::vector<Finding>& findings, bool with_evidence) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings)
    lines.push_back(headline(finding) + (with_evidence ? ". " + finding.evidence : ""));
  return lines;
}

std::string verdict_with_labels(Verdict verdict, const std::vector<std::string>& labels) {
  return std::string(name_of(verdict)) + (labels.empty() ? "" : " (" + join(labels, ", ") + ")");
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
      "{} {}{}{}: {} to {} ({:+.0f}%, {})",
      shift.endpoint.empty() ? fmt::format("rail {}", shift.rail) : shift.endpoint, name_of(shift.test),
      shift.size_bytes == 0 ? "" : " at " + format_bytes(shift.size_bytes),
      shift.direction == Direction::none ? "" : fmt::format(" ({})", name_of(shift.direction)),
      figure(shift.before), figure(shift.after), 100 * shift.change, counted(shift.pairs, "pair"));
}

std::string diff_text(const RunDiff& diff) {
  constexpr std::size_t most_lines = 20;
  std::vector<std::string> lasting;
  for (const auto& [before, after, worse] : diff.lasting) {
    const bool changed = headline(before) != headline(after);
    lasting.push_back(headline(after) + (changed ? "; was " + headline(before) : ""));
  }
  std::vector<std::string> worse;
  std::vector<std::string> better;
  for (const Shift& shift : diff.shifts) (shift.worse ? worse : better).push_back(describe(shift));
  std::vector<std::string> moved;
  for (const auto& [old_name, new_name] : diff.endpoints.moved)
    moved.push_back(fmt::format("{} is now {}", old_name, new_name));

  return fmt::format("{}: {} fixed, {} new, {} lasting, {}\nVerdict: {} before, {} now; {} in both runs\n",
                     diff.regressed() ? "Regression" : "No regression", diff.fixed.size(),
                     diff.introduced.size(), diff.lasting.size(), counted(diff.shifts.size(), "shift"),
                     verdict_with_labels(diff.old_verdict, diff.old_labels),
                     verdict_with_labels(diff.new_verdict, diff.new_labels),
                     counted(diff.endpoints.matched, "endpoint")) +
         section("New findings", headlines(diff.introduced, true)) + section("Lasting findings", lasting) +
         section("Fixed", headlines(diff.fixed, false)) +
         section("Not measured again, so not known to be fixed", headlines(diff.unverified, false)) +
         section("Worse", worse, most_lines) + section("Better", better, most_lines) +
         section("Replaced adapters", diff.endpoints.replaced, most_lines) +
         section("Moved adapters", moved, most_lines) +
         section("Only in the old run", diff.endpoints.removed, most_lines) +
         section("Only in the new run", diff.endpoints.added, most_lines) + section("Notes", diff.notes);
}

std::string diff_json(const RunDiff& diff) {
  Json root{{"regression", diff.regressed()},
            {"before", {{"verdict", name_of(diff.old_verdict)}, {"labels", diff.old_labels}}},
            {"after", {{"verdict", name_of(diff.new_verdict)}, {"labels", diff.new_labels}}},
            {"fixed", findings_json(diff.fixed)},
            {"new", findings_json(diff.introduced)},
            {"lasting", Json::array()},
            {"unverified", findings_json(diff.unverified)},
            {"shifts", Json::array()}};
  for (const auto& [before, after, worse] : diff.lasting) {
    const Json both = findings_json({before, after});
    Json& item = root["lasting"].emplace_back(both[1]);
    item["before"] = both[0];
    item["worse"] = worse;
  }
  for (const Shift& shift : diff.shifts) root["shifts"].push_back(shift_json(shift));
  Json moved = Json::array();
  for (const auto& [old_name, new_name] : diff.endpoints.moved)
    moved.push_back({{"from", old_name}, {"to", new_name}});
  root["endpoints"] = {{"matched", diff.endpoints.matched},
                       {"replaced", diff.endpoints.replaced},
                       {"moved", moved},
                       {"removed", diff.endpoints.removed},
                       {"added", diff.endpoints.added}};
  root["notes"] = diff.notes;
  return root.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace fabscope
