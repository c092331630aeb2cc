#include "fabscope/core/assessment_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "fabscope/core/folding.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr std::size_t most_headline_names = 6;
constexpr std::size_t most_suspects_in_text = 5;

std::string first_few(std::vector<std::string> names, std::string_view separator) {
  if (names.size() <= most_headline_names) return join(names, separator);
  const std::size_t others = names.size() - most_headline_names;
  names.resize(most_headline_names);
  return fmt::format("{} and {} more", join(names, separator), others);
}

// The ends of a pair or a cable keep their order, since the direction is as seen from the first.
std::vector<std::string> shown_names(FindingKind kind, const std::vector<std::string>& names) {
  const bool on_hosts =
      kind != FindingKind::pair && kind != FindingKind::link && kind != FindingKind::network_switch;
  return on_hosts ? fold_names(names) : names;
}

std::string who_is_at_fault(const Finding& finding) {
  if (!finding.place.empty()) return finding.place;
  if (finding.candidates.empty()) return first_few(shown_names(finding.kind, finding.subjects), ", ");
  std::vector<std::string> choices;
  for (const auto& candidate : finding.candidates)
    choices.push_back(first_few(shown_names(finding.kind, candidate), " - "));
  return "one of [" + first_few(choices, " | ") + "]";
}

std::string figure_with_unit(double figure, int digits, const std::string& unit) {
  if (std::isnan(figure)) return "-";
  const int whole_digits = static_cast<int>(fmt::format("{:.0f}", std::abs(figure)).size());
  std::string number = fmt::format("{:.{}g}", figure, std::max(digits, whole_digits));
  if (unit.empty() || unit == "ratio" || unit == "count") return number;
  return number + (unit == "%" ? "" : " ") + unit;
}

std::string criteria_table(const std::vector<Criterion>& criteria) {
  if (criteria.empty()) return "";
  std::vector<std::array<std::string, 4>> rows{{"Clause", "Limit", "Measured", "Result"}};
  std::string remedies;
  for (const Criterion& criterion : criteria) {
    const CriterionFigures figures = figures_of(criterion);
    rows.push_back({printable(criterion.name), printable(figures.limit), printable(figures.measured),
                    std::string(name_of(criterion.result))});
    if (!criterion.remedy.empty())
      remedies += fmt::format("  - {}: {}\n", printable(criterion.name), printable(criterion.remedy));
  }
  const auto width = [&](std::size_t column) {
    return std::ranges::max(rows, {}, [&](const auto& row) { return row[column].size(); })[column].size();
  };
  std::string text = "\n";
  for (const auto& [name, limit, measured, result] : rows)
    text += fmt::format("  {:<{}}  {:>{}}  {:>{}}  {}\n", name, width(0), limit, width(1), measured, width(2),
                        result);
  return remedies.empty() ? text : text + "\nTo prove the rest:\n" + remedies;
}

std::string findings_text(const std::vector<Finding>& findings) {
  std::string text;
  std::size_t number = 0;
  for (const auto& [finding, members] : fold_findings(findings)) {
    text += fmt::format("\n{:2}. {}\n", ++number, printable(headline(finding)));
    // Each of these is a thing to repair, so none may hide behind "and 3 more".
    if (members.size() > most_headline_names) {
      const std::vector<std::string> names = fold_names(finding.subjects);
      if (names.size() > most_headline_names)
        text += fmt::format("    All:  {}\n", printable(join(names, ", ")));
    }
    text += fmt::format("    Seen: {}{}\n    Do:   {}\n", printable(finding.evidence),
                        finding.check.empty() ? "" : " [" + printable(finding.check) + "]",
                        printable(finding.advice));
    std::vector<std::string> ids;
    for (const std::size_t member : members) ids.push_back(findings[member].id);
    if (!finding.id.empty()) text += fmt::format("    Id:   {}\n", first_few(ids, ", "));
    if (!finding.waiver.empty()) text += fmt::format("    Waived: {}\n", printable(finding.waiver));
  }
  return text;
}

std::string suspects_text(const std::vector<Suspect>& suspects) {
  if (suspects.empty()) return "";
  std::string text = fmt::format("\nSuspects ({}):\n", suspects.size());
  for (std::size_t index = 0; index < std::min(suspects.size(), most_suspects_in_text); ++index)
    text += fmt::format("  - {}\n", printable(describe(suspects[index])));
  return text + "  `fabscope analyze --format suspects` lists them all, for `sweep --pairs`.\n";
}

nlohmann::ordered_json finding_json(const Finding& finding) {
  nlohmann::ordered_json item;
  item["id"] = finding.id;
  item["kind"] = name_of(finding.kind);
  item["symptom"] = name_of(finding.symptom);
  item["direction"] = nullptr;
  if (finding.direction != Direction::none) item["direction"] = name_of(finding.direction);
  if (!finding.check.empty()) item["check"] = finding.check;
  item["subjects"] = finding.subjects;
  if (!finding.candidates.empty()) item["candidates"] = finding.candidates;
  if (!finding.place.empty()) item["place"] = finding.place;
  item["hosts"] = finding.hosts;
  item["measured"] = finding.measured;
  item["expected"] = finding.expected;
  item["unit"] = finding.unit;
  item["memory"] = name_of(finding.memory);
  item["evidence"] = finding.evidence;
  item["advice"] = finding.advice;
  if (!finding.waiver.empty()) item["waiver"] = finding.waiver;
  return item;
}

