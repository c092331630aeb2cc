#pragma once

#include <optional>
#include <vector>

#include "hdf5_handle.hpp"

namespace fabscope::store {

// Reads a dataset of numbers as fabscope writes it. It takes the HDF5 lock only to fetch a chunk's stored
// bytes, so that threads inflate and unshuffle at once.
class ChunkReader {
 public:
  // None for another type, layout or filter. Call it under the HDF5 lock. `dataset` must outlive the reader.
  static std::optional<ChunkReader> open(hid_t dataset, const Column& column);

  // Fills `column` from row `first` on. False if a chunk is absent or odd, which H5Dread then fills in or
  // explains.
  bool read(hsize_t first, Column& column);

 private:
  ChunkReader(hid_t dataset, hsize_t chunk_values) : dataset_(dataset), chunk_values_(chunk_values) {}

  bool fetch(hsize_t first, std::size_t raw_bytes);

  hid_t dataset_;
  hsize_t chunk_values_;
  std::optional<hsize_t> inflated_first_;
  std::vector<char> stored_;
  std::vector<char> planes_;
};

}  // namespace fabscope::store
