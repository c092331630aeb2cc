#include "fabscope/input/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr std::string_view separators = "\t;|, ";

bool is_ascii_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Takes rows off the front of a text.
class RowSplitter {
 public:
  RowSplitter(std::string_view file, std::string_view text, char separator)
      : file_(file), rest_(text), separator_(separator) {}

  bool next(Row& row) {
    if (rest_.empty()) return false;
    const std::string_view start = rest_;
    row.line = {.file = file_, .number = ++line_number_};
    std::size_t count = 0;
    do {
      if (count == max_table_columns) row.line.fail(fmt::format("it has over {} columns", max_table_columns));
      if (count == row.fields.size()) row.fields.emplace_back();
      take_field(row.fields[count++]);
    } while (take_separator());
    row.fields.resize(count);
    row.line.text = start.substr(0, start.size() - rest_.size());
    if (!rest_.empty()) rest_.remove_prefix(1);
    return true;
  }

 private:
  [[nodiscard]] bool is_padding(char letter) const {
    return letter == ' ' || (letter == '\t' && separator_ != '\t');
  }
  [[nodiscard]] bool ends_field(char letter) const {
    return letter == separator_ || letter == '\n' || (separator_ == ' ' && letter == '\t');
  }

  void skip_padding(std::string_view& text) const {
    while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  }

  bool take_separator() {
    skip_padding(rest_);
    if (rest_.empty() || rest_.front() == '\n') return false;
    if (separator_ != ' ') rest_.remove_prefix(1);
    return true;
  }

  void take_field(std::string& field) {
    skip_padding(rest_);
    if (rest_.starts_with('"') && take_quoted(field)) return;
    std::size_t length = 0;
    while (length < rest_.size() && !ends_field(rest_[length])) ++length;
    field = trim(rest_.substr(0, length));
    rest_.remove_prefix(length);
  }

  // A quote that does not close at the end of a field is plain text, so that a stray one swallows no rows.
  bool take_quoted(std::string& field) {
    constexpr std::size_t max_quoted_bytes = 4096;
    const std::string_view window = rest_.substr(0, max_quoted_bytes);
    field.clear();
    std::size_t at = 1;
    for (;; ++at) {
      const std::size_t quote = window.find('"', at);
      if (quote == std::string_view::npos) return false;
      field += window.substr(at, quote - at);
      at = quote + 1;
      if (!rest_.substr(at).starts_with('"')) break;
      field += '"';
    }
    std::string_view after = rest_.substr(at);
    if (separator_ != ' ') skip_padding(after);
    if (!after.empty() && !ends_field(after.front())) return false;
    rest_ = after;
    line_number_ += std::count(field.begin(), field.end(), '\n');
    return true;
  }

  std::string_view file_;
  std::string_view rest_;
  char separator_;
  std::size_t line_number_ = 0;
};

// The line with each quoted stretch replaced by a letter.
std::string without_quoted_text(std::string_view line) {
  std::string bare;
  bool inside = false;
  for (const char letter : line) {
    if (letter == '"') inside = !inside;
    if (!inside) bare += letter == '"' ? 'q' : letter;
  }
  return bare;
}

// How a line looks when it is cut at one separator.
struct SplitCounts {
  std::size_t fields = 0;
  std::size_t numbers = 0;
  std::size_t loose_commas = 0;  // that are no part of a number

  SplitCounts(const std::string& line, char separator) {
    Row row;
    RowSplitter("", line, separator).next(row);
    fields = row.fields.size();
    for (const std::string& field : row.fields) {
      const bool number =
          parse_decimal(field, DecimalMark::comma) || parse_decimal(field, DecimalMark::point);
      numbers += number ? 1 : 0;
      loose_commas += number ? 0 : std::count(field.begin(), field.end(), ',');
    }
  }
};

// A line that looks like data counts for more than a title does.
void vote_for_separator(std::string_view text, std::array<std::size_t, separators.size()>& votes) {
  const std::string line = without_quoted_text(trim(text));
  const bool tabs_pad = line.find(",\t") != std::string::npos || line.find(";\t") != std::string::npos;
  for (const char separator : {'\t', ';', '|', ' ', ','}) {
    const SplitCounts counts(line, separator);
    if (counts.fields < 2 || (separator == '\t' && tabs_pad)) continue;
    // "0,1,12 042" has a blank too, but no number beside it that could hold all those commas.
    if (counts.loose_commas > (separator == ' ' ? 0 : counts.fields - 1)) continue;
    votes[separators.find(separator)] += 3 * counts.numbers >= counts.fields ? 4 : separator == ' ' ? 1 : 2;
    return;
  }
}

