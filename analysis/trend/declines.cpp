// A decline lasts to the latest runs, and is beyond the noise. A port's is measured against its rail, which
// takes out what all ports share from one run to the next.
#include <algorithm>
#include <cmath>
#include <optional>

#include "fabscope/observations/statistics.hpp"
#include "fabscope/observations/thresholds.hpp"
#include "fabscope/trend/trend.hpp"

namespace fabscope {
namespace {

using namespace observed;

// The logarithm of a figure, so that more is better.
struct Point {
  std::size_t run = 0;
  float merit = 0;
};
using Points = std::vector<Point>;

Points merits_of(const std::vector<float>& values, const std::vector<float>* of_rail, Test test) {
  Points points;
  for (std::size_t run = 0; run < values.size(); ++run) {
    const float merit = std::log(values[run] / (of_rail != nullptr ? (*of_rail)[run] : 1));
    if (std::isfinite(merit)) points.push_back({run, is_latency(test) ? -merit : merit});
  }
  return points;
}

void add_steps(const Points& points, std::vector<float>& steps) {
  for (std::size_t at = 1; at < points.size(); ++at) steps.push_back(points[at].merit - points[at - 1].merit);
}

// The standard deviation of a reading, from the steps between runs. A steady decline adds nothing to it.
double noise_of(std::vector<float> steps) {
  constexpr double deviations_per_median_step = 1.048;
  const float usual = median_of(steps);
  for (float& step : steps) step = std::abs(step - usual);
  return deviations_per_median_step * median_of(steps);
}

template <class Value>
float median_in(std::span<const Point> points, Value value) {
  std::vector<float> values;
  for (const Point& point : points) values.push_back(value(point));
  return median_of(values);
}

// The latest readings against the best stretch of as many before them.
std::optional<Decline> decline_in(const Points& points, const std::vector<float>& values, double least_loss,
                                  Decline decline) {
  const std::size_t width = std::min<std::size_t>(threshold::trend_runs, points.size() / 2);
  const auto merit_of = [](std::span<const Point> some) {
    return median_in(some, [](const Point& point) { return point.merit; });
  };
  const std::span<const Point> latest = std::span(points).last(width);
  std::span<const Point> best = std::span(points).first(width);
  auto best_merit = merit_of(best);
  for (std::size_t at = 1; at + 2 * width <= points.size(); ++at) {
    const std::span<const Point> stretch = std::span(points).subspan(at, width);
    if (const auto merit = merit_of(stretch); merit > best_merit) best = stretch, best_merit = merit;
  }
  const float gap =
      std::ranges::min(best, {}, &Point::merit).merit - std::ranges::max(latest, {}, &Point::merit).merit;
  if (best_merit - merit_of(latest) < least_loss || gap < threshold::decline_gap_share * least_loss)
    return std::nullopt;
  decline.since_run = best.front().run;
  decline.before = median_in(best, [&](const Point& point) { return values[point.run]; });
  decline.now = values[latest.back().run];
  // A port has not declined because the rest of its rail got better.
  if (is_latency(decline.series.test) != (decline.now > decline.before)) return std::nullopt;
  const auto runs_between = latest.back().run - best[width / 2].run;
  decline.change_each_run = (decline.now / decline.before - 1) / static_cast<double>(runs_between);
  return decline;
}

// With the last figure that it had.
std::optional<Decline> death_of(const std::vector<TrendTrack>& ports, std::size_t track) {
  const TrendTrack& port = ports[track];
  if (!port.dead_since_run || port.values.empty()) return std::nullopt;
  const auto& [series, values] = *port.values.rbegin();
  const float last = *std::find_if(values.rbegin(), values.rend(), known);
  return Decline{false, track, series, *port.dead_since_run, last, no_value, no_value};
}

}  // namespace

void Trend::find_declines() {
  for (const bool of_rail : {true, false}) {
    const std::vector<TrendTrack>& tracks = of_rail ? rails : ports;
    std::vector<std::pair<Decline, Points>> courses;
    std::map<std::pair<std::size_t, TrendSeries>, std::vector<float>> steps;  // by rail
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      for (const auto& [series, values] : tracks[track].values) {
        TrendSeries undirected = series;
        undirected.direction = Direction::none;
        const auto& common = rails[tracks[track].rail].values;
        const bool against_rail = !of_rail && common.contains(undirected);
        Points points = merits_of(values, against_rail ? &common.at(undirected) : nullptr, series.test);
        if (points.size() < least_runs || tracks[track].dead_since_run) continue;
        add_steps(points, steps[{tracks[track].rail, series}]);
        courses.emplace_back(Decline{of_rail, track, series}, std::move(points));
      }
    }
    std::map<std::pair<std::size_t, TrendSeries>, double> noise;
    for (const auto& [key, own] : steps) noise[key] = noise_of(own);
    judged = judged || !courses.empty();
    for (const auto& [course, points] : courses) {
      const TrendTrack& track = tracks[course.track];
      const double least =
          (is_latency(course.series.test) ? threshold::latency_decline : threshold::bandwidth_decline) *
          (of_rail ? threshold::rail_decline_factor : 1);
      const double beyond_noise =
          noise.at({track.rail, course.series}) *
          (of_rail ? threshold::rail_decline_deviations : threshold::decline_deviations);
      if (const auto decline =
              decline_in(points, track.values.at(course.series), std::max(least, beyond_noise), course))
        declines.push_back(*decline);
    }
  }
  std::ranges::stable_sort(declines, {}, [](const Decline& one) {
    return std::pair(!one.of_rail, -std::abs(std::log(one.now / one.before)));
  });
  for (std::size_t track = ports.size(); track-- > 0;) {
    if (const auto death = death_of(ports, track)) declines.insert(declines.begin(), *death);
  }
}

}  // namespace fabscope
