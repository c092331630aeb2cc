#include <algorithm>
#include <cmath>
#include <map>

#include "assets.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/report/report.hpp"
#include "html.hpp"

namespace fabscope::report {
namespace {

struct TrendLine {
  std::string name;
  const std::vector<float>* values;
};

// The axis spans at least a tenth of the figures, so that noise looks flat.
Html trend_chart(const Trend& trend, const Html& title, Test test, const std::vector<TrendLine>& lines) {
  constexpr double left = 75;
  constexpr double right = 520;
  constexpr double top = 12;
  constexpr double bottom = 180;
  constexpr int ticks = 4;
  constexpr std::size_t colours = 8;  // as in page.css
  double low = HUGE_VAL;
  double high = 0;
  for (const TrendLine& line : lines) {
    for (const float value : *line.values)
      low = std::fmin(low, 0.95 * value), high = std::fmax(high, 1.05 * value);
  }
  const auto x = [&](std::size_t run) {
    return left + (right - left) * run / std::max<double>(trend.runs.size() - 1, 1);
  };
  const auto y = [&](double value) { return bottom - (bottom - top) * (value - low) / (high - low); };
  Html drawing = html("<text x={} y={}>{}</text><text x={} y={} text-anchor=end>{}</text>", left, bottom + 18,
                      trend.runs.front().started_utc, right, bottom + 18, trend.runs.back().started_utc);
  for (int tick = 0; tick <= ticks; ++tick) {
    const double value = low + (high - low) * tick / ticks;
    drawing += html("<path class=grid d=\"M{} {}H{}\"/><text x={} y={} text-anchor=end>{}</text>", left,
                    y(value), right, left - 8, y(value) + 4, figure_text(test, value));
  }
  Html keys;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    Html points;
    for (std::size_t run = 0; run < trend.runs.size(); ++run) {
      const float value = (*lines[index].values)[run];
      if (std::isnan(value)) continue;
      points += html("{},{} ", x(run), y(value));
      drawing += html("<circle class=\"point c{}\" cx={} cy={} r=3><title>{} in {}: {}</title></circle>",
                      index % colours, x(run), y(value), lines[index].name, trend.runs[run].name,
                      figure_text(test, value));
    }
    drawing += html("<polyline class=\"line c{}\" points=\"{}\"/>", index % colours, points);
    keys += html("<span class=whole><span class=\"key c{}\"></span>{}</span> ", index % colours,
                 lines[index].name);
  }
  return html(
      "<figure><h3>{}</h3><svg class=chart viewBox=\"0 0 540 205\" role=img aria-label=\"figure by "
      "run\">{}</svg><p>{}</p></figure>",
      title, drawing, keys);
}

Html declines_section(const Trend& trend) {
  constexpr std::size_t most_charts = 40;
  std::vector<std::string> sentences;
  Html charts;
  for (const Decline& decline : trend.declines) {
    sentences.push_back(describe(trend, decline));
    if (decline.of_rail || sentences.size() > most_charts) continue;
    const TrendTrack& port = trend.track_of(decline);
    const TrendTrack& rail = trend.rails[port.rail];
    TrendSeries undirected = decline.series;
    undirected.direction = Direction::none;
    std::vector<TrendLine> lines{{port.name, &port.values.at(decline.series)}};
    if (rail.values.contains(undirected)) lines.push_back({rail.name, &rail.values.at(undirected)});
    charts += trend_chart(trend, port.name + ", " + describe(decline.series), decline.series.test, lines);
  }
  return section(
      "declines", "Declining",
      sentences.empty() ? Html() : html("{}<div class=panels>{}</div>", bullets(sentences), charts));
}

Html rails_section(const Trend& trend) {
  std::map<TrendSeries, std::vector<TrendLine>> lines;
  for (const TrendTrack& rail : trend.rails) {
    for (const auto& [series, values] : rail.values) lines[series].push_back({rail.name, &values});
  }
  Html charts;
  for (const auto& [series, own] : lines) charts += trend_chart(trend, describe(series), series.test, own);
  return section("rail-trends", "Rails",
                 html("{}<div class=panels>{}</div>", hint("Each rail's median port."), charts));
}

Html history_section(const Trend& trend) {
  std::vector<std::vector<Html>> rows;
  for (const TrendRun& run : trend.runs)
    rows.push_back({run.name, run.started_utc, name_of(run.verdict), join(run.labels, ", ")});
  std::vector<std::string> changes;
  for (const TrendTrack& port : trend.ports) {
    if (!port.history.empty()) changes.push_back(port.name + ' ' + join(port.history, ", and "));
  }
  return section("runs", "Runs",
                 html("{}{}", table({"Run", "Began", "Verdict", "Labels"}, rows), bullets(changes)));
}

}  // namespace
}  // namespace fabscope::report

namespace fabscope {

std::string trend_html(const Trend& trend) {
  using namespace report;
  const char* tone = !trend.judged ? "incomplete" : trend.declines.empty() ? "pass" : "fail";
  const std::string sentence =
      !trend.judged ? "Too few runs to tell a decline" : counted(trend.declines.size(), "decline");
  return html(
             "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8><meta name=viewport "
             "content=\"width=device-width, "
             "initial-scale=1\"><title>Fabric trend</title><style>{}</style></head><body "
             "data-drawn=all><header><h1>Fabric trend</h1></header>"
             "<main><div class=\"banner {}\"><p class=sentence>{}, in {} of "
             "{}.</p></div>{}{}{}</main></body></html>\n",
             Html::trusted(std::string(page_style)), tone, sentence, counted(trend.runs.size(), "run"),
             counted(trend.ports.size(), "port"), declines_section(trend), rails_section(trend),
             history_section(trend))
      .markup();
}

}  // namespace fabscope
