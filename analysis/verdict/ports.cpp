#include <algorithm>

#include "blame.hpp"
#include "evidence.hpp"

namespace fabscope::verdict {
namespace {

// Where the healthy ports of one direction lie.
struct Peers {
  double centre = 0;
  double spread = 0;
  std::size_t count = 0;
};

Peers peers_of(std::vector<float> levels, double effect) {
  std::erase_if(levels, [](float level) { return !known(level); });
  if (levels.size() < 8) return {.count = levels.size()};
  const double good = quantile_of(levels, 0.2);
  const auto is_far = [&](float level) { return level > good + effect; };
  // With a third of the ports or more in doubt, the median is no healthy port's.
  if (static_cast<std::size_t>(std::ranges::count_if(levels, is_far)) * 3 > levels.size()) {
    std::erase_if(levels, is_far);
  }
  const double centre = median_of(levels);
  return {centre, spread_of(levels, centre), levels.size()};
}

enum class Proof : std::uint8_t { none, doubtful, under_load, always };

struct SideVerdict {
  Proof proof = Proof::none;
  double level = 0;
};

class PortJudge {
 public:
  PortJudge(const Domain& domain, Field& field, std::array<std::vector<float>, 2>& levels)
      : domain_(domain), pairs_(domain.readings.pairs), field_(field), levels_(levels) {
    for (const int side : {0, 1}) {
      // A few rows' worth is cheap to take again once other causes are out of the way.
      if (field.swept.size() < 100000) levels_[side].clear();
      for (Member member = levels_[side].size(); member < pairs_.from_member.size(); ++member) {
        levels_[side].push_back(ceiling_of(field, thinned(cells_of(member, side))).level);
      }
      if (field.metric != Metric::pass_or_fail) peers_[side] = peers_of(levels_[side], field.port_effect);
      // Where hop classes are mixed up, most ports can beat their class; the rest are no worse for it.
      if (field.metric == Metric::latency) peers_[side].centre = std::max(0.0, peers_[side].centre);
    }
  }

  // Worst first, since a bad port spoils one cell of every other.
  [[nodiscard]] std::vector<Member> worth_a_look() const {
    std::vector<std::pair<double, Member>> ranked;
    for (Member member = 0; member < levels_[0].size(); ++member) {
      double worst = 0;
      for (const int side : {0, 1}) {
        worst = std::fmax(worst, levels_[side][member] - peers_[side].centre);
        if (field_.retested > 0) worst = std::fmax(worst, alone_level(retested_cells(member, side)));
      }
      if (worst >= 0.6 * field_.port_effect && !field_.acquitted[member]) ranked.emplace_back(-worst, member);
    }
    std::ranges::sort(ranked);
    std::vector<Member> members;
    for (const auto& entry : ranked) members.push_back(entry.second);
    return members;
  }

  // False if it stays unblamed.
  bool judge(Member member, PortPass pass, Localization& result) {
    const std::array sides{judge_side(member, 0), judge_side(member, 1)};
    const Proof proof = std::max(sides[0].proof, sides[1].proof);
    if (proof == Proof::none) return false;
    const double level =
        std::max(sides[0].proof == proof ? sides[0].level : 0, sides[1].proof == proof ? sides[1].level : 0);
    const auto shares_it = [&](const SideVerdict& side) {
      return side.proof == proof || (side.proof != Proof::none && side.level >= 0.6 * level);
    };
    Cells cells;
    for (const int side : {0, 1}) {
      if (shares_it(sides[side])) cells = joined(cells, read_cells(member, side));
    }
    const bool settled = pass == PortPass::rest
                             ? proof != Proof::doubtful
                             : proof == Proof::always && (has_near_reading(cells) || was_set_aside(member));
    if (!settled || distinct_pairs(pairs_, cells) < 2) {
      if (pass == PortPass::rest) result.doubtful_ports.push_back(member);
      return false;
    }
    const Direction direction = direction_of(shares_it(sides[0]), shares_it(sides[1]));
    result.blames.push_back({.culprits = {{.members = {member}, .direction = direction}},
                             .cells = cells,
                             .out_of = cells.size(),
                             .level = level,
                             .extent = proof == Proof::always ? Extent::always : Extent::under_load});
    field_.retire(cells);
    return true;
  }

 private:
  [[nodiscard]] const Cells& cells_of(Member member, int side) const {
    return side == 0 ? pairs_.from_member[member] : pairs_.to_member[member];
  }

  // Where most readings are good, a hundred or two give a port's level well enough for a first look.
  [[nodiscard]] Cells thinned(const Cells& cells) const {
    const auto is_mostly_good = [](const ClassLevel& level) { return level.full_share > 0.5; };
    if (field_.metric == Metric::pass_or_fail || !std::ranges::all_of(field_.classes, is_mostly_good))
      return cells;
    Cells some;
    for (std::size_t index = 0; index < cells.size(); index += cells.size() / 160 | 1)
      some.push_back(cells[index]);
    return some;
  }

  [[nodiscard]] Cells read_cells(Member member, int side) const {
    Cells cells = cells_of(member, side);
    std::erase_if(cells, [&](Cell cell) { return !field_.has_swept(cell) && !field_.has_alone(cell); });
    return cells;
  }

