#include "toml_settings.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

// toml++ limits nested values, but recurses without limit through dotted keys.
void refuse_deep_keys(const TextFile& file) {
  constexpr std::ptrdiff_t max_key_parts = 64;
  for_each_line(file, [&](const Line& line) {
    char quote = 0;
    std::ptrdiff_t dots = 0;
    for (std::size_t at = 0; at < line.text.size() && (quote != 0 || line.text[at] != '#'); ++at) {
      const char letter = line.text[at];
      if (quote == '"' && letter == '\\') ++at;
      if (letter == quote || (quote == 0 && (letter == '"' || letter == '\'')))
        quote = quote == 0 ? letter : 0;
      dots += quote == 0 && letter == '.' ? 1 : 0;
    }
    if (dots >= max_key_parts) line.fail(fmt::format("keys nest deeper than the limit of {}", max_key_parts));
  });
}

// What people who type or paste a spec get wrong most.
std::string_view syntax_hint(std::string_view line) {
  const std::size_t equals = line.find('=');
  if (line.find("“") != std::string_view::npos || line.find("”") != std::string_view::npos)
    return "; use plain \" quotes";
  if (equals == std::string_view::npos) {
    return trim(line).starts_with('[') ? "" : "; write key = value, or start a comment with #";
  }
  const std::string_view value = trim(line.substr(equals + 1, line.find('#', equals) - equals - 1));
  if (value.empty() || value.find_first_of("\"'[{") == 0) return "";
  if (value.find_first_not_of("0123456789,") == std::string_view::npos)
    return "; write numbers plainly, with a decimal point";
  return value.find_first_not_of("0123456789.") == std::string_view::npos &&
                 std::ranges::count(value, '.') < 2
             ? ""
             : "; numbers take no unit, and text takes quotes";
}

toml::table parse_toml(const TextFile& file) {
  refuse_deep_keys(file);
  try {
    return toml::parse(file.text);
  } catch (const toml::parse_error& error) {
    const std::size_t number = error.source().begin.line;
    std::string_view text;
    for_each_line(file, [&](const Line& line) { text = line.number == number ? line.text : text; });
    fail_at(file.name, number,
            fmt::format("{} is not valid TOML{} ({})", excerpt(trim(text)), syntax_hint(text),
                        printable(error.description())));
  }
}

TomlSetting plain_setting(const TextFile& file, std::string_view section, const toml::key& key,
                          const toml::node& node) {
  TomlSetting setting{.line = {.file = file.name, .number = key.source().begin.line},
                      .section = std::string(section),
                      .key = std::string(key.str())};
  if (const auto* whole = node.as_integer()) {
    setting.type = TomlSetting::Type::number;
    setting.number = static_cast<double>(whole->get());
  } else if (const auto* real = node.as_floating_point()) {
    setting.type = TomlSetting::Type::number;
    setting.number = real->get();
  } else if (const auto* truth = node.as_boolean()) {
    setting.type = TomlSetting::Type::truth;
    setting.number = truth->get() ? 1 : 0;
  } else if (const auto* text = node.as_string()) {
    setting.type = TomlSetting::Type::text;
    setting.texts = {text->get()};
  } else if (const auto* list = node.as_array()) {
    for (const toml::node& item : *list) {
      if (const auto* entry = item.as_string()) setting.texts.push_back(entry->get());
    }
    if (setting.texts.size() == list->size()) setting.type = TomlSetting::Type::text_list;
  } else if (node.is_table()) {
    setting.type = TomlSetting::Type::table;
  }
  return setting;
}

void add_table_list(const TextFile& file, const toml::key& name, const toml::array& tables,
                    std::vector<TomlSetting>& settings) {
  for (const toml::node& table : tables) {
    const std::size_t entry = settings.size() + 1;
    settings.push_back({.line = {.file = file.name, .number = table.source().begin.line},
                        .key = std::string(name.str()),
                        .type = TomlSetting::Type::table_list,
                        .entry = entry});
    for (const auto& [key, value] : *table.as_table()) {
      settings.push_back(plain_setting(file, name.str(), key, value));
      settings.back().entry = entry;
    }
  }
}

}  // namespace

std::vector<TomlSetting> read_toml_settings(const TextFile& file) {
  std::vector<TomlSetting> settings;
  const toml::table root = parse_toml(file);
  for (const auto& [name, node] : root) {
    if (node.is_array_of_tables()) {
      add_table_list(file, name, *node.as_array(), settings);
      continue;
    }
    settings.push_back(plain_setting(file, "", name, node));
    if (const toml::table* section = node.as_table()) {
      for (const auto& [key, value] : *section)
        settings.push_back(plain_setting(file, name.str(), key, value));
    }
  }
  std::stable_sort(settings.begin(), settings.end(), [](const TomlSetting& left, const TomlSetting& right) {
    return left.line.number < right.line.number;
  });
  return settings;
}

}  // namespace fabscope
