#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace fabscope {

// An enum gets its names from `constexpr auto enum_names(E)` beside it, which returns an array in the order
// of the values. Names and numbers reach users' files and scripts: append, never reorder or rename.
template <class Enum>
concept NamedEnum = requires(Enum value) {
  enum_names(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  const auto names = enum_names(value);
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : "unknown";
}

template <NamedEnum Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
  const auto names = enum_names(Enum{});
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (name == names[index]) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

// "a, b, c", for help texts and errors.
template <NamedEnum Enum>
std::string all_names() {
  std::string list;
  for (const std::string_view name : enum_names(Enum{})) list.append(list.empty() ? "" : ", ").append(name);
  return list;
}

}  // namespace fabscope
