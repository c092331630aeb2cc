#include <fmt/core.h>

#include <memory>

#include "judged_set.hpp"

namespace fabscope::cli {
namespace {

struct DiffFlags {
  std::string old_path;
  std::string new_path;
  bool json = false;
  AnalysisFlags analysis;
};

ExitStatus print_diff(const DiffFlags& flags) {
  const JudgedSet after({{flags.new_path}, flags.analysis}, nullptr, ResultSet({flags.old_path}, {}).paths);
  const JudgedSet before({{flags.old_path}, flags.analysis}, after.options.spec, after.files.paths);
  const RunDiff diff = after.changes_since(before);
  fmt::print("{}", flags.json ? diff_json(diff) : diff_text(diff));
  return diff.exit_status();
}

}  // namespace

Command diff_command() {
  const auto flags = std::make_shared<DiffFlags>();
  std::vector<Option> options{
      {"old", "OLD.h5", "The earlier result file, or job's folder", store_in(flags->old_path), true},
      {"new", "NEW.h5", "The later one", store_in(flags->new_path), true},
      {"--json", "", "Write JSON", switch_to(flags->json)}};
  add_analysis_options(options, flags->analysis);
  return {.name = "diff",
          .summary = "List what was repaired and what got worse between two runs",
          .options = std::move(options),
          .run = [flags](const Invocation& /*unused*/) { return print_diff(*flags); }};
}

}  // namespace fabscope::cli
