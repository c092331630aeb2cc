#include "fabscope/survey/m_keys.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::survey {
namespace {

std::vector<std::string> words_of(const Line& line) {
  std::string text = lower_case(line.text.substr(0, line.text.find('#')));
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("\t,;:\"").find(letter) != std::string_view::npos; },
      ' ');
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

// The parser's own message would quote the word.
std::optional<std::uint64_t> quiet_integer(const std::string& word, std::uint64_t most) {
  try {
    return parse_integer(word, 0, most);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Without "0x", digits could be decimal or hexadecimal.
std::uint64_t hexadecimal_in(const Line& line, const std::string& word, const std::string& what) {
  const auto value = word.starts_with("0x") ? quiet_integer(word, UINT64_MAX) : std::nullopt;
  if (!value) line.fail(what + " is not 0x and up to 16 hexadecimal digits");
  return *value;
}

}  // namespace

MKeys::MKeys(const TextFile& keys) {
  std::map<std::uint64_t, std::size_t> uses;
  bool one_for_all = false;
  for_each_line(keys, [&](const Line& line) {
    const std::vector<std::string> words = words_of(line);
    if (words.empty()) return;
    if (words.size() > 2 || one_for_all || (words.size() == 1 && !uses.empty()))
      line.fail("a file of M_Keys holds one key, or a port's GUID and its key on each line");
    const std::uint64_t key = hexadecimal_in(line, words.back(), "the key");
    ++uses[key];
    one_for_all = words.size() == 1;
    if (one_for_all) return;
    if (by_guid_.emplace(hexadecimal_in(line, words.front(), "the GUID"), key).first->second != key)
      line.fail("an earlier line gives this GUID another key");
  });
  if (uses.empty()) fail_in(keys.name, "it holds no M_Key");
  commonest_ = std::ranges::max_element(uses, {}, [](const auto& use) { return use.second; })->first;
  differ_ = uses.size() > 1;
}

void MKeys::add_neighbors(const TextFile& neighbors) {
  for_each_line(neighbors, [&](const Line& line) {
    const std::vector<std::string> words = words_of(line);
    if (words.empty()) return;
    const auto port = words.size() == 4 ? quiet_integer(words[1], UINT8_MAX) : std::nullopt;
    if (!port) line.fail("it is not GUID:port GUID:port, as OpenSM lists neighbors");
    neighbors_[{hexadecimal_in(line, words[0], "the GUID"), *port}] =
        hexadecimal_in(line, words[2], "the neighbor's GUID");
  });
}

std::uint64_t MKeys::of(std::uint64_t port_guid) const {
  const auto listed = by_guid_.find(port_guid);
  return listed == by_guid_.end() ? commonest_ : listed->second;
}

std::uint64_t MKeys::behind(std::uint64_t port_guid, std::uint32_t port) const {
  const auto neighbor = neighbors_.find({port_guid, port});
  return neighbor == neighbors_.end() ? commonest_ : of(neighbor->second);
}

MKeys read_m_keys(const std::string& path) {
  if (path.empty()) return {};
  MKeys keys(read_text_file(path));
  const std::filesystem::path neighbors = std::filesystem::path(path).replace_filename("neighbors");
  std::error_code absent;
  if (keys.lacks_neighbors() && std::filesystem::exists(neighbors, absent))
    keys.add_neighbors(read_text_file(neighbors));
  return keys;
}

}  // namespace fabscope::survey
