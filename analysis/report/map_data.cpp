#include "map_data.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "cells.hpp"
#include "fabscope/core/text.hpp"
#include "sections.hpp"

namespace fabscope::report {
namespace {

using Json = nlohmann::json;

// Of the page's 25 MB at 1,024 hosts by 8 rails.
constexpr std::size_t all_maps_bytes = 15'000'000;
constexpr std::size_t all_findings_pairs = 200'000;
// Above this, a test with several sizes has maps of its headline size only.
constexpr std::uint64_t most_cells_for_every_size = 4'000'000;

// The page's order of endpoints: by rail, then by switch from the top down, then by name.
struct Axis {
  struct Rail {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
  };

  std::vector<EndpointId> ids;
  std::vector<std::uint32_t> position_of;
  std::vector<std::uint32_t> leaf_starts;
  std::map<std::int32_t, Rail> rails;
};

Axis axis_of(const ReportedRun& run) {
  const std::vector<Endpoint>& endpoints = run.source->info().endpoints;
  std::vector<std::vector<std::int64_t>> switches(endpoints.size());
  std::vector<std::string> names;
  Axis axis{.position_of = std::vector<std::uint32_t>(endpoints.size())};
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    switches[id] = {endpoints[id].rail};
    names.push_back(endpoints[id].name());
    axis.ids.push_back(id);
  }
  for (const RailGroups& rail : run.summary.groups) {
    for (auto level = rail.levels.rbegin(); level != rail.levels.rend(); ++level) {
      for (std::size_t group = 0; group < level->size(); ++group) {
        for (const EndpointId id : (*level)[group]) switches[id].push_back(static_cast<std::int64_t>(group));
      }
    }
  }
  for (std::vector<std::int64_t>& path : switches)
    path.push_back(INT64_MAX);  // what is not placed comes last
  std::ranges::sort(axis.ids, [&](EndpointId a, EndpointId b) {
    return switches[a] != switches[b] ? switches[a] < switches[b] : natural_less(names[a], names[b]);
  });
  for (std::uint32_t position = 0; position < axis.ids.size(); ++position) {
    const EndpointId id = axis.ids[position];
    axis.position_of[id] = position;
    ++axis.rails.try_emplace(endpoints[id].rail, Axis::Rail{position}).first->second.count;
    if (position > 0 && switches[id] != switches[axis.ids[position - 1]])
      axis.leaf_starts.push_back(position);
  }
  return axis;
}

// One scale for all rails, so that a slow rail stands out, and never narrower than a real fault, so that
// noise on a healthy fabric stays pale. `usual` is the figure of the longest healthy paths.
Json colour_scale(const RunSummary& summary, Test test, std::uint32_t size_bytes, Memory memory) {
  std::vector<double> best;
  std::vector<double> usual;
  for (const SeriesSummary& series : summary.series) {
    if (series.test != test || series.size_bytes != size_bytes || series.memory != memory ||
        !(series.values.median > 0))
      continue;
    best.push_back(is_latency(test) ? series.values.p05 : series.values.p95);
    usual.push_back(series.values.median);
    for (const HopClassSummary& hops : series.hop_classes) {
      if (!is_latency(test) || !(hops.values.median > 0)) continue;
      best.back() = std::min(best.back(), hops.values.median);
      usual.back() = std::max(usual.back(), hops.values.median);
    }
  }
  if (best.empty()) return nullptr;
  const double most_usual = is_latency(test) ? std::ranges::min(usual) : std::ranges::max(usual);
  return {{"best", is_latency(test) ? std::ranges::min(best) : std::ranges::max(best)},
          {"usual", most_usual},
          {"worst", most_usual * (is_latency(test) ? 1.75 : 0.4)}};
}

class MapWriter {
 public:
  MapWriter(const ReportedRun& run, const Axis& axis) : run_(run), axis_(axis) {
    for (const Event& event : run.source->events()) {
      if (event.kind == EventKind::resumed) job_starts_.push_back(event.round);
    }
    std::ranges::sort(job_starts_);
    choose_series();
    for (const auto& [rail, rows] : axis.rails) {
      if (rail != no_rail) add_rail(rail, rows);
    }
  }

