#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>

#include "analysis_options.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/formats/formats.hpp"
#include "fabscope/store/run_reader.hpp"

namespace fabscope::cli {
namespace {

enum class VerdictFormat : std::uint8_t { text, json, drain, good_hosts, suspects };
constexpr auto enum_names(VerdictFormat /*unused*/) {
  return std::array{"text", "json", "drain", "good-hosts", "suspects"};
}

struct AnalyzeRequest {
  std::vector<std::string> paths;
  AnalysisFlags flags;
  VerdictFormat format = VerdictFormat::text;
  bool json = false;
  std::string junit_path;
};

// A slip such as `--junit run.h5` must not cost a result file, or a spec.
void write_junit(const std::string& path, const Assessment& assessment) {
  char first = '<';
  if (std::ifstream existing(path); !path.starts_with("/dev/") && existing.get(first) && first != '<') {
    throw InputError(fmt::format("--junit: {} exists and is not XML; name another file", path));
  }
  std::ofstream file(path);
  file << junit_xml(assessment) << std::flush;
  if (!file) throw InputError(fmt::format("--junit: cannot write {}: {}", path, std::strerror(errno)));
}

std::string verdict_in(VerdictFormat format, const std::string& summaries, const Analysis& analysis) {
  if (format == VerdictFormat::text) return summaries + assessment_text(analysis.assessment);
  if (format == VerdictFormat::json) return assessment_json(analysis.assessment);
  if (format == VerdictFormat::suspects) return suspects_csv(analysis.assessment);
  return format == VerdictFormat::drain ? drain_commands(analysis) : good_hosts_text(analysis);
}

ExitStatus analyze_files(const AnalyzeRequest& request, const Invocation& invocation) {
  if (request.json && invocation.given.contains("format") && request.format != VerdictFormat::json) {
    throw InputError(
        fmt::format("--json and --format {} ask for different outputs", name_of(request.format)));
  }
  const AnalysisOptions options = load_analysis_options(request.flags, request.paths);
  const OpenRuns runs(request.paths, options);
  const Analysis analysis = analyze_runs(runs.named, options);
  std::string summaries;
  for (std::size_t index = 0; index < runs.named.size(); ++index) {
    if (runs.named.size() > 1) summaries += printable(runs.named[index].name) + ": ";
    summaries += summary_text(runs.named[index].source->info(), analysis.runs[index]);
  }
  if (invocation.given.contains("junit")) write_junit(request.junit_path, analysis.assessment);
  std::fputs(verdict_in(request.json ? VerdictFormat::json : request.format, summaries, analysis).c_str(),
             stdout);
  return exit_status_of(analysis.assessment.verdict);
}

}  // namespace

Command analyze_command() {
  const auto request = std::make_shared<AnalyzeRequest>();
  std::vector<Option> options{
      {"run", "RUN.h5", "Result files; several runs and surveys of one cluster get one verdict",
       [request](const std::string& path) { request->paths.push_back(path); }, true, true},
      {"--json", "", "The same as --format json", switch_to(request->json)},
      {"--format", "text|json|drain|good-hosts|suspects",
       "drain prints, and does not run, the scontrol lines for the hosts at fault; good-hosts prints the "
       "hostlist of the hosts whose every port is proven; suspects prints the unsettled pairs, for sweep "
       "--pairs (default: text)",
       choose_in(request->format)},
      {"--junit", "FILE", "Also write the verdict as JUnit XML, for CI systems",
       store_in(request->junit_path)}};
  add_analysis_options(options, request->flags);
  return {.name = "analyze",
          .summary = "Give the verdict on a run, and the list of what to repair",
          .options = std::move(options),
          .run = [request](const Invocation& invocation) { return analyze_files(*request, invocation); }};
}

}  // namespace fabscope::cli
