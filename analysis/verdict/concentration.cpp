#include <algorithm>

#include "blame.hpp"
#include "evidence.hpp"

// Blames what only some of the pairs through it suffer from: a port that flaps, or one of a leaf's uplinks.
namespace fabscope::verdict {
namespace {

constexpr std::size_t max_concentrations = 64;

struct Holder {
  const Part* part = nullptr;  // null for a port
  Member member = 0;
  std::array<const Cells*, 2> sides{};
};

struct Concentration {
  Holder holder;
  Cells bad;  // sorted
  std::array<std::size_t, 2> side_bad{};
  std::array<std::size_t, 2> side_cells{};
  double nats = 0;
  bool fine_alone = false;

  [[nodiscard]] std::size_t cells() const { return side_cells[0] + side_cells[1]; }
  [[nodiscard]] Direction direction() const {
    return direction_of(side_bad[0] * 4 >= side_bad[1], side_bad[1] * 4 >= side_bad[0]);
  }
};

class ConcentrationJudge {
 public:
  ConcentrationJudge(const Domain& domain, const Field& field, const Parts& parts, Trusted& trusted)
      : domain_(domain), field_(field), parts_(parts), trusted_(trusted) {
    for (const float badness : trusted) {
      cells_ += known(badness) ? 1 : 0;
      bad_ += badness > field.cut ? 1 : 0;
    }
  }

  [[nodiscard]] std::size_t bad_cells() const { return bad_; }
  [[nodiscard]] double bad_share() const { return cells_ > 0 ? static_cast<double>(bad_) / cells_ : 0; }

  // With no nats if the bad cells do not gather there.
  [[nodiscard]] Concentration weigh(const Holder& holder) const {
    Concentration result{.holder = holder};
    for (const int side : {0, 1}) {
      for (const Cell cell : *holder.sides[side]) {
        result.side_cells[side] += known(trusted_[cell]) ? 1 : 0;
        if (!(trusted_[cell] > field_.cut)) continue;
        ++result.side_bad[side];
        result.bad.push_back(cell);
      }
    }
    if (result.bad.size() < 2) return result;
    const double nats = concentration_nats(result.bad.size(), result.cells(), bad_, cells_);
    const bool holds_all = field_.metric == Metric::pass_or_fail && result.bad.size() == bad_;
    const double needed = std::log(domain_.readings.members.size() + parts_.size()) + 5;
    if ((nats >= needed || holds_all) && is_plausible(result)) result.nats = std::max(nats, 1e-9);
    std::ranges::sort(result.bad);
    return result;
  }

  Cells take_out(const Concentration& found) {
    Cells cells = found.bad;
    for (const Cell cell : cells) trusted_[cell] = no_value;
    for (const Cell cell : found.bad) {
      const Cell back = domain_.readings.pairs.reverse(cell);
      if (field_.metric == Metric::bandwidth || back == no_cell || !(trusted_[back] > field_.cut)) continue;
      trusted_[back] = no_value;
      cells.push_back(back);
    }
    bad_ -= cells.size();
    cells_ -= cells.size();
    return cells;
  }

 private:
  [[nodiscard]] bool is_plausible(Concentration& found) const {
    const Part* part = found.holder.part;
    if (distinct_pairs(domain_.readings.pairs, found.bad) < (part == nullptr ? 2 : 3)) return false;
    if (part == nullptr && spares_own_leaf(found)) return false;
    if (field_.metric == Metric::pass_or_fail) return true;
    const bool group = part != nullptr && part->kind == FindingKind::group;
    if (found.bad.size() < (group ? 0.01 : 0.2) * found.cells()) return false;
    std::size_t confirmed = 0;
    std::size_t cleared = 0;
    for (const Cell cell : joined(*found.holder.sides[0], *found.holder.sides[1])) {
      if (!field_.has_alone(cell) || !(field_.swept_in_class(cell) > field_.cut)) continue;
      ++(field_.alone_in_class(cell) > field_.cut ? confirmed : cleared);
    }
    if (confirmed >= 3) return true;
    // Routes and rounds can make one port's flows collide often: at a whole fraction, and mostly one way.
    const bool may_be_starved =
        found.direction() == Direction::both && field_.retested > 0 && !domain_.layout.may_hide_leaves;
    if (part == nullptr && !may_be_starved && look_like_collisions(domain_, field_, found.bad)) return false;
    found.fine_alone = cleared > confirmed;
    if (field_.noisy) return false;
    // A starved host is slow only while its other ports are busy too.
    if (found.fine_alone) return part == nullptr && field_.metric == Metric::bandwidth;
    if (field_.retested > 0 && domain_.context.info.origin != Origin::imported && confirmed == 0)
      return false;
    // A slow cable is slow for all its pairs, and the routes would have shown which it is.
    if (part != nullptr && domain_.layout.routed) return false;
    if (part != nullptr && look_like_collisions(domain_, field_, found.bad)) return false;
    // Unconfirmed, it may be the contention that the one large leaf has by design.
    const auto like = [&](const Part* other) { return is_as_large(*other, *part); };
    return !group || std::ranges::count_if(parts_, like) >= 2;
  }

