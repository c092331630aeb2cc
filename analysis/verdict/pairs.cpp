#include <algorithm>
#include <map>

#include "blame.hpp"
#include "evidence.hpp"

// What is left when no port and no part of the network explains a bad cell.
namespace fabscope::verdict {
namespace {

constexpr std::size_t max_pair_findings = 12;  // more have a common cause, known or not
constexpr std::size_t max_single_readings = 3;
constexpr double gross_level = 1.5;  // worse than four flows on one link

struct BadPair {
  Cells cells;  // one direction or both
  double level = 0;
};

class PairJudge {
 public:
  PairJudge(const Domain& domain, const Field& field)
      : domain_(domain), pairs_(domain.readings.pairs), field_(field) {}

  [[nodiscard]] double badness(Cell cell) const {
    return known(field_.alone[cell]) ? field_.alone_in_class(cell) : field_.swept_in_class(cell);
  }

  // Worst first.
  [[nodiscard]] std::vector<BadPair> gather(const Cells& cells) const {
    std::map<Cell, BadPair> by_pair;
    for (const Cell cell : cells) {
      BadPair& pair = by_pair[std::min(cell, pairs_.reverse(cell))];
      pair.level = pair.cells.empty() ? badness(cell) : std::min(pair.level, badness(cell));
      pair.cells.push_back(cell);
    }
    std::vector<BadPair> result;
    for (auto& entry : by_pair) result.push_back(std::move(entry.second));
    std::ranges::stable_sort(result, std::greater{}, &BadPair::level);
    return result;
  }

  [[nodiscard]] bool retest_confirms(const BadPair& pair) const {
    if (field_.metric == Metric::pass_or_fail) return true;
    const Cell cell = pair.cells.front();
    const std::size_t readings = field_.series->retests.at(cell).size();
    const double least = field_.noisy ? 1.5 * field_.network_effect : field_.network_effect;
    if (pair.level < std::max(least, beyond_noise(field_, pair.cells, field_.noisy ? 1 : 2, true)))
      return false;
    if (readings >= 2) return true;
    if (field_.noisy || !(field_.swept[cell] > field_.cut / 2)) return false;
    if (has_two_readings(pair)) return true;
    // Of many retests, one may meet a passing disturbance as often as any other reading does.
    const Histogram& nearest = field_.classes[0].swept;
    const double others = nearest.total() - nearest.count_below(0.8 * pair.level) - pair.cells.size();
    const bool can_tell = domain_.layout.levels() > 0 || field_.classes[0].full_share > 0.9;
    return !can_tell || others * field_.retested < 0.1 * std::max(1.0, nearest.total());
  }

  // The two rows of a ping-pong, or of a mirrored matrix, are one reading.
  [[nodiscard]] bool has_two_readings(const BadPair& pair) const {
    if (pair.cells.size() < 2) return false;
    const std::vector<Swept>& cells = field_.series->cells;
    if (domain_.context.info.origin != Origin::imported) return !is_ping_pong(field_.series->test);
    return field_.metric == Metric::bandwidth || cells[pair.cells[0]].value != cells[pair.cells[1]].value;
  }

  // Without a retest: both directions are bad where chance would hardly spoil both, or, in a file that no
  // retest can follow, very few readings stand far from all others.
  void blame_unconfirmed(const std::vector<BadPair>& open, std::vector<Blame>& blames) const {
    const auto is_twice = [&](const BadPair& pair) { return has_two_readings(pair); };
    const bool few_twice =
        static_cast<std::size_t>(std::ranges::count_if(open, is_twice)) <= max_pair_findings;
    std::size_t standing_out = 0;
    for (std::size_t count = 1; count <= std::min(open.size(), max_pair_findings); ++count) {
      if (count > max_single_readings && open[count - 1].level < gross_level) break;
      if (count == open.size() || open[count - 1].level >= 3 * open[count].level) standing_out = count;
    }
    const bool last_word = domain_.context.info.origin == Origin::imported && field_.retested == 0;
    const bool latency = field_.metric == Metric::latency;
    for (std::size_t rank = 0; rank < open.size(); ++rank) {
      const BadPair& pair = open[rank];
      if (!is_twice(pair) && rank >= standing_out) continue;
      if (pair.level < beyond_noise(field_, pair.cells, 1, false) || collided(pair, open) ||
          is_like_cleared_pairs(pair))
        continue;
      const auto as_bad = [&](const BadPair& other) {
        return !is_twice(other) && other.level >= 0.8 * pair.level;
      };
      const double rivals = std::ranges::count_if(open, as_bad);
      if (is_twice(pair) && few_twice && rivals * rivals < 0.02 * pairs_.size() &&
          pair.level >= (latency ? 0.3 : 0.16)) {
        blames.push_back(blame_of(pair, Extent::always));
      } else if (rank < standing_out && (last_word || is_whole_run(pair)) && !other_way_clears(pair) &&
                 pair.level >= (latency ? 0.6 : 0.29)) {
        blames.push_back(blame_of(pair, last_word && !is_whole_run(pair) && pair.level < gross_level
                                            ? Extent::one_reading
                                            : Extent::always));
      }
    }
  }

