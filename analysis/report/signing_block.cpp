#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/core/version.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

std::string what_was_measured(const ReportedRun& run) {
  const RunInfo& info = run.source->info();
  std::vector<std::string> tests;
  for (const Test test : run.source->tests()) tests.emplace_back(name_of(test));
  std::string words = tests.empty() ? "no measurements" : join(tests, ", ");
  const PlanSettings& plan = info.settings.plan;
  if (info.origin != Origin::imported && !tests.empty()) {
    words += fmt::format("; {}, {} rail{}{}{}, over {}", name_of(plan.pattern), name_of(plan.rails),
                         plan.bidirectional ? ", both ways at once" : "",
                         info.settings.measure.verify ? ", payloads checked" : "",
                         plan.soak_seconds > 0 ? ", for " + format_seconds(plan.soak_seconds) : "",
                         name_of(info.settings.measure.transport));
  }
  if (plan.measures_gpu())
    words += fmt::format("; from {}{} memory", plan.measures_host() ? "host and " : "",
                         name_of(gpu_memory_of(info)));
  if (const std::uint64_t old = run.summary.coverage.pairs_old; old > 0)
    words += fmt::format("; {} not measured again by the last job", counted(old, "pair"));
  return words;
}

Html stages_table(const ReportInput& input) {
  std::vector<std::vector<Html>> rows;
  for (const ReportedRun& run : input.runs) {
    const RunInfo& info = run.source->info();
    Html times = html("<span class=whole>{}</span>", info.started_utc);
    if (last_started_utc(info) != info.started_utc)
      times += html("<br><span class=whole>{} (last job)</span>", last_started_utc(info));
    rows.push_back({run.file_name, times, info.job_id, what_was_measured(run)});
  }
  return table({"Stage", "Began", "Job", "Measured"}, rows);
}

std::string versions_of(const ReportInput& input) {
  std::map<std::string, std::set<std::string>> versions{{"fabscope", {std::string(program_version())}}};
  for (const ReportedRun& run : input.runs) {
    for (const auto& [software, version] : run.source->info().versions) versions[software].insert(version);
  }
  for (const Endpoint& port : input.analysis.ports) {
    if (port.rail != no_rail && !port.firmware.empty()) versions["firmware"].insert(port.firmware);
  }
  std::vector<std::string> parts;
  for (const auto& [software, all] : versions)
    parts.push_back(software + ' ' + join({all.begin(), all.end()}, " and "));
  return join(parts, "; ");
}

// What one run left out and another covered is covered.
std::vector<std::string> covered_by_no_run(const ReportInput& input) {
  std::vector<std::string> left = input.runs.front().summary.coverage.not_covered;
  for (const ReportedRun& run : input.runs) {
    const std::vector<std::string>& its = run.summary.coverage.not_covered;
    std::erase_if(left, [&](const std::string& gap) { return std::ranges::find(its, gap) == its.end(); });
  }
  return left;
}

}  // namespace

Html signing_block(const ReportInput& input) {
  const std::vector<std::string> gaps = covered_by_no_run(input);
  Html sums;
  for (const FileChecksum& file : input.checksums.get())
    sums += html("{}  {}\n", file.sha256, file.file_name);
  Html lines;
  for (const char* party : {"For the buyer", "For the vendor"})
    lines += html("<div><b>{}</b><p>Name</p><p>Date</p><p>Signature</p></div>", party);
  return section(
      "signing", "Record",
      html("{}<p id=not-covered><b>Not covered</b>: {}</p><p id=versions><b>Versions</b>: {}</p>"
           "<p><b>SHA-256</b></p><pre id=checksums>{}</pre><div id=signatures>{}</div>",
           stages_table(input), gaps.empty() ? "nothing that fabscope can measure" : join(gaps, "; "),
           versions_of(input), sums, lines));
}

}  // namespace fabscope::report
