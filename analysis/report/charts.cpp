#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "fabscope/core/units.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

// A round number of ticks, three to six, covers 0 to `most`.
double tick_step(double most) {
  const double decade = std::pow(10, std::floor(std::log10(most / 3)));
  const double steps = most / decade;
  return decade * (steps > 25 ? 10 : steps > 12 ? 5 : steps > 6 ? 2 : 1);
}

constexpr double box_width = 240;

Html box_plot(const Distribution& values, double axis_end) {
  const auto x = [&](double value) { return 2 + (box_width - 10) * std::min(value / axis_end, 1.0); };
  return html(
      "<svg class=box viewBox=\"0 0 {} 14\" role=img aria-label=\"box plot\"><path class=track d=\"M2 "
      "1V13M{} 1V13\"/>"
      "<path class=range d=\"M{} 7H{}M{} 4V10M{} 4V10\"/><path class=most d=\"M{} 7H{}\"/><path class=half "
      "d=\"M{} 7H{}\"/>"
      "<path class=median d=\"M{} 0V14\"/>{}</svg>",
      box_width, x(axis_end), x(values.min), x(values.max), x(values.min), x(values.max), x(values.p05),
      x(values.p95), x(values.p25), x(values.p75), x(values.median),
      values.max > axis_end ? html("<path class=beyond d=\"M{} 3l7 4l-7 4z\"/>", x(axis_end)) : Html());
}

struct ClassRow {
  std::int32_t rail = 0;
  HopClassSummary hops;
};

std::vector<ClassRow> class_rows(const RunSummary& summary, Test test, std::uint32_t size_bytes,
                                 Memory memory) {
  std::vector<ClassRow> rows;
  for (const SeriesSummary& series : summary.series) {
    if (series.test != test || series.size_bytes != size_bytes || series.memory != memory) continue;
    if (series.hop_classes.empty()) rows.push_back({series.rail, {0, "all pairs", series.values}});
    for (const HopClassSummary& hops : series.hop_classes) rows.push_back({series.rail, hops});
  }
  std::erase_if(rows, [](const ClassRow& row) { return !(row.hops.values.median > 0); });
  std::ranges::stable_sort(rows, {}, [](const ClassRow& row) { return row.hops.level; });
  return rows;
}

Html distribution_table(const RunSummary& summary, Test test, Memory memory) {
  const std::uint32_t size_bytes = headline_size(summary, test);
  const std::vector<ClassRow> classes = class_rows(summary, test, size_bytes, memory);
  if (classes.empty()) return {};
  // One slow pair must not squeeze all the boxes into a corner.
  double most = 0;
  for (const ClassRow& row : classes)
    most = std::max(most, std::min(row.hops.values.max, 2 * row.hops.values.p95));
  const double axis_end = tick_step(most) * std::ceil(most / tick_step(most));
  std::vector<std::vector<Html>> rows;
  std::string last_name;
  for (const ClassRow& row : classes) {
    const Distribution& values = row.hops.values;
    rows.push_back({row.hops.name == last_name ? Html() : html("<span class=whole>{}</span>", row.hops.name),
                    row.rail, values.count, box_plot(values, axis_end), figure_text(test, values.median),
                    figure_text(test, is_latency(test) ? values.max : values.min)});
    last_name = row.hops.name;
  }
  return html(
      "<div><h3>{}</h3>{}</div>", series_title(test, size_bytes, memory),
      table({"Path", ">Rail", ">Pairs", "0 to " + figure_text(test, axis_end), ">Median", ">Worst"}, rows));
}

// Sizes on a scale of powers of two. Bandwidth is linear from 0; latency spans decades, so it is logarithmic.
class CurveAxes {
 public:
  CurveAxes(Test test, const std::vector<const SizeCurve*>& curves) : test_(test) {
    for (const SizeCurve* curve : curves) {
      for (std::size_t point = 0; point < curve->medians.size(); ++point) {
        if (!drawable(*curve, point)) continue;
        sizes_bytes_.insert(curve->sizes_bytes[point]);
        low_ = std::min(low_, curve->medians[point]);
        high_ = std::max(high_, curve->medians[point]);
      }
    }
    if (empty()) return;
    step_ = is_latency(test) ? 1 : tick_step(high_);
    low_ = is_latency(test) ? std::floor(scaled(low_)) : 0;
    high_ = step_ * (std::floor(scaled(high_) / step_) + 1);
  }

