#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "study.hpp"
#include "wording.hpp"

// Each pattern in its own terms.
namespace fabscope::verdict {
namespace {

// It failed for good, or was skipped because one of its ends had.
bool is_dead_flow(const Readings& readings, Cell cell) {
  const CellState& state = readings.states[cell];
  const auto found = readings.failures.find(cell);
  if (found == readings.failures.end()) return state.skipped && !state.ok;
  const Failure& failure = found->second;
  return (state.swept || state.skipped) && !failure.recovered && failure.outcome.status != Status::corrupt;
}

std::string throughput_summary(const Domain& domain, const Series& series, Pattern pattern) {
  Sample flows;
  double sum = 0;
  std::uint64_t dead = 0;
  for (Cell cell = 0; cell < series.cells.size(); ++cell) {
    const bool is_dead = is_dead_flow(domain.readings, cell);
    if (!is_dead && series.cells[cell].count == 0) continue;
    const float gbps = is_dead ? 0 : series.cells[cell].mean;
    flows.add(gbps);
    sum += gbps;
    dead += is_dead ? 1 : 0;
  }
  const Distribution values = flows.distribution();
  const double mean = sum / values.count;
  const std::string scope = scope_words(domain, series);
  if (dead == values.count) return fmt::format("No flow works any more, {}.", scope);
  if (pattern == Pattern::ring && dead > 0) {
    return fmt::format("Ring, {}: broken at {} of {}, so it carries nothing; the other hops average {}.",
                       scope, dead, counted(values.count, "hop"), format_gbps(sum / (values.count - dead)));
  }
  if (pattern == Pattern::ring) {
    return fmt::format("Ring, {}: the slowest hop, which sets a ring's pace, has {}; the mean is {}.", scope,
                       format_gbps(values.min), format_gbps(mean));
  }
  const std::size_t flows_at_once = domain.readings.members.size() / 2;
  return fmt::format(
      "Bisection, {}: the effective bisection bandwidth is {} a flow, {} of the best flow's, and {} each way "
      "over {}.{}",
      scope, format_gbps(mean), percent(mean / values.max), format_gbps(mean * flows_at_once),
      counted(flows_at_once, "flow"),
      dead > 0 ? fmt::format(" Dead pairs count as 0: {} of {}.", dead, values.count) : "");
}

std::string incast_summary(const Domain& domain, const Series& series) {
  Sample totals;
  Sample of_link;
  Sample fairness;
  Sample senders;
  for (const auto& [key, incast] : series.incasts) {
    const std::vector<float> rates = rates_of(incast);
    const double total = std::accumulate(rates.begin(), rates.end(), 0.0);
    totals.add(total);
    if (const double link = domain.context.rates[domain.readings.members[key.second]].gbps; link > 0)
      of_link.add(total / link);
    fairness.add(fairness_of(rates));
    senders.add(rates.size());
  }
  return fmt::format(
      "Incast, {}: a target takes in {} from {}{}; fairness (Jain's index) is {:.2f}, at worst "
      "{:.2f}.",
      scope_words(domain, series), format_gbps(totals.median()),
      counted(std::lround(senders.median()), "sender"),
      of_link.count() > 0 ? fmt::format(", {:.0f}% of what its link allows", 100 * of_link.median()) : "",
      fairness.median(), fairness.distribution().min);
}

void summarize_losses(const Domain& domain, const Series& series, Figures& figures) {
  Delivery all;
  for (const std::vector<Delivery>* deliveries : {&series.deliveries, &series.deliveries_at_other_sizes}) {
    for (const Delivery& one : *deliveries) all = {all.sent + one.sent, all.lost + one.lost};
  }
  if (all.lost == 0) return;
  figures.summary.pattern_summary.push_back(fmt::format(
      "Lost messages, {}: {:.0f}, {:.3g}% of those sent.",
      scope_words(domain, std::string(name_of(series.test))), all.lost, 100 * all.lost / all.sent));
}

void summarize_soak(const Domain& domain, const Series& series, Figures& figures) {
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
  figures.summary.pattern_summary.push_back(fmt::format(
      "Soak, {}: over {} stretches of time the median went from {} to {}, and stayed between {} and {}.",
      scope_words(domain, series), medians.size(), words(medians.front()), words(medians.back()),
      words(least), words(greatest)));
  const double change = medians.back() / medians.front() - 1;
  if (domain.context.software || (is_latency(series.test) ? change : -change) < threshold::soak_sag) return;
  figures.notes.push_back(fmt::format("During the soak, {} got {} worse: check temperatures and throttling.",
                                      scope_words(domain, series), percent(std::abs(change))));
}

void summarize_background(const Domain& domain, const Series& series, Figures& figures) {
  Sample quiet;
  for (const Swept& swept : series.cells) quiet.add(swept.mean);
  const Sample& loaded = series.beside_background;
  if (loaded.count() == 0 || quiet.count() == 0) return;
  figures.summary.loaded_against_quiet.push_back({domain.readings.rail.value_or(0), series.test,
                                                  Load::background, loaded.count(), loaded.median(),
                                                  quiet.median()});
  figures.summary.pattern_summary.push_back(fmt::format(
      "Beside {} traffic, {}: {} against {} quiet, a ratio of {:.2f}; the worst twentieth is above {}.",
      name_of(domain.context.info.settings.plan.background), scope_words(domain, series),
      reading_words(series.test, loaded.median()), reading_words(series.test, quiet.median()),
      loaded.median() / quiet.median(), reading_words(series.test, loaded.quantile(0.95))));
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
  // Sizes that stay on the flat part of the curve say nothing of the peak, and those beyond it nothing of the
  // rest.
  const bool flat = !(us_per_byte > 0) || curve.sizes_bytes.back() * us_per_byte < latency_us / 2;
  const bool steep = curve.sizes_bytes.front() * us_per_byte > 2 * latency_us;
  if (!flat) curve.peak_gbps = 8e-3 / us_per_byte;
  if (!steep) curve.latency_us = us_per_byte > 0 ? latency_us : sums[3] / sums[0];
  if (!flat && !steep) curve.half_bandwidth_bytes = latency_us / us_per_byte;
}

// Messages overlap in a bandwidth test, so its curve has a knee that a line would round off. Where it has
// levelled out, read the peak and the half-way size from the curve itself.
void read_off_plateau(SizeCurve& curve) {
  const std::vector<double>& gbps = curve.medians;
  // A range may end just above a power of two, where even a rising curve gains little.
  const std::size_t smaller =
      std::ranges::upper_bound(curve.sizes_bytes, curve.sizes_bytes.back() / 2) - curve.sizes_bytes.begin();
  if (is_latency(curve.test) || smaller == 0 || gbps.back() > 1.05 * gbps[smaller - 1]) return;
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
  return fmt::format("Sizes, rail {}, {}{} at {} to {}: {}.", curve.rail, name_of(curve.test),
                     memory_words(curve.memory), format_bytes(curve.sizes_bytes.front()),
                     format_bytes(curve.sizes_bytes.back()),
                     parts.empty() ? "the readings fit no curve" : join(parts, ", "));
}

}  // namespace

void summarize_pattern(const Domain& domain, const Series& series, Figures& figures) {
  std::vector<std::string>& summary = figures.summary.pattern_summary;
  const Pattern pattern = domain.context.info.settings.plan.pattern;
  const bool has_flows = !is_latency(series.test) &&
                         std::ranges::any_of(series.cells, [](const Swept& one) { return one.count > 0; });
  if (!series.incasts.empty()) summary.push_back(incast_summary(domain, series));
  if (has_flows && (pattern == Pattern::ring || pattern == Pattern::bisection))
    summary.push_back(throughput_summary(domain, series, pattern));
  summarize_losses(domain, series, figures);
  summarize_soak(domain, series, figures);
  summarize_background(domain, series, figures);
}

void fit_curves(Figures& figures) {
  std::map<std::tuple<Memory, std::int32_t, Test>, SizeCurve> curves;
  for (const SeriesSummary& series : figures.summary.series) {
    if (series.values.count == 0 || series.size_bytes == 0) continue;
    SizeCurve& curve =
        curves
            .try_emplace({series.memory, series.rail, series.test},
                         SizeCurve{.rail = series.rail, .test = series.test, .memory = series.memory})
            .first->second;
    curve.sizes_bytes.push_back(series.size_bytes);
    curve.medians.push_back(series.values.median);
  }
  for (auto& entry : curves) {
    SizeCurve& curve = entry.second;
    if (curve.medians.size() < 2) continue;
    // A line passes through any two readings.
    if (curve.medians.size() > 2) {
      fit_line(curve);
      read_off_plateau(curve);
      figures.summary.pattern_summary.push_back(curve_summary(curve));
    }
    figures.summary.curves.push_back(std::move(curve));
  }
}

}  // namespace fabscope::verdict