// Excel's first line, "sep=;".
std::optional<char> declared_separator(std::string_view text) {
  if (text.size() < 6 || lower_case(text.substr(0, 4)) != "sep=" || text[5] != '\n') return std::nullopt;
  return separators.find(text[4]) == std::string_view::npos ? std::nullopt : std::optional(text[4]);
}

// Copies a whole number's digits, which may stand in groups of three, and removes them from `text`.
void take_grouped_digits(std::string_view& text, char other_mark, std::string& plain) {
  const auto count_digits = [](std::string_view from) -> std::size_t {
    return std::find_if_not(from.begin(), from.end(), is_ascii_digit) - from.begin();
  };
  const std::size_t first = count_digits(text);
  const bool may_group = first >= 1 && first <= 3 && text.front() != '0';
  plain += text.substr(0, first);
  text.remove_prefix(first);
  while (may_group && !text.empty() && (text[0] == other_mark || text[0] == ' ' || text[0] == '\'') &&
         count_digits(text.substr(1)) == 3) {
    plain += text.substr(1, 3);
    text.remove_prefix(4);
  }
}

std::optional<double> parse_plain_decimal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

bool Row::blank() const {
  return std::all_of(fields.begin(), fields.end(), [](const std::string& text) { return text.empty(); });
}

char detect_separator(const TextFile& file) {
  if (const std::optional<char> declared = declared_separator(file.text)) return *declared;
  // Lines from all through the file, since a launcher may print pages before the data.
  constexpr std::size_t most_lines = 512;
  constexpr std::size_t most_line_bytes = 512;
  const std::string_view text = file.text;
  std::array<std::size_t, separators.size()> votes{};
  for (std::size_t at = 0; at < text.size();) {
    std::string_view line = text.substr(at, most_line_bytes);
    line = line.substr(0, line.find('\n'));
    if (!trim(line).starts_with('#')) vote_for_separator(line, votes);
    at = std::min(text.find('\n', at + text.size() / most_lines), text.size()) + 1;
  }
  auto* const winner = std::max_element(votes.begin(), votes.end());
  return *winner == 0 ? ',' : separators[winner - votes.begin()];
}

void for_each_row(const TextFile& file, char separator, const std::function<void(const Row&)>& visit) {
  RowSplitter splitter(file.name, file.text, separator);
  Row row;
  if (declared_separator(file.text)) splitter.next(row);
  while (splitter.next(row)) visit(row);
}

std::vector<Row> read_table(const TextFile& file) {
  std::vector<Row> rows;
  for_each_row(file, detect_separator(file), [&](const Row& row) {
    if (row.blank() || row.fields.front().starts_with('#') || row.fields.front().starts_with("```")) return;
    std::vector<std::string>& fields = rows.emplace_back(row).fields;
    while (fields.back().empty()) fields.pop_back();
  });
  return rows;
}

std::string column_key(std::string_view title) {
  std::string key = lower_case(title);
  std::erase_if(key, [](char letter) { return !is_ascii_digit(letter) && (letter < 'a' || letter > 'z'); });
  return key;
}

std::string_view without_formula_guard(std::string_view field) {
  constexpr std::string_view guarded = "=+-@\t\r\n'";
  const bool has_guard =
      field.size() > 1 && field[0] == '\'' && guarded.find(field[1]) != std::string_view::npos;
  return field.substr(has_guard ? 1 : 0);
}

std::optional<double> parse_decimal(std::string_view text, DecimalMark mark) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || !is_ascii_digit(text.back())) return std::nullopt;
  if (mark == DecimalMark::point) {
    if (const std::optional<double> value = parse_plain_decimal(text)) return value;
  }
  std::string plain = text.starts_with('-') ? "-" : "";
  text.remove_prefix(plain.size());
  const char other_mark = mark == DecimalMark::point ? ',' : '.';
  take_grouped_digits(text, other_mark, plain);
  if (text.find(other_mark) != std::string_view::npos) return std::nullopt;
  plain += text;
  std::replace(plain.begin(), plain.end(), ',', '.');
  return parse_plain_decimal(plain);
}

}  // namespace fabscope
