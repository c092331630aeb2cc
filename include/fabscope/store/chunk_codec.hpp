#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fabscope::store {

// The bytes that HDF5's shuffle and deflate filters turn back into `values`, each `width` bytes long.
// Measured figures are noise in their low bytes and runs in their high ones, so searching for matches, as
// HDF5's own filter does, costs most of the time and finds nothing.
std::vector<char> compress_chunk(std::span<const char> values, std::size_t width);

}  // namespace fabscope::store
