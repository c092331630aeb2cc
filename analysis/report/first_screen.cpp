#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

std::string_view label_meaning(std::string_view label) {
  if (label == "modelled") return "figures come from a model, not from hardware";
  if (label == "imported") return "figures were measured by another tool";
  if (label == "loopback") return "one host stood in for several; no cable was tested";
  if (label == "bus bandwidth") return "nccl-tests' measure of a collective, not the rate of one flow";
  if (label == "TCP") return "sockets, not RDMA";
  return "RDMA emulated by the CPU, not by an adapter";
}

Html label_chips(const ReportInput& input) {
  std::set<std::string> labels;
  for (const ReportedRun& run : input.runs) {
    for (const std::string& label : labels_of(run.source->info())) labels.insert(label);
  }
  Html chips;
  for (const std::string& label : labels)
    chips += html("<p class=label><b>{}</b>: {}</p>", label, label_meaning(label));
  return chips;
}

Html verdict_sentence(const ReportInput& input) {
  const Assessment& assessment = input.analysis.assessment;
  Html sentence = assessment.verdict == Verdict::fail ? "A criterion is broken."
                                                      : "No fault was found in what was measured.";
  const std::size_t waived = count_waived(assessment);
  if (assessment.findings.size() > waived)
    sentence = html("{} to act on.", counted(assessment.findings.size() - waived, "finding"));
  else if (waived > 0 && assessment.verdict != Verdict::fail)
    sentence = Html();
  if (waived > 0) sentence += html(" {} waived.", counted(waived, "finding"));
  for (const ReportedRun& run : input.runs) {
    const RunEnd& end = run.source->end();
    if (end.state == RunState::complete) continue;
    sentence += html(" The run {} is {}{}.", run.file_name, name_of(end.state),
                     end.reason.empty() ? "" : ": " + end.reason);
  }
  if (assessment.verdict == Verdict::incomplete)
    sentence +=
        html(" This is not a pass: see the <a href=#criteria>criteria</a> and the <a href=#notes>notes</a>.");
  return sentence;
}

// "InfiniBand at 400 Gb/s", for the most common kind of port.
std::string typical_port(const RunInfo& run) {
  constexpr std::array layer_names{"", "InfiniBand", "RoCE", "iWARP", "TCP"};
  static_assert(layer_names.size() == enum_names(LinkLayer{}).size());
  std::map<std::pair<LinkLayer, std::string>, std::size_t> counts;
  for (const Endpoint& port : run.endpoints) {
    if (port.rail == no_rail || port.link_layer == LinkLayer::unknown) continue;
    ++counts[{port.link_layer, port.rate_gbps > 0 ? " at " + format_gbps(port.rate_gbps) : ""}];
  }
  if (counts.empty()) return "";
  const auto& kind =
      std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  return (counts.size() > 1 ? "mostly " : "") +
         (layer_names.at(static_cast<std::size_t>(kind.first)) + kind.second);
}

Html fact(std::string_view title, const Html& headline, const Html& detail) {
  return html("<div class=fact><h3>{}</h3><p class=big>{}</p><p>{}</p></div>\n", title, headline, detail);
}

Html fabric_fact(const ReportedRun& run) {
  const Coverage& coverage = run.summary.coverage;
  const std::string port = typical_port(run.source->info());
  return fact("Fabric", html("{} × {}", counted(coverage.hosts, "host"), counted(coverage.rails, "rail")),
              html("{} of {} ports measured<br>{}", coverage.endpoints_measured, coverage.endpoints, port));
}

Html coverage_fact(const Coverage& coverage) {
  // Rounded down, so that 100% means every pair.
  const std::uint64_t tenths =
      1000 * coverage.pairs_measured / std::max<std::uint64_t>(coverage.pairs_possible, 1);
  Html detail =
      html("{} of {} measured<br>{} failed, {} skipped, {} retested", coverage.pairs_measured,
           coverage.pairs_possible, coverage.pairs_failed, coverage.pairs_skipped, coverage.pairs_retested);
  if (coverage.switch_links > 0) {
    detail +=
        html("<br>{} of {} switch cables crossed", coverage.switch_links_covered, coverage.switch_links);
  }
  const bool sliver = tenths == 0 && coverage.pairs_measured > 0;
  return fact("Coverage", sliver ? "under 0.1% of pairs" : fmt::format("{:g}% of pairs", 0.1 * tenths),
              detail);
}

