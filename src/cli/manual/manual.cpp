// Writes the command reference, the manual page or the bash completion from the program's command tables.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

#include "fabscope/cli/command.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/version.hpp"

namespace fabscope::cli {
namespace {

using Commands = std::vector<Command>;

constexpr std::string_view introduction =
    "Only sweep and doctor use MPI; every other command runs on a laptop. Results go to standard output, "
    "progress and warnings to standard error. Times are in microseconds and rates in decimal Gb/s of "
    "payload. In sizes, K is 1,024.";

constexpr std::string_view exit_statuses[] = {
    "The fabric passed, or the command did its work.",
    "The fabric failed. This outranks 3.",
    "Bad usage or input, or nothing to measure with.",
    "The run is incomplete.",
};

bool is_positional(const Option& option) { return !option.flags.starts_with('-'); }

std::string form_of(const Option& option) {
  if (is_positional(option)) return option.value_name + (option.repeatable ? "..." : "");
  const std::string flags = join(split(option.flags, ','), ", ");
  return option.value_name.empty() ? flags : flags + " " + option.value_name;
}

std::string usage_of(const Command& command) {
  std::string usage = "fabscope " + command.name;
  for (const Option& option : command.options) {
    if (is_positional(option)) {
      usage += option.required ? " " + form_of(option) : " [" + form_of(option) + "]";
    } else if (option.required) {
      usage += " " + split(option.flags, ',').front() + " " + option.value_name;
    }
  }
  return std::ranges::all_of(command.options, &Option::required) ? usage : usage + " [OPTIONS]";
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter == '\n' ? ' ' : letter;
  }
  return escaped;
}

std::string markdown_page(const Commands& commands) {
  const auto prose = [](std::string_view text) { return with_backslashes(text, "\\|*<["); };
  std::string page = fmt::format(
      "<!-- Written from the command tables by: cmake --build build --target commands_page -->\n"
      "# Command reference\n\n{}\n\n| Command | Job |\n|---|---|\n",
      introduction);
  for (const Command& command : commands) {
    page += fmt::format("| [`{0}`](#{0}) | {1} |\n", command.name, prose(command.summary));
  }
  page += "\n| Exit status | Meaning |\n|---|---|\n";
  for (int status = 0; const std::string_view meaning : exit_statuses) {
    page += fmt::format("| {} | {} |\n", status++, meaning);
  }
  for (const Command& command : commands) {
    page +=
        fmt::format("\n## {}\n\n`{}`\n\n| Option | Meaning |\n|---|---|\n", command.name, usage_of(command));
    for (const Option& option : command.options) {
      page += fmt::format("| `{}` | {} |\n", with_backslashes(form_of(option), "|"), prose(option.help));
    }
  }
  return page;
}

std::string manual_page(const Commands& commands) {
  // \& keeps a leading dot or apostrophe from being read as a request.
  const auto roff = [](std::string_view text) { return "\\&" + with_backslashes(text, "\\-"); };
  std::string page = fmt::format(
      ".TH FABSCOPE 1 \"\" \"fabscope {}\"\n.nh\n.ad l\n"
      ".SH NAME\nfabscope \\- measure an RDMA fabric and say what to repair\n"
      ".SH SYNOPSIS\n.B fabscope\n.I COMMAND\n[OPTIONS]\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      program_version(), roff(introduction));
  for (const Command& command : commands) {
    page += fmt::format(".SS {}\n{}\n", roff(usage_of(command)), roff(command.summary));
    for (const Option& option : command.options) {
      page += fmt::format(".TP\n\\fB{}\\fR\n{}\n", roff(form_of(option)), roff(option.help));
    }
  }
  page += ".SH EXIT STATUS\n";
  for (int status = 0; const std::string_view meaning : exit_statuses) {
    page += fmt::format(".TP\n{}\n{}\n", status++, meaning);
  }
  return page +
         ".SH FILES\nUnder the installation prefix, share/fabscope/jobs holds the batch jobs and "
         "share/doc/fabscope the manual.\n.SH SEE ALSO\n.BR mpirun (1),\n.BR sbatch (1)\n";
}

std::string completion_cases(const Command& command) {
  std::vector<std::string> flags = {"--help"};
  std::string cases;
  for (const Option& option : command.options) {
    if (is_positional(option)) continue;
    // A value name such as "text|json" lists the choices.
    const bool has_choices = option.value_name.find('|') != std::string::npos;
    for (const std::string& flag : split(option.flags, ',')) {
      flags.push_back(flag);
      if (!has_choices) continue;
      cases += fmt::format("    {}:{}:*) words={} ;;\n", command.name, flag,
                           shell_quoted(join(split(option.value_name, '|'), " ")));
    }
  }
  return cases + fmt::format("    {}:*:-*) words={} ;;\n", command.name, shell_quoted(join(flags, " ")));
}

std::string bash_completion(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const Command& command : commands) {
    names += command.name + " ";
    cases += completion_cases(command);
  }
  return fmt::format(R"(# bash completion for fabscope. Where it offers nothing, bash offers file names.
_fabscope() {{
  local words=''
  ((COMP_CWORD == 1)) && words='{}--help --version'
  case ${{COMP_WORDS[1]}}:$3:$2 in
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _fabscope fabscope
)",
                     names, cases);
}

}  // namespace
}  // namespace fabscope::cli

int main(int argc, char** argv) {
  using namespace fabscope::cli;
  const std::map<std::string_view, std::string (*)(const Commands&)> writers = {
      {"markdown", markdown_page}, {"man", manual_page}, {"bash", bash_completion}};
  if (argc != 3 || !writers.contains(argv[1])) {
    std::fputs("usage: fabscope_manual markdown|man|bash FILE\n", stderr);
    return 2;
  }
  std::ofstream file(argv[2]);
  if (file << writers.at(argv[1])(all_commands()) << std::flush) return 0;
  std::perror(argv[2]);
  return 2;
}
