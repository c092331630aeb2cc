#include "map_data.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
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
constexpr std::size_t first_maps_bytes = 15'000'000;
constexpr std::size_t other_maps_bytes = 4'000'000;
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
  MapWriter(const ReportedRun& run, const Axis& axis, std::size_t number, std::size_t budget_bytes)
      : run_(run), axis_(axis), number_(number), budget_bytes_(budget_bytes) {
    for (const Event& event : run.source->events()) {
      if (event.kind == EventKind::resumed) job_starts_.push_back(event.round);
    }
    std::ranges::sort(job_starts_);
    choose_series();
    // The next rails are read while this one is encoded.
    constexpr std::size_t rails_ahead = 2;
    std::deque<std::future<RailCells>> reading;
    const auto finish_rail = [&] {
      add_rail(reading.front().get());
      reading.pop_front();
    };
    for (const auto& entry : axis.rails) {
      if (entry.first == no_rail) continue;
      reading.push_back(
          std::async(std::launch::async | std::launch::deferred, &MapWriter::read_rail, this, entry.first));
      if (reading.size() > rails_ahead) finish_rail();
    }
    while (!reading.empty()) finish_rail();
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

  struct RailCells {
    std::int32_t rail = 0;
    std::set<std::int32_t> reached;  // the rails that it sent to
    std::vector<Layers> maps;        // in the order of the series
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
                           {"test", name_of(test)},
                           {"bytes", size_bytes},
                           {"gpu", on_gpu(memory)},
                           {"latency", is_latency(test)},
                           {"headline", size_bytes == headline_size(run_.summary, test)},
                           {"scale", colour_scale(run_.summary, test, size_bytes, memory)}});
      }
    }
  }

  [[nodiscard]] RailCells read_rail(std::int32_t rail) const {
    RailCells cells{rail, {rail}};
    for (const auto& entry : sizes_) {
      for (auto& sized : collect(entry.first.first, entry.first.second, rail, cells.reached))
        cells.maps.push_back(std::move(sized.second));
    }
    return cells;
  }

  // Columns reach over every rail that this one sent to.
  void add_rail(RailCells cells) {
    const std::int32_t rail = cells.rail;
    const Axis::Rail& rows = axis_.rails.at(rail);
    Json maps = Json::array();
    for (Layers& layers : cells.maps)
      maps.push_back({{"sweep", add_layer(layers.sweep, rows)}, {"quiet", add_layer(layers.quiet, rows)}});
    const std::uint32_t first_column = axis_.rails.at(*cells.reached.begin()).first;
    const Axis::Rail& last = axis_.rails.at(*cells.reached.rbegin());
    rails_.push_back({{"rail", rail},
                      {"firstRow", rows.first},
                      {"rows", rows.count},
                      {"firstColumn", first_column},
                      {"columns", last.first + last.count - first_column},
                      {"maps", maps}});
  }

  std::map<std::uint32_t, Layers> collect(Memory memory, Test test, std::int32_t rail,
                                          std::set<std::int32_t>& reached) const {
    std::map<std::uint32_t, Layers> by_size;
    for (const std::uint32_t size_bytes : sizes_.at({memory, test}))
      by_size.emplace(size_bytes, Layers{CellCollector(test), CellCollector(test)});
    const std::vector<Endpoint>& endpoints = run_.source->info().endpoints;
    const Axis::Rail& own = axis_.rails.at(rail);
    run_.source->scan(
        {.test = test, .rail = rail, .every_statistic = false}, [&](std::span<const Measurement> rows) {
          for (const Measurement& row : rows) {
            const auto layers = by_size.find(row.size_bytes);
            const bool retest = row.phase == Phase::retest;
            const bool failed = !row.outcome.ok() && row.outcome.status != Status::skipped;
            if (layers == by_size.end() || on_gpu(row.memory) != on_gpu(memory) ||
                row.load == Load::background || (retest && !failed && row.load != Load::quiet))
              continue;
            if (row.outcome.ok() && !(row.value() >= 0)) continue;
            const std::uint32_t column = axis_.position_of[row.dst];
            if (column - own.first >= own.count) reached.insert(endpoints[row.dst].rail);
            const auto job = std::ranges::upper_bound(job_starts_, row.round) - job_starts_.begin();
            const Cell cell{axis_.position_of[row.src], column, static_cast<float>(row.value()), row.outcome,
                            static_cast<std::uint16_t>(job)};
            if (retest) layers->second.quiet.add(cell);
            if (!retest || failed) layers->second.sweep.add(cell);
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
        least_budget_bytes + budget_bytes_ * cells.size() / std::max<std::uint64_t>(total_cells_, 1);
    EncodedCells encoded = encode_cells(cells, rows.first, rows.count, budget_bytes, outcomes_);
    const std::string id = "cells" + std::to_string(number_) + '-' + std::to_string(layer_count_++);
    elements_ += html("<script type=\"text/plain\" id=\"{}\">{} {}</script>\n", id,
                      Html::trusted(std::move(encoded.positions)), Html::trusted(std::move(encoded.codes)));
    return {{"element", id}, {"reference", encoded.reference}, {"step", encoded.step}};
  }

  const ReportedRun& run_;
  const Axis& axis_;
  std::size_t number_;
  std::size_t budget_bytes_;
  std::vector<std::uint32_t> job_starts_;
  std::map<std::pair<Memory, Test>, std::set<std::uint32_t>> sizes_;
  std::uint64_t total_cells_ = 0;
  OutcomeCodes outcomes_;
  std::size_t layer_count_ = 0;
  Json series_ = Json::array();
  Json rails_ = Json::array();
  Html elements_;
};

// The cells of a finding on the maps of the run that showed it.
Json cells_of(const Finding& finding, const FindingScope& scope,
              const std::vector<std::uint32_t>& position_of, std::size_t stride) {
  Json cells{{"direction", name_of(finding.direction)},
             {"everything", finding.kind == FindingKind::fabric},
             {"test", scope.test ? Json(name_of(*scope.test)) : Json()},
             {"bytes", scope.size_bytes},
             {"gpu", on_gpu(finding.memory)},
             {"measured", scope.test || finding.symptom == Symptom::dead},
             {"sampled", (stride > 1 && scope.pairs.size() > 1) || scope.pairs.size() >= max_listed_pairs},
             {"endpoints", Json::array()},
             {"pairs", Json::array()}};
  for (const EndpointId id : scope.endpoints) {
    if (position_of[id] != no_endpoint) cells["endpoints"].push_back(position_of[id]);
  }
  for (std::size_t index = 0; index < scope.pairs.size(); index += stride) {
    const auto [src, dst] = scope.pairs[index];
    if (position_of[src] != no_endpoint && position_of[dst] != no_endpoint)
      cells["pairs"].push_back({position_of[src], position_of[dst]});
  }
  return cells;
}

// Each switch with the ports below it. Many spines are above the same ports.
Json switches_of(const RunSummary& summary, const Axis& axis) {
  Json list = Json::array();
  for (const RailGroups& rail : summary.groups) {
    for (std::size_t level = 0; level < rail.switches.size(); ++level) {
      for (std::size_t group = 0; group < rail.switches[level].size(); ++group) {
        Axis::Rail below = axis.rails.at(rail.rail);
        if (level < rail.levels.size()) {
          const std::vector<EndpointId>& ports = rail.levels[level][group];
          below = {axis.position_of[std::ranges::min(ports, {},
                                                     [&](EndpointId id) { return axis.position_of[id]; })],
                   static_cast<std::uint32_t>(ports.size())};
        }
        for (const std::string& name : rail.switches[level][group])
          list.push_back({printable(name), below.first, below.count});
      }
    }
  }
  return list;
}

Json describe_run(const ReportedRun& run, const Axis& axis) {
  const RunInfo& info = run.source->info();
  const Pattern pattern = info.settings.plan.pattern;
  Json data{{"file", printable(run.file_name)},
            {"everyPair", (pattern == Pattern::all_pairs || pattern == Pattern::serial) &&
                              info.origin != Origin::imported},
            {"leafStarts", axis.leaf_starts},
            {"switches", switches_of(run.summary, axis)},
            {"names", Json::array()},
            {"hosts", Json::array()}};
  for (const EndpointId id : axis.ids) {
    data["names"].push_back(printable(info.endpoints[id].name()));
    data["hosts"].push_back(printable(info.endpoints[id].host));
  }
  return data;
}

// Inside a script element only "<" can end the text early.
Html json_markup(const Json& data) { return Html::trusted(join(split(data.dump(), '<'), "\\u003c")); }

}  // namespace

// The first run has maps, and so has each that showed a finding.
Html map_data(const ReportInput& input) {
  const Analysis& analysis = input.analysis;
  std::set<std::size_t> mapped{0};
  std::size_t listed_pairs = 0;
  for (const FindingScope& scope : analysis.scopes) {
    mapped.insert(scope.run);
    listed_pairs += scope.pairs.size();
  }
  Json page{{"firstValueCode", first_value_code},
            {"referenceCode", reference_code},
            {"runs", Json::array()},
            {"findings", Json::array()}};
  Html elements;
  for (const std::size_t number : mapped) {
    const ReportedRun& run = input.runs.at(number);
    const Axis axis = axis_of(run);
    std::vector<std::uint32_t> position_of(analysis.ports.size(), no_endpoint);
    for (EndpointId id = 0; id < axis.position_of.size(); ++id)
      position_of[run.summary.port_of[id]] = axis.position_of[id];
    for (std::size_t index = 0; index < analysis.scopes.size(); ++index) {
      if (analysis.scopes[index].run != number) continue;
      page["findings"][index] = cells_of(analysis.assessment.findings[index], analysis.scopes[index],
                                         position_of, 1 + listed_pairs / all_findings_pairs);
      page["findings"][index]["run"] = page["runs"].size();
    }
    const MapWriter maps(run, axis, number,
                         number == 0 ? first_maps_bytes : other_maps_bytes / (mapped.size() - 1));
    maps.describe_in(page["runs"].emplace_back(describe_run(run, axis)));
    elements += maps.elements();
  }
  return html("<script type=\"application/json\" id=\"data\">{}</script>\n{}", json_markup(page), elements);
}

}  // namespace fabscope::report
