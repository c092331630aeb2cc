#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/observations/statistics.hpp"
#include "fabscope/verdict/analysis.hpp"
#include "wording.hpp"

namespace fabscope {
namespace {

using observed::known;

std::string method_words(const Settings& settings) {
  const PlanSettings& plan = settings.plan;
  std::string text = fmt::format("{} over {}", name_of(plan.pattern), name_of(settings.measure.transport));
  if (settings.measure.connection != QpType::rc)
    text += fmt::format(", connection {}", name_of(settings.measure.connection));
  if (plan.queue_pairs > 1) text += ", " + counted(plan.queue_pairs, "queue pair");
  if (plan.bidirectional) text += ", both ways at once (figures are for each way)";
  return text;
}

std::string coverage_lines(const RunInfo& run, const Coverage& coverage) {
  const std::vector<std::string> labels = labels_of(run);
  if (coverage.pairs_possible == 0 && run.settings.plan.tests.empty()) {
    return fmt::format("A survey of {} on {}, without traffic{}\n", counted(coverage.endpoints, "port"),
                       counted(coverage.hosts, "host"),
                       labels.empty() ? "" : " [" + join(labels, ", ") + "]");
  }
  std::string text = fmt::format("{}, {}, {}", counted(coverage.hosts, "host"),
                                 counted(coverage.rails, "rail"), counted(coverage.endpoints, "endpoint"));
  if (run.origin != Origin::imported) text += "; " + method_words(run.settings);
  if (!labels.empty()) text += fmt::format(" [{}]", join(labels, ", "));
  text += fmt::format("\nPairs: {} of {} measured, {} failed, {} skipped, {} retested\n",
                      coverage.pairs_measured, coverage.pairs_possible, coverage.pairs_failed,
                      coverage.pairs_skipped, coverage.pairs_retested);
  std::map<std::string, std::vector<std::string>> excluded;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail == no_rail) excluded[port.excluded_because].push_back(port.name());
  }
  for (const auto& [reason, names] : excluded)
    text += printable(fmt::format("Excluded ({}): {}", reason, verdict::some_of(names, 4))) + '\n';
  return text;
}

// "cuda, dma_buf"
std::string gpu_words(const RunInfo& run, Memory memory) {
  std::set<Registration> used;
  for (const Endpoint& port : run.endpoints) used.insert(port.gpu.registration);
  used.erase(Registration::none);
  std::string text(name_of(memory));
  for (const Registration registration : used) text.append(", ").append(name_of(registration));
  return text;
}

std::string series_line(const SeriesSummary& series) {
  const auto words = [&](double value) {
    return known(value) ? verdict::reading_words(series.test, value) : "-";
  };
  std::vector<std::string> more;
  if (known(series.p99_us)) more.push_back("p99 " + format_microseconds(series.p99_us));
  if (known(series.p999_us)) more.push_back("p99.9 " + format_microseconds(series.p999_us));
  if (const double rate = series.messages_per_second; known(rate))
    more.push_back(rate < 1e5 ? fmt::format("{:.0f} msg/s", rate) : fmt::format("{:.3g} Mmsg/s", rate / 1e6));
  if (known(series.allowed_gbps)) more.push_back(format_gbps(series.allowed_gbps) + " allowed");
  if (series.failed > 0) more.push_back(fmt::format("{} failed", series.failed));
  return fmt::format("{:>4}  {:<10} {:>8} {:>11} {:>11} {:>11}{}{}\n", series.rail, name_of(series.test),
                     series.size_bytes > 0 ? format_bytes(series.size_bytes) : "-", words(series.values.min),
                     words(series.values.median), words(series.values.max), more.empty() ? "" : "  ",
                     join(more, ", "));
}

std::string worst_line(const RunInfo& run, const SeriesSummary& series) {
  std::vector<std::string> pairs;
  for (const PairReading& reading : series.worst) {
    pairs.push_back(fmt::format("{} > {} {}", run.endpoints[reading.src].name(),
                                run.endpoints[reading.dst].name(),
                                verdict::reading_words(series.test, reading.value)));
  }
  return pairs.empty() ? "" : fmt::format("        worst: {}\n", printable(join(pairs, ", ")));
}

}  // namespace

std::string summary_text(const RunInfo& run, const RunSummary& summary) {
  std::string text = coverage_lines(run, summary.coverage);
  std::optional<Memory> memory;
  for (const SeriesSummary& series : summary.series) {
    if (std::exchange(memory, series.memory) != series.memory) {
      if (on_gpu(series.memory))
        text += fmt::format("\nFrom GPU memory ({}):", gpu_words(run, series.memory));
      text += fmt::format("\nRail  {:<10} {:>8} {:>11} {:>11} {:>11}\n", "Test", "Size", "Least", "Median",
                          "Most");
    }
    text += series_line(series) + worst_line(run, series);
  }
  if (!summary.pattern_summary.empty()) text += '\n';
  for (const std::string& line : summary.pattern_summary) text += printable(line) + '\n';
  return text + '\n';
}

}  // namespace fabscope
