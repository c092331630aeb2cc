// Follows ports and rails from run to run.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/diff/matching.hpp"
#include "fabscope/observations/statistics.hpp"
#include "fabscope/trend/trend.hpp"

namespace fabscope {
namespace {

constexpr std::size_t no_track = SIZE_MAX;

// A rail's number is its run's own, so it is the rail that most of its ports were on.
std::map<std::int32_t, std::size_t> follow_rails(const RunInfo& run, const std::vector<std::size_t>& track_of,
                                                 const std::vector<TrendTrack>& ports,
                                                 std::vector<TrendTrack>& rails) {
  std::map<std::int32_t, std::map<std::size_t, std::size_t>> votes;
  for (EndpointId id = 0; id < track_of.size(); ++id) {
    if (run.endpoints[id].rail == no_rail) continue;
    std::map<std::size_t, std::size_t>& own = votes[run.endpoints[id].rail];
    if (track_of[id] != no_track) ++own[ports[track_of[id]].rail];
  }
  std::map<std::int32_t, std::size_t> followed;
  for (const auto& [rail, own] : votes) {
    followed[rail] =
        own.empty() ? rails.size()
                    : std::ranges::max_element(own, {}, [](const auto& vote) { return vote.second; })->first;
    if (own.empty()) rails.push_back({.rail = rails.size()});
    rails[followed[rail]].name = fmt::format("rail {}", rail);
  }
  return followed;
}

}  // namespace

std::vector<std::size_t> Trend::follow(const std::string& name, const RunInfo& run) {
  const diff::Matching matching = diff::match_endpoints(roster_, run);
  if (!runs.empty() && matching.changes.matched == 0)
    throw InputError(
        fmt::format("{} has no port in common with the earlier runs, by GUID or by name", printable(name)));
  std::vector<std::size_t> track_of(run.endpoints.size(), no_track);
  for (std::size_t track = 0; track < ports.size(); ++track) {
    if (matching.new_of_old[track] != no_endpoint) track_of[matching.new_of_old[track]] = track;
  }
  const std::map<std::int32_t, std::size_t> rail_of = follow_rails(run, track_of, ports, rails);
  std::set<std::string> names;
  for (EndpointId id = 0; id < track_of.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail == no_rail) continue;
    if (track_of[id] == no_track) {
      track_of[id] = ports.size();
      ports.push_back({port.name()});
      roster_.endpoints.push_back(port);
    }
    TrendTrack& track = ports[track_of[id]];
    Endpoint& known = roster_.endpoints[track_of[id]];
    if (track.name != port.name()) track.history.push_back(fmt::format("was {} before {}", track.name, name));
    if (known.guid != port.guid && known.guid != 0 && port.guid != 0)
      track.history.push_back("has another adapter since " + name);
    known = {.host = port.host,
             .device = port.device,
             .port = port.port,
             .guid = port.guid != 0 ? port.guid : known.guid,
             .rail = port.rail};
    track.name = port.name();
    track.rail = rail_of.at(port.rail);
    names.insert(track.name);
  }
  // A spare whose name another adapter has taken is known again only by its GUID.
  for (std::size_t track = 0; track < matching.new_of_old.size(); ++track) {
    if (matching.new_of_old[track] == no_endpoint && names.contains(roster_.endpoints[track].name()))
      roster_.endpoints[track].host.clear();
  }
  return track_of;
}

void Trend::add(const std::string& name, const RunInfo& run, const Analysis& analysis) {
  const std::vector<std::size_t> track_of = follow(name, run);
  runs.push_back({name, last_started_utc(run), labels_of(run), analysis.assessment.verdict});
  const auto enter = [&](TrendTrack& track, const TrendSeries& series, float value) {
    track.values[series].resize(runs.size(), no_value);
    track.values[series].back() = value;
  };
  for (std::size_t index = 0; index < analysis.scopes.size(); ++index) {
    if (analysis.assessment.findings[index].symptom != Symptom::dead) continue;
    for (const EndpointId id : analysis.scopes[index].endpoints) {
      if (id < track_of.size() && track_of[id] != no_track && !ports[track_of[id]].dead_since_run)
        ports[track_of[id]].dead_since_run = runs.size() - 1;
    }
  }
  std::map<std::pair<std::size_t, TrendSeries>, std::vector<float>> of_rails;
  for (const SeriesSummary& summary : analysis.runs.front().series) {
    TrendSeries series{summary.test, summary.size_bytes, summary.memory,
                       run.settings.plan.bidirectional && !is_latency(summary.test)};
    for (const PortFigure& figure : summary.ports) {
      TrendTrack& port = ports[track_of[figure.endpoint]];
      port.dead_since_run.reset();
      series.direction = Direction::none;
      of_rails[{port.rail, series}].push_back(figure.value);
      series.direction = figure.direction;
      enter(port, series, figure.value);
    }
  }
  for (auto& [key, values] : of_rails) enter(rails[key.first], key.second, observed::median_of(values));
  for (std::vector<TrendTrack>* tracks : {&ports, &rails}) {
    for (TrendTrack& track : *tracks) {
      for (auto& entry : track.values) entry.second.resize(runs.size(), no_value);
    }
  }
}

}  // namespace fabscope
