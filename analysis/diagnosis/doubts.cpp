#include <algorithm>

#include "detectors.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"

// What a field leaves open: as suspects for the user, and as rechecks for the retest.
namespace fabscope::diagnosis {
namespace {

// What one wave may spend on pairs that are probably contention, and the most of them that it plans.
constexpr double sample_seconds = 40;
constexpr std::size_t most_sampled_pairs = 40000;
constexpr std::size_t most_repeats = 600;
constexpr std::size_t pairs_of_a_part = 3;

enum class Need : std::uint64_t { link = 1, group_exit, leaf_switch, unplaced };

std::uint64_t need_key(Need kind, std::uint64_t number) {
  return static_cast<std::uint64_t>(kind) << 56 | number;
}

void add_path_needs(const Domain& domain, Member src, Member dst, std::vector<std::uint64_t>& needs) {
  const Layout& layout = domain.layout;
  if (layout.routed() && !layout.off_route[src] && !layout.off_route[dst]) {
    for (const LinkId link : layout.links(src, dst)) needs.push_back(need_key(Need::link, link));
    return;
  }
  const std::uint64_t rail = domain.readings.rail.value_or(0);
  for (std::size_t level = 0; level < layout.shared_level(src, dst); ++level) {
    for (const auto& [end, side] : {std::pair{src, 0U}, {dst, 1U}}) {
      const std::uint32_t group = layout.group_of[level][end];
      // A leaf can carry several rails.
      const bool named = level == 0 && !layout.inferred && !layout.off_route[end];
      needs.push_back(group == ungrouped ? need_key(Need::unplaced, rail)
                      : named            ? need_key(Need::leaf_switch,
                                                    2 * domain.context.map->leaf(domain.readings.members[end]) + side)
                              : need_key(Need::group_exit, rail << 40 | level << 36 | 2 * group | side));
    }
  }
}

class FieldRechecks {
 public:
  FieldRechecks(Inquiry& inquiry, const Field& field, const Evidence& evidence, const Localization& found)
      : domain_(inquiry.domain),
        pairs_(domain_.readings.pairs),
        series_(*field.series),
        field_(field),
        evidence_(evidence),
        found_(found),
        rechecks_(inquiry.diagnosis.rechecks),
        // Even if those of the sweep could not.
        may_collide_(field.may_collide || !is_latency(series_.test)),
        // Software shares its CPUs, and unseen leaves share their uplinks.
        all_alone_(field.noisy || (domain_.layout.may_hide_leaves && may_collide_)),
        steps_left_(steps_for_a_sample()) {}

  void add_all() {
    for (const Blame& blame : found_.blames) confirm(blame);
    if (field_.round_trip) repeat_possible_stalls();
    if (const Cell cell = field_.unconfirmed_standard;
        cell != no_cell && !found_.blames.empty() && !domain_.readings.has_failed(cell))
      add(cell, Recheck::Purpose::repeat, false);
    for (Member member = 0; member < pairs_.from_member.size(); ++member) {
      for (const int side : {0, 1}) prove_port(member, side);
    }
    prove_parts();
    settle_cells();
    for (const Cell cell : any_stays_poor_ ? field_.controls : Cells{})
      add(cell, Recheck::Purpose::repeat, true);
  }

 private:
  [[nodiscard]] std::size_t steps_for_a_sample() const {
    const double step_seconds =
        std::max(domain_.context.info.settings.measure.duration_seconds, default_duration_seconds);
    return static_cast<std::size_t>(sample_seconds / step_seconds) /
           (all_alone_ ? domain_.context.rails.size() : 1);
  }

