#include "fabscope/import/import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cells.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "readers.hpp"

namespace fabscope {
namespace {

// The length of "[1,0]<stdout>:" or "12: " at the start of a line.
std::size_t launcher_prefix_length(std::string_view line, bool srun_labels) {
  constexpr std::string_view tag = "<stdout>:";
  if (const std::size_t at = line.substr(0, 64).find(tag);
      line.starts_with('[') && at != std::string_view::npos)
    return at + tag.size();
  const std::size_t first = line.find_first_not_of(' ');
  const std::size_t colon = line.find_first_not_of("0123456789", first);
  return srun_labels && colon != std::string_view::npos && colon != first &&
                 line.substr(colon).starts_with(": ")
             ? colon + 2
             : 0;
}

// Nothing where no line has a launcher's prefix. "3: " may also be a matrix's row label, which is only a
// number.
std::optional<TextFile> without_launcher_prefixes(const TextFile& file) {
  std::size_t lines = 0;
  std::size_t labelled = 0;
  bool tagged = false;
  for_each_line(file, [&](const Line& line) {
    lines += trim(line.text).empty() ? 0 : 1;
    labelled += launcher_prefix_length(line.text, true) != 0 ? 1 : 0;
    tagged = tagged || launcher_prefix_length(line.text, false) != 0;
  });
  const bool srun_labels = 2 * labelled > lines;
  if (!tagged && !srun_labels) return std::nullopt;
  TextFile bare{.name = file.name};
  for_each_line(file, [&](const Line& line) {
    bare.text.append(line.text.substr(launcher_prefix_length(line.text, srun_labels))).push_back('\n');
  });
  return bare;
}

// "# src dst latency (us)" between blanks has three titles, not five.
Row header_titles(const Row& row, char separator) {
  Row header{.line = row.line};
  for (const std::string& field : row.fields) {
    const bool is_unit = field.starts_with('(') || field.starts_with('[');
    if (separator == ' ' && is_unit && !header.fields.empty()) {
      header.fields.back() += field;
    } else if (separator != ' ' || field != "#") {
      header.fields.push_back(field);
    }
  }
  return header;
}

bool is_whole_number(std::string_view cell) { return index_in(cell) >= 0; }

// What the rows look like where no option says.
class LayoutSurvey {
 public:
  explicit LayoutSurvey(char separator) : separator_(separator) {}

  void see(const Row& row) {
    if (is_list_header(row)) {
      const Row titles = header_titles(row, separator_);
      headers_.try_emplace(titles.fields.size(), titles);
      return;
    }
    std::size_t width = row.fields.size();
    while (width > 0 && row.fields[width - 1].empty()) --width;
    if (width < 3 || kind_of_cell(row.fields[width - 1]) != CellKind::number) return;
    Shape& shape = shapes_[width];
    shape.zero_diagonal += row.field(shape.rows) == "0" ? 1 : 0;
    if (shape.rows++ == 0) shape.first = row.line;
    const bool named =
        kind_of_cell(row.fields[0]) == CellKind::text && kind_of_cell(row.fields[1]) == CellKind::text;
    const bool ranked = is_whole_number(row.fields[0]) && is_whole_number(row.fields[1]);
    shape.named += named ? 1 : 0;
    shape.ranked += ranked ? 1 : 0;
    shape.whole +=
        ranked && std::all_of(row.fields.begin(), row.fields.begin() + width, is_whole_number) ? 1 : 0;
    ++rows_;
  }

  // Between blanks, a sentence with "from" and "to" in it looks like a header; the data's width tells.
  [[nodiscard]] const Row* header() const {
    if (separator_ == ' ' && !shapes_.empty()) {
      if (const auto fitting = headers_.find(commonest().first); fitting != headers_.end())
        return &fitting->second;
    }
    const Row* first = nullptr;
    for (const auto& [width, row] : headers_) {
      const bool has_value = std::any_of(row.fields.begin(), row.fields.end(), [](const std::string& title) {
        return read_value_title(title).metric.has_value();
      });
      if ((has_value || separator_ != ' ') && (first == nullptr || row.line.number < first->line.number))
        first = &row;
    }
    return first;
  }

  // Whether rows without a header are pairs and not a matrix. Throws if the options must say more.
  [[nodiscard]] bool is_bare_pair_list(const ImportOptions& options) const {
    if (shapes_.empty()) return false;
    const auto& [width, shape] = commonest();
    if (2 * shape.rows <= rows_ || options.diagonal) return false;
    // A matrix with numbered rows and columns has as many rows as columns, give or take its labels.
    const bool squarish = shape.rows <= width + 1;
    const bool by_name = 2 * shape.named > shape.rows;
    const bool by_rank = shape.ranked == shape.rows && (!squarish || shape.whole == 0);
    if (shape.whole == width && shape.rows == width && shape.zero_diagonal < width && width <= 4) {
      shape.first.fail(
          "this could be a matrix or a list of pairs; give --diagonal present for a matrix, or --columns");
    }
    if (!by_name && !by_rank && (squarish || 2 * shape.ranked <= shape.rows)) return false;
    if (width == 3) return true;
    shape.first.fail(fmt::format(
        "this looks like a list of pairs with {} columns and no header; name them with --columns, "
        "such as src,dst,latency_us,bandwidth_MBps",
        width));
  }

 private:
  struct Shape {
    Line first;
    std::size_t rows = 0;
    std::size_t named = 0;   // rows that start with two names
    std::size_t ranked = 0;  // with two whole numbers
    std::size_t zero_diagonal = 0;
    std::size_t whole = 0;  // that hold nothing but whole numbers
  };

  [[nodiscard]] const std::pair<const std::size_t, Shape>& commonest() const {
    return *std::max_element(shapes_.begin(), shapes_.end(), [](const auto& left, const auto& right) {
      return left.second.rows < right.second.rows;
    });
  }

  char separator_;
  std::map<std::size_t, Row> headers_;   // the first of each width
  std::map<std::size_t, Shape> shapes_;  // by width
  std::size_t rows_ = 0;
};

ImportedRun import_table(const TextFile& file, ImportOptions options) {
  const ImportTable table{.file = file, .options = options, .separator = detect_separator(file)};
  if (!options.columns.empty()) return import_pair_list(table, columns_of_option(options, file.name));
  LayoutSurvey survey(table.separator);
  table.for_each([&](const Row& row) { survey.see(row); });
  if (const Row* header = survey.header())
    return import_pair_list(table, columns_of_header(*header, options));
  if (!survey.is_bare_pair_list(options)) return import_matrix(table);
  settle_unit({}, options, {.file = file.name});
  options.columns = "src,dst,value";
  return import_pair_list(table, columns_of_option(options, file.name));
}

}  // namespace

ImportedRun import_results(const TextFile& file, const ImportOptions& options) {
  if (options.metric && options.unit && options.unit->metric != options.metric) {
    throw InputError(fmt::format("--metric is {}, but --unit is one of {}", name_of(*options.metric),
                                 name_of(options.unit->metric)));
  }
  if (trim(file.text).empty()) fail_in(file.name, "it is empty");
  const std::optional<TextFile> bare = without_launcher_prefixes(file);
  return import_table(bare ? *bare : file, options);
}

}  // namespace fabscope
