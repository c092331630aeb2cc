#include "fabscope/store/chunk_codec.hpp"

#include <zlib.h>

#include <memory>

#include "column.hpp"

namespace fabscope::store {

std::vector<char> compress_chunk(std::span<const char> values, std::size_t width) {
  constexpr int window_bits = 15;
  constexpr int memory_level = 9;
  z_stream stream{};
  if (deflateInit2(&stream, 1, Z_DEFLATED, window_bits, memory_level, Z_RLE) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);

  constexpr std::size_t block_overhead_bytes = 16;
  std::vector<char> compressed(deflateBound(&stream, values.size()) + width * block_overhead_bytes);
  stream.next_out = reinterpret_cast<Bytef*>(compressed.data());
  stream.avail_out = compressed.size();

  const std::size_t count = values.size() / width;
  std::vector<Bytef> plane(count);
  for (std::size_t byte = 0; byte < width; ++byte) {
    const char* const from = values.data() + byte;
    Bytef* const to = plane.data();
    for (std::size_t index = 0; index < count; ++index) to[index] = from[index * width];
    stream.next_in = to;
    stream.avail_in = count;
    // A block for each plane gives each its own code, and leaves pure noise as it is.
    const bool last = byte + 1 == width;
    if (deflate(&stream, last ? Z_FINISH : Z_BLOCK) != (last ? Z_STREAM_END : Z_OK)) {
      throw StoreError("zlib could not compress a chunk");
    }
  }
  compressed.resize(stream.total_out);
  return compressed;
}

}  // namespace fabscope::store