  void add(Member src, Member dst, Recheck::Purpose purpose, bool alone) {
    const bool both_ways =
        is_ping_pong(series_.test) || (domain_.context.plan().bidirectional && !is_latency(series_.test));
    if (!asked_.insert(both_ways ? std::pair<Member, Member>(std::minmax(src, dst)) : std::pair(src, dst))
             .second)
      return;
    Recheck recheck = recheck_of(domain_, series_, src, dst);
    recheck.purpose = purpose;
    // Flows that seem to share nothing may yet collide, so a pair that stays poor runs all alone.
    const Cell cell = pairs_.find(src, dst);
    const bool stays_poor = cell != no_cell && field_.is_bad(cell) && evidence_.quiet_rounds({cell}) > 0;
    any_stays_poor_ = any_stays_poor_ || stays_poor;
    recheck.alone = all_alone_ || ((alone || stays_poor) && may_collide_);
    if (recheck.alone && steps_left_ == 0) {
      // Beside others it can still clear a part.
      recheck.alone = false;
      recheck.load = Load::concurrent;
    }
    steps_left_ -= recheck.alone ? 1 : 0;
    rechecks_.push_back(std::move(recheck));
  }
  void add(Cell cell, Recheck::Purpose purpose, bool alone) {
    add(pairs_.src[cell], pairs_.dst[cell], purpose, alone);
  }

  // The fastest and best ones, as they are the likeliest to clear it.
  void add_best(Cells cells, bool alone) {
    std::erase_if(cells, [&](Cell cell) { return domain_.readings.has_failed(cell); });
    const auto end = cells.begin() + std::min(cells.size(), pairs_of_a_part);
    std::ranges::partial_sort(cells, end, {}, [&](Cell cell) {
      return std::pair(-field_.gbps_of(pairs_, cell), field_.level[cell]);
    });
    std::for_each(cells.begin(), end, [&](Cell cell) { add(cell, Recheck::Purpose::part, alone); });
  }

  // What the sweep alone convicted may be slow only under load.
  void confirm(const Blame& blame) {
    // Only its own leaf's pairs tell a port's latency from that of the uplinks, and they may be few.
    Cells near = field_.round_trip && blame.kind == Parts::Kind::port ? blame.cells : Cells{};
    std::erase_if(near, [&](Cell cell) { return domain_.layout.class_of[cell] != 0; });
    if (evidence_.quiet_rounds(near) == 0) add_best(std::move(near), true);
    // Among so many pairs, chance finds a few that are poor several times.
    const bool of_few =
        blame.extent == Extent::some_pairs || blame.candidates.front().kind == FindingKind::pair;
    if (evidence_.quiet_rounds(blame.cells) + 1 <
        (of_few ? threshold::pair_confirmations : threshold::confirming_rounds))
      return add_best(blame.cells, true);
    const Cell cell = blame.cells.front();
    const std::uint32_t label = flow_label_of(series_, cell);
    const std::span<const Repeat> repeats = series_.repeats_of(cell);
    if (blame.candidates.front().kind != FindingKind::pair || label == 0 || repeats.empty() ||
        std::ranges::any_of(repeats, [&](const Repeat& one) { return one.flow_label != label; }))
      return;
    rechecks_.push_back(recheck_of(domain_, series_, pairs_.src[cell], pairs_.dst[cell]));
    rechecks_.back().flows.front().flow_label = 1 + label / 2;
  }

  // A stall may hide that two ports share a leaf. It shows as more latency than two such parts add up to, or
  // else makes both ports seem slow.
  void repeat_possible_stalls() {
    Cells outliers;
    Cells between_slow_ports;
    for (const Cell cell : evidence_.bad_cells()) {
      if (domain_.readings.has_failed(cell) || evidence_.quiet_rounds({cell}) > 0) continue;
      if (field_.level[cell] > 2 * found_.explained[cell] + field_.cut)
        outliers.push_back(cell);
      else if (field_.is_doubted(pairs_.src[cell], 0) && field_.is_doubted(pairs_.dst[cell], 1))
        between_slow_ports.push_back(cell);
    }
    outliers.resize(std::min(outliers.size(), most_repeats));
    // Only a leaf of two hangs on one reading.
    if (domain_.layout.inferred && between_slow_ports.size() <= most_repeats)
      outliers.insert(outliers.end(), between_slow_ports.begin(), between_slow_ports.end());
    // Among so few ports the fit takes a stall in, and the stalled pair may be the only sound one.
    const bool are_few = !field_.noisy && pairs_.from_member.size() <= threshold::several_parts + 1;
    for (Cell cell = 0; are_few && cell < pairs_.size(); ++cell) {
      if (series_.cells[cell].count == 1 && series_.repeats_of(cell).empty() &&
          !domain_.readings.has_failed(cell))
        outliers.push_back(cell);
    }
    for (const Cell cell : outliers) add(cell, Recheck::Purpose::repeat, false);
  }

