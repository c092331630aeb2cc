#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fabscope::store {

// The bytes that HDF5's shuffle and deflate filters turn back into `values`, each `width` bytes long.
// Measured figures are noise in their low bytes and runs in their high ones, so searching for matches, as
// HDF5's own filter does, costs most of the time and finds nothing, unless the values are known to hold
// `repeats`.
std::vector<char> compress_chunk(std::span<const char> values, std::size_t width, bool repeats = false);

// False unless `compressed` is whole and fills `planes` exactly.
bool inflate_chunk(std::span<const char> compressed, std::span<char> planes);
// Fills `values` from value number `first` of an inflated chunk. `width` is 1, 2, 4 or 8.
void unshuffle(std::span<const char> planes, std::size_t width, std::size_t first, std::span<char> values);

}  // namespace fabscope::store
