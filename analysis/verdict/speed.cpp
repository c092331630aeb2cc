#include <fmt/core.h>

#include <algorithm>

#include "evidence.hpp"
#include "fabscope/core/units.hpp"
#include "inquiry.hpp"
#include "rechecks.hpp"
#include "wording.hpp"

// Judges one test's readings on one rail.
namespace fabscope::verdict {
namespace {

constexpr double least_port_effect = 0.04;
constexpr double least_offset_us = 0.1;

bool shows_best(const Domain& domain, const Series& series) {
  const PlanSettings& plan = domain.context.info.settings.plan;
  return series.swept_alone || is_latency(series.test) ||
         (plan.pattern == Pattern::all_pairs && plan.rails == RailMode::same);
}

// A port a little below its peers may already be below its share of the link.
void hold_ports_to_link_rate(const Domain& domain, Field& field) {
  const double least = least_share_of_link(domain.context, field.series->test, field.series->size_bytes);
  if (least <= 0 || field.noisy || scale_gbps(domain, 0) == 1 || field.reference < least) return;
  field.port_effect =
      std::min(field.port_effect, std::max(least_port_effect, std::log(field.reference / least)));
}

RailLevel level_of_rail(const Domain& domain, const Field& field) {
  const Series& series = *field.series;
  RailLevel level{.rail = domain.readings.rail.value_or(no_rail),
                  .test = series.test,
                  .size_bytes = series.size_bytes,
                  .noise = std::max(field.noise, field.repeat_noise),
                  .noisy = field.noisy,
                  .swept_shows_best = shows_best(domain, series),
                  .experiments = series.experiments};
  Sample scales;
  Sample alone;
  double sum = 0;
  for (Cell cell = 0; cell < field.swept.size(); cell += 1 + field.swept.size() / 100003) {
    if (!field.has_swept(cell)) continue;
    scales.add(scale_gbps(domain, cell));
    sum += series.cells[cell].value;
  }
  if (scales.count() == 0) return level;
  const double scale = field.metric == Metric::bandwidth ? scales.median() : 1;
  for (const auto& retest : series.retests) {
    if (field.has_alone(retest.first)) alone.add(field.alone_best[retest.first] - field.alone_shift);
  }
  level.nominal_gbps = scale == 1 ? 0 : scale;
  level.swept = field.reference * scale;
  level.alone = level.swept * std::exp(field.metric == Metric::bandwidth ? -alone.median() : alone.median());
  level.loaded_mean = sum / scales.count();
  return level;
}

// Pairs that are slow under load, like their peers.
void note_contention(const Domain& domain, const Field& field, const Localization& found, Inquiry& inquiry) {
  Sample loaded;
  Sample quiet;
  std::uint64_t slow = 0;
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (!field.has_swept(cell) || field.swept[cell] + field.alone_shift <= field.cut) continue;
    ++slow;
    if (!field.has_alone(cell)) continue;
    loaded.add(field.series->cells[cell].value);
    quiet.add(reading_at(domain, field, cell, field.alone_best[cell], true));
  }
  if (quiet.count() > 0) {
    inquiry.analysis.loaded_against_quiet.push_back({domain.readings.rail.value_or(0), field.series->test,
                                                     Load::concurrent, quiet.count(), loaded.median(),
                                                     quiet.median()});
  }
  const bool widespread = field.metric == Metric::bandwidth && slow * 25 > field.swept.size();
  if (widespread) inquiry.contended_pairs += slow;
  // A sample stands for all pairs that collide.
  for (const Cell cell : widespread ? Cells{} : found.unsettled) {
    inquiry.unsettled.push_back({domain.readings.src(cell), domain.readings.dst(cell)});
  }
}

void note_latency_offsets(const Domain& domain, const Field& field, const Localization& found,
                          Inquiry& inquiry) {
  if (field.metric != Metric::latency || field.noisy) return;
  std::vector<float> offsets_us;
  for (const float level : found.port_levels[0]) offsets_us.push_back(field.reference * std::expm1(level));
  for (const Blame& blame : found.blames) {
    for (const Member member : blame.culprit().members) offsets_us[member] = no_value;
  }
  std::vector<float> measured = offsets_us;
  std::erase_if(measured, [](float offset) { return !known(offset); });
  const double least_us = std::max({least_offset_us, 0.05 * field.reference, 4 * spread_of(measured, 0)});
  for (Member member = 0; member < offsets_us.size(); ++member) {
    if (!(offsets_us[member] >= least_us)) continue;
    inquiry.latency_offsets.push_back(
        fmt::format("{} (+{})", domain.context.endpoint(domain.readings.members[member]).name(),
                    format_microseconds(offsets_us[member])));
  }
}

bool has_judged_reading(const Domain& domain, const Series& series) {
  const std::vector<std::uint32_t>& host_of = domain.context.host_of;
  for (Cell cell = 0; cell < series.cells.size(); ++cell) {
    if (series.cells[cell].count > 0 &&
        host_of[domain.readings.src(cell)] != host_of[domain.readings.dst(cell)])
      return true;
  }
  return false;
}

}  // namespace

double least_share_of_link(const Context& context, Test test, std::uint32_t size_bytes) {
  const Settings& settings = context.info.settings;
  const bool fills_link = !is_latency(test) && !is_atomic(test) && size_bytes >= 32768 &&
                          settings.measure.send_depth >= 16 && settings.measure.connection != Connection::ud;
  if (!fills_link) return 0;
  // Both ways at once, acknowledgements and PCIe read requests take their share.
  return context.spec.bandwidth.min_fraction_of_link.value_or(0.9) * (settings.plan.bidirectional ? 0.9 : 1);
}

void judge_speed(const Domain& domain, const Series& series, Inquiry& inquiry) {
  if (domain.context.info.loopback || !has_judged_reading(domain, series)) return;
  if (domain.context.info.settings.plan.pattern == Pattern::incast && !is_latency(series.test)) {
    return judge_incast(domain, series, inquiry);
  }
  Field field = make_speed_field(domain, series);
  hold_ports_to_link_rate(domain, field);
  const Localization found = localize(domain, field);
  for (const Blame& blame : found.blames) {
    const Symptom symptom = is_latency(series.test) ? Symptom::latency : Symptom::slow;
    inquiry.causes.push_back(cause_of(domain, blame, symptom, speed_evidence(domain, field, blame)));
  }
  if (field.metric == Metric::bandwidth && domain.layout.levels() > 0)
    inquiry.checked_limits.insert("oversubscription");
  judge_limits(domain, field, shows_best(domain, series), inquiry);
  note_contention(domain, field, found, inquiry);
  note_latency_offsets(domain, field, found, inquiry);
  inquiry.rail_levels.push_back(level_of_rail(domain, field));
  const bool network_blamed = std::ranges::any_of(found.blames, [](const Blame& blame) {
    return blame.culprit().kind != FindingKind::port && blame.culprit().kind != FindingKind::pair;
  });
  // Without the pairs that cross the blamed part, the mean is no longer like other rails'.
  const bool many_failed = domain.readings.failures.size() * 20 > domain.readings.pairs.size();
  if ((network_blamed || many_failed) && field.metric == Metric::bandwidth)
    inquiry.rail_levels.back().loaded_mean = no_value;
  if (!inquiry.suspects) return;
  recheck_speed(domain, field, found, *inquiry.suspects);
  inquiry.rail_levels.back().near_pairs = near_pairs(domain, field);
}

}  // namespace fabscope::verdict