  // One round is too little to call a port steady.
  [[nodiscard]] bool was_seen_too_briefly(Member member) const {
    const Cells& cells = pairs_.from_member[member];
    if (field_.noisy || cells.size() > 2 * threshold::confirming_rounds) return false;
    std::set<std::uint32_t> rounds;
    std::size_t again = 0;
    for (const Cell cell : cells) {
      const Swept& swept = series_.cells[cell];
      if (swept.count > 0) rounds.insert(swept.round), again += swept.count - 1;
      for (const Repeat& repeat : series_.repeats_of(cell)) rounds.insert(repeat.round);
    }
    return rounds.size() + again < threshold::confirming_rounds;
  }

  void prove_port(Member member, int side) {
    const Cells& cells = pairs_.of(member, side);
    const bool listed = domain_.context.plan().pattern == Pattern::pairs;
    if (domain_.readings.last_ok_round[member] < 0 || (listed && !field_.is_doubted(member, side))) return;
    if (field_.is_cleared(member, side) && (side == 1 || !was_seen_too_briefly(member))) return;
    if (domain_.readings.unsupported.contains(series_.test) && !known(field_.port_level[side][member]))
      return;
    const std::size_t rounds = evidence_.quiet_rounds(cells);
    const bool explained = field_.is_doubted(member, side) && std::ranges::all_of(cells, [&](Cell cell) {
                             return !(field_.level[cell] > field_.port_cut / 2) || found_.is_explained(cell);
                           });
    if (rounds > evidence_.witnesses_needed() || (explained && rounds > 0)) return;
    const std::size_t wanted = rounds == 0 || field_.is_cleared(member, side) ? 1 : pairs_of_a_part;
    std::vector<Member> partners = partners_for(domain_, member, wanted, [&](Member other) {
      return field_.is_cleared(other, 1 - side) && field_.keeps_up(other, member);
    });
    if (partners.empty())
      partners =
          partners_for(domain_, member, wanted, [&](Member other) { return field_.keeps_up(other, member); });
    for (const Member partner : partners)
      add(side == 0 ? member : partner, side == 0 ? partner : member, Recheck::Purpose::part, false);
  }

  void prove_parts() {
    const Parts& parts = evidence_.parts();
    for (PartId part = pairs_.from_member.size(); part < parts.size(); ++part) {
      for (const int side : {0, 1}) {
        if (!evidence_.is_doubted(part, side)) continue;
        Cells cells = evidence_.side(part, side).bad;
        std::erase_if(cells, [&](Cell cell) { return found_.is_explained(cell); });
        const std::size_t rounds = evidence_.quiet_rounds(cells);
        if (rounds <= evidence_.witnesses_needed()) add_best(std::move(cells), rounds > 0);
      }
    }
  }

  // Each port's way to and from each hop class, since routes go by destination, and a few more at random.
  // A good hashed path says nothing of the next, so there it is each port's worst: a slow cable is likeliest
  // on that.
  [[nodiscard]] Cells sample_of(Cells crowded) const {
    const auto is_hashed = [&](Cell cell) { return domain_.is_hashed(pairs_.src[cell]); };
    std::ranges::stable_sort(crowded, std::greater{},
                             [&](Cell cell) { return is_hashed(cell) ? field_.level[cell] : 0; });
    std::vector<std::array<bool, 2 * max_classes>> proven(pairs_.from_member.size());
    const auto prove = [&](Cell cell) {
      bool is_new = false;
      for (const int side : {0, 1})
        is_new =
            !std::exchange(proven[pairs_.end(cell, side)][2 * domain_.layout.class_of[cell] + side], true) ||
            is_new;
      return is_new;
    };
    for (Cell cell = 0; cell < pairs_.size(); ++cell) {
      if (is_hashed(cell) ? field_.poor_in_sweep[cell] && !series_.repeats_of(cell).empty()
                          : field_.level[cell] <= field_.cut)
        prove(cell);
    }
    Cells sample;
    std::array<std::size_t, max_classes> drawn{};
    for (const Cell cell : crowded) {
      const bool lacking = !evidence_.is_contention(cell) &&
                           drawn[domain_.layout.class_of[cell]]++ < 4 * threshold::contention_sample;
      if (prove(cell) || lacking) sample.push_back(cell);
    }
    return sample;
  }

