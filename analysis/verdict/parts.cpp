#include <algorithm>
#include <map>

#include "blame.hpp"
#include "evidence.hpp"

// Blames links, switches and groups whose trusted cells are all bad.
namespace fabscope::verdict {
namespace {

struct Charge {
  const Part* part = nullptr;
  std::array<bool, 2> sides{};
  Cells bad;  // sorted
  double level = 0;
  std::size_t trusted = 0;
  std::size_t live = 0;
};

class PartJudge {
 public:
  PartJudge(const Domain& domain, const Field& field, const Trusted& trusted)
      : domain_(domain), field_(field), trusted_(trusted) {}

  // With no bad cells if the part is innocent.
  [[nodiscard]] Charge charge(const Part& part) const {
    Charge result{.part = &part};
    for (const int side : {0, 1}) add_side(result, side);
    std::ranges::sort(result.bad);
    if (result.bad.size() <= 2 && distinct_pairs(domain_.readings.pairs, result.bad) < 2) result.bad.clear();
    return result;
  }

 private:
  void add_side(Charge& result, int side) const {
    const Cells& cells = result.part->sides[side];
    std::size_t count = 0;
    std::size_t bad = 0;
    for (const Cell cell : cells) {
      count += known(trusted_[cell]) ? 1 : 0;
      bad += trusted_[cell] >= field_.network_effect ? 1 : 0;
    }
    if (bad * 2 <= count) return;
    std::vector<float> in_class;
    std::vector<float> swept;
    std::vector<float> alone;
    for (const Cell cell : cells) {
      if (!known(trusted_[cell])) continue;
      in_class.push_back(trusted_[cell]);
      known(field_.alone[cell]) ? alone.push_back(field_.alone[cell])
                                : swept.push_back(field_.swept[cell] + field_.alone_shift);
    }
    const bool retested = alone.size() >= std::min<std::size_t>(3, count);
    const double level = quantile_of(in_class, 0.5);
    const double raw = quantile_of(retested || swept.empty() ? alone : swept, 0.5);
    const Cells own = field_.is_small() ? joined(result.part->sides[0], result.part->sides[1]) : Cells{};
    const double effect = level - std::max(0.0, quantile_of(swept, 0.5) - raw);
    if (level < beyond_noise(field_, own, count, retested) || effect < field_.network_effect / 2 ||
        has_alibi(field_, cells, raw, effect)) {
      return;
    }
    if (alone.empty() && result.part->kind == FindingKind::link && is_always_shared(cells, level)) return;
    result.sides[side] = true;
    result.level = std::max(result.level, effect);
    result.trusted += count;
    for (const Cell cell : cells) {
      result.live += field_.live[cell];
      if (trusted_[cell] > effect / 2) result.bad.push_back(cell);
    }
  }

  // Routes and rounds may put k flows on a healthy link every time, and each then gets a kth of it.
  [[nodiscard]] bool is_always_shared(const Cells& cells, double level) const {
    if (field_.metric != Metric::bandwidth || field_.series->swept_alone) return false;
    std::map<std::uint32_t, std::size_t> in_round;
    for (const Cell cell : cells) ++in_round[field_.series->cells[cell].round];
    const auto is_alone = [](const auto& round) { return round.second == 1; };
    return in_round.size() > 1 && is_whole_fraction(level) && std::ranges::none_of(in_round, is_alone) &&
           domain_.context.info.origin != Origin::imported;
  }