  static bool drawable(const SizeCurve& curve, std::size_t point) {
    return curve.medians[point] > 0 && std::isfinite(curve.medians[point]) && curve.sizes_bytes[point] > 0;
  }
  [[nodiscard]] bool empty() const { return sizes_bytes_.size() < 2; }
  [[nodiscard]] double x(double size_bytes) const {
    const double first = *sizes_bytes_.begin();
    return left + (right - left) * std::log(size_bytes / first) / std::log(*sizes_bytes_.rbegin() / first);
  }
  [[nodiscard]] double y(double value) const { return height_of(scaled(value)); }

  [[nodiscard]] Html grid() const {
    Html marks;
    for (long tick = 0; tick <= std::lround((high_ - low_) / step_); ++tick) {
      const double at = low_ + step_ * static_cast<double>(tick);
      const std::string label = is_latency(test_) ? figure_text(test_, std::pow(10, at))
                                : at == 0         ? "0"
                                                  : figure_text(test_, at);
      marks += html("<path class=grid d=\"M{} {}H{}\"/><text x={} y={} text-anchor=end>{}</text>", left,
                    height_of(at), right, left - 8, height_of(at) + 4, label);
    }
    constexpr double label_width = 55;
    double free_from = 0;
    for (const std::uint32_t size_bytes : sizes_bytes_) {
      if (x(size_bytes) < free_from) continue;
      marks += html("<text x={} y={} text-anchor=middle>{}</text>", x(size_bytes), bottom + 18,
                    format_bytes(size_bytes));
      free_from = x(size_bytes) + label_width;
    }
    return marks;
  }

 private:
  static constexpr double left = 70;
  static constexpr double right = 510;
  static constexpr double top = 12;
  static constexpr double bottom = 220;

  [[nodiscard]] double scaled(double value) const { return is_latency(test_) ? std::log10(value) : value; }
  [[nodiscard]] double height_of(double at) const {
    return bottom - (bottom - top) * (at - low_) / (high_ - low_);
  }

  Test test_;
  std::set<std::uint32_t> sizes_bytes_;
  double low_ = HUGE_VAL;
  double high_ = 0;
  double step_ = 1;
};

Html curve_chart(Test test, const std::vector<const SizeCurve*>& curves) {
  constexpr std::int32_t line_colours = 8;  // as in page.css
  const CurveAxes axes(test, curves);
  if (axes.empty()) return {};
  Html drawing = axes.grid();
  Html rings;
  std::vector<std::vector<Html>> fits;
  std::vector<std::string> headings{">Size"};
  std::map<std::uint32_t, std::vector<Html>> figures;
  for (const SizeCurve* curve : curves) {
    const std::int32_t colour = curve->rail % line_colours;
    // Like rails lie on each other, so each has dashes in its own phase, and rings of its own size.
    const auto turn = static_cast<double>(fits.size());
    constexpr double dash = 7;
    Html points;
    for (std::size_t point = 0; point < curve->medians.size(); ++point) {
      if (!CurveAxes::drawable(*curve, point)) continue;
      const std::uint32_t size_bytes = curve->sizes_bytes[point];
      const std::string figure = figure_text(test, curve->medians[point]);
      points += html("{},{} ", axes.x(size_bytes), axes.y(curve->medians[point]));
      rings += html("<circle class=\"point c{}\" cx={} cy={} r={}><title>rail {} at {}: {}</title></circle>",
                    colour, axes.x(size_bytes), axes.y(curve->medians[point]),
                    2 + std::min(1.5, 6.0 / curves.size()) * (curves.size() - 1 - turn), curve->rail,
                    format_bytes(size_bytes), figure);
      std::vector<Html>& row = figures.try_emplace(size_bytes, curves.size() + 1).first->second;
      row.front() = format_bytes(size_bytes);
      row[fits.size() + 1] = figure;
    }
    headings.push_back(fmt::format(">Rail {}", curve->rail));
    drawing += html(
        "<polyline class=\"line c{}\" points=\"{}\" stroke-dasharray=\"{} {}\" "
        "stroke-dashoffset={}></polyline>",
        colour, points, dash, dash * (curves.size() - 1), -dash * turn);
    const double half = curve->half_bandwidth_bytes;
    fits.push_back({html("<span class=\"key c{}\"></span>rail {}", colour, curve->rail),
                    figure_text(Test::send_lat, curve->latency_us),
                    figure_text(Test::send_bw, curve->peak_gbps),
                    half >= 0 && half < 0x1p62 ? format_bytes(std::llround(half)) : "–"});
  }
  std::vector<std::vector<Html>> rows;
  for (auto& entry : figures) rows.push_back(std::move(entry.second));
  return html(
      "<div><h3>{}</h3><svg class=chart viewBox=\"0 0 540 245\" role=img aria-label=\"median by message "
      "size\">{}{}</svg>{}<details class=\"printed figures\"><summary>Figures</summary>{}</details></div>",
      series_title(test, 0, curves.front()->memory), drawing, rings,
      table({"Fit", is_latency(test) ? ">Latency" : ">Cost of a message", ">Peak", ">Half of peak at"}, fits),
      table(headings, rows));
}

