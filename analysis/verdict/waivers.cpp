#include "fabscope/verdict/waivers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "fabscope/observations/thresholds.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope {
namespace {

std::string checked_id(const Line& line, std::string_view text) {
  constexpr std::size_t id_digits = 10;
  std::string id = lower_case(text.substr(text.starts_with('\'') ? 1 : 0));
  if (id.size() != id_digits || id.find_first_not_of("0123456789abcdef") != std::string::npos)
    line.fail(fmt::format("{} is not a finding's id, which has {} hex digits", excerpt(text), id_digits));
  return id;
}

std::size_t waiver_column(const Row& header, std::string_view title) {
  return std::ranges::find(header.fields, title, column_key) - header.fields.begin();
}

bool is_waiver_header(const Row& row) {
  return column_key(row.line.text) == "idreason" ||
         std::max(waiver_column(row, "id"), waiver_column(row, "reason")) < row.fields.size();
}

// "ID REASON", with any separator.
Waiver waiver_on(const Line& line) {
  const std::string_view text = trim(line.text);
  const std::size_t end = std::min(text.find_first_of(" \t,;:="), text.size());
  const auto unquoted = [](std::string_view part) {
    return part.size() > 1 && part.starts_with('"') && part.ends_with('"') ? part.substr(1, part.size() - 2)
                                                                           : part;
  };
  const std::size_t reason = std::min(text.find_first_not_of(" \t,;:=", end), text.size());
  return {checked_id(line, unquoted(text.substr(0, end))), std::string(trim(unquoted(text.substr(reason))))};
}

template <class Enum>
std::optional<Enum> choice_on(const Line& line, std::string_view text) {
  const std::optional<Enum> named = text.empty() ? std::nullopt : from_name<Enum>(lower_case(text));
  if (!named && !text.empty())
    line.fail(fmt::format("{} is not one of {}", excerpt(text), all_names<Enum>()));
  return named;
}

Waiver waiver_in(const Row& row, const Row& header) {
  const auto cell = [&](std::string_view title) {
    const std::size_t column = waiver_column(header, title);
    return column < header.fields.size() ? row.field(column) : std::string_view();
  };
  Waiver waiver{checked_id(row.line, cell("id")), std::string(without_formula_guard(cell("reason")))};
  // The last column may hold the separator without quotes.
  for (std::size_t column = header.fields.size();
       waiver_column(header, "reason") + 1 == header.fields.size() && column < row.fields.size(); ++column)
    waiver.reason += ", " + row.fields[column];
  const auto figure_in = [&](std::string_view title) {
    const std::string_view figure = cell(title);
    if (figure.empty()) return no_figure;
    const std::optional<double> value = parse_decimal(
        figure, figure.find('.') == std::string_view::npos ? DecimalMark::comma : DecimalMark::point);
    if (!value)
      row.line.fail(
          fmt::format("{} is no number; give the finding's figure, without its unit", excerpt(figure)));
    return *value;
  };
  waiver.measured = figure_in("measured");
  waiver.pair_share = figure_in("pairshare");
  waiver.unit = cell("unit");
  waiver.direction = choice_on<Direction>(row.line, cell("direction")).value_or(Direction::none);
  waiver.also = choice_on<Symptom>(row.line, cell("also"));
  return waiver;
}

// The waiver's one figure stands for every run and test, unless an earlier run showed worse.
std::string growth_of(const Waiver& waiver, const Finding& finding, const Severities& severities) {
  Severities accepted = waiver.severities;
  const double allowed = waiver.measured / finding.expected;
  if ((waiver.predates_the_runs || !accepted.empty()) && std::isfinite(allowed)) {
    double& worst = accepted.try_emplace(finding.symptom, allowed).first->second;
    worst = finding.symptom == Symptom::slow ? std::min(worst, allowed) : std::max(worst, allowed);
  }
  for (const auto& [symptom, ratio] : accepted.empty() ? Severities{} : severities) {
    if (!accepted.contains(symptom)) {
      if (symptom == waiver.also) continue;
      return fmt::format("it now also has the symptom {}, which a column 'also' can accept",
                         name_of(symptom));
    }
    if ((symptom == Symptom::slow ? -1 : 1) * (ratio / accepted[symptom] - 1) > threshold::waiver_margin)
      return fmt::format("its worst reading has gone from {:.0f}% to {:.0f}% of what is expected",
                         100 * accepted[symptom], 100 * ratio);
  }
  return "";
}

}  // namespace

std::vector<Waiver> parse_waivers(const TextFile& file) {
  std::vector<Waiver> waivers;
  const auto add = [&](const Line& line, Waiver waiver) {
    if (waiver.reason.empty()) line.fail(fmt::format("the waiver of {} has no reason", waiver.id));
    // A work order has a row for each end of a cable.
    if (std::ranges::count(waivers, waiver.id, &Waiver::id) == 0) waivers.push_back(std::move(waiver));
  };
  const std::vector<Row> rows = read_table(file);
  const auto header = std::ranges::find_if(rows, is_waiver_header);
  if (header != rows.end() && header->fields.size() > 2) {
    for (auto row = header + 1; row != rows.end(); ++row) {
      if (!is_waiver_header(*row)) add(row->line, waiver_in(*row, *header));
    }
    return waivers;
  }
  const bool reason_first = header != rows.end() && waiver_column(*header, "reason") == 0;
  for (auto row = header == rows.end() ? rows.begin() : header + 1; row != rows.end(); ++row) {
    if (!is_waiver_header(*row))
      add(row->line, reason_first ? waiver_in(*row, *header) : waiver_on(row->line));
  }
  return waivers;
}

std::string why_not_waived(const Waiver& waiver, const Finding& finding, const FindingScope& scope) {
  if (scope.pair_share > waiver.pair_share + threshold::waiver_margin)
    return fmt::format("it has spread from {:.0f}% to {:.0f}% of the pairs", 100 * waiver.pair_share,
                       100 * scope.pair_share);
  if (waiver.direction != Direction::none && waiver.direction != Direction::both &&
      finding.direction != waiver.direction)
    return fmt::format("it was accepted in the direction {}, and is now {}", name_of(waiver.direction),
                       name_of(finding.direction));
  if (!waiver.unit.empty() && !finding.unit.empty() && !std::isnan(waiver.measured) &&
      waiver.unit != finding.unit)
    return fmt::format("it was accepted with a figure in {}, which does not compare with one in {}",
                       waiver.unit, finding.unit);
  if (std::string growth = growth_of(waiver, finding, scope.severities); !growth.empty()) return growth;
  if (std::isnan(finding.measured)) return "";
  if (std::isnan(waiver.measured)) {
    return waiver.predates_the_runs
               ? "the waiver is older than this run and gives no figure, so the fault may have grown. Give "
                 "the accepted figure in a column 'measured', or the run that showed it as --baseline"
               : "";
  }
  const bool less_is_worse =
      std::isnan(finding.expected) ? finding.unit == "Gb/s" : finding.measured < finding.expected;
  const double margin = threshold::waiver_margin * std::abs(waiver.measured);
  if (less_is_worse ? finding.measured >= waiver.measured - margin
                    : finding.measured <= waiver.measured + margin)
    return "";
  return fmt::format("it has got worse, from {:.4g} to {:.4g} {}", waiver.measured, finding.measured,
                     finding.unit);
}

}  // namespace fabscope
