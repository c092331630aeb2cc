#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/enum_names.hpp"
#include "fabscope/core/error.hpp"

// Commands are plain tables. One file hands them to CLI11, and the help, the manual page and shell completion
// all come from the same rows.
namespace fabscope::cli {

struct Option {
  std::string flags;       // "-s,--size"; a name without dashes is a positional argument
  std::string value_name;  // "BYTES"; empty for a switch
  std::string help;
  // Called once for each use, in the order of the table. An InputError from it gets the flag's name in front.
  std::function<void(const std::string& value)> set;
  bool required = false;
  bool repeatable = false;
};

struct Invocation {
  std::string command_line;
  std::map<std::string, std::string> given;  // by long flag, without the dashes
};

// The file NAME_command.cpp defines `Command NAME_command()`; the build lists it.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::function<ExitStatus(const Invocation&)> run;
  // For commands that run on many ranks: calls `speak` on one of them, so that help and errors come once.
  std::function<void(const std::function<void()>& speak)> once;
};

std::vector<Command> all_commands();

template <NamedEnum Enum>
Enum parse_choice(const std::string& text) {
  if (const std::optional<Enum> choice = from_name<Enum>(text)) return *choice;
  throw InputError("'" + text + "' is not one of " + all_names<Enum>());
}

// Setters for Option::set. The target must outlive the command: keep it in a shared_ptr that `run` holds.
inline auto store_in(std::string& target) {
  return [&target](const std::string& value) { target = value; };
}
inline auto switch_to(bool& target, bool value = true) {
  return [&target, value](const std::string& /*unused*/) { target = value; };
}
template <NamedEnum Enum>
auto choose_in(Enum& target) {
  return [&target](const std::string& value) { target = parse_choice<Enum>(value); };
}

}  // namespace fabscope::cli
