#pragma once

#include <string>

#include "fabscope/cli/command.hpp"
#include "fabscope/store/run_writer.hpp"

namespace fabscope::cli {

// Judges the surveys of `inputs`, and writes them with the verdict as a result file of no endpoints. Prints
// the verdict if asked to.
ExitStatus write_survey_file(const std::string& path, WriteMode mode, const RunInputs& inputs,
                             const Invocation& invocation, bool print_verdict);

}  // namespace fabscope::cli
