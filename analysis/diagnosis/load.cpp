#include <algorithm>

#include "detectors.hpp"
#include "fabscope/observations/contract.hpp"

// What the sweep's readings show together: the spec's figures under load, and what other detectors need.
namespace fabscope::diagnosis {
namespace {

constexpr std::uint32_t most_remembered_rounds = 1U << 16;
constexpr std::size_t most_poor_readings = 64;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(const Swept& swept) { sum += static_cast<double>(swept.mean) * swept.count, count += swept.count; }
  [[nodiscard]] double value() const { return sum / count; }
};

Hypothesis loaded_hypothesis(std::vector<Component> candidates, const Series& series, const Figure& figure) {
  return {std::move(candidates), Symptom::slow, Direction::both, Extent::under_load,
          Basis::limit,          {figure},      series.test,     series.size_bytes,
          figure.measured,       figure.limit};
}

void hold_to_loaded_gbps(Inquiry& inquiry, const Series& series, const Localization& found) {
  const auto& [context, readings, layout] = inquiry.domain;
  const Pattern pattern = context.plan().pattern;
  const bool all_send = pattern == Pattern::ring ||
                        (context.plan().bidirectional && !context.info.flows_kept_apart &&
                         (pattern == Pattern::all_pairs || pattern == Pattern::sample)) ||
                        (context.plan().bidirectional && pattern == Pattern::bisection);
  if (!all_send) return;
  Proof proof{{Clause::min_loaded_gbps}};
  std::vector<std::pair<EndpointId, Figure>> below;
  for (Member member = 0; member < readings.members.size(); ++member) {
    const EndpointId id = readings.members[member];
    Mean mean;
    for (const Cell cell : readings.pairs.from_member[member]) {
      if (series.cells[cell].count > 0 && !series.cells[cell].stale && !found.is_explained(cell))
        mean.add(series.cells[cell]);
    }
    const std::optional<double> limit = context.terms(id).min_loaded_gbps;
    // One round's partners may all be near.
    if (!limit || mean.count < std::min<double>(threshold::confirming_rounds, readings.members.size() - 1))
      continue;
    const Figure figure{Clause::min_loaded_gbps, mean.value(), observed::owed_gbps(context, id, limit)};
    if (figure.measured < figure.limit) {
      below.emplace_back(id, figure);
      continue;
    }
    proof.met.push_back(id);
    if (!(figure.measured / figure.limit >= proof.figure.measured / proof.figure.limit))
      proof.figure = figure;
  }
  // Ports that are sound alone and short under load point at the rail, if they are many.
  if (below.size() > threshold::most_lone_pairs || below.size() > proof.met.size()) {
    std::ranges::sort(below, {}, [](const auto& entry) { return entry.second.measured; });
    inquiry.diagnosis.hypotheses.push_back(
        loaded_hypothesis(whole_rail(context, readings.rail), series, below.front().second));
  } else {
    for (const auto& [id, figure] : below)
      inquiry.diagnosis.hypotheses.push_back(loaded_hypothesis({{.ports = {id}}}, series, figure));
  }
  if (!proof.met.empty()) inquiry.diagnosis.proofs.push_back(std::move(proof));
}

void hold_to_bisection(Inquiry& inquiry, const Series& series) {
  const auto& [context, readings, layout] = inquiry.domain;
  if (context.plan().pattern != Pattern::bisection || !context.spec.min_bisection_gbps) return;
  Mean mean;
  for (const Swept& swept : series.cells) {
    if (swept.count > 0 && !swept.stale) mean.add(swept);
  }
  const Figure figure{Clause::bisection, mean.value(), *context.spec.min_bisection_gbps};
  if (figure.measured >= figure.limit)
    inquiry.diagnosis.proofs.push_back({.figure = figure, .met = readings.members});
  if (figure.measured < figure.limit)
    inquiry.diagnosis.hypotheses.push_back(
        loaded_hypothesis(whole_rail(context, readings.rail), series, figure));
}

void note_reading(const Domain& domain, const Field& field, Cell cell, std::uint32_t round, float gbps,
                  bool good, bool telling, std::vector<PortLoad>& ports) {
  for (const int side : {0, 1}) {
    const Member member = domain.readings.pairs.end(cell, side);
    PortLoad& port = ports[member];
    if (good && field.keeps_up(domain.readings.pairs.end(cell, 1 - side), member) &&
        round < most_remembered_rounds) {
      if (round >= port.good_rounds[side].size()) port.good_rounds[side].resize(round + 1024);
      port.good_rounds[side][round] = true;
    } else if (!good && telling && port.poor[side].size() < most_poor_readings) {
      port.poor[side].push_back(
          {round, domain.readings.members[domain.readings.pairs.end(cell, 1 - side)], gbps});
    }
  }
}

std::vector<PortLoad> port_loads(const Domain& domain, const SpeedField& field, const Evidence& evidence,
                                 const Localization& found) {
  const Series& series = *field.series;
  std::vector<PortLoad> ports;
  for (Member member = 0; member < domain.readings.members.size(); ++member)
    ports.push_back(
        {domain.readings.members[member], field.is_cleared(member, 0) && field.is_cleared(member, 1)});
  const bool beside_others = !series.swept_alone && series.incasts.empty();
  for (Cell cell = 0; cell < series.cells.size(); ++cell) {
    const Swept& swept = series.cells[cell];
    if (swept.count == 0 || !known(field.level[cell]) || found.is_explained(cell)) continue;
    PortLoad& sender = ports[domain.readings.pairs.src[cell]];
    if (!field.is_bad(cell)) sender.gbps = std::max<float>(sender.gbps, field.expected(cell));
    const bool telling = domain.layout.class_of[cell] == 0 && !domain.layout.may_hide_leaves &&
                         (evidence.is_idle(cell) || !domain.layout.inferred);
    if (beside_others && !swept.stale)
      note_reading(domain, field, cell, swept.round, swept.best, !field.poor_in_sweep[cell], telling, ports);
  }
  for (const auto& [cell, repeats] : series.repeats) {
    if (!known(field.level[cell]) || found.is_explained(cell)) continue;
    const double expected = field.expected(cell);
    PortLoad& sender = ports[domain.readings.pairs.src[cell]];
    if (!field.is_bad(cell)) sender.gbps = std::max<float>(sender.gbps, expected);
    for (const Repeat& repeat : repeats) {
      if (repeat.load != Load::concurrent) continue;
      for (const int side : {0, 1})
        ports[domain.readings.pairs.end(cell, side)].tried_rounds[side].insert(repeat.round);
      note_reading(domain, field, cell, repeat.round, repeat.value,
                   repeat.value >= expected * std::exp(-field.cut), true, ports);
    }
  }
  return ports;
}

void weigh_leaves(Inquiry& inquiry, const SpeedField& field, const Localization& found) {
  const auto& [context, readings, layout] = inquiry.domain;
  std::vector<Leaf*> leaf_of(context.info.endpoints.size());
  for (Leaf& leaf : inquiry.diagnosis.leaves) {
    for (const EndpointId id : leaf.ports) leaf_of[id] = &leaf;
  }
  for (const Blame& blame : found.blames) {
    for (const Component& group : blame.candidates) {
      for (const EndpointId id : group.kind == FindingKind::group ? group.ports : std::vector<EndpointId>{}) {
        if (leaf_of[id] != nullptr) leaf_of[id]->blamed = true;
      }
    }
  }
  for (Cell cell = 0; cell < readings.pairs.size(); ++cell) {
    const Swept& swept = field.series->cells[cell];
    if (layout.class_of[cell] == 0 || swept.count == 0 || swept.stale || !known(field.level[cell]) ||
        found.is_explained(cell))
      continue;
    const double share = swept.mean / field.expected(cell);
    for (Leaf* leaf : {leaf_of[readings.src(cell)], leaf_of[readings.dst(cell)]}) {
      if (leaf != nullptr) leaf->loaded_sum += share, ++leaf->loaded_pairs;
    }
  }
}

}  // namespace

