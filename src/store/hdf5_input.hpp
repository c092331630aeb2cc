#pragma once

#include <map>
#include <string>

#include "chunk_input.hpp"
#include "hdf5_handle.hpp"

namespace fabscope::store {

// Reads what TableWriter wrote, each column from where its last read ended. It takes the HDF5 lock itself.
class TableReader : public ColumnSource {
 public:
  TableReader(hid_t file, std::string group) : file_(file), group_(std::move(group)) {}

  bool read(Column& column, std::size_t count) override;
  // Throws if there is no such column.
  std::uint64_t length_of(const std::string& name);
  // For tables without lists.
  void seek(std::uint64_t row);
  // Throws if a column is longer than what was read of it.
  void require_all_read() const;

 protected:
  hid_t file_;
  std::string group_;

 private:
  struct Input {
    Handle dataset;  // not valid for an absent column
    hsize_t length = 0;
    hsize_t next = 0;
    bool examined = false;  // for `chunks`
    std::optional<ChunkReader> chunks;
  };

  Input& input(const std::string& name);
  static bool read_chunks(Input& from, Column& column, std::size_t count);
  static void read_through_hdf5(const Input& from, const std::string& path, Column& column,
                                std::size_t count);
  [[nodiscard]] std::string path_of(const std::string& name) const;

  std::map<std::string, Input> inputs_;
  std::uint64_t first_row_ = 0;
};

// Reads what write_single wrote.
class SingleReader : public TableReader {
 public:
  using TableReader::TableReader;
  bool read(Column& column, std::size_t count) override;
};

}  // namespace fabscope::store
