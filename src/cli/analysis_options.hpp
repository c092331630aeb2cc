#pragma once

#include <string>
#include <vector>

#include "fabscope/cli/command.hpp"
#include "fabscope/verdict/options.hpp"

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

// Reads the files. Throws InputError for a bad file, or a flag that lacks the one it depends on.
AnalysisOptions load_analysis_options(const AnalysisFlags& flags);

}  // namespace fabscope::cli
