#include "fabscope/store/checksum.hpp"

#include <fmt/core.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

#include <array>
#include <fstream>
#include <vector>

#include "fabscope/input/text_file.hpp"

namespace fabscope {

std::string sha256_of_file(const std::string& path) {
  constexpr std::size_t piece_bytes = 1U << 18;
  std::ifstream file(path, std::ios::binary);
  std::vector<char> piece(piece_bytes);
  sha256_ctx state{};
  sha256_init(&state);
  while (file.read(piece.data(), piece_bytes).gcount() > 0)
    sha256_update(&state, file.gcount(), reinterpret_cast<const std::uint8_t*>(piece.data()));
  if (!file.eof()) fail_in(path, "cannot read it");
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
#if NETTLE_VERSION_MAJOR < 4
  sha256_digest(&state, digest.size(), digest.data());
#else
  sha256_digest(&state, digest.data());
#endif
  std::string text;
  for (const std::uint8_t byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace fabscope
