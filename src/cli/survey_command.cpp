#include <fmt/core.h>

#include <memory>

#include "analysis_options.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/survey/subnet.hpp"
#include "survey_file.hpp"

namespace fabscope::cli {
namespace {

struct SurveyRequest {
  std::string output;
  bool force = false;
  bool check = false;
  SurveyOptions options;
  AnalysisFlags analysis;
};

ExitStatus take_survey(SurveyRequest& request, const Invocation& invocation) {
  if (request.check) {
    fmt::print("This user can survey from {}.\n", join(check_survey_access(request.options), ", "));
    return ExitStatus::passed;
  }
  if (request.output.empty()) throw InputError("name the result file with -o, or ask only for --check");
  const WriteMode mode = request.force ? WriteMode::overwrite : WriteMode::create;
  RunWriter::check_path(request.output, mode);
  const auto surveyor = make_surveyor(request.options, request.analysis);
  RunInputs inputs = read_given_inputs(request.analysis);
  inputs.surveys.push_back(surveyor(false));
  return write_survey_file(request.output, mode, inputs, invocation, true);
}

}  // namespace

Command survey_command() {
  const auto request = std::make_shared<SurveyRequest>();
  SurveyOptions* options = &request->options;
  Command command{
      .name = "survey",
      .summary = "Read an InfiniBand subnet's cabling, routes and counters in band, and judge them",
      .options =
          {{"-o,--output", "SURVEY.h5", "The result file to write", store_in(request->output)},
           {"-d,--device", "LIST",
            "Start from these ports, such as mlx5_0,mlx5_1:2 (default: every InfiniBand port that is up)",
            store_in(options->devices)},
           {"--m-keys", "FILE", "The subnet's M_Key, or OpenSM's guid2mkey", store_in(options->m_keys_path)},
           {"--deadline", "TIME",
            fmt::format("Stop then, and keep what was read (default: {})",
                        format_seconds(options->deadline_seconds)),
            [options](const std::string& value) {
              options->deadline_seconds = parse_seconds(value);
              if (options->deadline_seconds <= 0) throw InputError("it must be more than 0");
            }},
           {"--check", "", "Send nothing; status 0 if this user could survey from this host",
            switch_to(request->check)},
           {"--force", "", "Replace the result file if it exists", switch_to(request->force)}},
      .run = [request](const Invocation& invocation) { return take_survey(*request, invocation); }};
  add_analysis_options(command.options, request->analysis);
  return command;
}

}  // namespace fabscope::cli
