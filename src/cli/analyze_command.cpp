#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/formats/formats.hpp"
#include "output_files.hpp"

namespace fabscope::cli {
namespace {

enum class VerdictFormat : std::uint8_t { text, json, drain, good_hosts, suspects, resume, csv, prometheus };
constexpr auto enum_names(VerdictFormat /*unused*/) {
  return std::array{"text", "json", "drain", "good-hosts", "suspects", "resume", "csv", "prometheus"};
}

struct AnalyzeRequest {
  VerdictRequest verdict;
  VerdictFormat format = VerdictFormat::text;
  bool json = false;
  std::string junit_path;
  std::string save_folder;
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

std::string verdict_text(const JudgedSet& judged) {
  const std::vector<NamedRun>& runs = judged.runs.named;
  std::string text;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (runs.size() > 1) text += printable(runs[index].name) + ": ";
    text += summary_text(runs[index].source->info(), judged.analysis.runs[index]);
  }
  text += assessment_text(judged.analysis.assessment);
  if (judged.changes)
    text += fmt::format("\nSince {}:\n{}", printable(judged.compared_with()->files.name),
                        diff_text(*judged.changes));
  return text;
}

std::string verdict_in(VerdictFormat format, const JudgedSet& judged) {
  const Analysis& analysis = judged.analysis;
  switch (format) {
    case VerdictFormat::text:
      break;
    case VerdictFormat::json:
      return judged.changes ? assessment_json(analysis.assessment, *judged.changes)
                            : assessment_json(analysis.assessment);
    case VerdictFormat::drain:
      return drain_commands(analysis);
    case VerdictFormat::good_hosts:
      return good_hosts_text(analysis);
    case VerdictFormat::suspects:
      return suspects_csv(analysis.assessment);
    case VerdictFormat::resume:
      return resume_commands(judged.hosts_to_resume());
    case VerdictFormat::csv:
      return work_order_csv(analysis);
    case VerdictFormat::prometheus:
      return prometheus_text(analysis, judged.runs.named.front().source->info());
  }
  return verdict_text(judged);
}

// verdict.json comes last, since it marks a job as finished.
void save_outputs(const std::filesystem::path& folder, const JudgedSet& judged,
                  const Invocation& invocation) {
  write_whole(folder / "report.html", report_page(judged, invocation));
  for (const auto& [name, format] : {std::pair("verdict.txt", VerdictFormat::text),
                                     {"drain.txt", VerdictFormat::drain},
                                     {"resume.txt", VerdictFormat::resume},
                                     {"good-hosts.txt", VerdictFormat::good_hosts},
                                     {"work-order.csv", VerdictFormat::csv},
                                     {"metrics.prom", VerdictFormat::prometheus},
                                     {"verdict.json", VerdictFormat::json}})
    write_whole(folder / name, verdict_in(format, judged));
}

ExitStatus analyze_files(AnalyzeRequest request, const Invocation& invocation) {
  if (request.json && invocation.given.contains("format") && request.format != VerdictFormat::json) {
    throw InputError(
        fmt::format("--json and --format {} ask for different outputs", name_of(request.format)));
  }
  const bool saves = !request.save_folder.empty();
  if (saves) std::filesystem::create_directories(request.save_folder);
  request.verdict.lists_switches = saves;
  const JudgedSet judged(request.verdict);
  judged.record_waivers();
  if (request.format == VerdictFormat::resume && !judged.changes && request.verdict.hosts.empty())
    throw InputError("--format resume needs --baseline, the run that drained the hosts, or --hosts");
  if (saves) save_outputs(request.save_folder, judged, invocation);
  if (invocation.given.contains("junit")) write_junit(request.junit_path, judged.analysis.assessment);
  std::fputs(verdict_in(request.json ? VerdictFormat::json : request.format, judged).c_str(), stdout);
  return exit_status_of(judged.analysis.assessment.verdict);
}

}  // namespace

Command analyze_command() {
  const auto request = std::make_shared<AnalyzeRequest>();
  std::vector<Option> options{
      result_files_option(request->verdict),
      {"--json", "", "The same as --format json", switch_to(request->json)},
      {"--format", "text|json|csv|prometheus|drain|resume|good-hosts|suspects",
       "text (the default) or json; csv, a work order; prometheus; drain and resume, scontrol lines that it "
       "does not run; good-hosts, the hostlist of those whose every port is proven; suspects, the unsettled "
       "pairs for sweep --pairs",
       choose_in(request->format)},
      {"--save", "FOLDER", "Also write the report and the other formats there, as the jobs do",
       store_file_name(request->save_folder)},
      {"--junit", "FILE", "Also write the verdict as JUnit XML, for CI systems",
       store_in(request->junit_path)}};
  add_verdict_options(options, request->verdict);
  return {.name = "analyze",
          .summary = "Give the verdict on a run, and the list of what to repair",
          .options = std::move(options),
          .run = [request](const Invocation& invocation) { return analyze_files(*request, invocation); }};
}

}  // namespace fabscope::cli
