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
  std::string survey_names;  // a job's node name map, which its runs have had already
};

Option encoding_option();
// Refuses an empty name: an unset shell variable must not turn into a verdict without the file.
std::function<void(const std::string&)> store_file_name(std::string& target);

// Appends --spec, --topology, --routes, --node-name-map, --cabling, --excluded, --doctor and --encoding.
// `flags` must outlive the command.
void add_analysis_options(std::vector<Option>& options, AnalysisFlags& flags);

// These throw InputError for a bad file, or a flag that lacks the one it depends on.

// Only what the flags name. Where they name part of a fabric, `earlier_path`, if any, supplies the rest.
RunInputs read_given_inputs(const AnalysisFlags& flags, const std::string& earlier_path = "");
AnalysisOptions analysis_options_of(const RunInputs& inputs);

// For one verdict over result files: each kind of input from its flag, else from the first file that has it.
// A spec, topology or cabling plan that none has is borrowed from `other_paths`, the runs that they are
// compared with.
AnalysisOptions load_analysis_options(const AnalysisFlags& flags, const std::vector<std::string>& run_paths,
                                      const std::vector<std::string>& other_paths = {});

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
