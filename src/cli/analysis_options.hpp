#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fabscope/cli/command.hpp"
#include "fabscope/store/run_inputs.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope::cli {

// The paths as given; empty where a flag was not used.
struct AnalysisFlags {
  std::string spec;
  std::string topology;
  std::string routes;
  std::string node_name_map;
  std::string cabling;
  std::string excluded;
  std::string doctor;
};

// Appends --spec, --topology, --routes, --node-name-map, --cabling, --excluded and --doctor. `flags` must
// outlive the command.
void add_analysis_options(std::vector<Option>& options, AnalysisFlags& flags);

// These throw InputError for a bad file, or a flag that lacks the one it depends on.

// Only what the flags name. Where they name part of a fabric, `earlier_path`, if any, supplies the rest.
RunInputs read_given_inputs(const AnalysisFlags& flags, const std::string& earlier_path = "");
AnalysisOptions analysis_options_of(const RunInputs& inputs);

// For one verdict over result files: each kind of input from its flag, else from the first file that has it.
AnalysisOptions load_analysis_options(const AnalysisFlags& flags, const std::vector<std::string>& run_paths);
// For comparing result files, one for each: from the flag, else from the file itself, else from another.
// Hosts left out of one job and its doctor's findings say nothing about another, and are not borrowed.
std::vector<AnalysisOptions> load_analysis_options_of_each(const AnalysisFlags& flags,
                                                           const std::vector<std::string>& run_paths);

// Refuses a survey.
std::unique_ptr<RunSource> open_measured_run(const std::string& path);

// Result files, open for one verdict. The surveys among them are in `options`, and stand for a run only
// where there is none.
struct OpenRuns {
  OpenRuns(const std::vector<std::string>& paths, const AnalysisOptions& options);

  std::vector<std::unique_ptr<RunSource>> sources;
  std::vector<NamedRun> named;
};

}  // namespace fabscope::cli