  void settle_cells() {
    Cells again;
    Cells first;
    Cells crowded;
    for (const Cell cell : found_.open) {
      const std::size_t rounds = evidence_.quiet_rounds({cell});
      if (domain_.readings.has_failed(cell) || rounds > evidence_.witnesses_needed()) continue;
      if (rounds == 0 && evidence_.on_doubted_part(cell)) continue;
      (rounds > 0 ? again : evidence_.is_idle(cell) ? first : crowded).push_back(cell);
    }
    Random random(domain_.context.plan().seed);
    random.shuffle(crowded);
    // In a fixed order, so that the next wave goes on with the same ones.
    std::ranges::sort(again, {}, [&](Cell cell) { return mix_bits(cell); });
    again.resize(std::min(again.size(), most_repeats));
    for (const Cell cell : again) add(cell, Recheck::Purpose::repeat, true);

    const Layout& layout = domain_.layout;
    const std::size_t width =
        all_alone_ || layout.levels() == 0 ? 1 : layout.groups(layout.levels() - 1).size();
    const std::size_t most = most_sampled_pairs / domain_.context.rails.size();
    first.resize(std::min(first.size(), most));
    for (const Cell cell : first) add(cell, Recheck::Purpose::repeat, false);
    if (crowded.size() > std::min(most, width * steps_left_)) crowded = sample_of(std::move(crowded));
    for (const Cell cell : crowded) add(cell, Recheck::Purpose::sample, false);
  }

