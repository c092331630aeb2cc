#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/trend/trend.hpp"

namespace fabscope {
namespace {

using Json = nlohmann::ordered_json;

Json series_json(const TrendSeries& series) {
  return {{"test", name_of(series.test)},
          {"bytes", series.size_bytes},
          {"memory", name_of(series.memory)},
          {"bidirectional", series.bidirectional},
          {"direction", series.direction == Direction::none ? Json() : Json(name_of(series.direction))},
          {"unit", is_latency(series.test) ? "us" : "Gb/s"}};
}

Json tracks_json(const std::vector<TrendTrack>& tracks) {
  Json list = Json::array();
  for (const TrendTrack& track : tracks) {
    Json& item =
        list.emplace_back(Json{{"name", track.name}, {"history", track.history}, {"series", Json::array()}});
    for (const auto& [series, values] : track.values)
      item["series"].emplace_back(series_json(series))["values"] = values;
  }
  return list;
}

}  // namespace

std::string describe(const TrendSeries& series) {
  return fmt::format(
      "{}{}{}{}{}", name_of(series.test),
      series.size_bytes == 0 ? "" : " at " + format_bytes(series.size_bytes), memory_words(series.memory),
      series.bidirectional ? ", both ways" : "",
      series.direction == Direction::none ? "" : fmt::format(" ({})", name_of(series.direction)));
}

std::string describe(const Trend& trend, const Decline& decline) {
  const auto figure = is_latency(decline.series.test) ? format_microseconds : format_gbps;
  const TrendTrack& track = trend.track_of(decline);
  if (std::isnan(decline.now))
    return fmt::format("{}: dead since {}", track.name, trend.runs[decline.since_run].name);
  return fmt::format("{}: {} went from {} to {} since {} ({:+.1f}%, {:+.1f}% a run){}", track.name,
                     describe(decline.series), figure(decline.before), figure(decline.now),
                     trend.runs[decline.since_run].name, 100 * (decline.now / decline.before - 1),
                     100 * decline.change_each_run,
                     track.history.empty() ? "" : "; it " + join(track.history, ", and "));
}

std::string trend_text(const Trend& trend) {
  std::string text = fmt::format("{} of {} on {}\n", counted(trend.runs.size(), "run"),
                                 counted(trend.ports.size(), "port"), counted(trend.rails.size(), "rail"));
  for (const TrendRun& run : trend.runs) {
    text += printable(fmt::format("  {}  {:<10}  {}{}", run.started_utc, name_of(run.verdict), run.name,
                                  run.labels.empty() ? "" : " [" + join(run.labels, ", ") + "]")) +
            '\n';
  }
  if (!trend.judged)
    return text + fmt::format("\nIt takes {} runs of the same test and size to tell a decline.\n",
                              Trend::least_runs);
  text += trend.declines.empty() ? "\nNo decline.\n" : "\nDeclining:\n";
  for (const Decline& decline : trend.declines)
    text += fmt::format("  - {}\n", printable(describe(trend, decline)));
  return text;
}

std::string trend_json(const Trend& trend) {
  Json root{{"judged", trend.judged}, {"runs", Json::array()}, {"declines", Json::array()}};
  for (const TrendRun& run : trend.runs)
    root["runs"].push_back({{"name", run.name},
                            {"started_utc", run.started_utc},
                            {"labels", run.labels},
                            {"verdict", name_of(run.verdict)}});
  for (const Decline& decline : trend.declines) {
    Json& item = root["declines"].emplace_back(
        Json{{"kind", decline.of_rail ? "rail" : "port"}, {"name", trend.track_of(decline).name}});
    item.update(series_json(decline.series));
    item.update({{"since", trend.runs[decline.since_run].name},
                 {"before", decline.before},
                 {"now", decline.now},
                 {"change_each_run", decline.change_each_run}});
  }
  root["rails"] = tracks_json(trend.rails);
  root["ports"] = tracks_json(trend.ports);
  return root.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace fabscope
