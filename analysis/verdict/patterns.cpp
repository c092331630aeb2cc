#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "inquiry.hpp"
#include "wording.hpp"

// Each pattern in its own terms.
namespace fabscope::verdict {
namespace {

constexpr double starved_share = 0.2;       // of what like senders get
constexpr double weak_target_share = 0.75;  // of what other targets take in
constexpr double drift_share = 0.1;

std::string scope_words(const Domain& domain, const Series& series) {
  const std::string test = test_words(series.test, series.size_bytes);
  return domain.readings.rail ? fmt::format("rail {}, {}", *domain.readings.rail, test) : test;
}

// The flows that ran together: all of a round, or those to one target.
std::map<std::pair<std::uint32_t, Member>, Cells> flows_by_round(const Domain& domain, const Series& series,
                                                                 bool by_target) {
  std::map<std::pair<std::uint32_t, Member>, Cells> rounds;
  for (Cell cell = 0; cell < series.cells.size(); ++cell) {
    if (series.cells[cell].count > 0)
      rounds[{series.cells[cell].round, by_target ? domain.readings.pairs.dst[cell] : 0}].push_back(cell);
  }
  return rounds;
}

double total_gbps(const Series& series, const Cells& cells) {
  double total = 0;
  for (const Cell cell : cells) total += series.cells[cell].value;
  return total;
}

// Jain's index: 1 if all get the same, 1/n if one gets all.
double fairness_of(const Series& series, const Cells& cells) {
  double squares = 0;
  for (const Cell cell : cells) squares += std::pow(series.cells[cell].value, 2);
  return std::pow(total_gbps(series, cells), 2) / (cells.size() * squares);
}

std::string incast_summary(const Domain& domain, const Series& series) {
  Sample totals;
  Sample fairness;
  Sample senders;
  for (const auto& entry : flows_by_round(domain, series, true)) {
    totals.add(total_gbps(series, entry.second));
    fairness.add(fairness_of(series, entry.second));
    senders.add(entry.second.size());
  }
  return fmt::format(
      "Incast, {}: a target takes in {} from {:.0f} senders; fairness (Jain's index) is {:.2f}, at worst "
      "{:.2f}.",
      scope_words(domain, series), format_gbps(totals.median()), senders.median(), fairness.median(),
      fairness.distribution().min);
}

std::string throughput_summary(const Domain& domain, const Series& series, Pattern pattern) {
  Sample flows;
  double sum = 0;
  for (const Swept& swept : series.cells) {
    flows.add(swept.value);
    sum += swept.count > 0 ? swept.value : 0;
  }
  const Distribution values = flows.distribution();
  const double mean = sum / values.count;
  if (pattern == Pattern::ring) {
    return fmt::format("Ring, {}: the slowest hop, which sets a ring's pace, has {}; the mean is {}.",
                       scope_words(domain, series), format_gbps(values.min), format_gbps(mean));
  }
  const std::size_t flows_at_once = domain.readings.members.size() / 2;
  return fmt::format(
      "Bisection, {}: the effective bisection bandwidth is {} a flow, {} of the best flow's, and {} each way "
      "over {}.",
      scope_words(domain, series), format_gbps(mean), percent(mean / values.max),
      format_gbps(mean * flows_at_once), counted(flows_at_once, "flow"));
}

void summarize_soak(const Domain& domain, const Series& series, Inquiry& inquiry) {
  std::vector<float> medians;
  std::uint64_t most = 0;
  for (const Sample& stretch : series.passes) most = std::max(most, stretch.count());
  // A pass that the clock cut short holds other pairs than the rest.
  for (const Sample& stretch : series.passes) {
    if (stretch.count() * 3 > most) medians.push_back(stretch.median());
  }
  if (medians.size() < 2) return;
  const auto [least, greatest] = std::ranges::minmax(medians);
  const auto words = [&](double value) { return reading_words(series.test, value); };
  inquiry.analysis.pattern_summary.push_back(fmt::format(
      "Soak, {}: over {} stretches of time the median went from {} to {}, and stayed between {} and {}.",
      scope_words(domain, series), medians.size(), words(medians.front()), words(medians.back()),
      words(least), words(greatest)));
  const double change = medians.back() / medians.front() - 1;
  if (domain.context.software || (is_latency(series.test) ? change : -change) < drift_share) return;
  inquiry.notes.push_back(fmt::format("During the soak, {} got {} worse: check temperatures and throttling.",
                                      scope_words(domain, series), percent(std::abs(change))));
}

void summarize_background(const Domain& domain, const Series& series, Inquiry& inquiry) {
  Sample quiet;
  for (const Swept& swept : series.cells) quiet.add(swept.value);
  const Sample& loaded = series.beside_background;
  if (loaded.count() == 0 || quiet.count() == 0) return;
  inquiry.analysis.loaded_against_quiet.push_back({domain.readings.rail.value_or(0), series.test,
                                                   Load::background, loaded.count(), loaded.median(),
                                                   quiet.median()});
  inquiry.analysis.pattern_summary.push_back(fmt::format(
      "Beside {} traffic, {}: {} against {} quiet, a ratio of {:.2f}; the worst twentieth is above {}.",
      name_of(domain.context.info.settings.plan.background), scope_words(domain, series),
      reading_words(series.test, loaded.median()), reading_words(series.test, quiet.median()),
      loaded.median() / quiet.median(), reading_words(series.test, loaded.quantile(0.95))));
}

void add_incast_cause(const Domain& domain, Member member, Direction direction, double share,
                      std::string evidence, Inquiry& inquiry) {
  Cause cause =
      port_cause(domain.context, domain.readings.members[member], Symptom::slow, std::move(evidence));
  cause.finding.direction = direction;
  cause.level = -std::log(share);
  inquiry.causes.push_back(std::move(cause));
}

// Least squares on relative error, so that small messages count as much as large ones.
void fit_line(SizeCurve& curve) {
  std::array<double, 5> sums{};
  for (std::size_t index = 0; index < curve.medians.size(); ++index) {
    const double bytes = curve.sizes_bytes[index];
    const double time_us =
        is_latency(curve.test) ? curve.medians[index] : bytes * 8e-3 / curve.medians[index];
    const std::array terms{1.0, bytes, bytes * bytes, time_us, bytes * time_us};
    for (std::size_t term = 0; term < terms.size(); ++term) sums[term] += terms[term] / (time_us * time_us);
  }
  const double us_per_byte =
      (sums[0] * sums[4] - sums[1] * sums[3]) / (sums[0] * sums[2] - sums[1] * sums[1]);
  const double latency_us = (sums[3] - us_per_byte * sums[1]) / sums[0];
  if (!(us_per_byte > 0) || !(latency_us > 0)) return;
  curve.latency_us = latency_us;
  // Sizes that never leave the flat part of the curve say nothing about the peak.
  if (curve.sizes_bytes.back() * us_per_byte < latency_us / 2) return;
  curve.peak_gbps = 8e-3 / us_per_byte;
  curve.half_bandwidth_bytes = latency_us / us_per_byte;
}

// Messages overlap in a bandwidth test, so its curve has a knee that a line would round off. Where it has
// levelled out, read the peak and the half-way size from the curve itself.
void read_off_plateau(SizeCurve& curve) {
  const std::vector<double>& gbps = curve.medians;
  if (is_latency(curve.test) || gbps.back() > 1.05 * gbps[gbps.size() - 2]) return;
  curve.peak_gbps = std::ranges::max(gbps);
  const std::size_t above =
      std::ranges::find_if(gbps, [&](double value) { return value >= curve.peak_gbps / 2; }) - gbps.begin();
  if (above == 0) return;
  const double part = (curve.peak_gbps / 2 - gbps[above - 1]) / (gbps[above] - gbps[above - 1]);
  curve.half_bandwidth_bytes =
      curve.sizes_bytes[above - 1] + part * (curve.sizes_bytes[above] - curve.sizes_bytes[above - 1]);
}

std::string curve_summary(const SizeCurve& curve) {
  std::vector<std::string> parts;
  if (known(curve.latency_us))
    parts.push_back(format_microseconds(curve.latency_us) +
                    (is_latency(curve.test) ? " latency" : " a message"));
  if (known(curve.peak_gbps)) parts.push_back("a peak of " + format_gbps(curve.peak_gbps));
  if (known(curve.half_bandwidth_bytes))
    parts.push_back(fmt::format("half of it at {:.0f} bytes", curve.half_bandwidth_bytes));
  return fmt::format("Sizes, rail {}, {} from {} to {}: {}.", curve.rail, name_of(curve.test),
                     format_bytes(curve.sizes_bytes.front()), format_bytes(curve.sizes_bytes.back()),
                     parts.empty() ? "the readings fit no curve" : join(parts, ", "));
}

}  // namespace

void summarize_pattern(const Domain& domain, const Series& series, Inquiry& inquiry) {
  std::vector<std::string>& summary = inquiry.analysis.pattern_summary;
  const Pattern pattern = domain.context.info.settings.plan.pattern;
  const bool has_flows = !is_latency(series.test) &&
                         std::ranges::any_of(series.cells, [](const Swept& one) { return one.count > 0; });
  if (has_flows && pattern == Pattern::incast) summary.push_back(incast_summary(domain, series));
  if (has_flows && (pattern == Pattern::ring || pattern == Pattern::bisection))
    summary.push_back(throughput_summary(domain, series, pattern));
  summarize_soak(domain, series, inquiry);
  summarize_background(domain, series, inquiry);
  if (series.lost_messages == 0) return;
  summary.push_back(fmt::format(
      "Lost messages, {}: {}, {} of those sent.", scope_words(domain, series), series.lost_messages,
      percent(static_cast<double>(series.lost_messages) / (series.messages + series.lost_messages))));
}

// Senders share the target's link on purpose. What counts is that the link is full and that none starves.
// Senders behind one uplink share that too, so each is compared with those as far away.
void judge_incast(const Domain& domain, const Series& series, Inquiry& inquiry) {
  if (domain.context.software) return;
  std::map<Member, std::vector<float>> intake;
  std::map<Member, std::vector<float>> shares;
  for (const auto& [key, cells] : flows_by_round(domain, series, true)) {
    const double nominal_gbps = domain.context.nominal_gbps[domain.readings.members[key.second]];
    if (cells.size() >= 2)
      intake[key.second].push_back(total_gbps(series, cells) / (nominal_gbps > 0 ? nominal_gbps : 1));
    std::map<std::uint8_t, std::vector<float>> by_class;
    for (const Cell cell : cells) by_class[domain.layout.class_of[cell]].push_back(series.cells[cell].value);
    for (const Cell cell : cells) {
      const std::vector<float>& like = by_class[domain.layout.class_of[cell]];
      if (like.size() >= 3)
        shares[domain.readings.pairs.src[cell]].push_back(series.cells[cell].value / median_of(like));
    }
  }
  const std::string test = test_words(series.test, series.size_bytes);
  std::vector<float> bests;
  for (const auto& entry : intake) bests.push_back(std::ranges::max(entry.second));
  const double usual = median_of(bests);
  const double least = std::min(weak_target_share, 1 - 5 * spread_of(bests, usual) / usual);
  for (const auto& [member, totals] : intake) {
    const double share = std::ranges::max(totals) / usual;
    if (bests.size() < 3 || share >= least) continue;
    add_incast_cause(
        domain, member, Direction::rx, share,
        fmt::format("{}, incast: it takes in {} of what other targets do.", test, percent(share)), inquiry);
  }
  for (const auto& [member, own] : shares) {
    const double share = std::ranges::max(own);
    if (own.size() < 2 || share >= starved_share) continue;
    add_incast_cause(domain, member, Direction::tx, share,
                     fmt::format("{}, incast: in all of {} it got at most {} of what like senders did.", test,
                                 counted(own.size(), "round"), percent(share)),
                     inquiry);
  }
}

void fit_curves(Inquiry& inquiry) {
  std::map<std::pair<std::int32_t, Test>, SizeCurve> curves;
  for (const SeriesSummary& series : inquiry.analysis.series) {
    if (series.values.count == 0 || series.size_bytes == 0) continue;
    SizeCurve& curve =
        curves.try_emplace({series.rail, series.test}, SizeCurve{series.rail, series.test}).first->second;
    curve.sizes_bytes.push_back(series.size_bytes);
    curve.medians.push_back(series.values.median);
  }
  for (auto& entry : curves) {
    SizeCurve& curve = entry.second;
    if (curve.medians.size() < 2) continue;
    fit_line(curve);
    read_off_plateau(curve);
    inquiry.analysis.pattern_summary.push_back(curve_summary(curve));
    inquiry.analysis.curves.push_back(std::move(curve));
  }
}

}  // namespace fabscope::verdict
