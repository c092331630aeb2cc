#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "fabscope/inventory/rails.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

constexpr std::uint64_t max_rail_map_bytes = 16U << 20;
constexpr std::size_t max_rail_map_hosts = 4U << 20;  // over all entries

// Blanks, '=', and a spreadsheet's separators and quotes all part words, except inside a hostlist's brackets.
std::vector<std::string> rail_map_words(std::string_view line) {
  std::vector<std::string> words{""};
  bool in_brackets = false;
  for (const char letter : line.substr(0, line.find('#'))) {
    if (letter == '[' || letter == ']') in_brackets = letter == '[';
    if (!in_brackets && std::string_view(" \t=,;|\"").find(letter) != std::string_view::npos) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  return words;
}

std::optional<std::int32_t> rail_number(const std::string& word) {
  if (lower_case(word) == "none") return no_rail;
  std::uint16_t number = 0;
  const auto result = std::from_chars(word.data(), word.data() + word.size(), number);
  if (result.ec != std::errc() || result.ptr != word.data() + word.size()) return std::nullopt;
  return number;
}

RailMapEntry rail_map_entry(const Line& line, const std::string& port, const std::string& rail) {
  const auto number = rail_number(rail);
  if (!number || rail_number(port)) {
    line.fail(fmt::format("{} is not [HOSTS/]PORT=RAIL, such as mlx5_0=0 or cn[1-4]/mlx5_1:1=none",
                          excerpt(port + '=' + rail)));
  }
  const std::size_t slash = port.find('/');
  RailMapEntry entry{.port = port.substr(slash + 1), .rail = *number};
  if (slash == std::string::npos) return entry;
  if (slash == 0 || entry.port.empty()) line.fail(excerpt(port) + " lacks its hosts or its port");
  try {
    entry.hosts = expand_hostlist(port.substr(0, slash));
  } catch (const InputError& error) {
    line.fail(error.what());
  }
  return entry;
}

}  // namespace

std::vector<std::string> parse_device_list(std::string_view text) {
  std::vector<std::string> names;
  if (text.empty()) return names;
  for (const std::string& part : split(text, ',')) {
    const std::string_view name = trim(part);
    if (name.empty() || name.front() == ':' || name.back() == ':') {
      throw InputError(fmt::format("--device: {} is not a list such as mlx5_0,mlx5_1:2", excerpt(text)));
    }
    names.emplace_back(name);
  }
  return names;
}

std::vector<RailMapEntry> parse_rail_map(const TextFile& file) {
  std::vector<RailMapEntry> entries;
  std::size_t hosts = 0;
  std::map<std::string, std::int32_t> rails_given;
  for_each_line(file, [&](const Line& line) {
    const auto words = rail_map_words(line.text);
    if (entries.empty() && words.size() == 2 && column_key(words[1]) == "rail") return;  // column titles
    for (std::size_t word = 0; word < words.size(); word += 2) {
      entries.push_back(rail_map_entry(line, words[word], word + 1 < words.size() ? words[word + 1] : ""));
      if (rails_given.try_emplace(words[word], entries.back().rail).first->second != entries.back().rail) {
        line.fail(excerpt(words[word]) + " already has another rail");
      }
      hosts += entries.back().hosts.size();
      if (hosts > max_rail_map_hosts) line.fail("the map names too many hosts");
    }
  });
  if (entries.empty()) fail_in(file.name, "there is no entry such as mlx5_0=0");
  return entries;
}

std::vector<RailMapEntry> load_rail_map(const std::string& file_or_text) {
  if (file_or_text.empty()) return {};
  const bool is_text = file_or_text.find('=') != std::string::npos && !sysfs::exists(file_or_text);
  return parse_rail_map(is_text ? TextFile{"--rail-map", file_or_text}
                                : read_text_file(file_or_text, max_rail_map_bytes));
}

}  // namespace fabscope
