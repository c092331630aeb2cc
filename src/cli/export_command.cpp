#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "fabscope/cli/command.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/store/csv_export.hpp"
#include "fabscope/store/run_reader.hpp"

namespace fabscope::cli {
namespace {

void write_csv_lines(std::string_view lines) {
  if (std::fwrite(lines.data(), 1, lines.size(), stdout) == lines.size()) return;
  throw InputError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
}

// A file gets names byte for byte; a terminal must not obey what is in them.
void show_csv_lines(std::string_view lines) {
  std::vector<std::string> shown = split(lines, '\n');
  for (std::string& line : shown) line = printable(line);
  write_csv_lines(join(shown, "\n"));
}

ExitStatus export_run(const std::string& path) {
  const std::unique_ptr<RunSource> run = open_run(path);
  const RunEnd& end = run->end();
  if (end.state != RunState::complete) {
    fmt::print(stderr, "fabscope: warning: the run is {}{}\n", name_of(end.state),
               end.reason.empty() ? "" : ": " + printable(end.reason));
  }
  export_csv(*run, isatty(STDOUT_FILENO) != 0 ? show_csv_lines : write_csv_lines);
  return ExitStatus::passed;
}

}  // namespace

Command export_command() {
  const auto path = std::make_shared<std::string>();
  return {.name = "export",
          .summary = "Write a run's measurements to standard output as CSV",
          .options = {{"run", "RUN.h5", "The result file", store_in(*path), true}},
          .run = [path](const Invocation& /*unused*/) { return export_run(*path); }};
}

}  // namespace fabscope::cli
