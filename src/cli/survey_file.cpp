#include "survey_file.hpp"

#include <fmt/core.h>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/files.hpp"

namespace fabscope::cli {

std::function<std::shared_ptr<const Survey>(bool baseline)> make_surveyor(const SurveyOptions& options,
                                                                          AnalysisFlags& flags) {
  check_survey_access(options);
  std::optional<TextFile> names;
  if (!flags.node_name_map.empty()) names = read_text_file(flags.node_name_map);
  if (flags.topology.empty()) flags.node_name_map.clear();
  return [options, names](bool baseline) {
    auto survey = std::make_shared<Survey>(survey_subnets(options));
    survey->baseline = baseline;
    if (names) apply_node_name_map(*names, survey->fabric);
    return survey;
  };
}

ExitStatus write_survey_file(const std::string& path, WriteMode mode, const RunInputs& inputs,
                             const Invocation& invocation, bool print_verdict) {
  const AnalysisOptions options = analysis_options_of(inputs);
  const MemoryRun surveyed = surveyed_run(options);
  const Analysis analysis = analyze_run(surveyed, options);
  MemoryRun run;
  run.run_info = {.origin = inputs.surveys.back()->origin,
                  .started_utc = utc_now(),
                  .command_line = invocation.command_line,
                  .requested = invocation.given};
  write_run(path, run, mode, analysis.assessment, inputs);
  if (print_verdict) {
    fmt::print("{}{}\nResults: {}\n", summary_text(surveyed.info(), analysis.runs.front()),
               assessment_text(analysis.assessment), printable(path));
  }
  return exit_status_of(analysis.assessment.verdict);
}

}  // namespace fabscope::cli
