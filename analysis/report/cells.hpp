#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

// The cells of one heat map, and their encoding, which assets/cells.js undoes.
namespace fabscope::report {

struct Cell {
  std::uint32_t row = 0;  // positions in the page's order of endpoints
  std::uint32_t column = 0;
  float value = no_value;
  Outcome outcome;
  std::uint16_t job = 0;  // counts --resume and --retest
};

// Keeps one reading for each pair: the latest job's and, within a job, the worst, so that a soak or a
// flapping port shows its bad moments. Memory follows the pairs, not the readings.
class CellCollector {
 public:
  explicit CellCollector(Test test) : test_(test) {}
  void add(const Cell& cell);
  // By row, then column.
  const std::vector<Cell>& cells();
  void erase_if(const std::function<bool(const Cell&)>& unwanted);

 private:
  [[nodiscard]] bool replaces(const Cell& candidate, const Cell& kept) const;

  Test test_;
  std::vector<Cell> cells_;
  std::size_t merged_ = 0;
};

// Numbers the outcomes of cells that have no value.
class OutcomeCodes {
 public:
  std::uint16_t code_of(const Outcome& outcome);
  [[nodiscard]] const std::vector<Outcome>& outcomes() const { return outcomes_; }

 private:
  std::vector<Outcome> outcomes_;
};

// A code below this is an outcome's; from it on, value = reference * exp((code - reference_code) * step).
inline constexpr std::uint16_t first_value_code = 1024;
// In the middle of a high byte, so that typical values differ in the low byte only.
inline constexpr std::uint16_t reference_code = 0x8080;

struct EncodedCells {
  double reference = 1;
  double step = 0;
  // Base64 of compress_chunk(). 32 bits each: every row's number of cells, then every cell's distance from
  // the column before. And 16 bits each: the codes.
  std::string positions;
  std::string codes;
};

// Rounds as finely as `budget_bytes` allows, and never by more than about 2%.
EncodedCells encode_cells(const std::vector<Cell>& cells, std::uint32_t first_row, std::uint32_t rows,
                          std::size_t budget_bytes, OutcomeCodes& outcomes);

}  // namespace fabscope::report
