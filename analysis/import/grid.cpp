#include "grid.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr std::size_t max_grid_cells = 2 * max_import_rows;

// A row before its role is known.
struct Sketch {
  Line line;
  std::string first;        // the first field after the margin
  std::size_t numbers = 0;  // among the other fields, failures included
  std::size_t texts = 0;
  std::string first_text;
  std::size_t extent = 0;  // one past the last field that is not empty, from the margin
  bool counts_up = true;   // the other fields are whole numbers, each larger than the one before
  std::string second;
  long last_index = -1;

  [[nodiscard]] bool has_text_first() const { return kind_of_cell(first) == CellKind::text; }
  [[nodiscard]] bool has_values() const {
    return texts == 0 && (numbers > 0 || kind_of_cell(first) == CellKind::number);
  }
};

class GridReader {
 public:
  explicit GridReader(const ImportTable& table) : table_(table), numbers_(table.options, table.separator) {}

  Grid read() {
    find_margin();
    table_.for_each([&](const Row& row) { sketch(row); });
    choose_rows();
    table_.for_each([&](const Row& row) {
      if (row.line.number == grid_.titles_line.number) take_titles(row);
    });
    drop_stray_labels();
    table_.for_each([&](const Row& row) { observe(row); });
    table_.for_each([&](const Row& row) { take(row); });
    return std::move(grid_);
  }

 private:
  // A sheet may start in column B, and so does an upper triangle.
  void find_margin() {
    std::size_t margin = SIZE_MAX;
    table_.for_each([&](const Row& row) {
      const auto is_number = [](const std::string& field) { return kind_of_cell(field) == CellKind::number; };
      if (margin == 0 || std::none_of(row.fields.begin(), row.fields.end(), is_number)) return;
      const auto filled = std::find_if(row.fields.begin(), row.fields.end(),
                                       [](const std::string& field) { return !field.empty(); });
      margin = std::min<std::size_t>(margin, filled - row.fields.begin());
    });
    if (margin == SIZE_MAX)
      fail_in(table_.file.name, "it holds no numbers, so it is neither a list of pairs nor a matrix");
    grid_.empty_first_columns = margin;
  }

  void sketch(const Row& row) {
    if (row.blank()) {
      if (row.fields.size() > 1) grid_.empty_rows.push_back(row.line);
      return;
    }
    Sketch seen{.line = row.line,
                .first = std::string(row.field(grid_.empty_first_columns)),
                .second = std::string(row.field(grid_.empty_first_columns + 1))};

    for (std::size_t column = 0; column < row.fields.size(); ++column) {
      const CellKind kind = kind_of_cell(row.fields[column]);
      if (kind == CellKind::empty) continue;
      seen.extent = column + 1 - std::min(column + 1, grid_.empty_first_columns);
      if (column == grid_.empty_first_columns) continue;
      seen.numbers += kind == CellKind::number || kind == CellKind::failed ? 1 : 0;
      if (kind == CellKind::text && seen.texts++ == 0) seen.first_text = row.fields[column];
      seen.counts_up = seen.counts_up && index_in(row.fields[column]) > seen.last_index;
      if (seen.counts_up) seen.last_index = index_in(row.fields[column]);
    }
    if (sketches_.size() == 2 * max_import_endpoints)
      row.line.fail(fmt::format("a matrix has at most {} rows", max_import_endpoints));
    sketches_.push_back(std::move(seen));
  }

  // But not a spreadsheet's "#DIV/0!" or "#NAME?".
  static bool is_comment(const Sketch& row) {
    return row.first.starts_with('#') && row.has_text_first() && !row.first.ends_with('!') &&
           !row.first.ends_with('?');
  }

  void choose_rows() {
    std::vector<const Sketch*> rows;
    for (const Sketch& row : sketches_) {
      if (row.texts == 0 && !is_comment(row) && !is_summary_label(row.first)) rows.push_back(&row);
    }
    const auto valued =
        std::count_if(rows.begin(), rows.end(), [](const Sketch* row) { return row->has_values(); });
    const auto named = std::count_if(rows.begin(), rows.end(), [](const Sketch* row) {
      return row->has_values() && row->has_text_first();
    });
    grid_.has_labels = 2 * named > valued;
    take_numbered_titles(rows);
    if (!grid_.has_labels) std::erase_if(rows, [&](const Sketch* row) { return row->has_text_first(); });
    if (!grid_.has_labels) grid_.has_labels = has_numbered_rows(rows);
    for (const Sketch* row : rows) data_.emplace(row->line.number, row);
    refuse_broken_rows();
    if (grid_.titles_line.number == 0) find_text_titles();
  }

