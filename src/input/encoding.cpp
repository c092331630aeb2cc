#include "encoding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <map>
#include <utility>

#include "fabscope/core/error.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {
namespace {

// By file or folder; "" stands for all others.
std::map<std::string, std::string>& named_encodings() {
  static std::map<std::string, std::string> encodings;
  return encodings;
}

std::string encoding_of(const std::string& file) {
  const std::map<std::string, std::string>& named = named_encodings();
  std::error_code absent;
  for (const auto& [path, encoding] : named) {
    if (std::filesystem::equivalent(path, file, absent) ||
        std::filesystem::equivalent(path, std::filesystem::path(file).parent_path(), absent))
      return encoding;
  }
  return named.contains("") ? named.at("") : "UTF-8";
}

std::unique_ptr<void, int (*)(iconv_t)> open_converter(const std::string& encoding) {
  iconv_t converter = encoding.empty() ? nullptr : iconv_open("UTF-8", encoding.c_str());
  if (converter == nullptr || reinterpret_cast<std::intptr_t>(converter) == -1)
    throw InputError(excerpt(encoding) + " is no encoding; 'iconv -l' lists them");
  return {converter, iconv_close};
}

}  // namespace

void name_encoding(const std::string& path, const std::string& encoding) {
  open_converter(encoding);
  named_encodings()[path] = encoding;
}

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

Decoder::Decoder(std::string file)
    : file_(std::move(file)), encoding_(encoding_of(file_)), converter_(open_converter(encoding_)) {}

void Decoder::append(std::string& bytes, bool at_end, std::string& text) {
  constexpr std::size_t most_growth = 4;
  const std::size_t before = text.size();
  std::size_t left = bytes.size();
  std::size_t room = most_growth * left;
  text.resize(before + room);
  char* from = bytes.data();
  char* to = text.data() + before;
  const bool stopped =
      iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX && (at_end || errno != EINVAL);
  text.resize(text.size() - room);
  const std::size_t end = std::min(text.find('\0', before), text.size());
  lines_ += std::count(text.data() + before, text.data() + end, '\n');
  if (stopped || end < text.size()) {
    fail_at(
        file_, lines_ + 1,
        fmt::format(
            "it is not {} text{}; name the file's encoding with --encoding, such as windows-1250 or UTF-16",
            encoding_, stopped ? "" : " (it holds NUL bytes)"));
  }
  bytes.erase(0, bytes.size() - left);
}

std::string normalize_text(std::string text) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 8> plainer{{
      {"\r\n", "\n"},
      {"\r", "\n"},
      {"\x1a", ""},  // DOS's end of file
      {"\ufeff", ""},
      {"\u200b", ""},
      {"\u00a0", " "},
      {"\u202f", " "},
      {"\u2009", " "},
  }};
  for (const auto& [odd, plain] : plainer) {
    std::size_t at = text.find(odd);
    if (at == std::string::npos) continue;
    std::string rewritten;
    std::size_t done = 0;
    for (; at != std::string::npos; at = text.find(odd, done)) {
      rewritten.append(text, done, at - done).append(plain);
      done = at + odd.size();
    }
    text = std::move(rewritten.append(text, done));
  }
  return text;
}

}  // namespace fabscope