  void describe_in(Json& data) const {
    data["rails"] = rails_;
    data["series"] = series_;
    data["outcomes"] = Json::array();
    for (const Outcome& outcome : outcomes_.outcomes()) {
      data["outcomes"].push_back(
          {{"status", name_of(outcome.status)},
           {"failed", outcome.status != Status::skipped && outcome.status != Status::unsupported},
           {"words", describe(outcome)}});
    }
  }
  [[nodiscard]] const Html& elements() const { return elements_; }

 private:
  struct Layers {
    CellCollector sweep;
    CellCollector quiet;
  };

  void choose_series() {
    std::uint64_t cells = 0;
    for (const SeriesSummary& series : run_.summary.series) cells += series.values.count + series.failed;
    for (const SeriesSummary& series : run_.summary.series) {
      const bool headline = series.size_bytes == headline_size(run_.summary, series.test);
      if (!headline && cells > most_cells_for_every_size) continue;
      sizes_[{series.memory, series.test}].insert(series.size_bytes);
      total_cells_ += series.values.count + series.failed;
    }
    for (const auto& [key, sizes_bytes] : sizes_) {
      const auto [memory, test] = key;
      for (const std::uint32_t size_bytes : sizes_bytes) {
        series_.push_back({{"title", series_title(test, size_bytes, memory)},
                           {"latency", is_latency(test)},
                           {"headline", size_bytes == headline_size(run_.summary, test)},
                           {"scale", colour_scale(run_.summary, test, size_bytes, memory)}});
      }
    }
  }

  // The maps are listed in the order of the series. Columns reach over every rail that this one sent to.
  void add_rail(std::int32_t rail, const Axis::Rail& rows) {
    reached_ = {rail};
    Json maps = Json::array();
    for (const auto& entry : sizes_) {
      for (auto& sized : collect(entry.first.first, entry.first.second, rail)) {
        maps.push_back(
            {{"sweep", add_layer(sized.second.sweep, rows)}, {"quiet", add_layer(sized.second.quiet, rows)}});
      }
    }
    const std::uint32_t first_column = axis_.rails.at(*reached_.begin()).first;
    const Axis::Rail& last = axis_.rails.at(*reached_.rbegin());
    rails_.push_back({{"rail", rail},
                      {"firstRow", rows.first},
                      {"rows", rows.count},
                      {"firstColumn", first_column},
                      {"columns", last.first + last.count - first_column},
                      {"maps", maps}});
  }

  std::map<std::uint32_t, Layers> collect(Memory memory, Test test, std::int32_t rail) {
    std::map<std::uint32_t, Layers> by_size;
    for (const std::uint32_t size_bytes : sizes_.at({memory, test}))
      by_size.emplace(size_bytes, Layers{CellCollector(test), CellCollector(test)});
    const std::vector<Endpoint>& endpoints = run_.source->info().endpoints;
    const Axis::Rail& own = axis_.rails.at(rail);
    run_.source->scan({.test = test, .rail = rail}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        const auto layers = by_size.find(row.size_bytes);
        const bool retest = row.phase == Phase::retest;
        if (layers == by_size.end() || on_gpu(row.memory) != on_gpu(memory) || row.load == Load::background ||
            (retest && row.load != Load::quiet))
          continue;
        if (row.outcome.ok() && !(row.value() >= 0)) continue;
        const std::uint32_t column = axis_.position_of[row.dst];
        if (column - own.first >= own.count) reached_.insert(endpoints[row.dst].rail);
        const auto job = std::ranges::upper_bound(job_starts_, row.round) - job_starts_.begin();
        (retest ? layers->second.quiet : layers->second.sweep)
            .add({axis_.position_of[row.src], column, static_cast<float>(row.value()), row.outcome,
                  static_cast<std::uint16_t>(job)});
      }
    });
    for (auto& sized : by_size) drop_superseded(sized.second);
    return by_size;
  }

  // A retest from before a repair says nothing about the reading after it.
  static void drop_superseded(Layers& layers) {
    const std::vector<Cell>& swept = layers.sweep.cells();
    const auto place = [](const Cell& cell) { return std::pair(cell.row, cell.column); };
    layers.quiet.erase_if([&](const Cell& quiet) {
      const auto same = std::ranges::lower_bound(swept, place(quiet), {}, place);
      return same != swept.end() && place(*same) == place(quiet) && same->job > quiet.job;
    });
  }

  Json add_layer(CellCollector& collector, const Axis::Rail& rows) {
    constexpr std::size_t least_budget_bytes = 2000;
    const std::vector<Cell>& cells = collector.cells();
    if (cells.empty()) return nullptr;
    const std::size_t budget_bytes =
        least_budget_bytes + all_maps_bytes * cells.size() / std::max<std::uint64_t>(total_cells_, 1);
    EncodedCells encoded = encode_cells(cells, rows.first, rows.count, budget_bytes, outcomes_);
    const std::string id = "cells" + std::to_string(layer_count_++);
    elements_ += html("<script type=\"text/plain\" id=\"{}\">{} {}</script>\n", id,
                      Html::trusted(std::move(encoded.positions)), Html::trusted(std::move(encoded.codes)));
    return {{"element", id}, {"reference", encoded.reference}, {"step", encoded.step}};
  }

  const ReportedRun& run_;
  const Axis& axis_;
  std::vector<std::uint32_t> job_starts_;
  std::map<std::pair<Memory, Test>, std::set<std::uint32_t>> sizes_;
  std::uint64_t total_cells_ = 0;
  std::set<std::int32_t> reached_;
  OutcomeCodes outcomes_;
  std::size_t layer_count_ = 0;
  Json series_ = Json::array();
  Json rails_ = Json::array();
  Html elements_;
};

