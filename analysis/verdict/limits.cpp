#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "inquiry.hpp"
#include "rechecks.hpp"
#include "wording.hpp"

// The spec's absolute limits. Cells beyond one are failures of a kind, and get their causes the same way.
namespace fabscope::verdict {
namespace {

constexpr std::uint32_t max_latency_size_bytes = 1024;
constexpr std::uint32_t min_bandwidth_size_bytes = 32768;

struct Limit {
  std::string key;
  std::string figure;  // what is held to it
  double bound = 0;
  bool is_least = false;
  std::function<double(double value, double p99_us)> measure;
  std::function<std::string(double)> format;

  [[nodiscard]] bool broken_by(double value) const { return is_least ? value < bound : value > bound; }
};

std::vector<Limit> limits_for(const Spec& spec, const Series& series) {
  const auto plain = [](double value, double /*p99_us*/) { return value; };
  std::vector<Limit> limits;
  if (!is_latency(series.test)) {
    const bool large = series.size_bytes == 0 || series.size_bytes >= min_bandwidth_size_bytes;
    if (spec.bandwidth.min_gbps && large && !is_atomic(series.test)) {
      limits.push_back({"min_gbps", "bandwidth", *spec.bandwidth.min_gbps, true, plain, format_gbps});
    }
    return limits;
  }
  // A read or an atomic is timed over the whole round trip, so the limit on one way does not fit it.
  if (series.size_bytes > max_latency_size_bytes || !is_ping_pong(series.test)) return limits;
  if (spec.latency.max_us)
    limits.push_back({"max_us", "median", *spec.latency.max_us, false, plain, format_microseconds});
  if (spec.tail.max_p99_us) {
    limits.push_back({"max_p99_us", "99th percentile", *spec.tail.max_p99_us, false,
                      [](double /*value*/, double p99_us) { return p99_us; }, format_microseconds});
  }
  if (spec.tail.max_ratio_to_median) {
    limits.push_back({"max_ratio_to_median", "99th percentile", *spec.tail.max_ratio_to_median, false,
                      [](double value, double p99_us) { return p99_us / value; },
                      [](double ratio) { return fmt::format("{:.3g} times the median", ratio); }});
  }
  return limits;
}

// The best retest, else the sweep's reading. One that falls short counts only if no collision explains that.
double figure_of(const Field& field, const Limit& limit, Cell cell, bool swept_shows_best) {
  if (field.has_alone(cell)) {
    double best = no_value;
    for (const Measurement& row : field.series->retests.at(cell)) {
      const double value = limit.measure(row.value(), row.latency.p99_us);
      best = limit.is_least ? std::fmax(best, value) : std::fmin(best, value);
    }
    return best;
  }
  if (!field.has_swept(cell)) return no_value;
  const Swept& swept = field.series->cells[cell];
  const double value = limit.measure(swept.value, swept.p99_us);
  if (field.metric == Metric::latency || field.series->swept_alone || !limit.broken_by(value)) return value;
  const bool may_have_collided = field.swept[cell] > field.cut || field.level_of(cell).full_share < 0.9;
  const bool near = (*field.class_of)[cell] == 0 && field.swept[cell] <= field.cut;
  return (may_have_collided && !near) || (!swept_shows_best && field.retested > 0) ? no_value : value;
}

void judge_limit(const Domain& domain, const Field& speed, const Limit& limit, bool swept_shows_best,
                 Inquiry& inquiry) {
  std::vector<float> figures(speed.swept.size());
  std::vector<float> outcomes(figures.size(), no_value);
  Cells broken;
  std::size_t judged = 0;
  for (Cell cell = 0; cell < figures.size(); ++cell) {
    const double figure = figure_of(speed, limit, cell, swept_shows_best);
    figures[cell] = figure;
    if (!known(figure)) continue;
    ++judged;
    outcomes[cell] = limit.broken_by(figure) ? 1 : 0;
    if (limit.broken_by(figure)) broken.push_back(cell);
  }
  if (judged > 0) inquiry.checked_limits.insert(limit.key);
  if (broken.empty()) return;
  if (inquiry.suspects) recheck_cells(domain, speed, broken, *inquiry.suspects);
  Field field = make_pass_or_fail_field(domain, std::move(outcomes));
  const std::vector<Blame> blames =
      broken.size() * 2 > judged ? std::vector<Blame>{{{{.kind = FindingKind::fabric}}, broken, judged, 1}}
                                 : localize(domain, field).blames;
  for (const Blame& blame : blames) {
    std::vector<float> values;
    for (const Cell cell : blame.cells) {
      if (limit.broken_by(figures[cell])) values.push_back(figures[cell]);
    }
    const double seen = median_of(values);
    const Series& series = *speed.series;
    inquiry.causes.push_back(
        cause_of(domain, blame, limit.is_least ? Symptom::slow : Symptom::latency,
                 fmt::format("{}: the {} is {} in {}, where the spec's limit is {}.",
                             test_words(series.test, series.size_bytes), limit.figure, limit.format(seen),
                             pair_count_words(blame), limit.format(limit.bound))));
    inquiry.causes.back().level = std::abs(std::log(seen / limit.bound));
  }
}

// Sites write a host with or without its domain.
std::string short_host_name(const std::string& host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  return lower_case(is_address ? host : host.substr(0, host.find('.')));
}

void judge_port_counts(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  for (const std::vector<EndpointId>& ports : context.ports_of_host) {
    if (ports.empty() || ports.size() >= context.spec.ports_per_host.value_or(0)) continue;
    inquiry.causes.push_back(
        host_cause(context.endpoint(ports.front()).host, Symptom::config,
                   fmt::format("The run has {} of this host, and the spec expects {}.",
                               counted(ports.size(), "port"), *context.spec.ports_per_host),
                   "Look for the missing adapter with lspci and 'fabscope doctor', and check that --device "
                   "did not leave it out."));
    inquiry.causes.back().level = 0.5;
  }
}

}  // namespace

void judge_limits(const Domain& domain, const Field& field, bool swept_shows_best, Inquiry& inquiry) {
  for (const Limit& limit : limits_for(domain.context.spec, *field.series)) {
    judge_limit(domain, field, limit, swept_shows_best, inquiry);
  }
}

void judge_expected_hosts(Inquiry& inquiry) {
  const Context& context = inquiry.context;
  judge_port_counts(inquiry);
  if (context.spec.hosts.empty()) return;
  std::map<std::string, std::string> present;
  for (const Endpoint& port : context.info.endpoints) {
    if (port.rail != no_rail) present[short_host_name(port.host)] = port.host;
  }
  std::set<std::string> screened_out;
  for (const Finding& finding : context.options.screening.findings) {
    if (finding.kind != FindingKind::host) continue;
    for (const std::string& host : finding.subjects) screened_out.insert(short_host_name(host));
  }
  std::map<std::string, std::string> unexpected = present;
  for (const std::string& host : context.spec.hosts) {
    unexpected.erase(short_host_name(host));
    if (present.contains(short_host_name(host)) || screened_out.contains(short_host_name(host))) continue;
    inquiry.causes.push_back(
        host_cause(host, Symptom::dead, "The spec expects this host, and the run has no port of it.",
                   "Bring the host up, or find out why the job did not get it, and run again."));
  }
  std::vector<std::string> others;
  for (const auto& entry : unexpected) others.push_back(entry.second);
  if (!others.empty())
    inquiry.notes.push_back(fmt::format("The spec does not list {}.", compress_hostlist(others)));
}

}  // namespace fabscope::verdict
