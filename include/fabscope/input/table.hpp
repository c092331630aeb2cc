#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/input/text_file.hpp"

// Tables as spreadsheets and scripts write them.
namespace fabscope {

inline constexpr std::size_t max_table_columns = 1U << 17;

struct Row {
  Line line;                        // where the row starts; refers into the TextFile
  std::vector<std::string> fields;  // trimmed and unquoted

  // "" beyond the last field.
  [[nodiscard]] std::string_view field(std::size_t column) const {
    return column < fields.size() ? std::string_view(fields[column]) : std::string_view();
  }
  [[nodiscard]] bool blank() const;
};

// One of tab ; | , or ' ', which stands for any run of blanks. A line "sep=;" decides it.
char detect_separator(const TextFile& file);

// Every row, blank ones and comments too. Quoted fields may hold separators, line ends and "".
void for_each_row(const TextFile& file, char separator, const std::function<void(const Row&)>& visit);

// For small tables: finds the separator, and leaves out blank rows, '#' comments, Markdown's fences and empty
// last fields.
std::vector<Row> read_table(const TextFile& file);

// A column title reduced to lower-case letters and digits: "Switch Port" and "switch_port" are "switchport".
std::string column_key(std::string_view title);

// The name that `export` wrote with an apostrophe in front, to keep it from becoming a spreadsheet formula.
std::string_view without_formula_guard(std::string_view field);

enum class DecimalMark : char { point = '.', comma = ',' };

// A finite number. The other mark, a space or an apostrophe may group thousands: "12,042.8", "12 042,8".
std::optional<double> parse_decimal(std::string_view text, DecimalMark mark);

}  // namespace fabscope