  const Domain& domain_;
  const Field& field_;
  const Trusted& trusted_;
};

// A retest takes the worst pairs, so two bad cables can make up all that it saw of a switch or a group.
bool two_cables_explain(const Charge& wide, const std::vector<Charge>& charges) {
  if (wide.part->kind == FindingKind::link || wide.trusted * 2 > wide.live) return false;
  Cells left = wide.bad;
  for (int pick = 0; pick < 2 && !left.empty(); ++pick) {
    Cells fewest = left;
    for (const Charge& charge : charges) {
      if (charge.part->kind != FindingKind::link) continue;
      Cells rest;
      std::ranges::set_difference(left, charge.bad, std::back_inserter(rest));
      if (rest.size() < fewest.size()) fewest = std::move(rest);
    }
    left = std::move(fewest);
  }
  return left.size() * 10 <= wide.bad.size();
}

// Brings the leading charges up to date. A charge only shrinks, so the others cannot overtake them.
void refresh_leaders(const PartJudge& judge, std::vector<Charge>& charges) {
  const auto by_size = [](const Charge& left, const Charge& right) {
    return left.bad.size() > right.bad.size();
  };
  std::size_t most = 0;
  for (Charge& charge : charges) {
    if (charge.bad.size() < most) break;
    charge = judge.charge(*charge.part);
    most = std::max(most, charge.bad.size());
  }
  std::erase_if(charges, [](const Charge& charge) { return charge.bad.empty(); });
  std::ranges::stable_sort(charges, by_size);
}

// An acknowledgement or a reply takes the way back, so a failure or a delay shows in both directions.
void take_out(const Domain& domain, const Field& field, const Charge& charge, Trusted& trusted, Blame& blame,
              Cells& explained) {
  Cells cells;
  for (const int side : {0, 1}) {
    if (charge.sides[side]) cells = joined(cells, charge.part->sides[side]);
  }
  blame.cells = cells;
  std::erase_if(blame.cells, [&](Cell cell) { return field.live[cell] == 0 || !known(field.best(cell)); });
  blame.out_of = blame.cells.size();
  for (const Cell cell : cells) trusted[cell] = no_value;
  for (const Cell cell : charge.bad) {
    const Cell back = domain.readings.pairs.reverse(cell);
    if (field.metric == Metric::bandwidth || back == no_cell || !(trusted[back] > charge.level / 4)) continue;
    trusted[back] = no_value;
    cells.push_back(back);
    blame.cells.push_back(back);
    ++blame.out_of;
  }
  explained.insert(explained.end(), cells.begin(), cells.end());
}

}  // namespace

Direction direction_of(bool outgoing, bool incoming) {
  if (outgoing == incoming) return Direction::both;
  return outgoing ? Direction::tx : Direction::rx;
}

Culprit culprit_of(const Part& part, Direction direction) {
  if (part.kind == FindingKind::network_switch) return {.kind = part.kind, .id = part.id};
  return {part.kind, part.members, part.id, direction, part.cables};
}

void keep_most_specific(std::vector<Culprit>& culprits) {
  for (const FindingKind kind : {FindingKind::port, FindingKind::link, FindingKind::group}) {
    if (std::ranges::find(culprits, kind, &Culprit::kind) == culprits.end()) continue;
    std::erase_if(culprits, [&](const Culprit& culprit) { return culprit.kind != kind; });
    return;
  }
}

bool is_as_large(const Part& other, const Part& group) {
  return &other != &group && other.kind == FindingKind::group && other.level == group.level &&
         other.members.size() >= 0.85 * group.members.size();
}

std::vector<std::uint8_t> flows_at_once(const Series& series, const Parts& parts, std::uint8_t most,
                                        const std::function<bool(Cell)>& counts) {
  const std::vector<Swept>& cells = series.cells;
  const auto [first, last] = std::ranges::minmax(cells, {}, &Swept::round);
  if (first.round == last.round || last.round >= max_round_number || !series.passes.empty()) return {};
  std::vector<std::uint8_t> flows(cells.size());
  std::vector<std::uint8_t> in_round(last.round + 1);
  for (const Part* part : parts) {
    for (const Cells& side : part->sides) {
      for (const Cell cell : side) {
        std::uint8_t& count = in_round[cells[cell].round];
        if (count < most && counts(cell)) ++count;
      }
      for (const Cell cell : side) flows[cell] = std::max(flows[cell], in_round[cells[cell].round]);
      for (const Cell cell : side) in_round[cells[cell].round] = 0;
    }
  }
  return flows;
}

std::vector<Blame> blame_whole_parts(const Domain& domain, const Field& field, const Parts& parts,
                                     Trusted& trusted, Cells& explained) {
  const PartJudge judge(domain, field, trusted);
  std::vector<Charge> charges;
  for (const Part* part : parts) {
    if (Charge charge = judge.charge(*part); !charge.bad.empty()) charges.push_back(std::move(charge));
  }
  std::ranges::stable_sort(charges, std::greater{}, [](const Charge& charge) { return charge.bad.size(); });
  std::vector<Blame> blames;
  for (refresh_leaders(judge, charges); !charges.empty(); refresh_leaders(judge, charges)) {
    if (two_cables_explain(charges.front(), charges)) {
      charges.erase(charges.begin());
      continue;
    }
    const Charge& leader = charges.front();
    Blame blame{.level = leader.level};
    for (const Charge& charge : charges) {
      if (charge.bad != leader.bad) continue;
      blame.culprits.push_back(culprit_of(*charge.part, direction_of(charge.sides[0], charge.sides[1])));
    }
    keep_most_specific(blame.culprits);
    take_out(domain, field, leader, trusted, blame, explained);
    blames.push_back(std::move(blame));
  }
  return blames;
}

}  // namespace fabscope::verdict
