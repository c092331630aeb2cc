#include "survey_file.hpp"

#include "fabscope/core/memory_run.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/survey.hpp"

namespace fabscope::cli {

ExitStatus write_survey_file(const std::string& path, WriteMode mode, const RunInputs& inputs,
                             const Invocation& invocation, bool /*print_verdict*/) {
  MemoryRun run;
  run.run_info = {.origin = inputs.surveys.front()->origin,
                  .started_utc = utc_now(),
                  .command_line = invocation.command_line,
                  .requested = invocation.given};
  write_run(path, run, mode, std::nullopt, inputs);
  return ExitStatus::passed;
}

}  // namespace fabscope::cli