Html side_by_side(const Html& panels) {
  return panels.empty() ? panels : html("<div class=panels>{}</div>", panels);
}

Html section_with_hint(std::string_view id, std::string_view title, std::string_view advice,
                       const Html& body) {
  return section(id, title, body.empty() ? body : html("{}{}", hint(advice), body));
}

Html load_table(const ReportedRun& run) {
  std::vector<std::vector<Html>> rows;
  std::vector<LoadComparison> by_test = run.summary.loaded_against_quiet;
  std::ranges::stable_sort(by_test, {}, &LoadComparison::test);
  for (const LoadComparison& pairs : by_test) {
    const double larger = std::max(pairs.loaded, pairs.quiet);
    if (!(pairs.loaded > 0 && pairs.quiet > 0)) continue;
    rows.push_back({name_of(pairs.test), pairs.rail,
                    pairs.load == Load::background ? "background traffic" : "the other pairs", pairs.pairs,
                    figure_text(pairs.test, pairs.loaded), figure_text(pairs.test, pairs.quiet),
                    fmt::format("{:.2f}", pairs.loaded / pairs.quiet),
                    html("<span class=bar style=\"width:{}px\"></span><span class=\"bar quiet\" "
                         "style=\"width:{}px\"></span>",
                         200 * pairs.loaded / larger, 200 * pairs.quiet / larger)});
  }
  return table({"Test", ">Rail", "Load", ">Pairs", ">Loaded", ">Quiet", ">Ratio", "Loaded above quiet"},
               rows);
}

}  // namespace

std::uint32_t headline_size(const RunSummary& summary, Test test) {
  // A size that gave no figure, such as one beyond the MTU of a UD run, stands for the test only if all are
  // so.
  std::set<std::uint32_t> measured;
  std::uint32_t any = 0;
  for (const SeriesSummary& series : summary.series) {
    if (series.test != test) continue;
    any = series.size_bytes;
    if (series.values.count > 0) measured.insert(series.size_bytes);
  }
  if (measured.empty()) return any;
  return is_latency(test) ? *measured.begin() : *measured.rbegin();
}

Html distributions_section(const ReportInput& input) {
  return section_with_hint(
      "distributions", "Distributions by hop class",
      "The stroke is the median, the box holds half of the pairs and the thick line 90%; the thin line "
      "runs from the best pair to the worst.",
      for_each_run(input, [](const ReportedRun& run) {
        Html panels;
        for (const Memory memory : {Memory::host, gpu_memory_of(run.source->info())}) {
          for (const Test test : run.source->tests()) panels += distribution_table(run.summary, test, memory);
        }
        return side_by_side(panels);
      }));
}

Html curves_section(const ReportInput& input) {
  return section_with_hint("curves", "Size curves", "Each rail's median pair at each message size.",
                           for_each_run(input, [](const ReportedRun& run) {
                             std::map<std::pair<Memory, Test>, std::vector<const SizeCurve*>> by_test;
                             for (const SizeCurve& curve : run.summary.curves)
                               by_test[{curve.memory, curve.test}].push_back(&curve);
                             Html panels;
                             for (const auto& [key, curves] : by_test)
                               panels += curve_chart(key.second, curves);
                             return side_by_side(panels);
                           }));
}

Html load_section(const ReportInput& input) {
  return section_with_hint(
      "load", "Loaded against quiet",
      "Medians of the pairs that were measured both ways. Flows collide on a healthy fabric too: a pair "
      "that recovers alone met congestion, and one that does not has a fault.",
      for_each_run(input, load_table));
}

}  // namespace fabscope::report
