#include "accepted_figures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "fabscope/core/error.hpp"
#include "output_files.hpp"

namespace fabscope::cli {
namespace {

nlohmann::json record_of(const std::vector<Waiver>& waivers) {
  nlohmann::json record = nlohmann::json::object();
  for (const Waiver& waiver : waivers) {
    nlohmann::json& entry = record[waiver.id];
    entry = {{"measured", waiver.measured},
             {"unit", waiver.unit},
             {"direction", name_of(waiver.direction)},
             {"pair_share", waiver.pair_share},
             {"worst_ratios", nlohmann::json::object()}};
    for (const auto& [symptom, ratio] : waiver.severities) entry["worst_ratios"][name_of(symptom)] = ratio;
  }
  return record;
}

Waiver recorded_waiver(const std::string& id, const nlohmann::json& entry) {
  const auto figure = [&](const char* key) {
    return entry.at(key).is_null() ? no_figure : entry.at(key).get<double>();
  };
  Waiver waiver{.id = id,
                .measured = figure("measured"),
                .unit = entry.at("unit").get<std::string>(),
                .direction = from_name<Direction>(entry.at("direction").get<std::string>()).value(),
                .pair_share = figure("pair_share")};
  for (const auto& ratio : entry.at("worst_ratios").items())
    waiver.severities[from_name<Symptom>(ratio.key()).value()] = ratio.value().get<double>();
  return waiver;
}

}  // namespace

std::string accepted_figures_path(const std::string& waivers_path) {
  std::error_code absent;
  const std::filesystem::path real = std::filesystem::canonical(waivers_path, absent);
  return std::filesystem::is_regular_file(real, absent) ? real.string() + ".accepted" : "";
}

Waiver as_known_to(const Analysis& analysis, const std::vector<Waiver>& its_waivers, const std::string& id) {
  const auto accepted = std::ranges::find(its_waivers, id, &Waiver::id);
  Waiver known = accepted == its_waivers.end() ? Waiver{id} : *accepted;
  const std::vector<Finding>& findings = analysis.assessment.findings;
  const auto seen = std::ranges::find(findings, id, &Finding::id);
  if (seen == findings.end()) return known;
  const FindingScope& scope = analysis.scopes[seen - findings.begin()];
  inherit({.measured = seen->measured,
           .unit = seen->unit,
           .direction = seen->direction,
           .pair_share = scope.pair_share,
           .severities = scope.severities},
          known);
  if (!seen->waiver.empty()) known.severities.insert(scope.severities.begin(), scope.severities.end());
  return known;
}

void inherit(const Waiver& known, Waiver& waiver) {
  if (std::isnan(waiver.measured))
    std::tie(waiver.measured, waiver.unit) = std::tie(known.measured, known.unit);
  if (waiver.direction == Direction::none) waiver.direction = known.direction;
  if (std::isnan(waiver.pair_share)) waiver.pair_share = known.pair_share;
  if (waiver.severities.empty()) waiver.severities = known.severities;
}

std::vector<Waiver> read_accepted_figures(const std::string& waivers_path) {
  const std::string path = accepted_figures_path(waivers_path);
  std::vector<Waiver> waivers;
  if (!std::filesystem::exists(path)) return waivers;
  try {
    const nlohmann::json record = nlohmann::json::parse(std::ifstream(path));
    for (const auto& entry : record.items()) waivers.push_back(recorded_waiver(entry.key(), entry.value()));
  } catch (const std::exception&) {
    throw InputError(fmt::format(
        "cannot read '{}', which has the figures that the waivers accepted. Restore it, or delete "
        "it to accept the findings as they are now",
        path));
  }
  return waivers;
}

void record_accepted_figures(const std::string& waivers_path, const Analysis& analysis,
                             const std::vector<Waiver>& waivers) {
  const std::string path = accepted_figures_path(waivers_path);
  if (path.empty()) return;
  std::vector<Waiver> accepted = read_accepted_figures(waivers_path);
  const std::string before = record_of(accepted).dump(2);
  for (const Finding& finding : analysis.assessment.findings) {
    if (!finding.waiver.empty()) accepted.push_back(as_known_to(analysis, waivers, finding.id));
  }
  if (const std::string now = record_of(accepted).dump(2); now != before) write_whole(path, now + '\n');
}

}  // namespace fabscope::cli
