#include "soak_thinning.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <utility>

namespace fabscope {
namespace {

// Of the rows. Small, since these are no fair sample and must not move the soak's medians.
constexpr double trouble_share = 1.0 / 16;
// How much of that a quiet time saves up, for a fault that strikes many ports at once.
constexpr double saved_seconds = 120;
// Of the rows, so that an uneven pace alone starts no thinning.
constexpr double head_start_share = 0.01;
// A kill loses what is held.
constexpr double held_seconds = 2;
// As logarithms. The analysis takes no smaller shortfall for a collapse.
constexpr float poor_shortfall = 0.18F;
constexpr float median_step = 0.01F;
constexpr float stood_still_seconds = 1;
constexpr float failure_severity = 1e6F;

float level_of(const Measurement& row) {
  const auto level = static_cast<float>(std::log(row.value()));
  return is_latency(row.test) ? level : -level;
}

}  // namespace

SoakThinning::SoakThinning(const RunInfo& run, std::uint64_t most_rows, double end_seconds)
    : run_(run),
      rows_per_second_((1 - head_start_share) * most_rows / run.settings.plan.soak_seconds),
      end_seconds_(end_seconds),
      round_credit_(head_start_share * most_rows) {}

void SoakThinning::thin(RoundResult& result, double seconds) {
  const double earned = rows_per_second_ * (seconds - std::exchange(last_seconds_, seconds));
  past_first_pass_ =
      past_first_pass_ || std::ranges::count(result.events, EventKind::soak_pass, &Event::kind) > 0;
  const bool bounded = past_first_pass_ && seconds < end_seconds_;
  const auto rows = static_cast<double>(result.measurements.size());
  if (bounded) {
    const double saved =
        std::min(earned * trouble_share, rows_per_second_ * trouble_share * saved_seconds - trouble_credit_);
    trouble_credit_ += saved;
    round_credit_ += earned - saved;
  }
  // A long round comes in parts.
  if (std::exchange(last_round_, result.index) != result.index)
    keeps_round_ = !bounded || round_credit_ >= rows;
  if (bounded && keeps_round_) round_credit_ -= rows;
  if (!keeps_round_ && !std::exchange(thinning_, true)) {
    result.events.push_back(
        {.kind = EventKind::thinned,
         .round = result.index,
         .seconds = seconds,
         .detail = "the file keeps some whole rounds, and the failures and collapses between them"});
  }
  hold(result);
  result.measurements.clear();
  if (!thinning_ || !bounded) {
    result.measurements = release_all();
  } else if (seconds >= released_seconds_ + held_seconds) {
    // The latest round stays, as its poor readings may be the first of several.
    const auto latest =
        std::ranges::lower_bound(held_, result.index, {}, [](const Held& held) { return held.row.round; });
    result.measurements = release(latest - held_.begin());
  } else {
    return;
  }
  released_seconds_ = seconds;
}

std::size_t SoakThinning::series_of(const Measurement& row) {
  const Series series{row.test, row.size_bytes, row.load, row.memory};
  const std::size_t index = std::ranges::find(series_, series) - series_.begin();
  if (index == series_.size()) {
    series_.push_back(series);
    courses_.emplace_back(2 * run_.endpoints.size());
  }
  return index;
}

void SoakThinning::hold(const RoundResult& result) {
  const auto failed = [](const auto& part) { return !part.outcome.ok(); };
  const bool troubled =
      std::ranges::any_of(result.connections, failed) || std::ranges::any_of(result.measurements, failed);
  std::set<std::pair<std::int32_t, std::size_t>> witnessed;  // rails and series
  for (const Measurement& row : result.measurements) {
    Held held{row, keeps_round_};
    const std::size_t series = series_of(row);
    // An outage is a port's own only if the rest of its rail went on working.
    if (follow(held, series) && troubled && !held.kept && round_credit_ > 0 &&
        witnessed.emplace(run_.endpoints[row.src].rail, series).second) {
      held.kept = true;
      --round_credit_;
    }
    held_.push_back(held);
  }
}

bool SoakThinning::follow(Held& held, std::size_t series) {
  const Measurement& row = held.row;
  if (row.outcome.status == Status::unsupported) return false;
  if (!row.outcome.ok()) held.severity.fill(failure_severity);
  const float level = level_of(row);
  if (!row.outcome.ok() || !std::isfinite(level)) return false;
  const float longest_seconds = is_latency(row.test) ? row.latency.max_us * 1e-6F : row.transfer.seconds;
  bool sound = true;
  for (const int end : {0, 1}) {
    Course& course = courses_[series][2 * (end == 0 ? row.src : row.dst) + end];
    if (std::isnan(course.usual_level)) course.usual_level = level;
    const float shortfall = level - course.usual_level;
    course.usual_level += std::clamp(shortfall, -median_step, median_step);
    const bool poor = shortfall > poor_shortfall;
    if (poor) course.shortfall += shortfall, ++course.poor_readings;
    // Single ones are left to the whole rounds, which show how frequent they are. The sound reading after a
    // streak stays, or two streaks would join.
    if (course.poor_readings > 1) held.severity[end] = course.shortfall;
    if (row.transfer.lost_messages > 0 ||
        (longest_seconds >= stood_still_seconds && (poor || is_latency(row.test))))
      held.severity[end] = failure_severity / 2;
    held.previous[end] = course.last_poor;
    course.last_poor = first_held_ + std::ssize(held_);
    if (!poor) course = {course.usual_level};
    sound = sound && !poor;
  }
  return sound;
}

std::vector<Measurement> SoakThinning::release(std::size_t count) {
  // A streak is kept or dropped whole.
  for (auto held = held_.rbegin(); held != held_.rend(); ++held) {
    for (const int end : {0, 1}) {
      if (held->previous[end] < first_held_) continue;
      float& earlier = held_[held->previous[end] - first_held_].severity[end];
      earlier = std::max(earlier, held->severity[end]);
    }
  }
  std::vector<std::pair<float, std::size_t>> troubles;  // the worst first, then the earliest
  for (std::size_t index = 0; index < count; ++index) {
    const float severity = std::ranges::max(held_[index].severity);
    if (!held_[index].kept && severity > 0) troubles.emplace_back(-severity, index);
  }
  std::ranges::sort(troubles);
  troubles.resize(std::min(troubles.size(), static_cast<std::size_t>(trouble_credit_)));
  trouble_credit_ -= static_cast<double>(troubles.size());
  for (const auto& trouble : troubles) held_[trouble.second].kept = true;

  std::vector<Measurement> rows;
  for (const Held& held : std::span(held_).first(count)) {
    if (held.kept) rows.push_back(held.row);
  }
  held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(count));
  first_held_ += static_cast<std::int64_t>(count);
  return rows;
}

}  // namespace fabscope
