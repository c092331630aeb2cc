#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cells.hpp"
#include "readers.hpp"

namespace fabscope {

struct GridCell {
  double value = 0;
  CellKind kind = CellKind::empty;
  Status status = Status::ok;

  [[nodiscard]] bool filled() const { return kind != CellKind::empty; }
  // Tools fill the diagonal and the unused triangle with zeros or dashes.
  [[nodiscard]] bool measured() const {
    return kind == CellKind::failed || (kind == CellKind::number && value != 0);
  }
};

struct GridRow {
  Line line;
  std::string label;
  std::vector<GridCell> cells;

  // One past the last cell that is not empty.
  [[nodiscard]] std::size_t extent() const;
};

// A matrix's cells, apart from its titles and labels.
struct Grid {
  std::vector<GridRow> rows;
  bool has_labels = false;
  std::vector<std::string> titles;  // of the columns; may be none
  Line titles_line;
  ValueUnit unit;
  // Rows of separators alone: an empty first row of a triangle, or a host without any result.
  std::vector<Line> empty_rows;
  std::size_t empty_first_columns = 0;  // left out of `cells`
  SkippedLines skipped;

  [[nodiscard]] std::size_t width() const;
};

Grid read_grid(const ImportTable& table);

}  // namespace fabscope
