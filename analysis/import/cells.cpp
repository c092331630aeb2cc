#include "cells.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

bool is_listed(std::string_view cell, std::initializer_list<std::string_view> lower_words) {
  return std::find(lower_words.begin(), lower_words.end(), lower_case(trim(cell))) != lower_words.end();
}

}  // namespace

CellKind kind_of_cell(std::string_view cell) {
  if (trim(cell).empty()) return CellKind::empty;
  if (parse_decimal(cell, DecimalMark::point) || parse_decimal(cell, DecimalMark::comma))
    return CellKind::number;
  if (is_listed(cell, {"nan", "-nan", "na", "n/a", "n.a.", "#n/a", "null", "none", "-", "--", "---", "–", "—",
                       "x", "?", "*", "."})) {
    return CellKind::missing;
  }
  return failure_named(cell) ? CellKind::failed : CellKind::text;
}

std::optional<Status> failure_named(std::string_view cell) {
  const std::optional<Status> own = from_name<Status>(lower_case(trim(cell)));
  if (own && own != Status::ok) return own;
  if (is_listed(cell, {"inf", "infinity", "hang", "timed out", "timedout"})) return Status::timeout;
  if (is_listed(cell, {"fail", "failed", "failure", "error", "err", "dead", "down", "unreachable"}))
    return Status::completion_error;
  return std::nullopt;
}

bool is_summary_label(std::string_view name) {
  return is_listed(column_key(name), {"total", "totals", "grandtotal", "sum", "average", "avg", "mean",
                                      "median", "min", "max"});
}

std::string_view plain_rank(std::string_view name) {
  const bool padded =
      name.size() > 2 && name.ends_with(".0") && name.find_first_not_of("0123456789") == name.size() - 2;
  return padded ? name.substr(0, name.size() - 2) : name;
}

long index_in(std::string_view cell) {
  const std::string_view digits = plain_rank(cell);
  const bool whole = !digits.empty() && digits.size() < 10 &&
                     digits.find_first_not_of("0123456789") == std::string_view::npos;
  return whole ? std::stol(std::string(digits)) : -1;
}

std::optional<std::uint64_t> bytes_in(std::string_view cell) {
  const std::string_view digits = plain_rank(cell);
  std::uint64_t bytes = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), bytes);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(bytes) : std::nullopt;
}

std::string name_shape(std::string_view name) {
  std::string shape;
  for (const char letter : lower_case(name)) {
    const bool digit = letter >= '0' && letter <= '9';
    if (!digit || !shape.ends_with('#')) shape += digit ? '#' : letter;
  }
  return shape;
}

void NumberReader::observe(std::string_view cell, std::optional<ImportMetric> metric) {
  const bool has_comma = cell.find(',') != std::string_view::npos;
  if (has_comma ? saw_point_ && saw_comma_ : saw_point_) return;
  const bool by_point = parse_decimal(cell, DecimalMark::point).has_value();
  const bool by_comma = parse_decimal(cell, DecimalMark::comma).has_value();
  saw_point_ = saw_point_ || (by_point && !by_comma);
  saw_comma_ = saw_comma_ || (by_comma && !by_point);
  saw_latency_ = saw_latency_ || metric == ImportMetric::latency;
}

// For a cell such as "1,234" or "1.234".
std::optional<DecimalMark> NumberReader::likely_mark(std::string_view cell) const {
  if (saw_point_ && saw_comma_) return std::nullopt;
  if (saw_point_ || saw_comma_) return saw_point_ ? DecimalMark::point : DecimalMark::comma;
  // Semicolons separate because commas are decimal; the same spreadsheets write 12.042 for 12042.
  if (cell.find(',') != std::string_view::npos)
    return separator_ == ';' ? std::optional(DecimalMark::comma) : std::nullopt;
  return separator_ != ';' || saw_latency_ ? std::optional(DecimalMark::point) : std::nullopt;
}

double NumberReader::read(std::string_view cell, const Line& line) const {
  if (chosen_) {
    if (const std::optional<double> value = parse_decimal(cell, *chosen_)) return *value;
    line.fail(fmt::format("{} is no number with the decimal mark '{}'", excerpt(cell),
                          static_cast<char>(*chosen_)));
  }
  const std::optional<double> by_point = parse_decimal(cell, DecimalMark::point);
  if (by_point && saw_point_ && !saw_comma_) return *by_point;
  const std::optional<double> by_comma = parse_decimal(cell, DecimalMark::comma);
  if (!by_point && !by_comma) line.fail(excerpt(cell) + " is no number");
  if (!by_point || !by_comma || by_point == by_comma) return by_point.value_or(by_comma.value_or(0));
  const std::optional<DecimalMark> mark = likely_mark(cell);
  if (!mark)
    line.fail(fmt::format("{} could be {} or {}; give --decimal point or --decimal comma", excerpt(cell),
                          *by_point, *by_comma));
  return mark == DecimalMark::point ? *by_point : *by_comma;
}

}  // namespace fabscope