  // ",0,1,2" or "0,1,2" above the values.
  void take_numbered_titles(std::vector<const Sketch*>& rows) {
    const auto top = std::find_if(rows.begin(), rows.end(),
                                  [](const Sketch* row) { return row->counts_up && row->numbers > 1; });
    if (top == rows.end() || std::any_of(rows.begin(), top, [](const Sketch* row) {
          return row->has_values() && !row->has_text_first();
        }))
      return;
    const Sketch& titles = **top;
    const auto below = static_cast<std::size_t>(
        std::count_if(top + 1, rows.end(), [&](const Sketch* row) { return !row->has_text_first(); }));
    const bool corner = index_in(titles.first) < 0;
    if (below == 0 || (!corner && index_in(titles.first) >= index_in(titles.second))) return;
    const Sketch& next = **(top + 1);
    const long first_title = index_in(corner ? titles.second : titles.first);
    const bool consecutive =
        titles.last_index - first_title + (corner ? 1 : 0) == static_cast<long>(titles.numbers);
    // With the corner the first row's label repeats a title; without, there is one row more than a square
    // has. A triangle may lack its empty row.
    const bool whole = corner ? next.first == titles.second : below == titles.extent && consecutive;
    const bool triangle =
        corner ? index_in(next.first) == first_title + 1
               : below + 1 == titles.extent && (next.extent < titles.extent || next.first.empty());
    const bool fits = whole || (consecutive && triangle && titles.numbers >= 3);
    if (!fits) return;
    grid_.titles_line = titles.line;
    grid_.has_labels = corner || std::any_of(top + 1, rows.end(),
                                             [&](const Sketch* row) { return row->extent > titles.extent; });
    rows.erase(rows.begin(), top + 1);
    if (grid_.has_labels) std::erase_if(rows, [](const Sketch* row) { return row->has_text_first(); });
  }