  const Domain& domain_;
  const PairTable& pairs_;
  const Series& series_;
  const Field& field_;
  const Evidence& evidence_;
  const Localization& found_;
  std::vector<Recheck>& rechecks_;
  bool may_collide_;
  bool all_alone_;
  std::size_t steps_left_;
  bool any_stays_poor_ = false;
  std::set<std::pair<Member, Member>> asked_;
};

}  // namespace

Recheck recheck_of(const Domain& domain, const Series& series, Member src, Member dst) {
  const EndpointId from = domain.readings.members[src];
  const EndpointId to = domain.readings.members[dst];
  const Cell cell = domain.readings.pairs.find(src, dst);
  Recheck recheck{.test = series.test,
                  .size_bytes = series.size_bytes,
                  .flows = {{from, to, cell == no_cell ? 0 : flow_label_of(series, cell)}},
                  .needs = {host_need(domain.context, from), host_need(domain.context, to)}};
  if (is_latency(series.test)) return recheck;
  add_path_needs(domain, src, dst, recheck.needs);
  if (domain.context.plan().bidirectional) add_path_needs(domain, dst, src, recheck.needs);
  return recheck;
}

std::vector<Member> partners_for(const Domain& domain, Member member, std::size_t most,
                                 const std::function<bool(Member)>& suits) {
  const Readings& readings = domain.readings;
  const EndpointId id = readings.members[member];
  std::vector<std::tuple<bool, std::uint8_t, std::uint32_t, Member>> ranked;
  for (Member other = 0; other < readings.members.size(); ++other) {
    const EndpointId partner = readings.members[other];
    const bool same_host =
        domain.context.host_of[partner] == domain.context.host_of[id] && !domain.context.info.loopback;
    if (other == member || same_host || readings.last_ok_round[other] < 0 || !suits(other)) continue;
    // Neighbours pair off, so that no port is everybody's partner.
    ranked.emplace_back(domain.context.endpoint(partner).rail != domain.context.endpoint(id).rail,
                        domain.layout.shared_level(member, other), member ^ other, other);
  }
  std::ranges::make_heap(ranked, std::greater{});
  std::vector<Member> partners;
  for (; !ranked.empty() && partners.size() < most; ranked.pop_back()) {
    std::ranges::pop_heap(ranked, std::greater{});
    const Member other = std::get<3>(ranked.back());
    if (!readings.has_failed(readings.pairs.find(member, other)) &&
        !readings.has_failed(readings.pairs.find(other, member)))
      partners.push_back(other);
  }
  return partners;
}

bool survey_leaves(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  const std::size_t members = readings.members.size();
  const bool of_uplinks = context.plan().pattern == Pattern::bisection || context.spec.oversubscription ||
                          context.spec.routing == Routing::adaptive;
  const bool latency_shows_leaves = latency_series(readings) != nullptr && !context.software;
  if (!inquiry.for_retest || !layout.inferred || !latency_shows_leaves || !of_uplinks ||
      !context.finished() || context.plan().pattern == Pattern::pairs ||
      members * (members - 1) / 2 * context.rails.size() > most_sampled_pairs)
    return false;
  const Series& latency = *latency_series(readings);
  const std::vector<float> best_us = best_readings(inquiry.domain, latency);
  Sample all_us;
  for (const float us : best_us) all_us.add(us);
  const double outlying_us = all_us.median() + threshold::path_latency_us;
  // A host that stalled in its one round would be placed on another leaf.
  const auto is_settled = [&](Cell cell) {
    return latency.cells[cell].count + latency.repeats_of(cell).size() >
           (best_us[cell] > outlying_us ? 1 : 0);
  };
  const std::size_t before = inquiry.diagnosis.rechecks.size();
  for (Member src = 0; src < members; ++src) {
    for (Member dst = src + 1; dst < members; ++dst) {
      const Cell cell = readings.pairs.find(src, dst);
      const bool tried = cell != no_cell && (is_settled(cell) || readings.failures.contains(cell));
      if (tried || std::min(readings.last_ok_round[src], readings.last_ok_round[dst]) < 0 ||
          context.host_of[readings.members[src]] == context.host_of[readings.members[dst]])
        continue;
      inquiry.diagnosis.rechecks.push_back(recheck_of(inquiry.domain, latency, src, dst));
      inquiry.diagnosis.rechecks.back().purpose = Recheck::Purpose::sample;
    }
  }
  return inquiry.diagnosis.rechecks.size() > before;
}

void recheck_field(Inquiry& inquiry, const Field& field, const Evidence& evidence,
                   const Localization& found) {
  FieldRechecks(inquiry, field, evidence, found).add_all();
}

void add_doubts(Inquiry& inquiry, const Field& field, const Evidence& evidence, const Localization& found,
                const std::function<double(Cell)>& limit) {
  if (inquiry.for_retest) return;
  const auto& [context, readings, layout] = inquiry.domain;
  Doubts doubts{field.series->test, field.series->size_bytes};
  doubts.readings = field.series->measured;
  std::vector<Doubt> passing;
  for (const Cell cell : found.open) {
    const bool retested = evidence.quiet_rounds({cell}) > 0;
    const bool on_doubted_part = evidence.on_doubted_part(cell);
    if (!retested && !on_doubted_part && evidence.is_contention(cell)) continue;
    const Cell reverse = readings.pairs.reverse(cell);
    const bool has_twin = reverse != no_cell && field.is_bad(reverse) && evidence.is_twin(cell, reverse);
    ++doubts.count;
    if (has_twin && natural_less(context.endpoint(readings.dst(cell)).name(),
                                 context.endpoint(readings.src(cell)).name()))
      continue;
    const bool firm = on_doubted_part || (retested && field.series->cells[cell].count > 0) ||
                      evidence.witnesses({cell}) > 1 || evidence.is_bad_both_ways(cell);
    std::vector<Doubt>& list = firm ? doubts.listed : passing;
    if (list.size() < max_listed_pairs)
      list.push_back({{readings.src(cell), readings.dst(cell)}, limit(cell), firm});
  }
  passing.resize(std::min(passing.size(), max_listed_pairs - doubts.listed.size()));
  doubts.listed.insert(doubts.listed.end(), passing.begin(), passing.end());
  if (doubts.count > 0) inquiry.diagnosis.doubts.push_back(std::move(doubts));
}

}  // namespace fabscope::diagnosis