  // All traffic to a port comes down one cable. If that is bad, the port looks bad from every other leaf.
  [[nodiscard]] bool spares_own_leaf(const Concentration& found) const {
    std::size_t near_good = 0;
    std::size_t far = 0;
    for (const int side : {0, 1}) {
      if (found.side_bad[side] * 4 < found.side_bad[1 - side]) continue;
      for (const Cell cell : *found.holder.sides[side]) {
        if (domain_.layout.class_of[cell] != 0) {
          far += known(trusted_[cell]) ? 1 : 0;
        } else if (trusted_[cell] > field_.cut) {
          return false;
        } else {
          near_good += field_.best(cell) <= field_.cut ? 1 : 0;
        }
      }
    }
    return near_good > 0 && (field_.metric != Metric::pass_or_fail || found.bad.size() >= 0.8 * far);
  }

  const Domain& domain_;
  const Field& field_;
  const Parts& parts_;
  Trusted& trusted_;
  std::size_t cells_ = 0;
  std::size_t bad_ = 0;
};

std::vector<Holder> holders_of(const PairTable& pairs, const Field& field, const Parts& parts,
                               const Trusted& trusted) {
  std::vector<std::uint32_t> bad(pairs.from_member.size());
  for (Cell cell = 0; cell < trusted.size(); ++cell) {
    if (!(trusted[cell] > field.cut)) continue;
    ++bad[pairs.src[cell]];
    ++bad[pairs.dst[cell]];
  }
  std::vector<Holder> holders;
  for (Member member = 0; member < pairs.from_member.size(); ++member) {
    if (field.acquitted[member]) continue;
    if (bad[member] < (field.metric == Metric::pass_or_fail || bad.size() < 256 ? 2 : 8)) continue;
    holders.push_back({nullptr, member, {&pairs.from_member[member], &pairs.to_member[member]}});
  }
  for (const Part* part : parts) holders.push_back({part, 0, {part->sides.data(), &part->sides[1]}});
  return holders;
}

Blame blame_of(const std::vector<Concentration>& ranked, const Trusted& trusted) {
  const Concentration& leader = ranked.front();
  std::vector<float> levels;
  for (const Cell cell : leader.bad) levels.push_back(trusted[cell]);
  Blame blame{.out_of = leader.cells(),
              .level = median_of(levels),
              .extent = leader.fine_alone ? Extent::beside_others : Extent::some_pairs};
  for (const Concentration& found : ranked) {
    if (found.bad != leader.bad || found.nats < leader.nats - 3) continue;
    const Holder& holder = found.holder;
    blame.culprits.push_back(holder.part != nullptr
                                 ? culprit_of(*holder.part, found.direction())
                                 : Culprit{.members = {holder.member}, .direction = found.direction()});
  }
  keep_most_specific(blame.culprits);
  return blame;
}

}  // namespace

std::vector<Blame> blame_some_pairs(const Domain& domain, const Field& field, const Parts& parts,
                                    Trusted& trusted, Cells& explained) {
  Trusted left = trusted;
  ConcentrationJudge judge(domain, field, parts, left);
  std::vector<Holder> holders = holders_of(domain.readings.pairs, field, parts, trusted);
  const std::size_t limit = field.metric == Metric::pass_or_fail ? max_concentrations : 8;
  std::vector<Blame> blames;
  while (judge.bad_cells() >= 2 && blames.size() < limit) {
    std::vector<Concentration> ranked;
    for (const Holder& holder : holders) {
      if (Concentration found = judge.weigh(holder); found.nats > 0) ranked.push_back(std::move(found));
    }
    if (ranked.empty()) break;
    std::ranges::stable_sort(ranked, std::greater{}, &Concentration::nats);
    blames.push_back(blame_of(ranked, left));
    blames.back().cells = judge.take_out(ranked.front());
    // Among few bad cells a second cause may only now stand out; among many, keep to those that did.
    if (judge.bad_cells() < 1000) continue;
    holders.clear();
    for (const Concentration& found : ranked) holders.push_back(found.holder);
  }
  // If the rest of the fabric is nearly as bad, these are only where a general trouble is thickest.
  std::erase_if(blames, [&](const Blame& blame) {
    const auto is_retested = [&](Cell cell) { return field.has_alone(cell); };
    const bool may_collide = field.metric == Metric::bandwidth &&
                             blame.culprit().kind == FindingKind::group && is_whole_fraction(blame.level) &&
                             std::ranges::none_of(blame.cells, is_retested);
    return blame.cells.size() < (may_collide ? 25 : 5) * judge.bad_share() * blame.out_of;
  });
  for (const Blame& blame : blames) {
    for (const Cell cell : blame.cells) trusted[cell] = no_value;
    explained.insert(explained.end(), blame.cells.begin(), blame.cells.end());
  }
  return blames;
}

}  // namespace fabscope::verdict