// The library writes NaN as null.
nlohmann::ordered_json assessment_object(const Assessment& assessment) {
  using Json = nlohmann::ordered_json;
  Json root{{"verdict", name_of(assessment.verdict)},
            {"criteria", Json::array()},
            {"findings", Json::array()},
            {"suspects", Json::array()},
            {"rails", Json::array()},
            {"notes", assessment.notes}};
  for (const Criterion& criterion : assessment.criteria) {
    root["criteria"].push_back({{"name", criterion.name},
                                {"limit", criterion.limit},
                                {"measured", criterion.measured},
                                {"unit", criterion.unit},
                                {"result", name_of(criterion.result)},
                                {"remedy", criterion.remedy},
                                {"memory", name_of(criterion.memory)}});
  }
  for (const Finding& finding : assessment.findings) root["findings"].push_back(finding_json(finding));
  for (const Suspect& suspect : assessment.suspects)
    root["suspects"].push_back({{"src", suspect.src},
                                {"dst", suspect.dst},
                                {"test", suspect.test},
                                {"memory", name_of(suspect.memory)}});
  for (const RailFigure& rail : assessment.rails) {
    root["rails"].push_back({{"rail", rail.rail},
                             {"test", rail.test},
                             {"median", rail.median},
                             {"unit", rail.unit},
                             {"memory", name_of(rail.memory)}});
  }
  return root;
}

nlohmann::ordered_json port_json(const Endpoint& port) {
  using Json = nlohmann::ordered_json;
  const auto figure = [](double gbps) { return gbps > 0 ? Json(gbps) : Json(); };
  const bool on_rail = port.rail != no_rail;
  const bool has_standard =
      !port.software && !port.sends_through_kernel() && port.link_layer != LinkLayer::tcp;
  Json item{{"name", port.name()},
            {"host", port.host},
            {"device", port.device},
            {"port", port.port},
            {"rail", on_rail ? Json(port.rail) : Json()},
            {"fabric", on_rail ? Json(port.fabric) : Json()},
            {"excluded_because", port.excluded_because},
            {"link_layer", name_of(port.link_layer)},
            {"state", name_of(port.state)},
            {"interface", port.interface},
            {"management", port.management},
            {"rate_gbps", figure(port.rate_gbps)},
            {"expected_gbps", figure(has_standard ? payload_gbps(port) : 0)},
            {"pci_address", port.pci_address},
            {"physical_function", port.physical_function},
            {"cable", cable_key(port)},
            {"pcie_gbps", figure(pcie_path_gbps(port))},
            {"pcie_path", Json::array()},
            {"bond_members", Json::array()}};
  const auto add = [&]<class Record>(const char* list, const Record& record) {
    Json& entry = item[list].emplace_back(Json::object());
    Record::fields(record, [&](const char* name, const auto& value) { entry[name] = value; });
  };
  for (const PcieLink& link : pcie_path(port)) add("pcie_path", link);
  for (const BondMember& member : port.bond_members) add("bond_members", member);
  item["gpu"] = nullptr;
  if (const GpuPath& gpu = port.gpu; gpu.is_present()) {
    item["gpu"] = {
        {"memory", name_of(gpu.vendor)},
        {"pci_address", gpu.pci_address},
        {"name", gpu.name},
        {"distance", name_of(gpu.distance)},
        {"acs", name_of(gpu.acs)},
        {"iommu", name_of(gpu.iommu)},
        {"registration", name_of(gpu.registration)},
        {"expected_gbps", figure(has_standard ? payload_gbps(as_seen_from(gpu.vendor, port)) : 0)}};
  }
  return item;
}

std::string json_text(const nlohmann::ordered_json& root) {
  return root.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + '\n';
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

std::size_t count_waived(const Assessment& assessment) {
  return std::ranges::count_if(assessment.findings,
                               [](const Finding& finding) { return !finding.waiver.empty(); });
}

std::string headline(const Finding& finding) {
  const std::string who = who_is_at_fault(finding);
  std::string text =
      fmt::format("{}{}{}: {}", name_of(finding.kind), who.empty() ? "" : " ", who, name_of(finding.symptom));
  if (finding.direction != Direction::none) text += fmt::format(" ({})", name_of(finding.direction));
  return text;
}

CriterionFigures figures_of(const Criterion& criterion) {
  constexpr int usual_digits = 4;
  constexpr int float_digits = 7;
  for (int digits = usual_digits;; ++digits) {
    CriterionFigures figures{figure_with_unit(criterion.limit, digits, criterion.unit),
                             figure_with_unit(criterion.measured, digits, criterion.unit)};
    if (figures.limit != figures.measured || digits == float_digits) return figures;
  }
}

std::string describe(const Suspect& suspect) {
  return fmt::format("{} to {} ({}{})", suspect.src, suspect.dst, suspect.test, memory_words(suspect.memory));
}

std::string assessment_text(const Assessment& assessment) {
  std::string text = fmt::format("Verdict: {}", name_of(assessment.verdict));
  if (!assessment.findings.empty()) text += ", " + counted(assessment.findings.size(), "finding");
  if (const std::size_t waived = count_waived(assessment); waived > 0)
    text += fmt::format(", {} waived", waived);
  text += '\n' + criteria_table(assessment.criteria) + findings_text(assessment.findings) +
          suspects_text(assessment.suspects);
  if (!assessment.notes.empty()) text += "\nNotes:\n";
  for (const std::string& note : assessment.notes) text += fmt::format("  - {}\n", printable(note));
  return text;
}

std::string assessment_json(const Assessment& assessment) { return json_text(assessment_object(assessment)); }

std::string doctor_json(const Assessment& assessment, const std::vector<Endpoint>& ports) {
  nlohmann::ordered_json root = assessment_object(assessment);
  root["ports"] = nlohmann::ordered_json::array();
  for (const Endpoint& port : ports) root["ports"].push_back(port_json(port));
  return json_text(root);
}

}  // namespace fabscope
