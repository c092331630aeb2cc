#pragma once

#include <string>

#include "analysis_options.hpp"
#include "fabscope/store/run_writer.hpp"
#include "fabscope/survey/subnet.hpp"

namespace fabscope::cli {

// Checks now that it may survey. It applies --node-name-map, which then needs no --topology.
std::function<std::shared_ptr<const Survey>(bool baseline)> make_surveyor(const SurveyOptions& options,
                                                                          AnalysisFlags& flags);

// Judges the surveys of `inputs`, and writes them with the verdict as a result file of no endpoints. Prints
// the verdict if asked to.
ExitStatus write_survey_file(const std::string& path, WriteMode mode, const RunInputs& inputs,
                             const Invocation& invocation, bool print_verdict);

}  // namespace fabscope::cli
