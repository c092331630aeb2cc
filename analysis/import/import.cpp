#include "fabscope/import/import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "cells.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "joining.hpp"
#include "readers.hpp"
#include "tidying.hpp"

namespace fabscope {
namespace {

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
    lines_ += row.blank() || row.fields.front().starts_with('#') ? 0 : 1;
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
    // Between blanks, any sentence of two words and a number has the form of a pair.
    if (separator_ == ' ' && by_name && 2 * shape.rows <= lines_)
      shape.first.fail(
          "the layout is not known: most lines are no pairs. If lines like this one are, give --columns");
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
  std::size_t lines_ = 0;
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

// An empty cell between tabs counts, unless the table makes no sense so.
ImportedRun import_any_table(const TextFile& file, const ImportOptions& options) {
  if (const std::optional<TextFile> named = with_names_for_ranks(file)) return import_table(*named, options);
  try {
    return import_table(file, options);
  } catch (const InputError& as_written) {
    const std::optional<TextFile> plain = between_blanks(file);
    if (!plain) throw;
    try {
      return import_table(*plain, options);
    } catch (const InputError&) {
      if (detect_separator(file) != '\t' || file.text.find(" \t") != std::string::npos) throw;
      throw as_written;
    }
  }
}

std::optional<Log> read_log(const TextFile& file, const ImportOptions& options) {
  if (!options.columns.empty()) return std::nullopt;
  for (const auto read : {read_nccl_log, read_mpigraph_log, read_size_tables}) {
    if (std::optional<Log> log = read(file)) return log;
  }
  return std::nullopt;
}

// A table by itself is given back, with its own rails.
std::optional<ImportedRun> read_results(const TextFile& given, const ImportOptions& options,
                                        RunJoiner& joiner) {
  if (options.metric && options.unit && options.unit->metric != options.metric) {
    throw InputError(fmt::format("--metric is {}, but --unit is one of {}", name_of(*options.metric),
                                 name_of(options.unit->metric)));
  }
  if (trim(given.text).empty()) fail_in(given.name, "it is empty");
  std::optional<TextFile> tidy = without_colours(given);
  if (std::optional<TextFile> bare = without_launcher_prefixes(tidy ? *tidy : given)) tidy = std::move(bare);
  const TextFile& file = tidy ? *tidy : given;
  std::optional<Log> log = read_log(file, options);
  if (!log) return import_any_table(file, options);
  note_lost_runs(file, *log);
  joiner.add(std::move(*log));
  return std::nullopt;
}

// The script that made the logs, and the notes beside them.
bool is_beside_the_logs(const std::filesystem::path& path) {
  constexpr std::array endings{".sh", ".py", ".sbatch", ".slurm", ".md", ".png", ".pdf", ".h5", ".html"};
  return std::ranges::count(endings, lower_case(path.extension().string())) > 0 ||
         lower_case(path.stem().string()) == "readme";
}

}  // namespace

ImportedRun import_results(const TextFile& file, const ImportOptions& options) {
  RunJoiner joiner(file.name, options);
  std::optional<ImportedRun> table = read_results(file, options, joiner);
  return table ? std::move(*table) : joiner.finish();
}

ImportedRun import_results(const std::vector<std::string>& paths, const ImportOptions& options) {
  RunJoiner joiner(paths.front(), options);
  std::size_t read = 0;
  std::vector<std::string> refusals;
  for (const std::string& path : paths) {
    for (const std::string& name : files_at(path)) {
      if (name != path && is_beside_the_logs(name)) continue;
      try {
        const TextFile file = read_text_file(name, max_import_bytes);
        if (std::optional<ImportedRun> table = read_results(file, options, joiner))
          joiner.add(file, std::move(*table));
        ++read;
      } catch (const InputError& error) {
        refusals.emplace_back(error.what());
      }
    }
  }
  if (refusals.size() >= read)
    throw InputError(refusals.empty() ? printable(paths.front()) + " holds no file of results"
                                      : refusals.front());
  for (const std::string& refusal : refusals) joiner.add_gap("left out " + refusal);
  return joiner.finish();
}

}  // namespace fabscope