void observe_load(Inquiry& inquiry, const SpeedField& field, const Evidence& evidence,
                  const Localization& found) {
  const Domain& domain = inquiry.domain;
  const Series& series = *field.series;
  // A part of a pattern has other collisions than the whole.
  if (domain.context.finished()) {
    hold_to_loaded_gbps(inquiry, series, found);
    hold_to_bisection(inquiry, series);
  }
  Loads& loads = inquiry.diagnosis.loads;
  // Software shares its CPUs among all flows.
  if (loads.test || field.noisy) return;
  loads = {series.test, series.size_bytes, port_loads(domain, field, evidence, found), series.uplink_flows};
  for (Cell cell = 0; cell < inquiry.on_bad_path.size(); ++cell) {
    if (inquiry.on_bad_path[cell] && loads.ports[domain.readings.pairs.src[cell]].sound &&
        loads.ports[domain.readings.pairs.dst[cell]].sound)
      loads.spoilt.insert({domain.readings.src(cell), domain.readings.dst(cell)});
  }
  for (Member member = 0; member < loads.ports.size(); ++member) {
    if (inquiry.link_trouble[member]) loads.ports[member].sound = false;
    for (const int side : {0, 1}) {
      loads.ports_unsettled =
          loads.ports_unsettled || (field.is_doubted(member, side) &&
                                    evidence.quiet_rounds(domain.readings.pairs.of(member, side)) == 0);
    }
  }
  loads.dense = domain.readings.is_dense(series.measured);
  loads.collides = evidence.collides() || series.swept_alone;
  loads.may_hide_leaves = domain.layout.may_hide_leaves;
  loads.sketchy = domain.layout.sketchy;
  weigh_leaves(inquiry, field, found);
}

}  // namespace fabscope::diagnosis
