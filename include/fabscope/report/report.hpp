#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/diff/diff.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope {

struct ReportedRun {
  std::string file_name;
  const RunSource* source = nullptr;
  RunSummary summary;
};

struct Baseline {
  std::string file_name;
  RunDiff changes;  // from it to the first run
};

struct ReportInput {
  std::vector<ReportedRun> runs;  // at least one; the maps and the inventory are the first's
  Analysis analysis;              // the one verdict over all of them
  std::optional<Baseline> baseline;
  std::string command_line;  // that asked for the report
};

// One HTML page that needs no other file and no network.
std::string report_html(const ReportInput& input);

}  // namespace fabscope