  // 0, 1, 2, ... down the first column, of something that is not square without it.
  static bool has_numbered_rows(const std::vector<const Sketch*>& rows) {
    if (rows.size() < 3 || index_in(rows[0]->first) < 0 || index_in(rows[0]->first) > 1) return false;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      if (index_in(rows[index]->first) != index_in(rows[0]->first) + static_cast<long>(index)) return false;
    }
    return std::any_of(rows.begin(), rows.end(), [&](const Sketch* row) {
      return row->extent > rows.size() || row->extent + 1 < rows.size();
    });
  }

  // Passing over a row of data would shift every later one.
  void refuse_broken_rows() const {
    for (const Sketch& row : sketches_) {
      if (data_.contains(row.line.number) || row.line.number == grid_.titles_line.number || is_comment(row) ||
          is_summary_label(row.first))
        continue;
      const bool bad_first = row.has_text_first() && !grid_.has_labels;
      const std::size_t texts = row.texts + (bad_first ? 1 : 0);
      const bool starts_with_number =
          !grid_.has_labels && kind_of_cell(row.first) == CellKind::number && table_.separator != ' ';
      const bool amid = table_.separator != ' ' && bad_first && row.texts == 0 && row.numbers > 0 &&
                        !data_.empty() && row.line.number > data_.begin()->first;
      if (texts > 0 &&
          (row.numbers > 2 * texts || amid || (starts_with_number && row.numbers + 1 >= texts))) {
        row.line.fail(excerpt(bad_first ? row.first : row.first_text) + " is no number");
      }
    }
    if (std::none_of(data_.begin(), data_.end(),
                     [](const auto& entry) { return entry.second->has_values(); })) {
      fail_in(table_.file.name,
              "it has neither a header with src and dst nor a matrix of numbers; for a list of pairs, give "
              "--columns");
    }
  }

  // The last row of words above the values that is as wide as they are.
  void find_text_titles() {
    std::size_t first_line = SIZE_MAX;
    std::size_t extent = 0;
    for (const auto& [number, row] : data_) {
      if (row->has_values()) first_line = std::min(first_line, number);
      extent = std::max(extent, row->extent - (grid_.has_labels && row->extent > 0 ? 1 : 0));
    }
    for (const Sketch& row : sketches_) {
      if (row.line.number > first_line || row.texts == 0 || row.numbers != 0 || row.extent < extent) continue;
      const bool fits = grid_.has_labels || row.extent <= extent + 1;
      if (fits && names_columns(row)) grid_.titles_line = row.line;
    }
  }

  // Between blanks any sentence has fields, so there the last word must be built like a label or like its
  // neighbour.
  [[nodiscard]] bool names_columns(const Sketch& row) const {
    if (table_.separator != ' ') return true;
    if (!grid_.has_labels) return name_shape(row.first) == name_shape(row.second);
    const std::string_view text = trim(row.line.text);
    const std::string last = name_shape(text.substr(text.find_last_of(" \t") + 1));
    return std::any_of(data_.begin(), data_.end(), [&](const auto& entry) {
      return entry.second->has_values() && last.find(name_shape(entry.second->first)) != std::string::npos;
    });
  }

  void take_titles(const Row& row) {
    std::vector<std::string> titles(
        row.fields.begin() + std::min(grid_.empty_first_columns, row.fields.size()), row.fields.end());
    if (!grid_.has_labels && std::any_of(row.fields.begin(), row.fields.end() - titles.size(),
                                         [](const std::string& field) { return !field.empty(); })) {
      titles = row.fields;
    }
    while (!titles.empty() && (titles.back().empty() || is_summary_label(titles.back()))) {
      summary_columns_ += titles.back().empty() ? 0 : 1;
      titles.pop_back();
    }
    auto first = titles.begin();
    if (grid_.has_labels) {
      std::set<std::string> shapes;
      for (const auto& [number, sketch] : data_) {
        if (sketch->has_values() || sketch->extent > 1) shapes.insert(name_shape(sketch->first));
      }
      // The corner is whatever comes before the first title that is built like a row's label.
      first = std::find_if(titles.begin(), titles.end(), [&](const std::string& title) {
        return shapes.contains(name_shape(title)) || is_label(title);
      });
      const std::ptrdiff_t most_corner = table_.separator == ' ' ? 8 : 1;
      if (first == titles.end() || first - titles.begin() > most_corner)
        first = titles.begin() + (titles.empty() ? 0 : 1);
    }
    corner_ = join({titles.begin(), first}, " ");
    grid_.titles.assign(first, titles.end());
  }

  [[nodiscard]] bool is_label(const std::string& title) const {
    return !title.empty() && std::any_of(data_.begin(), data_.end(), [&](const auto& entry) {
      return lower_case(entry.second->first) == lower_case(title);
    });
  }

  // "Results" or "Ranks 16" above a labelled matrix has the form of a row.
  void drop_stray_labels() {
    const ValueTitle corner = read_value_title(corner_);
    grid_.unit = settle_unit(corner.metric ? corner : ValueTitle{}, table_.options,
                             corner.metric ? grid_.titles_line : Line{.file = table_.file.name});
    if (!grid_.has_labels) return;
    std::map<std::string, std::size_t> shapes;
    for (const std::string& title : grid_.titles) ++shapes[name_shape(title)];
    for (const auto& [number, row] : data_) ++shapes[name_shape(row->first)];
    if (grid_.titles.empty() && 2 * shapes.size() > data_.size() + 2) return;
    std::erase_if(data_, [&](const auto& entry) {
      return entry.first < grid_.titles_line.number ||
             (entry.second->numbers < 2 && shapes[name_shape(entry.second->first)] == 1);
    });
  }

  [[nodiscard]] std::size_t first_value_column() const {
    return grid_.empty_first_columns + (grid_.has_labels ? 1 : 0);
  }

  void observe(const Row& row) {
    if (!data_.contains(row.line.number)) return;
    for (std::size_t column = first_value_column(); column < row.fields.size(); ++column)
      numbers_.observe(row.fields[column], grid_.unit.metric);
  }

  void take(const Row& row) {
    if (!data_.contains(row.line.number)) {
      if (!row.blank() && row.line.number != grid_.titles_line.number) grid_.skipped.add(row.line);
      return;
    }
    cells_ += row.fields.size();
    if (cells_ > max_grid_cells)
      row.line.fail(fmt::format("more cells than the limit of {}", max_grid_cells));
    GridRow& taken = grid_.rows.emplace_back(GridRow{.line = row.line});
    if (grid_.has_labels) taken.label = row.field(grid_.empty_first_columns);
    if (grid_.has_labels && taken.label.empty()) row.line.fail("the row has no name, though the others do");
    for (std::size_t column = first_value_column(); column < row.fields.size(); ++column) {
      if (summary_columns_ != 0 && taken.cells.size() == grid_.titles.size()) break;
      const std::string& text = row.fields[column];
      GridCell& cell = taken.cells.emplace_back(GridCell{.kind = kind_of_cell(text)});
      if (cell.kind == CellKind::number) cell.value = numbers_.read(text, row.line);
      if (cell.kind == CellKind::failed) cell.status = failure_named(text).value_or(Status::timeout);
    }
  }

  const ImportTable& table_;
  NumberReader numbers_;
  Grid grid_;
  std::vector<Sketch> sketches_;
  std::map<std::size_t, const Sketch*> data_;  // by line number
  std::string corner_;
  std::size_t summary_columns_ = 0;
  std::size_t cells_ = 0;
};

}  // namespace

std::size_t GridRow::extent() const {
  return cells.rend() -
         std::find_if(cells.rbegin(), cells.rend(), [](const GridCell& cell) { return cell.filled(); });
}

std::size_t Grid::width() const {
  std::size_t widest = 0;
  for (const GridRow& row : rows) widest = std::max(widest, row.extent());
  return widest;
}

Grid read_grid(const ImportTable& table) { return GridReader(table).read(); }

}  // namespace fabscope
