#pragma once

#include <string>
#include <vector>

#include "hdf5_handle.hpp"

namespace fabscope::store {

// Writes a table as one compressed dataset for each column, holding a chunk of each in memory.
class TableWriter {
 public:
  // `shape` has the columns, with text as wide as it will get.
  TableWriter(hid_t file, const std::string& group, const Table& shape);
  void append(const Table& table);
  void finish();

 private:
  struct Output {
    Column pending;
    Handle dataset;
    std::vector<char> fill;  // chunks of only this value are left out
    hsize_t written = 0;
  };

  void create(Output& output, bool grows) const;
  static void write_chunk(Output& output, std::size_t chunk_values);

  hid_t file_;
  std::string group_;
  std::vector<Output> outputs_;
};

void write_table(hid_t file, const std::string& group, const Table& table);
// Writes a table of one row: its values as attributes, its lists as datasets.
void write_single(hid_t file, const std::string& group, const Table& table);

}  // namespace fabscope::store
