#include "encoding.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "fabscope/input/text_file.hpp"

namespace fabscope {
namespace {

void append_utf8(char32_t point, std::string& text) {
  const int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  static constexpr std::array<char32_t, 4> lead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(lead[trailing] | point >> 6 * trailing);
  for (int shift = 6 * (trailing - 1); shift >= 0; shift -= 6) {
    text += static_cast<char>(0x80 | (point >> shift & 0x3f));
  }
}

char32_t from_windows_1252(unsigned char byte) {
  static constexpr std::u16string_view from_0x80 =
      u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
  static_assert(from_0x80.size() == 0x20);
  return byte >= 0x80 && byte < 0xa0 ? from_0x80[byte - 0x80] : byte;
}

// Removes the first character from `bytes`, which starts with a byte beyond ASCII.
char32_t take_wide_character(std::string_view& bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  bool valid = lead >= 0xc2 && lead <= 0xf4 && length <= bytes.size();
  char32_t point = lead & (0x7fU >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    valid = valid && (next & 0xc0) == 0x80;
    point = point << 6 | (next & 0x3f);
  }
  static constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  valid = valid && point >= least[length] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
  bytes.remove_prefix(valid ? length : 1);
  return valid ? point : from_windows_1252(lead);
}

constexpr char dos_end_of_file = 0x1a;

bool needs_no_change(char byte) {
  return static_cast<unsigned char>(byte) < 0x80 && byte != '\0' && byte != '\r' && byte != dos_end_of_file;
}

}  // namespace

void refuse_binary_formats(std::string_view file, std::string_view head) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 7> formats{{
      {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
      {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
      {"\xfd\x37zXZ", "it is compressed with xz; unpack it first"},
      {"PK\x03\x04", "it is a spreadsheet or a zip archive; save it as text or CSV"},
      {"\xd0\xcf\x11\xe0", "it is an Office document; save it as text or CSV"},
      {"\x89HDF", "it is an HDF5 file, where a text file belongs"},
      {"%PDF-", "it is a PDF document, where a text file belongs"},
  }};
  for (const auto& [magic, advice] : formats) {
    if (head.starts_with(magic)) fail_in(file, advice);
  }
}

bool looks_like_utf16(std::string_view head) {
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) return true;
  // Without a byte order mark, two ASCII characters show it.
  return head.size() >= 4 && (head[0] == 0) != (head[1] == 0) && (head[0] == 0) == (head[2] == 0) &&
         (head[1] == 0) == (head[3] == 0);
}

std::string utf16_to_utf8(std::string_view file, std::string_view bytes) {
  if (bytes.size() % 2 != 0) fail_in(file, "it is UTF-16 text that ends in the middle of a character");
  const std::size_t high = bytes[0] == 0 || bytes.starts_with("\xfe\xff") ? 0 : 1;
  const auto unit_at = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(bytes[at + high]) << 8 |
           static_cast<unsigned char>(bytes[at + 1 - high]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t point = unit_at(at);
    if ((point & 0xfc00) == 0xd800 && at + 2 < bytes.size() && (unit_at(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      point = 0x10000 + ((point & 0x3ff) << 10 | (unit_at(at) & 0x3ff));
    } else if ((point & 0xf800) == 0xd800) {
      point = 0xfffd;
    }
    append_utf8(point, text);
  }
  return text;
}

std::string normalize_text(std::string_view file, std::string bytes) {
  if (std::all_of(bytes.begin(), bytes.end(), [](char byte) { return needs_no_change(byte); })) return bytes;
  std::string text;
  text.reserve(bytes.size());
  for (std::string_view rest = bytes; !rest.empty();) {
    const char byte = rest.front();
    if (byte == '\0') fail_in(file, "it is not a text file (it holds NUL bytes)");
    if (static_cast<unsigned char>(byte) < 0x80) {
      if (byte != dos_end_of_file) text += byte == '\r' ? '\n' : byte;
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
      continue;
    }
    const char32_t point = take_wide_character(rest);
    const bool invisible = point == 0xfeff || point == 0x200b;
    const bool blank = point == 0xa0 || point == 0x202f || point == 0x2009;
    if (!invisible) append_utf8(blank ? U' ' : point, text);
  }
  return text;
}

}  // namespace fabscope
