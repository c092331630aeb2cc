#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/diff/diff.hpp"
#include "fabscope/trend/trend.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope {

struct ReportedRun {
  std::string file_name;
  const RunSource* source = nullptr;
  RunSummary summary;
};

struct Baseline {
  std::string file_name;
  RunDiff changes;  // since then
};

struct FileChecksum {
  std::string file_name;
  std::string sha256;
};

struct ReportInput {
  std::vector<ReportedRun> runs;  // at least one; the inventory is the first's
  const Analysis& analysis;       // the one verdict over all of them
  std::optional<Baseline> baseline;
  std::string command_line;                                 // that asked for the report
  std::string spec_name;                                    // empty without a spec
  std::shared_future<std::vector<FileChecksum>> checksums;  // they are worked out while the maps are
};

// One HTML page that needs no other file and no network.
std::string report_html(const ReportInput& input);
std::string trend_html(const Trend& trend);

}  // namespace fabscope
