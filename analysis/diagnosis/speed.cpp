#include <algorithm>

#include "detectors.hpp"
#include "fabscope/observations/contract.hpp"

// Bandwidth and latency, against what is expected of each pair.
namespace fabscope::diagnosis {
namespace {

constexpr std::size_t pairs_for_a_variation = 4;
constexpr std::uint16_t more_queue_pairs = 4;
constexpr std::uint32_t larger_message_bytes = 1U << 20;

double rate_gbps(const Domain& domain, Cell cell) {
  const std::vector<PortRate>& rates = domain.context.rates;
  return std::min(rates[domain.readings.src(cell)].gbps, rates[domain.readings.dst(cell)].gbps);
}

bool has_least_gbps(const Series& series) {
  return !is_latency(series.test) && !is_atomic(series.test) &&
         (series.size_bytes == 0 || series.size_bytes >= threshold::filling_message_bytes);
}

double least_gbps(const Domain& domain, const Series& series, Cell cell) {
  if (!has_least_gbps(series)) return 0;
  const auto owed = [&](EndpointId id) {
    return observed::owed_gbps(domain.context, id, domain.context.terms(id).min_gbps);
  };
  return std::min(owed(domain.readings.src(cell)), owed(domain.readings.dst(cell)));
}

// The limit that the field holds pairs to, as a ratio to their like.
Figure peer_limit(const Domain& domain, const SpeedField& field) {
  const Spec& spec = domain.context.spec;
  if (!is_latency(field.series->test)) {
    const double asked = spec.bandwidth.min_fraction_of_peers.value_or(threshold::fraction_of_peers);
    return {Clause::fraction_of_peers, no_figure, field.noisy ? std::exp(-field.port_cut) : asked};
  }
  return {Clause::latency_ratio, no_figure,
          field.noisy ? std::exp(field.port_cut)
                      : spec.latency.max_ratio_to_peers.value_or(1 + field.port_cut / field.reference_us)};
}

// The reading that is typical of a blame: of its cells that show its own level, and nothing worse beside it.
Cell typical_cell(const Field& field, const Cells& cells, float level) {
  Cells own;
  std::ranges::copy_if(cells, std::back_inserter(own),
                       [&](Cell cell) { return field.level[cell] <= level + field.tolerance; });
  if (own.empty()) own = cells;
  const auto middle = own.begin() + own.size() / 2;
  std::ranges::nth_element(own, middle, {}, [&](Cell cell) { return field.level[cell]; });
  return *middle;
}

void add_breaches(const Domain& domain, const SpeedField& field, Cell cell, Hypothesis& hypothesis) {
  const double measured = hypothesis.measured;
  Figure peers = peer_limit(domain, field);
  peers.measured = measured / hypothesis.expected;
  if (is_latency(field.series->test)) {
    const std::optional<double> max_us = domain.context.terms(domain.readings.src(cell)).max_us;
    if (is_ping_pong(field.series->test) && measured > max_us.value_or(INFINITY))
      hypothesis.breaches.push_back({Clause::max_us, measured, *max_us});
    return hypothesis.breaches.push_back(peers);
  }
  if (const double share = measured / rate_gbps(domain, cell); share < field.fraction_of_link)
    hypothesis.breaches.push_back({Clause::fraction_of_link, share, field.fraction_of_link});
  if (const double least = least_gbps(domain, *field.series, cell); measured < least)
    hypothesis.breaches.push_back({Clause::min_gbps, measured, least});
  const bool against_peers = !(field.below_limits && hypothesis.count * 2 > field.series->measured);
  if (hypothesis.breaches.empty() || (against_peers && peers.measured < peers.limit))
    hypothesis.breaches.push_back(peers);
}

Hypothesis speed_hypothesis(const Domain& domain, const SpeedField& field, const Blame& blame) {
  const Series& series = *field.series;
  const bool latency = is_latency(series.test);
  Hypothesis hypothesis =
      hypothesis_of(domain, blame, latency ? Symptom::latency : Symptom::slow, Basis::speed);
  // A round trip has no direction.
  if (latency) hypothesis.direction = Direction::none;
  hypothesis.test = series.test;
  hypothesis.size_bytes = series.size_bytes;
  const Cell cell = typical_cell(field, blame.cells, blame.level);
  const Best best = best_reading(series, cell);
  hypothesis.measured = best.own_label;
  hypothesis.expected = field.expected(cell);
  if (field.below_limits && !known(field.fraction_of_link))
    hypothesis.expected = std::max(hypothesis.expected, least_gbps(domain, series, cell));
  if (std::abs(std::log(best.any_label / best.own_label)) > -std::log(threshold::fraction_of_peers))
    hypothesis.flow_label = flow_label_of(series, cell);
  hypothesis.retested =
      std::ranges::count_if(blame.cells, [&](Cell one) { return !series.repeats_of(one).empty(); });
  add_breaches(domain, field, cell, hypothesis);
  if (hypothesis.candidates.size() == 1 && hypothesis.component().kind == FindingKind::port &&
      !field.may_be_a_hop.empty())
    hypothesis.may_be_a_hop =
        field.may_be_a_hop[domain.readings.member_of(hypothesis.component().ports.front())];
  return hypothesis;
}

// Near pairs, each with ends of its own.
std::vector<Recheck> some_near_pairs(const Domain& domain, const Series& series) {
  std::vector<Recheck> rechecks;
  std::vector<bool> taken(domain.readings.members.size());
  for (Member member = 0; member < taken.size() && rechecks.size() < pairs_for_a_variation; ++member) {
    if (taken[member] || domain.readings.last_ok_round[member] < 0) continue;
    const std::vector<Member> partners =
        partners_for(domain, member, 1, [&](Member other) { return !taken[other]; });
    if (partners.empty()) continue;
    taken[member] = taken[partners.front()] = true;
    rechecks.push_back(recheck_of(domain, series, member, partners.front()));
    rechecks.back().alone = true;
  }
  return rechecks;
}

void recheck_slow_rail(Inquiry& inquiry, const Series& series, bool seen_alone) {
  for (Recheck recheck : some_near_pairs(inquiry.domain, series)) {
    if (!seen_alone) inquiry.diagnosis.rechecks.push_back(recheck);
    if (!seen_alone || !series.variations.empty() || inquiry.domain.context.software) continue;
    if (inquiry.domain.context.plan().queue_pairs < more_queue_pairs) {
      inquiry.diagnosis.rechecks.push_back(recheck);
      inquiry.diagnosis.rechecks.back().queue_pairs = more_queue_pairs;
    }
    recheck.size_bytes = larger_message_bytes;
    if (series.size_bytes < larger_message_bytes) inquiry.diagnosis.rechecks.push_back(recheck);
  }
}

// Whether the rail is proven to be below its limits as a whole. If other settings reach them, it is the
// settings that fall short, and the rail is unproven.
bool detect_slow_rail(Inquiry& inquiry, const SpeedField& field) {
  const Domain& domain = inquiry.domain;
  const Evidence evidence(domain, field);
  const Cells& cells = evidence.bad_cells();
  if (cells.empty()) return false;
  const bool confirmed = evidence.witnesses(cells) >= evidence.witnesses_needed();
  if (inquiry.for_retest)
    recheck_slow_rail(inquiry, *field.series, confirmed && evidence.quiet_rounds(cells) > 0);
  if (!confirmed) return false;
  for (const Measurement& row : field.series->variations) {
    const Cell cell = cells.front();
    const double rate = std::min(domain.context.rates[row.src].gbps, domain.context.rates[row.dst].gbps);
    if (row.value() < std::fmax(field.fraction_of_link * rate, least_gbps(domain, *field.series, cell)))
      continue;
    inquiry.diagnosis.remedies.push_back(
        {domain.readings.rail.value_or(0), row.queue_pairs, row.size_bytes, row.value()});
    return true;
  }
  const float level = field.level[std::ranges::min(cells, {}, [&](Cell cell) { return field.level[cell]; })];
  const Blame blame{{{}}, Parts::Kind::rail, Extent::always, cells, cells.size(), level};
  inquiry.diagnosis.hypotheses.push_back(speed_hypothesis(domain, field, blame));
  return true;
}

// A list of pairs owes only what it lists.
bool is_owed(const Domain& domain, Member member, int side) {
  return domain.context.plan().pattern != Pattern::pairs ||
         std::ranges::any_of(domain.readings.pairs.of(member, side),
                             [&](Cell cell) { return domain.readings.states[cell].swept; });
}

void add_proofs(Inquiry& inquiry, const SpeedField& field) {
  const Domain& domain = inquiry.domain;
  const Series& series = *field.series;
  const PairTable& pairs = domain.readings.pairs;
  const bool latency = is_latency(series.test);
  const std::vector<float> best = latency ? std::vector<float>{} : best_readings(domain, series);
  for (const int side : {0, 1}) {
    const Direction direction = side == 0 ? Direction::tx : Direction::rx;
    Proof peers{peer_limit(domain, field), series.test, direction};
    Proof link{{Clause::fraction_of_link, no_figure, field.fraction_of_link}, {}, direction};
    Proof least{{Clause::min_gbps}, {}, direction};
    std::vector<Cell> best_cell(pairs.from_member.size(), no_cell);
    for (Cell cell = 0; cell < best.size(); ++cell) {
      Cell& own = best_cell[pairs.end(cell, side)];
      if (known(best[cell]) && (own == no_cell || best[cell] > best[own])) own = cell;
    }
    for (Member member = 0; member < pairs.from_member.size(); ++member) {
      const EndpointId id = domain.readings.members[member];
      const bool hop = !field.may_be_a_hop.empty() && field.may_be_a_hop[member];
      // Scatter or unseen hops may have widened the cut beyond the spec's.
      const bool beyond_spec = latency && !field.noisy && domain.context.spec.latency.max_ratio_to_peers &&
                               1 + field.port_level[side][member] / field.reference_us > peers.figure.limit;
      const bool met = (field.is_cleared(member, side) && !beyond_spec) || hop;
      if (!met && !is_owed(domain, member, side)) continue;
      (met ? peers.met : peers.open).push_back(id);
      (met && !field.below_limits ? link.met : link.open).push_back(id);
      if (!met || hop) continue;
      if (latency) {
        const double level = field.port_level[side][member];
        peers.figure.measured =
            std::fmax(peers.figure.measured, field.noisy ? std::exp(level) : 1 + level / field.reference_us);
        continue;
      }
      const Cell cell = best_cell[member];
      if (cell == no_cell) continue;
      peers.figure.measured = std::fmin(peers.figure.measured, best[cell] / field.expected(cell));
      link.figure.measured = std::fmin(link.figure.measured, best[cell] / rate_gbps(domain, cell));
      const double limit = least_gbps(domain, series, cell);
      if (best[cell] < limit || !has_least_gbps(series)) continue;
      least.met.push_back(id);
      if (limit > 0 && !(best[cell] / limit >= least.figure.measured / least.figure.limit))
        least.figure = {Clause::min_gbps, best[cell], limit};
    }
    inquiry.diagnosis.proofs.push_back(std::move(peers));
    if (known(field.fraction_of_link)) inquiry.diagnosis.proofs.push_back(std::move(link));
    if (known(least.figure.limit)) inquiry.diagnosis.proofs.push_back(std::move(least));
  }
}

void note_contention(Inquiry& inquiry, const SpeedField& field, const Evidence& evidence,
                     const Localization& found) {
  Contention contention{inquiry.domain.readings.rail.value_or(0), field.series->test};
  Sample loaded;
  Sample quiet;
  for (const auto& [cell, repeats] : field.series->repeats) {
    if (!field.poor_in_sweep[cell] || field.is_bad(cell) || !evidence.is_contention(cell)) continue;
    loaded.add(field.series->cells[cell].best);
    quiet.add(best_reading(*field.series, cell).own_label);
  }
  if (loaded.count() == 0) return;
  contention.retested = loaded.count();
  contention.readings = loaded.count() + std::ranges::count_if(found.open, [&](Cell cell) {
                          return evidence.is_contention(cell);
                        });
  contention.loaded = loaded.median();
  contention.quiet = quiet.median();
  inquiry.diagnosis.contention.push_back(contention);
}

// Where the hardware sets no standard, the other rails do.
void note_rail_level(Inquiry& inquiry, const SpeedField& field) {
  const Domain& domain = inquiry.domain;
  const Series& series = *field.series;
  if (!domain.readings.rail || known(field.fraction_of_link) || domain.context.rails.size() < 2) return;
  // One rail's few pairs may all be near, and another's far.
  if (is_latency(series.test) && domain.layout.sketchy && field.port_cut == field.cut) return;
  RailLevel level{*domain.readings.rail, series.test, series.size_bytes, field.best, field.usual};
  std::set<std::uint32_t> rounds;
  const bool sweep_counts =
      !field.noisy && (is_latency(series.test) ||
                       (domain.context.finished() && !is_load_pattern(domain.context.plan().pattern)));
  for (Cell cell = 0;
       cell < series.cells.size() && sweep_counts && rounds.size() < threshold::confirming_rounds; ++cell) {
    if (series.cells[cell].count > 0) rounds.insert(series.cells[cell].round);
  }
  for (const auto& [cell, repeats] : series.repeats) {
    for (const Repeat& repeat : repeats) rounds.insert(repeat.round);
    const float best = best_reading(series, cell).any_label;
    if (field.noisy)
      level.best = is_latency(series.test) ? std::fmin(level.best, best) : std::fmax(level.best, best);
  }
  level.allowance = field.noisy ? field.port_cut : 0;
  level.confirmed =
      domain.context.imported() || (!field.noisy && series.most_readings >= threshold::noisy_confirmations) ||
      rounds.size() >= (field.noisy ? threshold::noisy_confirmations : threshold::confirming_rounds);
  if (inquiry.for_retest && field.controls.empty()) level.rechecks = some_near_pairs(domain, series);
  for (const Cell cell : inquiry.for_retest ? field.controls : Cells{}) {
    const PairTable& pairs = domain.readings.pairs;
    level.rechecks.emplace_back(recheck_of(domain, series, pairs.src[cell], pairs.dst[cell])).alone = true;
  }
  inquiry.diagnosis.rail_levels.push_back(std::move(level));
}

void note_late_ports(Inquiry& inquiry, const SpeedField& field) {
  for (Member member = 0; member < field.may_be_a_hop.size(); ++member) {
    if (field.is_late(member))
      inquiry.diagnosis.late_ports.push_back(inquiry.domain.readings.members[member]);
  }
}

void note_long_hops(Inquiry& inquiry, const SpeedField& field) {
  const auto hop = std::ranges::adjacent_find(field.class_us, [](double near_us, double far_us) {
    return is_beyond_any_hop(near_us, far_us) && far_us > near_us + threshold::long_hop_us;
  });
  if (hop != field.class_us.end()) inquiry.diagnosis.long_hops.push_back({hop[0], hop[1]});
}

SpeedField speed_field(Inquiry& inquiry, const Series& series, bool& settled) {
  const Domain& domain = inquiry.domain;
  if (is_latency(series.test))
    return domain.context.software ? noisy_latency_field(domain, series) : latency_field(domain, series);
  SpeedField field = bandwidth_field(domain, series, true);
  if (!field.below_limits) return field;
  settled = detect_slow_rail(inquiry, field);
  return settled ? bandwidth_field(domain, series, false) : field;
}

}  // namespace

void detect_speed(Inquiry& inquiry, const Series& series) {
  const Domain& domain = inquiry.domain;
  bool has_standard = true;
  const SpeedField field = speed_field(inquiry, series, has_standard);
  const Evidence evidence(domain, field);
  const Localization found =
      has_standard ? trace_slow_paths(inquiry, field, localize(domain, field, evidence))
                   : Localization{{}, std::vector<float>(field.level.size(), no_value), evidence.bad_cells()};
  for (const Blame& blame : found.blames) {
    inquiry.diagnosis.hypotheses.push_back(speed_hypothesis(domain, field, blame));
    // On a rail that is slow throughout, loss is likelier the cause than the effect.
    if (blame.candidates.front().kind == FindingKind::port || field.below_limits || is_latency(series.test))
      continue;
    for (const Cell cell : blame.cells) inquiry.on_bad_path[cell] = true;
  }
  add_proofs(inquiry, field);
  add_doubts(inquiry, field, evidence, found, [&](Cell cell) { return limit_of_cell(field, cell); });
  if (inquiry.for_retest) recheck_field(inquiry, field, evidence, found);
  prove_routed_cables(inquiry, field, found);
  note_contention(inquiry, field, evidence, found);
  note_rail_level(inquiry, field);
  note_late_ports(inquiry, field);
  note_long_hops(inquiry, field);
  if (!inquiry.for_retest) detect_collapses(inquiry, field, found);
  detect_uneven_repeats(inquiry, field);
  if (is_latency(series.test)) return detect_latency_limits(inquiry, field, found);
  if (!series.incasts.empty()) detect_incast(inquiry, field);
  if (has_least_gbps(series)) observe_load(inquiry, field, evidence, found);
}

}  // namespace fabscope::diagnosis
