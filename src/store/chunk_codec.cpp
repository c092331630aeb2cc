#include "fabscope/store/chunk_codec.hpp"

#include <zlib.h>
#ifdef FABSCOPE_LIBDEFLATE
#include <libdeflate.h>
#endif

#include <array>
#include <memory>

#include "column.hpp"

namespace fabscope::store {
namespace {

template <class Word>
Word word_at(const char* planes, std::size_t plane_bytes) {
  Word word = 0;
#pragma GCC unroll 8
  for (std::size_t byte = 0; byte < sizeof word; ++byte)
    word |= Word{static_cast<std::uint8_t>(planes[byte * plane_bytes])} << 8 * byte;
  return word;
}

// In blocks of a fixed length, which compilers turn into vector instructions at -O2.
template <class Word>
void unshuffle_words(const char* planes, std::size_t plane_bytes, std::span<char> values) {
  std::array<Word, 64> block{};
  char* to = values.data();
  std::size_t left = values.size() / sizeof(Word);
  for (; left >= block.size(); left -= block.size(), planes += block.size(), to += sizeof block) {
    for (std::size_t at = 0; at < block.size(); ++at) block[at] = word_at<Word>(planes + at, plane_bytes);
    std::memcpy(to, block.data(), sizeof block);
  }
  for (std::size_t at = 0; at < left; ++at) block[at] = word_at<Word>(planes + at, plane_bytes);
  std::memcpy(to, block.data(), left * sizeof(Word));
}

}  // namespace

std::vector<char> compress_chunk(std::span<const char> values, std::size_t width, bool repeats) {
  constexpr int window_bits = 15;
  constexpr int memory_level = 9;
  z_stream stream{};
  const int strategy = repeats ? Z_DEFAULT_STRATEGY : Z_RLE;
  if (deflateInit2(&stream, 1, Z_DEFLATED, window_bits, memory_level, strategy) != Z_OK)
    throw std::bad_alloc();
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

bool inflate_chunk(std::span<const char> compressed, std::span<char> planes) {
#ifdef FABSCOPE_LIBDEFLATE
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return libdeflate_zlib_decompress(inflater.get(), compressed.data(), compressed.size(), planes.data(),
                                    planes.size(), nullptr) == LIBDEFLATE_SUCCESS;
#else
  uLongf inflated_bytes = planes.size();
  return uncompress(reinterpret_cast<Bytef*>(planes.data()), &inflated_bytes,
                    reinterpret_cast<const Bytef*>(compressed.data()), compressed.size()) == Z_OK &&
         inflated_bytes == planes.size();
#endif
}

void unshuffle(std::span<const char> planes, std::size_t width, std::size_t first, std::span<char> values) {
  const auto narrow = width == 1 ? unshuffle_words<std::uint8_t> : unshuffle_words<std::uint16_t>;
  const auto wide = width == 4 ? unshuffle_words<std::uint32_t> : unshuffle_words<std::uint64_t>;
  (width <= 2 ? narrow : wide)(planes.data() + first, planes.size() / width, values);
}

}  // namespace fabscope::store
