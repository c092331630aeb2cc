#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/routes_among.hpp"
#include "study.hpp"
#include "wording.hpp"

// The figures of one rail, which judge nothing.
namespace fabscope::verdict {
namespace {

constexpr std::size_t worst_pairs_shown = 3;

std::string class_name(const Layout& layout, std::size_t hops) {
  if (hops == 0) return "same leaf";
  if (!layout.inferred) return fmt::format("across {} switches", hops + 1);
  if (hops == layout.levels()) return hops == 1 ? "across leaves" : "across the top level";
  return fmt::format("within level {}", hops + 1);
}

void add_cells(const Domain& domain, const Series& series, SeriesSummary& summary) {
  std::array<Sample, max_classes> by_class;
  const double sign = is_latency(series.test) ? 1 : -1;
  for (Cell cell = 0; cell < series.cells.size(); ++cell) {
    const float value = series.cells[cell].mean;
    if (!known(value) ||
        (!domain.readings.rail && domain.context.endpoint(domain.readings.src(cell)).rail != summary.rail))
      continue;
    if (domain.layout.levels() > 0) by_class[domain.layout.class_of[cell]].add(value);
    std::vector<PairReading>& worst = summary.worst;
    if (worst.size() == worst_pairs_shown && sign * value <= sign * worst.back().value) continue;
    worst.push_back({domain.readings.src(cell), domain.readings.dst(cell), value});
    std::ranges::stable_sort(worst, std::greater{},
                             [&](const PairReading& reading) { return sign * reading.value; });
    worst.resize(std::min(worst.size(), worst_pairs_shown));
  }
  for (std::uint32_t level = 0; level < max_classes; ++level) {
    if (by_class[level].count() == 0) continue;
    summary.hop_classes.push_back({level, class_name(domain.layout, level), by_class[level].distribution()});
  }
}

// The third best of a port's pairs is no outlier, and a few partners on its leaf give it.
void add_port_figures(const Domain& domain, const Series& series, SeriesSummary& summary) {
  using Best = std::array<float, 3>;
  const bool latency = is_latency(series.test);
  const float sign = latency ? -1 : 1;
  std::vector<std::array<Best, 2>> best(
      domain.context.info.endpoints.size(),
      {Best{-HUGE_VALF, -HUGE_VALF, -HUGE_VALF}, Best{-HUGE_VALF, -HUGE_VALF, -HUGE_VALF}});
  for (Cell cell = 0; cell < series.cells.size(); ++cell) {
    const float value = sign * series.cells[cell].best;
    for (Best* kept :
         {&best[domain.readings.src(cell)][0], &best[domain.readings.dst(cell)][latency ? 0 : 1]}) {
      if (!(value > kept->back()) || std::ranges::count(*kept, value) > 0) continue;
      kept->back() = value;
      std::ranges::sort(*kept, std::greater{});
    }
  }
  for (const EndpointId id : domain.context.endpoints_on(summary.rail)) {
    for (const int side : {0, 1}) {
      const Best& kept = best[id][side];
      const float value = std::isfinite(kept.back()) ? kept.back() : kept.front();
      if (std::isfinite(value))
        summary.ports.push_back({id,
                                 latency     ? Direction::none
                                 : side == 0 ? Direction::tx
                                             : Direction::rx,
                                 sign * value});
    }
  }
}

SeriesSummary summary_of(const Domain& domain, const TallyKey& key, const Tally& tally) {
  SeriesSummary summary{key.rail, key.test, key.size_bytes, tally.values.distribution(), tally.failed};
  summary.memory = domain.context.memory;
  summary.p99_us = tally.p99_us.median();
  summary.p999_us = tally.p999_us.median();
  if (!is_latency(key.test)) {
    std::vector<float> nominal;
    for (const EndpointId id : domain.context.endpoints_on(key.rail))
      nominal.push_back(domain.context.rates[id].expected_gbps);
    std::erase(nominal, 0.0F);
    if (const double gbps = median_of(nominal); gbps > 0) summary.allowed_gbps = gbps;
    // The largest size stands for all larger ones of an import.
    if (key.size_bytes > 0 && key.size_bytes < UINT32_MAX)
      summary.messages_per_second = summary.values.median * 1e9 / 8 / key.size_bytes;
  }
  for (const Series& series : domain.readings.series) {
    if (series.test != key.test || series.size_bytes != key.size_bytes) continue;
    add_cells(domain, series, summary);
    add_port_figures(domain, series, summary);
  }
  return summary;
}

// Those of the tier that lead down to these ports.
std::vector<std::string> switches_above(const FabricMap& map, const std::vector<EndpointId>& ports,
                                        std::uint32_t tier) {
  const Fabric& fabric = map.fabric();
  std::set<NodeId> nodes;
  for (const EndpointId id : ports) nodes.insert(map.leaf(id));
  nodes.erase(no_node);
  for (std::uint32_t next = 2; next <= tier; ++next) {
    for (const NodeId node : std::exchange(nodes, {})) {
      for (const FabricPort& port : fabric.nodes[node].ports) {
        if (port.out != no_link && map.tier(fabric.target(port.out).node) == next)
          nodes.insert(fabric.target(port.out).node);
      }
    }
  }
  std::vector<std::string> names;
  for (const NodeId node : nodes) names.push_back(fabric.describe(node));
  return names;
}

void name_groups(const Context& context, RailGroups& rail) {
  if (rail.inferred || !context.map) return;
  for (std::uint32_t level = 0; level < rail.levels.size(); ++level) {
    rail.switches.emplace_back();
    for (const std::vector<EndpointId>& group : rail.levels[level])
      rail.switches.back().push_back(switches_above(*context.map, group, level + 1));
  }
  rail.switches.push_back(
      {switches_above(*context.map, context.endpoints_on(rail.rail), rail.levels.size() + 1)});
}

void list_groups(const Domain& domain, std::int32_t rail, Figures& figures) {
  RailGroups groups{.rail = rail, .inferred = domain.layout.inferred};
  for (std::size_t level = 0; level < domain.layout.levels(); ++level) {
    groups.levels.emplace_back();
    for (const std::vector<Member>& members : domain.layout.groups(level)) {
      std::vector<EndpointId> ids;
      for (const Member member : members) {
        const EndpointId id = domain.readings.members[member];
        if (domain.context.endpoint(id).rail == rail) ids.push_back(id);
      }
      if (ids.empty()) continue;
      groups.levels.back().push_back(std::move(ids));
    }
  }
  name_groups(domain.context, groups);
  figures.summary.groups.push_back(std::move(groups));
}

void count_pairs(const Domain& domain, Figures& figures) {
  const Readings& readings = domain.readings;
  Coverage& coverage = figures.summary.coverage;
  for (Cell cell = 0; cell < readings.states.size(); ++cell) {
    const CellState& state = readings.states[cell];
    coverage.pairs_old += state.ok && state.old ? 1 : 0;
    coverage.pairs_retested += state.retested ? 1 : 0;
    coverage.pairs_measured += state.ok && (state.swept || state.skipped) ? 1 : 0;
    if (!readings.rail && state.swept) {
      figures.crosses_rails |= domain.context.endpoint(readings.src(cell)).rail !=
                               domain.context.endpoint(readings.dst(cell)).rail;
    }
    if (state.ok || readings.failures.contains(cell) || !(state.skipped || state.unsupported)) continue;
    ++coverage.pairs_skipped;
    figures.pairs_left_out += state.skipped ? 1 : 0;
  }
  for (const auto& entry : readings.failures) {
    const CellState& state = readings.states[entry.first];
    if (state.ok && (state.swept || state.skipped) && !entry.second.recovered) --coverage.pairs_measured;
    coverage.pairs_failed += entry.second.recovered || !(state.swept || state.skipped) ? 0 : 1;
  }
  for (const std::int64_t round : readings.last_ok_round)
    figures.last_ok_round = std::max(figures.last_ok_round, round);
  if (!domain.layout.routed()) return;
  figures.covered_cables.resize(domain.context.map->fabric().cables.size());
  for (const LinkId link : domain.layout.route_links) figures.covered_cables[cable_of(link)] = true;
}

void add_reading_notes(const Domain& domain, Figures& figures) {
  const std::string where = domain.readings.rail ? fmt::format(" on rail {}", *domain.readings.rail) : "";
  for (const auto& [test, unsupported] : domain.readings.unsupported) {
    const bool ran = std::ranges::count(domain.readings.series, test, &Series::test) > 0;
    const std::vector<std::string> names =
        domain.context.names({unsupported.lacking.begin(), unsupported.lacking.end()});
    figures.notes.push_back(fmt::format("{}{} did not run for {}{}: {}{}.", name_of(test),
                                        memory_words(domain.context.memory), ran ? "some pairs" : "any pair",
                                        where, describe(unsupported.outcome),
                                        names.empty() ? "" : " at " + some_of(names, 3)));
  }
  if (domain.readings.unusable_rows > 0) {
    figures.notes.push_back(fmt::format("Left out{}: {} marked ok without a positive value.", where,
                                        counted(domain.readings.unusable_rows, "row")));
  }
  if (domain.layout.untraced_pairs > 0) {
    figures.notes.push_back(fmt::format("The routes do not give the path of {}{}.",
                                        counted(domain.layout.untraced_pairs, "pair"), where));
  }
}

}  // namespace

void summarize_domain(const Domain& domain, Figures& figures) {
  for (const auto& [key, tally] : domain.readings.tallies)
    figures.summary.series.push_back(summary_of(domain, key, tally));
  for (const std::int32_t rail : domain.context.rails) {
    const auto is_on_rail = [&](EndpointId id) { return domain.context.endpoint(id).rail == rail; };
    if (std::ranges::any_of(domain.readings.members, is_on_rail)) list_groups(domain, rail, figures);
  }
  count_pairs(domain, figures);
  add_reading_notes(domain, figures);
  for (const Series& series : domain.readings.series) summarize_pattern(domain, series, figures);
}

void note_routed_cables(Study& study) {
  const Context& context = study.context;
  if (context.plan().pattern != Pattern::cover || !context.has_routes()) return;
  std::vector<std::string>& notes = study.figures.notes;
  std::ranges::move(describe_routed_cables(*context.map, context.info), std::back_inserter(notes));
  const std::set<CableId>& unproven = study.diagnosis.unproven_cables;
  if (unproven.empty()) return;
  notes.push_back(fmt::format("This run has no good reading over {} in a direction that routes use: {}.",
                              counted(unproven.size(), "cable"),
                              some_cables(context.map->fabric(), {unproven.begin(), unproven.end()})));
}

}  // namespace fabscope::verdict
