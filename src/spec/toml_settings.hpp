#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/input/text_file.hpp"

namespace fabscope {

// One key of a TOML file, free of the library's types.
struct TomlSetting {
  enum class Type : std::uint8_t { number, truth, text, text_list, table, table_list, other };

  Line line;            // refers into the TextFile, without text
  std::string section;  // empty at the top
  std::string key;
  Type type = Type::other;
  std::size_t entry = 0;  // the same within one [[section]]; 0 outside any
  double number = 0;
  std::vector<std::string> texts;  // one for `text`
};

// In the file's order. A section appears as a `table` at the top, and then by its keys; each
// [[section]] likewise, as a `table_list`.
std::vector<TomlSetting> read_toml_settings(const TextFile& file);

}  // namespace fabscope
