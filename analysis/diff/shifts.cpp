#include "shifts.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

namespace fabscope::diff {
namespace {

constexpr double least_bandwidth_change = 0.05;
constexpr double least_latency_change = 0.10;
// Fewer pairs than this cannot outvote noise, and must all change by much more.
constexpr std::size_t pairs_for_a_vote = 16;
constexpr double few_pairs_factor = 2.5;
constexpr double vote_deviations = 4;

struct Reading {
  std::uint32_t size_bytes = 0;
  EndpointId src = 0;  // as the new run numbers them
  EndpointId dst = 0;
  float value = 0;

  [[nodiscard]] auto key() const { return std::tie(size_bytes, src, dst); }
};

struct Change {
  EndpointId src = 0;
  EndpointId dst = 0;
  float before = 0;
  float after = 0;
};

bool comparable(const Measurement& row, Memory memory) {
  return on_gpu(row.memory) == on_gpu(memory) && row.outcome.ok() && row.phase == Phase::sweep &&
         row.load != Load::background && row.value() > 0;
}

// Sorts, and keeps each pair's last reading.
void settle(std::vector<Reading>& readings) {
  std::ranges::reverse(readings);
  std::ranges::stable_sort(readings, {}, &Reading::key);
  const auto same_pair = [](const Reading& left, const Reading& right) { return left.key() == right.key(); };
  readings.erase(std::unique(readings.begin(), readings.end(), same_pair), readings.end());
}

template <class Value>
double median_over(const std::vector<Change>& changes, Value&& value) {
  std::vector<float> values;
  values.reserve(changes.size());
  for (const Change& change : changes) values.push_back(value(change));
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double median_ratio(const std::vector<Change>& changes) {
  return median_over(changes, [](const Change& change) { return change.after / change.before; });
}

// A sign test: collisions and noise move pairs both ways, a real shift moves most of them one way.
bool departs_from(const std::vector<Change>& changes, double usual_ratio, Test test) {
  const bool few = changes.size() < pairs_for_a_vote;
  const double least =
      (is_latency(test) ? least_latency_change : least_bandwidth_change) * (few ? few_pairs_factor : 1);
  const double departure = median_ratio(changes) / usual_ratio - 1;
  if (std::abs(departure) < least) return false;
  const auto count = static_cast<double>(changes.size());
  const auto votes = static_cast<double>(std::ranges::count_if(changes, [&](const Change& change) {
    return std::copysign(1, departure) * (change.after / change.before / usual_ratio - 1) > least / 2;
  }));
  return few ? votes == count : votes >= count / 2 + vote_deviations * std::sqrt(count) / 2;
}

Shift shift_of(Shift shift, const std::vector<Change>& changes) {
  shift.pairs = changes.size();
  shift.before = median_over(changes, [](const Change& change) { return change.before; });
  shift.after = median_over(changes, [](const Change& change) { return change.after; });
  shift.change = median_ratio(changes) - 1;
  shift.worse = (shift.change > 0) == is_latency(shift.test);
  return shift;
}

// An endpoint is listed only if it moved on its own account, and not with its rail.
void find_shifts(const Shift& series, const std::vector<Change>& changes, const RunInfo& run,
                 std::vector<Shift>& shifts) {
  const bool rail_shifted = departs_from(changes, 1, series.test);
  if (rail_shifted) shifts.push_back(shift_of(series, changes));
  const double usual_ratio = rail_shifted ? median_ratio(changes) : 1;
  std::map<EndpointId, std::array<std::vector<Change>, 2>> by_endpoint;  // sent, and received
  for (const Change& change : changes) {
    by_endpoint[change.src][0].push_back(change);
    // Both directions of a ping-pong are one reading.
    if (!is_latency(series.test)) by_endpoint[change.dst][1].push_back(change);
  }
  for (const auto& [id, sides] : by_endpoint) {
    for (std::size_t side = 0; side < sides.size(); ++side) {
      constexpr std::size_t least_partners = 3;  // with fewer, the change may be the partner's
      if (sides[side].size() < least_partners || !departs_from(sides[side], usual_ratio, series.test))
        continue;
      if (!departs_from(sides[side], 1, series.test)) continue;
      Shift shift = shift_of(series, sides[side]);
      shift.endpoint = run.endpoints[id].name();
      if (!is_latency(series.test)) shift.direction = side == 0 ? Direction::tx : Direction::rx;
      shifts.push_back(std::move(shift));
    }
  }
}

std::vector<Reading> new_readings(const RunSource& run, const RowFilter& filter, Memory memory) {
  std::vector<Reading> readings;
  run.scan(filter, [&](std::span<const Measurement> rows) {
    for (const Measurement& row : rows) {
      if (!comparable(row, memory)) continue;
      readings.push_back({row.size_bytes, row.src, row.dst, static_cast<float>(row.value())});
    }
  });
  settle(readings);
  return readings;
}

// `filter` names a rail of the new run, whose endpoints may have been on several.
std::vector<Reading> old_readings(const RunSource& run, const RowFilter& filter, Memory memory,
                                  const RunInfo& new_run, const std::vector<EndpointId>& new_of_old) {
  const auto on_rail = [&](EndpointId id) {
    return new_of_old[id] != no_endpoint && new_run.endpoints[new_of_old[id]].rail == filter.rail;
  };
  std::set<std::int32_t> old_rails;
  for (EndpointId id = 0; id < new_of_old.size(); ++id) {
    if (on_rail(id)) old_rails.insert(run.info().endpoints[id].rail);
  }
  std::vector<Reading> readings;
  for (const std::int32_t rail : old_rails) {
    run.scan({filter.test, rail}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (!comparable(row, memory) || !on_rail(row.src) || new_of_old[row.dst] == no_endpoint) continue;
        readings.push_back(
            {row.size_bytes, new_of_old[row.src], new_of_old[row.dst], static_cast<float>(row.value())});
      }
    });
  }
  settle(readings);
  return readings;
}

std::map<std::uint32_t, std::vector<Change>> changes_by_size(const std::vector<Reading>& before,
                                                             const std::vector<Reading>& after) {
  std::map<std::uint32_t, std::vector<Change>> changes;
  auto old = before.begin();
  for (const Reading& reading : after) {
    while (old != before.end() && old->key() < reading.key()) ++old;
    if (old == before.end() || old->key() != reading.key()) continue;
    changes[reading.size_bytes].push_back({reading.src, reading.dst, old->value, reading.value});
  }
  return changes;
}

}  // namespace