  [[nodiscard]] Cells retested_cells(Member member, int side) const {
    Cells cells;
    for (const Cell cell : cells_of(member, side)) {
      if (field_.has_alone(cell)) cells.push_back(cell);
    }
    return cells;
  }

  [[nodiscard]] double alone_level(const Cells& cells) const {
    std::vector<float> values;
    for (const Cell cell : cells) values.push_back(field_.alone_best[cell]);
    return quantile_of(values, 0.5);
  }

  [[nodiscard]] bool has_near_reading(const Cells& cells) const {
    return std::ranges::any_of(cells, [&](Cell cell) { return domain_.layout.class_of[cell] == 0; });
  }

  // The scheduler gave up on it after a few partners, which may all lie beyond one cable by chance.
  [[nodiscard]] bool was_set_aside(Member member) const {
    const auto is_skipped = [&](Cell cell) { return domain_.readings.states[cell].skipped; };
    const Cells& cells = cells_of(member, 0);
    return field_.metric == Metric::pass_or_fail &&
           static_cast<std::size_t>(std::ranges::count_if(cells, is_skipped)) * 2 > cells.size();
  }

  [[nodiscard]] bool sweep_proves(Member member, int side, const Ceiling& ceiling) const {
    if (field_.metric == Metric::pass_or_fail) return true;
    const Peers& peers = peers_[side];
    const double excess = ceiling.level - peers.centre;
    if (excess < std::max(field_.port_effect, 4.5 * peers.spread)) return false;
    // A port that met so few partners may have collided with each.
    if (ceiling.cells < 4 && !field_.is_small() && field_.metric == Metric::bandwidth &&
        !field_.series->swept_alone && is_whole_fraction(ceiling.level))
      return false;
    if (field_.is_small() || field_.noisy) {
      const Cells own = joined(cells_of(member, 0), cells_of(member, 1));
      if (excess < beyond_noise(field_, own, ceiling.cells, false)) return false;
      if (field_.is_small() && ceiling.expected_good >= 0.3 * ceiling.cells) return true;
    }
    const std::size_t members = levels_[side].size();
    const bool met_all = ceiling.cells * 5 >= members * 4 && ceiling.expected_good >= 2.4;
    if (met_all && members >= 16 && peers.count >= 5 && excess > 8 * peers.spread) return true;
    const double threshold = ceiling.level - std::min(excess / 2, 4 * field_.noise + 0.02);
    return rarity_nats(field_, cells_of(member, side), threshold) >= std::log(2.0 * members) + 7;
  }

  [[nodiscard]] bool retest_proves(Member member, int side, const Cells& retested, double level) const {
    const Cells own = joined(cells_of(member, 0), cells_of(member, 1));
    const double needed = std::max(field_.port_effect, beyond_noise(field_, own, retested.size(), true));
    return retested.size() >= 2 && level >= needed &&
           !has_alibi(field_, cells_of(member, side), level, level) &&
           (field_.metric != Metric::latency || level - peers_[side].centre >= 4.5 * peers_[side].spread);
  }

  [[nodiscard]] SideVerdict judge_side(Member member, int side) const {
    const Cells& cells = cells_of(member, side);
    const Cells retested = retested_cells(member, side);
    const double alone = alone_level(retested);
    const Ceiling ceiling = ceiling_of(field_, cells);
    const double excess = ceiling.level - peers_[side].centre;
    const bool looks_bad = excess >= 0.6 * field_.port_effect &&
                           !has_alibi(field_, cells, ceiling.level + field_.alone_shift, excess, false);
    if (looks_bad && sweep_proves(member, side, ceiling)) {
      if (retested.empty()) return {Proof::always, excess};
      if (!field_.noisy && alone >= 0.6 * field_.port_effect && !has_alibi(field_, cells, alone, alone)) {
        return {Proof::always, alone < excess - field_.cut ? alone : excess};
      }
      if (!field_.noisy && field_.metric == Metric::bandwidth && ceiling.cells >= 6) {
        return {Proof::under_load, excess};
      }
    }
    // A port's own steady offset is no fault, however often it is measured.
    const bool sweep_clears = ceiling.expected_good >= 8 && excess < field_.port_effect;
    if (!sweep_clears && retest_proves(member, side, retested, alone)) return {Proof::always, alone};
    const bool cleared = !retested.empty() && alone < 0.6 * field_.port_effect;
    return {looks_bad && !cleared ? Proof::doubtful : Proof::none, excess};
  }

  const Domain& domain_;
  const PairTable& pairs_;
  Field& field_;
  std::array<std::vector<float>, 2>& levels_;  // tx and rx, by member
  std::array<Peers, 2> peers_;
};

}  // namespace

void blame_ports(const Domain& domain, Field& field, PortPass pass, Localization& result) {
  PortJudge judge(domain, field, result.port_levels);
  std::vector<Member> open = judge.worth_a_look();
  for (std::size_t before = open.size() + 1; open.size() < before;) {
    before = open.size();
    result.doubtful_ports.clear();
    std::vector<Member> unblamed;
    for (const Member member : open) {
      if (!judge.judge(member, pass, result)) unblamed.push_back(member);
    }
    open = std::move(unblamed);
  }
}

}  // namespace fabscope::verdict