  // An end that has no other reading in this role may as well be the cause itself.
  [[nodiscard]] Blame blame_of(const BadPair& pair, Extent extent) const {
    const Cell cell = pair.cells.front();
    const bool both_ways = pair.cells.size() > 1;
    Blame blame{.cells = pair.cells, .out_of = pair.cells.size(), .level = pair.level, .extent = extent};
    for (const bool source : {true, false}) {
      if (!is_untried(pair, source)) continue;
      blame.culprits.push_back({.members = {source ? pairs_.src[cell] : pairs_.dst[cell]},
                                .direction = both_ways ? Direction::both : direction_of(source, !source)});
    }
    if (blame.culprits.size() < 2) {
      blame.culprits.push_back({.kind = FindingKind::pair,
                                .members = {pairs_.src[cell], pairs_.dst[cell]},
                                .direction = both_ways ? Direction::both : Direction::tx});
    }
    return blame;
  }

 private:
  [[nodiscard]] bool is_untried(const BadPair& pair, bool source) const {
    const Cell cell = pair.cells.front();
    const Member end = source ? pairs_.src[cell] : pairs_.dst[cell];
    Cells cells = source ? pairs_.from_member[end] : pairs_.to_member[end];
    if (pair.cells.size() > 1) cells = joined(pairs_.from_member[end], pairs_.to_member[end]);
    return std::ranges::none_of(cells, [&](Cell other) {
      return field_.live[other] != 0 && known(field_.best(other)) &&
             std::ranges::find(pair.cells, other) == pair.cells.end();
    });
  }

  [[nodiscard]] bool is_whole_run(const BadPair& pair) const {
    return is_untried(pair, true) && is_untried(pair, false);
  }

  // A round trip takes the same time from either end.
  [[nodiscard]] bool other_way_clears(const BadPair& pair) const {
    const Cell back = pairs_.reverse(pair.cells.front());
    return field_.metric == Metric::latency && pair.cells.size() == 1 && back != no_cell &&
           field_.has_swept(back);
  }

  // Other pairs of one of its ends were as slow, and fine alone.
  [[nodiscard]] bool is_like_cleared_pairs(const BadPair& pair) const {
    const Cell own = pair.cells.front();
    const auto was_cleared = [&](Cell cell) {
      return field_.swept[cell] > field_.cut && field_.alone[cell] < field_.cut;
    };
    return std::ranges::any_of(pairs_.from_member[pairs_.src[own]], was_cleared) ||
           std::ranges::any_of(pairs_.to_member[pairs_.dst[own]], was_cleared);
  }

  // Flows that share a link are slow in the same round.
  [[nodiscard]] bool collided(const BadPair& pair, const std::vector<BadPair>& open) const {
    const std::vector<Swept>& cells = field_.series->cells;
    if (field_.metric != Metric::bandwidth || cells.front().round == cells.back().round) return false;
    return std::ranges::any_of(open, [&](const BadPair& other) {
      return &other != &pair && cells[other.cells.front()].round == cells[pair.cells.front()].round &&
             std::abs(other.level - pair.level) < 0.1;
    });
  }

  const Domain& domain_;
  const PairTable& pairs_;
  const Field& field_;
};

Blame blame_scattered(const Field& field, const std::vector<BadPair>& pairs) {
  Blame blame{.culprits = {{.kind = FindingKind::fabric}},
              .level = pairs[pairs.size() / 2].level,
              .extent = Extent::some_pairs};
  for (const BadPair& pair : pairs)
    blame.cells.insert(blame.cells.end(), pair.cells.begin(), pair.cells.end());
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    blame.out_of += field.has_swept(cell) || field.has_alone(cell) ? 1 : 0;
  }
  return blame;
}

}  // namespace

void blame_pairs(const Domain& domain, Field& field, Localization& result) {
  const PairJudge judge(domain, field);
  Cells retested;
  Cells swept_only;
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (field.live[cell] == 0) continue;
    if (field.metric == Metric::pass_or_fail || known(field.alone[cell])) {
      if (judge.badness(cell) > std::min(field.cut, 1.5 * field.network_effect)) retested.push_back(cell);
    } else if (judge.badness(cell) > field.cut) {
      swept_only.push_back(cell);
    }
  }
  std::vector<BadPair> confirmed = judge.gather(retested);
  std::erase_if(confirmed, [&](const BadPair& pair) { return !judge.retest_confirms(pair); });
  const bool widespread =
      swept_only.size() * 25 > field.swept.size() && swept_only.size() > 2 * max_single_readings;
  std::vector<Blame> blames;
  if (widespread && field.metric == Metric::bandwidth && field.series->swept_alone && !field.noisy) {
    confirmed = judge.gather(joined(retested, swept_only));
  } else if (!widespread && (!field.noisy || field.retested == 0)) {
    judge.blame_unconfirmed(judge.gather(swept_only), blames);
  } else if (!field.noisy && domain.layout.levels() > 0) {
    // Nothing collides inside a leaf.
    Cells near = swept_only;
    std::erase_if(near, [&](Cell cell) { return domain.layout.class_of[cell] != 0; });
    if (near.size() <= 2 * max_single_readings) judge.blame_unconfirmed(judge.gather(near), blames);
  }
  if (confirmed.size() > max_pair_findings) {
    blames.push_back(blame_scattered(field, confirmed));
  } else {
    for (const BadPair& pair : confirmed) blames.push_back(judge.blame_of(pair, Extent::always));
  }
  for (Blame& blame : blames) {
    field.retire(blame.cells);
    result.blames.push_back(std::move(blame));
  }
  std::erase_if(swept_only, [&](Cell cell) { return field.live[cell] == 0; });
  result.unsettled = std::move(swept_only);
}

}  // namespace fabscope::verdict
