// Decides which pair each cell of a grid belongs to.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/text.hpp"
#include "grid.hpp"
#include "run_builder.hpp"

namespace fabscope {
namespace {

// Cell (i, j) of the grid is the pair of row_names[i] and column_names[j + shifts[i]].
struct Arrangement {
  std::vector<std::string> row_names;
  std::vector<std::string> column_names;
  std::vector<std::size_t> shifts;
};

class MatrixArranger {
 public:
  MatrixArranger(Grid& grid, const ImportTable& table) : grid_(grid), table_(table), width_(grid.width()) {}

  Arrangement arrange() {
    if (grid_.rows.empty()) fail_in(table_.file.name, "it holds no row of a matrix");
    arrangement_.shifts.assign(grid_.rows.size(), 0);
    if (grid_.has_labels) {
      arrange_labelled();
    } else {
      arrange_unlabelled();
    }
    return std::move(arrangement_);
  }

 private:
  template <class Holds>
  [[nodiscard]] bool every_row(Holds holds) const {
    for (std::size_t index = 0; index < grid_.rows.size(); ++index) {
      if (!holds(index, grid_.rows[index])) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_lower() const {
    return every_row([](std::size_t index, const GridRow& row) { return row.extent() <= index + 1; });
  }

  [[nodiscard]] bool is_padded_upper() const {
    return every_row([](std::size_t index, const GridRow& row) {
      return std::none_of(row.cells.begin(), row.cells.begin() + std::min(index, row.cells.size()),
                          [](const GridCell& cell) { return cell.filled(); });
    });
  }

  // An upper triangle whose rows all start at the left edge, as blanks leave it.
  [[nodiscard]] bool is_ragged_upper() const {
    return grid_.rows.size() > 1 && grid_.rows.size() >= width_ &&
           every_row([&](std::size_t index, const GridRow& row) { return row.extent() + index == width_; });
  }

  // A cell that is left out without its separator would shift the rest of its row.
  void refuse_short_rows(std::size_t size) const {
    for (const GridRow& row : grid_.rows) {
      const bool lacks_only_diagonal = &row == &grid_.rows.back() && row.cells.size() + 1 == size;
      if (row.cells.size() >= size || row.extent() == 0 || lacks_only_diagonal) continue;
      row.line.fail(fmt::format("the row has {} where the matrix has {} columns",
                                counted(row.cells.size(), "value"), size));
    }
  }

  void arrange_labelled() {
    for (const GridRow& row : grid_.rows) arrangement_.row_names.push_back(row.label);
    arrangement_.column_names = grid_.titles.empty() ? arrangement_.row_names : grid_.titles;
    const std::size_t size = arrangement_.column_names.size();
    for (const GridRow& row : grid_.rows) {
      if (row.extent() <= size) continue;
      row.line.fail(fmt::format(
          "the row has {}, but there are {}{}", counted(row.extent(), "value"), counted(size, "name"),
          table_.separator == ',' ? "; is the file cut short, or do numbers hold commas?" : ""));
    }
    if (is_ragged_upper()) {
      for (std::size_t index = 0; index < grid_.rows.size(); ++index)
        arrangement_.shifts[index] = size - width_ + index;
    } else if (table_.separator == ' ' && grid_.rows.size() == size &&
               every_row(
                   [&](std::size_t /*index*/, const GridRow& row) { return row.cells.size() + 1 == size; })) {
      for (std::size_t index = 0; index < size; ++index)
        grid_.rows[index].cells.emplace(grid_.rows[index].cells.begin() + index);
    } else if (!is_lower()) {
      refuse_short_rows(size);
    }
    refuse_missing_rows();
  }

  // Rows and columns that name different endpoints are fine: one group measured against another.
  void refuse_missing_rows() const {
    std::set<std::string> lacking;
    for (const std::string& name : arrangement_.column_names) lacking.insert(lower_case(name));
    for (const std::string& name : arrangement_.row_names) {
      if (lacking.erase(lower_case(name)) == 0) return;
    }
    const bool upper = is_padded_upper() || is_ragged_upper();
    if (upper) lacking.erase(lower_case(arrangement_.column_names.back()));
    if (is_lower()) lacking.erase(lower_case(arrangement_.column_names.front()));
    if (lacking.empty()) return;
    grid_.rows.back().line.fail(fmt::format(
        "the matrix ends here, without a row for {}; the file looks cut short", excerpt(*lacking.begin())));
  }

  // Under numbered titles, an upper triangle still has its empty first column.
  void drop_empty_first_column() {
    if (grid_.rows.size() + 1 != width_ || !every_row([](std::size_t /*index*/, const GridRow& row) {
          return !row.cells.empty() && !row.cells[0].filled();
        })) {
      return;
    }
    for (GridRow& row : grid_.rows) row.cells.erase(row.cells.begin());
    ++grid_.empty_first_columns;
    --width_;
  }

  void arrange_unlabelled() {
    drop_empty_first_column();
    if (grid_.rows.size() < width_ ||
        !(is_lower() || is_padded_upper() || is_ragged_upper() || grid_.rows.size() == width_))
      restore_empty_rows();
    const std::size_t rows = grid_.rows.size();
    if (rows != width_) {
      const auto odd = std::find_if(grid_.rows.begin(), grid_.rows.end(),
                                    [&](const GridRow& row) { return row.extent() == width_; });
      (rows < width_ ? *odd : grid_.rows.back())
          .line.fail(fmt::format("{} of up to {} make no square or triangular matrix; is the file cut "
                                 "short{}? For a list of pairs, give --columns",
                                 counted(rows, "row"), counted(width_, "value"),
                                 table_.separator == ',' ? ", or do numbers hold commas" : ""));
    }
    const bool lower = is_lower();
    const bool ragged = !lower && is_ragged_upper();
    const bool upper = ragged || (!lower && is_padded_upper());
    if (!lower && !upper) refuse_short_rows(rows);
    const bool strict = (lower || upper) && lacks_diagonal(lower, ragged);
    name_by_position(rows + (strict ? 1 : 0));
    const std::vector<std::string>& names = arrangement_.column_names;
    arrangement_.row_names.assign(names.begin() + (strict && lower ? 1 : 0), names.end());
    for (std::size_t index = 0; index < rows; ++index)
      arrangement_.shifts[index] = (ragged ? index : 0) + (strict && upper ? 1 : 0);
  }

  // A host without any result leaves a row of separators between the others.
  void restore_empty_rows() {
    const std::size_t first = grid_.rows.front().line.number;
    const std::size_t last = grid_.rows.back().line.number;
    std::erase_if(grid_.empty_rows,
                  [&](const Line& line) { return line.number < first || line.number > last; });
    if (grid_.rows.size() + grid_.empty_rows.size() != width_) return;
    for (const Line& line : grid_.empty_rows) grid_.rows.push_back({.line = line});
    std::sort(grid_.rows.begin(), grid_.rows.end(),
              [](const GridRow& left, const GridRow& right) { return left.line.number < right.line.number; });
    arrangement_.shifts.resize(grid_.rows.size());
  }

  void name_by_position(std::size_t size) {
    if (!grid_.titles.empty() && grid_.titles.size() != size) {
      grid_.titles_line.fail(
          fmt::format("{} stand above a matrix of {} endpoints", counted(grid_.titles.size(), "name"), size));
    }
    arrangement_.column_names = grid_.titles;
    for (std::size_t index = grid_.titles.size(); index < size; ++index)
      arrangement_.column_names.push_back(std::to_string(index));
  }

  // A triangle of N rows is N endpoints with their diagonal, or N + 1 without.
  [[nodiscard]] bool lacks_diagonal(bool lower, bool ragged) const {
    if (table_.options.diagonal) return table_.options.diagonal == MatrixDiagonal::absent;
    if (!grid_.titles.empty()) return grid_.titles.size() > grid_.rows.size();
    std::vector<double> edge;
    std::vector<double> inner;
    for (std::size_t index = 0; index < grid_.rows.size(); ++index) {
      const std::vector<GridCell>& cells = grid_.rows[index].cells;
      for (std::size_t column = 0; column < cells.size(); ++column) {
        if (cells[column].kind == CellKind::number && cells[column].value != 0)
          (column == (ragged ? 0 : index) ? edge : inner).push_back(cells[column].value);
      }
    }
    if (edge.empty()) return false;
    const bool room_beside = lower ? grid_.rows.back().cells.size() > width_ : grid_.empty_first_columns > 0;
    const bool room_beyond =
        std::any_of(grid_.empty_rows.begin(), grid_.empty_rows.end(), [&](const Line& line) {
          return lower ? line.number < grid_.rows.front().line.number
                       : line.number > grid_.rows.back().line.number;
        });
    if ((room_beside && room_beyond) || blend_in(edge, inner)) return true;
    grid_.rows.front().line.fail(
        fmt::format("this triangle could be {} endpoints with a diagonal or {} without; give --diagonal "
                    "present or absent",
                    grid_.rows.size(), grid_.rows.size() + 1));
  }

  // An endpoint's value with itself is far better than a pair's; values that are like the rest are pairs.
  [[nodiscard]] bool blend_in(const std::vector<double>& edge, std::vector<double>& inner) const {
    if (inner.empty()) return true;
    const bool latency = grid_.unit.metric == ImportMetric::latency;
    const auto quartile = inner.begin() + (latency ? 1 : 3) * (inner.size() - 1) / 4;
    std::nth_element(inner.begin(), quartile, inner.end());
    return latency ? *std::max_element(edge.begin(), edge.end()) >= 0.9 * *quartile
                   : *std::min_element(edge.begin(), edge.end()) <= 1.1 * *quartile;
  }

  Grid& grid_;
  const ImportTable& table_;
  std::size_t width_;
  Arrangement arrangement_;
};

class MatrixImporter {
 public:
  explicit MatrixImporter(const ImportTable& table)
      : grid_(read_grid(table)),
        arrangement_(MatrixArranger(grid_, table).arrange()),
        builder_(table.file, table.options),
        zeros_(table.options.zeros) {
    const Line& titles_line = grid_.titles.empty() ? grid_.rows.front().line : grid_.titles_line;
    std::set<EndpointId> seen;
    for (const std::string& name : arrangement_.column_names) {
      if (name.empty()) titles_line.fail("a column has no name, though the others do");
      columns_.push_back(builder_.endpoint(titles_line, name));
      if (!seen.insert(columns_.back()).second) titles_line.fail(excerpt(name) + " names two endpoints");
    }
    seen.clear();
    for (std::size_t index = 0; index < grid_.rows.size(); ++index) {
      rows_.push_back(builder_.endpoint(grid_.rows[index].line, arrangement_.row_names[index]));
      if (!seen.insert(rows_.back()).second)
        grid_.rows[index].line.fail(excerpt(arrangement_.row_names[index]) + " has a second row");
    }
    // Endpoints are numbered in the columns' order; a first row without a column stands before them all.
    ranks_.assign(rows_.begin(), rows_.end());
    if (rows_.front() >= columns_.size()) ranks_.front() = -1;
    square_ =
        std::count_if(rows_.begin(), rows_.end(), [&](EndpointId id) { return id >= columns_.size(); }) <= 1;
  }

  ImportedRun run() {
    bool above = false;
    bool below = false;
    for_each_cell([&](std::size_t row, EndpointId dst, const GridCell& cell) {
      (dst > ranks_[row] ? above : below) |= cell.measured();
    });
    const bool triangle = square_ && above != below;
    for_each_cell([&](std::size_t row, EndpointId dst, const GridCell& cell) {
      if (cell.kind != CellKind::number || cell.value == 0) return;
      working_.insert({{rows_[row], Direction::tx}, {dst, Direction::rx}});
      if (triangle) working_.insert({{dst, Direction::tx}, {rows_[row], Direction::rx}});
    });
    for_each_cell([&](std::size_t row, EndpointId dst, const GridCell& cell) {
      if (!triangle || (dst > ranks_[row]) == above)
        take(grid_.rows[row].line, rows_[row], dst, cell, triangle);
    });
    refuse_mostly_skipped(grid_.skipped, grid_.rows.size());
    grid_.skipped.report("a row of the matrix", builder_.notes());
    if (!triangle) return builder_.finish("a matrix");
    return builder_.finish(fmt::format("{} triangular matrix, whose values stand for both directions",
                                       above ? "an upper" : "a lower"));
  }

 private:
  template <class Visit>
  void for_each_cell(Visit visit) const {
    for (std::size_t row = 0; row < grid_.rows.size(); ++row) {
      const std::vector<GridCell>& cells = grid_.rows[row].cells;
      for (std::size_t at = 0, column = arrangement_.shifts[row];
           at < cells.size() && column < columns_.size(); ++at, ++column) {
        if (columns_[column] != rows_[row]) visit(row, columns_[column], cells[at]);
      }
    }
  }

  // A whole row or column of zeros is a dead port.
  [[nodiscard]] bool is_unmeasured(const Line& line, EndpointId src, EndpointId dst) const {
    if (grid_.unit.metric == ImportMetric::latency) return true;
    if (!working_.contains({src, Direction::tx}) || !working_.contains({dst, Direction::rx})) return false;
    if (!zeros_)
      line.fail(
          "a bandwidth of 0 here and there may be a failed pair or one that was not measured; give --zeros "
          "failed or --zeros unmeasured");
    return zeros_ == MatrixZeros::unmeasured;
  }

  void take(const Line& line, EndpointId src, EndpointId dst, const GridCell& cell, bool mirrored) {
    Measurement row = builder_.blank_row(src, dst, grid_.unit.metric);
    if (cell.kind == CellKind::failed) {
      row.outcome = failure(cell.status, Stage::none);
    } else if (cell.kind != CellKind::number || (cell.value == 0 && is_unmeasured(line, src, dst))) {
      return builder_.count_cell_without_value(line);
    } else if (!builder_.set_value(line, row, cell.value, grid_.unit)) {
      return;
    }
    builder_.add(line, row);
    std::swap(row.src, row.dst);
    if (mirrored) builder_.add(line, row);
  }

  Grid grid_;
  Arrangement arrangement_;
  RunBuilder builder_;
  std::optional<MatrixZeros> zeros_;
  std::set<std::pair<EndpointId, Direction>> working_;
  std::vector<EndpointId> rows_;
  std::vector<EndpointId> columns_;
  std::vector<std::int64_t> ranks_;  // of each row among the columns
  bool square_ = false;
};

}  // namespace

ImportedRun import_matrix(const ImportTable& table) { return MatrixImporter(table).run(); }

}  // namespace fabscope
