#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "analysis_options.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/report/report.hpp"
#include "fabscope/store/run_reader.hpp"

namespace fabscope::cli {
namespace {

struct ReportRequest {
  std::vector<std::string> paths;
  std::string output;
  std::string baseline;
  AnalysisFlags flags;
};

// A slip such as `-o run.h5` must not cost a result file, or a spec.
void check_page_path(const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty() || fs::is_directory(path))
    throw InputError(fmt::format("-o: '{}' is not a file's name", path));
  if (char first = '<'; fs::is_regular_file(path) && std::ifstream(path).get(first) && first != '<') {
    throw InputError(fmt::format("-o: '{}' exists and is not HTML; name another file", path));
  }
  if (access((fs::exists(path) ? fs::path(path) : fs::absolute(path).parent_path()).c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write '{}': {}", path, std::strerror(errno)));
  }
}

// By rename, so that a full disk leaves the earlier report, and never half of one. A pipe, a device or a link
// is written through.
void write_page(const std::string& path, const std::string& page) {
  namespace fs = std::filesystem;
  const bool in_place = fs::is_symlink(path) || (fs::exists(path) && !fs::is_regular_file(path));
  const std::string scratch = in_place ? path : fmt::format("{}.tmp-{}", path, getpid());
  std::ofstream file(scratch, std::ios::binary);
  file << page;
  if (file.is_open()) file.close();
  if (file && (in_place || std::rename(scratch.c_str(), path.c_str()) == 0)) return;
  const std::string cause = std::strerror(errno);
  if (!in_place) unlink(scratch.c_str());
  throw InputError(fmt::format("cannot write '{}': {}", path, cause));
}

std::string file_name_of(const std::string& path) { return std::filesystem::path(path).filename(); }

Baseline compare_with(const ReportRequest& request, const ReportInput& input,
                      const AnalysisOptions& current) {
  const std::string& path = request.baseline;
  const std::unique_ptr<RunSource> old_run = open_measured_run(path);
  // The hosts left out of this job, and its host checks, say nothing about the earlier one.
  AnalysisFlags flags = request.flags;
  flags.excluded = flags.doctor = "";
  AnalysisOptions options = load_analysis_options_of_each(flags, {path, request.paths.front()}).front();
  if (current.spec) options.spec = current.spec;  // a looser spec repairs nothing
  const RunSource& run = *input.runs.front().source;
  return {file_name_of(path), diff_runs(*old_run, analyze_run(*old_run, options), run,
                                        input.runs.size() == 1 ? input.analysis : analyze_run(run, current))};
}

ExitStatus write_report(const ReportRequest& request, const Invocation& invocation) {
  check_page_path(request.output);
  AnalysisOptions options = load_analysis_options(request.flags, request.paths);
  options.lists_switches = true;
  const OpenRuns runs(request.paths, options);
  ReportInput input{.analysis = analyze_runs(runs.named, options), .command_line = invocation.command_line};
  for (std::size_t index = 0; index < runs.named.size(); ++index)
    input.runs.push_back(
        {file_name_of(runs.named[index].name), runs.named[index].source, input.analysis.runs[index]});
  if (invocation.given.contains("baseline")) input.baseline = compare_with(request, input, options);
  write_page(request.output, report_html(input));
  fmt::print(stderr, "Wrote {}: {}, {}\n", printable(request.output),
             name_of(input.analysis.assessment.verdict),
             counted(input.analysis.assessment.findings.size(), "finding"));
  return exit_status_of(input.analysis.assessment.verdict);
}

}  // namespace

Command report_command() {
  const auto request = std::make_shared<ReportRequest>();
  std::vector<Option> options{
      {"run", "RUN.h5",
       "Result files; several runs of one cluster get one verdict, and the maps are the first's",
       [request](const std::string& path) { request->paths.push_back(path); }, true, true},
      {"-o,--output", "F.html",
       "The page to write; an earlier page is replaced. The exit status is the verdict's",
       store_in(request->output), true},
      {"--baseline", "OLD.h5", "An earlier run: show what was repaired since, and what got worse",
       store_in(request->baseline)}};
  add_analysis_options(options, request->flags);
  return {.name = "report",
          .summary = "Write one self-contained HTML page to hand to a vendor",
          .options = std::move(options),
          .run = [request](const Invocation& invocation) { return write_report(*request, invocation); }};
}

}  // namespace fabscope::cli
