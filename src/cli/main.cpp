#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

#include "fabscope/cli/command.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/version.hpp"

namespace fabscope::cli {
namespace {

std::string long_flag(const Option& option) { return split(option.flags, ',').back(); }

void declare(CLI::App& program, const Command& command) {
  CLI::App* parser = program.add_subcommand(command.name, command.summary);
  for (const Option& option : command.options) {
    const std::string& help = option.help;
    CLI::Option* declared = option.value_name.empty()
                                ? parser->add_flag(option.flags, help)->disable_flag_override()
                                : parser->add_option(option.flags, help)->type_name(option.value_name);
    declared->required(option.required);
    if (!option.repeatable) continue;
    declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (!option.flags.starts_with('-')) declared->expected(1, -1)->allow_extra_args();
  }
}

void apply_options(const CLI::App& parser, const Command& command, Invocation& invocation) {
  for (const Option& option : command.options) {
    const std::string flag = long_flag(option);
    const std::vector<std::string>& values = parser.get_option(flag)->results();
    if (values.empty()) continue;
    invocation.given[flag.substr(flag.find_first_not_of('-'))] = join(values, " ");
    try {
      for (const std::string& value : values) option.set(value);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", flag, error.what()));
    }
  }
}

ExitStatus run(const std::vector<std::string>& words) {
  const std::vector<Command> commands = all_commands();
  CLI::App program{"Measures an RDMA fabric and says what to repair.", "fabscope"};
  program.set_version_flag("--version", fmt::format("fabscope {}", program_version()));
  program.require_subcommand(1);
  for (const Command& command : commands) declare(program, command);

  const std::string name = words.size() > 1 ? words[1] : "";
  const auto chosen = std::ranges::find(commands, name, &Command::name);
  const bool known = chosen != commands.end();
  // A mistyped command may have been meant for every rank.
  const auto speaker =
      known ? chosen
            : std::ranges::find_if(commands, [](const Command& command) { return bool(command.once); });
  const auto say = [&](ExitStatus status, const std::function<void()>& speak) {
    speaker != commands.end() && speaker->once ? speaker->once(speak) : speak();
    return status;
  };

  Invocation invocation;
  for (const std::string& word : words) {
    invocation.command_line += (invocation.command_line.empty() ? "" : " ") + shell_quoted(word);
  }
  try {
    if (!known && !name.starts_with('-')) {
      throw InputError(name.empty()
                           ? "name a command; 'fabscope --help' lists them"
                           : fmt::format("'{}' is not a command; 'fabscope --help' lists them", name));
    }
    program.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
    if (!known) throw InputError("the command comes first; 'fabscope --help' lists the commands");
    apply_options(*program.get_subcommand(name), *chosen, invocation);
  } catch (const CLI::Success& request) {
    return say(ExitStatus::passed, [&] { program.exit(request); });
  } catch (const CLI::ParseError& error) {
    return say(ExitStatus::bad_input, [&] {
      print_error(fmt::format("{}; see 'fabscope {}--help'", error.what(), known ? name + " " : ""));
    });
  } catch (const InputError& error) {
    return say(ExitStatus::bad_input, [&] { print_error(error.what()); });
  }
  return chosen->run(invocation);
}

}  // namespace
}  // namespace fabscope::cli

int main(int argc, char** argv) {
  using fabscope::ExitStatus;
  try {
    const ExitStatus status = fabscope::cli::run({argv, argv + argc});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw fabscope::InputError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
    }
    return static_cast<int>(status);
  } catch (const std::bad_alloc&) {
    fabscope::print_error("out of memory; see 'ulimit -v' and the job's limit on memory");
    return static_cast<int>(ExitStatus::bad_input);
  } catch (const std::exception& error) {
    fabscope::print_error(error.what());
    return static_cast<int>(ExitStatus::bad_input);
  }
}
