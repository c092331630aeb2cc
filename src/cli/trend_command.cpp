#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "fabscope/core/text.hpp"
#include "fabscope/report/report.hpp"
#include "fabscope/trend/trend.hpp"
#include "output_files.hpp"

namespace fabscope::cli {
namespace {

struct TrendRequest {
  std::vector<std::string> paths;
  std::string page;
  bool json = false;
};

struct DatedRun {
  std::string started_utc;
  std::string name;
  std::string path;
};

ExitStatus follow_runs(const TrendRequest& request) {
  if (!request.page.empty()) check_page_path(request.page);
  std::vector<DatedRun> runs;
  for (const std::string& given : request.paths) {
    const ResultSet files({given}, {});
    // A job's other stages measure other things; any other folder holds one run in each file.
    for (const std::string& path : std::span(files.paths).first(files.is_job ? 1 : files.paths.size()))
      runs.push_back({last_started_utc(open_measured_run(path)->info()), files.is_job ? given : path, path});
  }
  std::ranges::sort(runs, [](const DatedRun& one, const DatedRun& other) {
    return one.started_utc != other.started_utc ? one.started_utc < other.started_utc
                                                : natural_less(one.name, other.name);
  });
  Trend trend;
  for (const DatedRun& run : runs) {
    const JudgedSet judged({.paths = {run.path}});
    trend.add(run.name, judged.runs.named.front().source->info(), judged.analysis);
  }
  trend.find_declines();
  if (!request.page.empty()) write_whole(request.page, trend_html(trend));
  fmt::print("{}", request.json ? trend_json(trend) : trend_text(trend));
  if (!trend.judged) return ExitStatus::incomplete;
  return trend.declines.empty() ? ExitStatus::passed : ExitStatus::failed;
}

}  // namespace

Command trend_command() {
  const auto request = std::make_shared<TrendRequest>();
  return {
      .name = "trend",
      .summary = "Follow each port and rail over many runs, and name those that decline",
      .options = {{"run", "RUN.h5", "Result files or jobs' folders, in any order",
                   [request](const std::string& path) { request->paths.push_back(path); }, true, true},
                  {"-o,--output", "F.html", "Also draw them on this page", store_file_name(request->page)},
                  {"--json", "", "Write JSON, with every port's figures", switch_to(request->json)}},
      .run = [request](const Invocation& /*unused*/) { return follow_runs(*request); }};
}

}  // namespace fabscope::cli
