#include <fmt/core.h>

#include <memory>

#include "analysis_options.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/diff/diff.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope::cli {
namespace {

struct DiffFlags {
  std::string old_path;
  std::string new_path;
  bool json = false;
  AnalysisFlags analysis;
};

ExitStatus print_diff(const DiffFlags& flags) {
  auto options = load_analysis_options_of_each(flags.analysis, {flags.old_path, flags.new_path});
  options[0].spec = options[1].spec;  // a looser spec repairs nothing
  const std::unique_ptr<RunSource> old_run = open_measured_run(flags.old_path);
  const std::unique_ptr<RunSource> new_run = open_measured_run(flags.new_path);
  const Analysis before = analyze_run(*old_run, options[0]);
  const Analysis after = analyze_run(*new_run, options[1]);
  const RunDiff diff = diff_runs(*old_run, before, *new_run, after);
  fmt::print("{}", flags.json ? diff_json(diff) : diff_text(diff));
  return diff.exit_status();
}

}  // namespace

Command diff_command() {
  const auto flags = std::make_shared<DiffFlags>();
  std::vector<Option> options{{"old", "OLD.h5", "The earlier result file", store_in(flags->old_path), true},
                              {"new", "NEW.h5", "The later result file", store_in(flags->new_path), true},
                              {"--json", "", "Write JSON", switch_to(flags->json)}};
  add_analysis_options(options, flags->analysis);
  return {.name = "diff",
          .summary = "List what was repaired and what got worse between two runs",
          .options = std::move(options),
          .run = [flags](const Invocation& /*unused*/) { return print_diff(*flags); }};
}

}  // namespace fabscope::cli
