#pragma once

#include <span>
#include <vector>

#include "column.hpp"
#include "fabscope/core/run_source.hpp"

// Measurements as columns. There are millions, so they are copied a column at a time.
namespace fabscope::store {

// The most rows that are handled at once: an HDF5 chunk, a journal record, a batch of a scan.
inline constexpr std::size_t batch_rows = 32768;

// What the rows of a stretch of the file, or of a journal record, have in common.
struct RowGroup {
  Test test = Test::send_lat;
  std::int32_t rail = no_rail;  // of the source

  bool operator<(const RowGroup& other) const {
    return test != other.test ? test < other.test : rail < other.rail;
  }
};

Table empty_row_table(Test test);
// Replaces the table's values. A negative or infinite figure is stored as missing.
void fill_row_table(Table& table, Test test, std::span<const Measurement> rows);

// Reads and checks batches of one test's rows, reusing its buffers.
class RowDecoder {
 public:
  RowDecoder(const RowFilter& filter, const std::vector<Endpoint>& endpoints);
  // Valid until the next call.
  std::span<const Measurement> read(ColumnSource& source, std::int32_t rail, std::size_t count);

 private:
  void check_endpoints(std::int32_t rail) const;

  Test test_;
  std::vector<std::int32_t> rail_of_;
  Table table_;
  std::vector<std::size_t> wanted_;  // columns of table_
  std::vector<Measurement> rows_;
  // By column: the one value that all of rows_ have, or empty.
  std::vector<std::string> uniform_;
};

}  // namespace fabscope::store