ComparedReadings compare_readings(const RunSource& old_run, const RunSource& new_run,
                                  const Matching& matching) {
  const RunInfo& run = new_run.info();
  std::set<std::int32_t> rails;
  for (const Endpoint& endpoint : run.endpoints) rails.insert(endpoint.rail);
  rails.erase(no_rail);

  ComparedReadings comparison;
  std::vector<std::pair<Test, Memory>> all_series;
  for (const Test test : new_run.tests()) {
    for (const Memory memory : run.settings.plan.memories)
      all_series.emplace_back(test, on_gpu(memory) ? gpu_memory_of(run) : memory);
  }
  for (const auto& [test, memory] : all_series) {
    for (const std::int32_t rail : rails) {
      const auto by_size =
          changes_by_size(old_readings(old_run, {test, rail}, memory, run, matching.new_of_old),
                          new_readings(new_run, {test, rail}, memory));
      for (const auto& [size_bytes, changes] : by_size) {
        comparison.common_readings += changes.size();
        find_shifts({.rail = rail, .test = test, .size_bytes = size_bytes, .memory = memory}, changes, run,
                    comparison.shifts);
      }
    }
  }
  std::ranges::stable_sort(comparison.shifts, {}, [](const Shift& shift) {
    return std::tuple(!shift.worse, !shift.endpoint.empty(), -std::abs(std::log1p(shift.change)));
  });
  return comparison;
}

}  // namespace fabscope::diff
