#include "chunk_input.hpp"

#include <algorithm>

#include "fabscope/store/chunk_codec.hpp"
#include "row_columns.hpp"

namespace fabscope::store {
namespace {

bool is_shuffled_and_deflated(hid_t layout) {
  const auto filter = [layout](unsigned index) {
    return H5Pget_filter2(layout, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  };
  return H5Pget_nfilters(layout) == 2 && filter(0) == H5Z_FILTER_SHUFFLE && filter(1) == H5Z_FILTER_DEFLATE;
}

}  // namespace

std::optional<ChunkReader> ChunkReader::open(hid_t dataset, const Column& column) {
  if (column.kind == Kind::text) return std::nullopt;
  const Handle layout(H5Dget_create_plist(dataset), column.name);
  const Handle type(H5Dget_type(dataset), column.name);
  hsize_t chunk_values = 0;
  if (H5Pget_layout(layout) != H5D_CHUNKED || H5Pget_chunk(layout, 1, &chunk_values) != 1 ||
      chunk_values == 0 || chunk_values > batch_rows || !is_shuffled_and_deflated(layout) ||
      H5Tequal(type, type_of(column)) <= 0) {
    return std::nullopt;
  }
  return ChunkReader(dataset, chunk_values);
}

bool ChunkReader::read(hsize_t first, Column& column) {
  for (std::span<char> rest = column.bytes; !rest.empty();) {
    const hsize_t offset = first % chunk_values_;
    if (inflated_first_ != first - offset) {
      inflated_first_.reset();
      if (!fetch(first - offset, chunk_values_ * column.width)) return false;
      planes_.resize(chunk_values_ * column.width);
      if (!inflate_chunk(stored_, planes_)) return false;
      inflated_first_ = first - offset;
    }
    const std::size_t count = std::min<std::size_t>(chunk_values_ - offset, rest.size() / column.width);
    unshuffle(planes_, column.width, offset, rest.first(count * column.width));
    rest = rest.subspan(count * column.width);
    first += count;
  }
  return true;
}

bool ChunkReader::fetch(hsize_t first, std::size_t raw_bytes) {
  constexpr std::size_t most_overhead_bytes = 1024;
  const Hdf5Lock lock;
  hsize_t stored_bytes = 0;
  if (H5Dget_chunk_storage_size(dataset_, &first, &stored_bytes) < 0 || stored_bytes == 0 ||
      stored_bytes > raw_bytes + most_overhead_bytes) {
    return false;
  }
  stored_.resize(stored_bytes);
  std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
  const herr_t status = H5Dread_chunk1(dataset_, H5P_DEFAULT, &first, &skipped_filters, stored_.data());
#else
  const herr_t status = H5Dread_chunk(dataset_, H5P_DEFAULT, &first, &skipped_filters, stored_.data());
#endif
  return status >= 0 && skipped_filters == 0;
}

}  // namespace fabscope::store