Html figure_fact(const ReportedRun& run, bool latency) {
  for (const Test test : run.source->tests()) {
    if (is_latency(test) != latency) continue;
    const std::uint32_t size_bytes = headline_size(run.summary, test);
    if (run.summary.series.empty()) break;
    const Memory memory = run.summary.series.front().memory;
    std::vector<double> medians;
    for (const SeriesSummary& series : run.summary.series) {
      if (series.test != test || series.size_bytes != size_bytes || series.memory != memory ||
          std::isnan(series.values.median))
        continue;
      medians.push_back(series.values.median);
    }
    if (medians.empty()) continue;
    std::ranges::sort(medians);
    const std::string lowest = figure_text(test, medians.front());
    const std::string highest = figure_text(test, medians.back());
    return fact(latency ? "Median latency" : "Median bandwidth",
                figure_text(test, medians[medians.size() / 2]),
                html("{}<br>{}", series_title(test, size_bytes, memory),
                     lowest == highest ? "" : fmt::format("rails from {} to {}", lowest, highest)));
  }
  return {};
}

Html suspects_list(const std::vector<Suspect>& suspects) {
  constexpr std::size_t most_listed = 100;
  if (suspects.empty()) return {};
  std::vector<std::string> lines;
  for (const Suspect& suspect : std::span(suspects).first(std::min(most_listed, suspects.size())))
    lines.push_back(describe(suspect));
  return html("<details id=suspects class=printed><summary>{}</summary>{}{}</details>",
              counted(suspects.size(), "suspect"), bullets(lines),
              hint(html("<code>fabscope analyze --format suspects</code> lists them all, for <code>sweep "
                        "--pairs</code>.")));
}

}  // namespace

Html verdict_banner(const ReportInput& input) {
  const std::string_view verdict = name_of(input.analysis.assessment.verdict);
  return html("<div class=\"banner {}\"><p id=verdict>{}</p><p class=sentence>{}</p><div>{}</div></div>",
              verdict, verdict, verdict_sentence(input), label_chips(input));
}

Html run_facts(const ReportInput& input) {
  const ReportedRun& first = input.runs.front();
  std::vector<std::string> hosts;
  for (const Endpoint& port : input.analysis.ports) hosts.push_back(port.host);
  constexpr std::size_t longest_hostlist = 300;
  std::string cluster = compress_hostlist(hosts);
  if (cluster.size() > longest_hostlist)
    cluster = fmt::format("{} to {}; see the inventory", hosts.front(), hosts.back());
  Html lines = html(
      "<p id=contract><b>Cluster</b> {} <b>Spec</b> {}</p>", cluster,
      input.spec_name.empty() ? "none; ports are held to their hardware and to each other" : input.spec_name);
  if (input.baseline) lines += baseline_summary(*input.baseline);
  return html("<div class=facts>{}{}{}{}</div><div class=measured>{}</div>", fabric_fact(first),
              coverage_fact(first.summary.coverage), figure_fact(first, true), figure_fact(first, false),
              lines);
}

Html criteria_section(const Assessment& assessment) {
  std::vector<std::vector<Html>> rows;
  std::vector<std::string> remedies;
  for (const Criterion& criterion : assessment.criteria) {
    const CriterionFigures figures = figures_of(criterion);
    const std::string_view result = name_of(criterion.result);
    rows.push_back({criterion.name, figures.limit, figures.measured,
                    html("<span class=\"result {}\">{}</span>", result, result)});
    if (!criterion.remedy.empty()) remedies.push_back(criterion.name + ": " + criterion.remedy);
  }
  return section("criteria", "Criteria",
                 html("{}{}{}", table({"Clause", ">Limit", ">Measured", "Result"}, rows), bullets(remedies),
                      suspects_list(assessment.suspects)));
}

Html notes_section(const ReportInput& input) {
  Html body = bullets(input.analysis.assessment.notes);
  body += for_each_run(input, [](const ReportedRun& run) { return bullets(run.summary.pattern_summary); });
  return section("notes", "Notes", body);
}

}  // namespace fabscope::report