// Finds the cells of the one verdict's findings, which may come from any of the runs, on the first run's
// maps.
class ScopeWriter {
 public:
  ScopeWriter(const Analysis& analysis, const Axis& axis) : axis_(axis) {
    for (const FindingScope& scope : analysis.scopes) listed_pairs_ += scope.pairs.size();
  }

  [[nodiscard]] Json of(const Finding& finding, const FindingScope& scope) const {
    Json cells{{"direction", name_of(finding.direction)},
               {"everything", finding.kind == FindingKind::fabric},
               {"endpoints", Json::array()},
               {"pairs", Json::array()}};
    // The maps are the first run's, and later runs may have more ports.
    const auto is_drawn = [&](EndpointId id) { return id < axis_.position_of.size(); };
    for (const EndpointId id : scope.endpoints) {
      if (is_drawn(id)) cells["endpoints"].push_back(axis_.position_of[id]);
    }
    const std::size_t stride = 1 + listed_pairs_ / all_findings_pairs;
    for (std::size_t index = 0; index < scope.pairs.size(); index += stride) {
      const auto [src, dst] = scope.pairs[index];
      if (is_drawn(src) && is_drawn(dst))
        cells["pairs"].push_back({axis_.position_of[src], axis_.position_of[dst]});
    }
    cells["sampled"] = (stride > 1 && scope.pairs.size() > 1) || scope.pairs.size() >= max_listed_pairs;
    return cells;
  }

 private:
  const Axis& axis_;
  std::size_t listed_pairs_ = 0;
};

// Inside a script element only "<" can end the text early.
Html json_markup(const Json& data) { return Html::trusted(join(split(data.dump(), '<'), "\\u003c")); }

}  // namespace

Html map_data(const ReportInput& input) {
  const ReportedRun& run = input.runs.front();
  const RunInfo& info = run.source->info();
  const Axis axis = axis_of(run);
  const Pattern pattern = info.settings.plan.pattern;
  Json data{{"firstValueCode", first_value_code},
            {"referenceCode", reference_code},
            {"everyPair", (pattern == Pattern::all_pairs || pattern == Pattern::serial) &&
                              info.origin != Origin::imported},
            {"leafStarts", axis.leaf_starts},
            {"names", Json::array()},
            {"hosts", Json::array()},
            {"findings", Json::array()}};
  for (const EndpointId id : axis.ids) {
    data["names"].push_back(printable(info.endpoints[id].name()));
    data["hosts"].push_back(printable(info.endpoints[id].host));
  }
  const ScopeWriter scopes(input.analysis, axis);
  const std::vector<Finding>& findings = input.analysis.assessment.findings;
  for (std::size_t index = 0; index < findings.size(); ++index)
    data["findings"].push_back(scopes.of(findings[index], input.analysis.scopes.at(index)));
  const MapWriter maps(run, axis);
  maps.describe_in(data);
  return html("<script type=\"application/json\" id=\"data\">{}</script>\n{}", json_markup(data),
              maps.elements());
}

}  // namespace fabscope::report
