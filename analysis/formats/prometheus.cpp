// The series are bounded: a few for each port, and a fixed number for the findings.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/formats/formats.hpp"

namespace fabscope {
namespace {

constexpr std::size_t most_listed_findings = 100;

class Metrics {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // The first value of a series stands.
  void set(std::string_view name, std::string_view help, Labels labels, double value) {
    if (std::isnan(value)) return;
    std::vector<std::string> pairs;
    for (const auto& [label, text] : labels) {
      if (!text.empty()) pairs.push_back(fmt::format("{}=\"{}\"", label, escaped(text)));
    }
    Family& family = families_[std::string(name)];
    family.help = help;
    family.series.try_emplace(pairs.empty() ? "" : '{' + join(pairs, ",") + '}', value);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text += fmt::format("# HELP fabscope_{0} {1}\n# TYPE fabscope_{0} gauge\n", name, family.help);
      for (const auto& [labels, value] : family.series)
        text += fmt::format("fabscope_{}{} {:.10g}\n", name, labels, value);
    }
    return text;
  }

 private:
  struct Family {
    std::string help;
    std::map<std::string, double> series;
  };

  static std::string escaped(std::string_view text) {
    return join(split(join(split(printable(text), '\\'), "\\\\"), '"'), "\\\"");
  }

  std::map<std::string, Family> families_;
};

std::string device_label(const Endpoint& port) {
  return port.device.empty() ? "" : fmt::format("{}:{}", port.device, port.port);
}

void add_verdict(const Assessment& assessment, Metrics& metrics) {
  for (const std::string_view verdict : enum_names(Verdict{}))
    metrics.set("verdict", "1 for the verdict that holds.", {{"verdict", verdict}},
                verdict == name_of(assessment.verdict) ? 1 : 0);
  for (const Criterion& criterion : assessment.criteria) {
    metrics.set("criterion", "1 for each criterion, with its result.",
                {{"criterion", criterion.name}, {"result", name_of(criterion.result)}}, 1);
  }
  for (const std::string_view kind : enum_names(FindingKind{})) {
    const auto count = std::ranges::count_if(assessment.findings, [&](const Finding& finding) {
      return name_of(finding.kind) == kind && finding.waiver.empty();
    });
    metrics.set("findings", "Findings that are not waived.", {{"kind", kind}}, static_cast<double>(count));
  }
  for (const Finding& finding :
       std::span(assessment.findings).first(std::min(assessment.findings.size(), most_listed_findings))) {
    metrics.set("finding", fmt::format("1 for each of the worst {} findings.", most_listed_findings),
                {{"id", finding.id},
                 {"kind", name_of(finding.kind)},
                 {"symptom", name_of(finding.symptom)},
                 {"host", finding.hosts.size() == 1 ? finding.hosts.front() : ""},
                 {"summary", headline(finding)},
                 {"waived", finding.waiver.empty() ? "false" : "true"}},
                1);
  }
}

// One latency and one bandwidth for each memory, from the first run and test that have it.
void add_figures(const Analysis& analysis, Metrics& metrics) {
  constexpr double seconds_per_us = 1e-6;
  constexpr double bytes_per_gigabit = 1e9 / 8;
  std::map<std::pair<bool, bool>, std::pair<const RunSummary*, Test>> chosen;
  for (const RunSummary& run : analysis.runs) {
    for (const SeriesSummary& series : run.series) {
      const bool latency = is_latency(series.test);
      const std::pair source(&run, series.test);
      if (series.ports.empty() ||
          chosen.try_emplace({latency, on_gpu(series.memory)}, source).first->second != source)
        continue;
      const std::string figure = latency ? "latency_seconds" : "bandwidth_bytes_per_second";
      const double scale = latency ? seconds_per_us : bytes_per_gigabit;
      const std::string_view test = name_of(series.test);
      const std::string_view memory = name_of(series.memory);
      const std::string rail = std::to_string(series.rail);
      metrics.set("rail_" + figure, "The median pair of a rail.",
                  {{"rail", rail}, {"test", test}, {"memory", memory}}, scale * series.values.median);
      for (const PortFigure& own : series.ports) {
        const Endpoint& port = analysis.ports[run.port_of[own.endpoint]];
        metrics.set("port_" + figure, "What a port reaches with its best partners.",
                    {{"host", port.host},
                     {"device", device_label(port)},
                     {"rail", rail},
                     {"direction", latency ? "" : name_of(own.direction)},
                     {"test", test},
                     {"memory", memory}},
                    scale * own.value);
      }
    }
  }
}

}  // namespace

std::string prometheus_text(const Analysis& analysis, const RunInfo& first_run) {
  Metrics metrics;
  metrics.set("run_info", "1, with the labels of a run that is not of real hardware.",
              {{"labels", join(labels_of(first_run), ",")}}, 1);
  metrics.set("run_start_time_seconds", "When the run, or its last job, began.", {},
              seconds_since_1970(last_started_utc(first_run)));
  add_verdict(analysis.assessment, metrics);
  add_figures(analysis, metrics);
  for (EndpointId id = 0; id < analysis.ports.size(); ++id) {
    const Endpoint& port = analysis.ports[id];
    if (port.rail == no_rail) continue;
    metrics.set("port_proven", "1 if the port has met every criterion.",
                {{"host", port.host}, {"device", device_label(port)}},
                std::ranges::binary_search(analysis.proven_endpoints, id) ? 1 : 0);
  }
  return metrics.text();
}

}  // namespace fabscope
