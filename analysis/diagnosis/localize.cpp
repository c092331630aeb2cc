#include "localize.hpp"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

namespace fabscope::diagnosis {
namespace {

using Kind = Parts::Kind;

Direction direction_of(bool out, bool in) {
  return out == in ? Direction::both : out ? Direction::tx : Direction::rx;
}

class Localizer {
 public:
  Localizer(const Domain& domain, const Field& field, const Evidence& evidence)
      : domain_(domain),
        pairs_(domain.readings.pairs),
        field_(field),
        evidence_(evidence),
        parts_(evidence.parts()) {
    found_.explained.assign(pairs_.size(), no_value);
  }

  Localization run() && {
    if (!field_.round_trip && field_.series != nullptr && domain_.layout.levels() > 0)
      blame_ports_of_slow_leaves();
    // With no neighbour to tell them apart, a port and a cable on its routes compete by what they explain.
    blame_ports_of_sound_partners(
        [&](Member member) { return !domain_.layout.routed() || has_leaf_mates(member); });
    blame_whole_parts();
    blame_ports_of_sound_partners([&](Member member) {
      return std::ranges::none_of(
                 pairs_.from_member[member],
                 [&](Cell cell) { return is_explained_between_sound_ports(cell, member); }) &&
             std::ranges::none_of(pairs_.to_member[member],
                                  [&](Cell cell) { return is_explained_between_sound_ports(cell, member); });
    });
    excuse_farther_pairs();
    blame_gatherings();
    blame_pairs();
    for (const Cell cell : evidence_.bad_cells()) {
      if (!found_.is_explained(cell)) found_.open.push_back(cell);
    }
    return std::move(found_);
  }

 private:
  // What a part would explain.
  struct Claim {
    PartId part = 0;
    std::array<bool, 2> sides{};
    Cells cells;
    float level = 0;
    std::size_t gain = 0;
  };

  [[nodiscard]] Cell way_back(Cell cell) const {
    const Cell reverse = field_.round_trip ? pairs_.reverse(cell) : no_cell;
    return reverse != no_cell && field_.is_bad(reverse) ? reverse : no_cell;
  }

  void explain(const Cells& cells, float level) {
    for (const Cell cell : cells) {
      for (const Cell one : {cell, way_back(cell)}) {
        if (one != no_cell) found_.explained[one] = std::fmax(found_.explained[one], level);
      }
    }
  }

  // A slow part holds all its pairs to one rate, which costs the faster ones a larger share.
  void explain_faster_pairs(const Cells& cells) {
    if (field_.port_gbps.empty()) return;
    float most_gbps = 0;
    for (const Cell cell : cells)
      most_gbps = std::max(most_gbps, field_.gbps_of(pairs_, cell) * std::exp(-field_.level[cell]));
    for (const Cell cell : cells) explain({cell}, std::log(field_.gbps_of(pairs_, cell) / most_gbps));
  }

  [[nodiscard]] std::size_t distinct_pairs(const Cells& cells, std::size_t enough) const {
    std::set<std::pair<Member, Member>> seen;
    for (const Cell cell : cells) {
      seen.insert(std::minmax(pairs_.src[cell], pairs_.dst[cell]));
      if (seen.size() >= enough) break;
    }
    return seen.size();
  }

  [[nodiscard]] bool has_leaf_mates(Member member) const {
    const Layout& layout = domain_.layout;
    if (layout.may_hide_leaves || layout.leaf_of(member) == ungrouped) return false;
    for (Member other = 0; other < pairs_.from_member.size(); ++other) {
      if (other != member && layout.leaf_of(other) == layout.leaf_of(member) &&
          field_.keeps_up(other, member) && domain_.readings.last_ok_round[other] >= 0)
        return true;
    }
    return false;
  }

  [[nodiscard]] bool has_near_cell(const Cells& cells) const {
    return std::ranges::any_of(cells, [&](Cell cell) { return domain_.layout.class_of[cell] == 0; });
  }

  // Routes go by destination, so one cable between switches can spoil all of a port's far pairs. A port is at
  // fault only if it is bad within its leaf too; where that is unknown, the retest tries its neighbours.
  [[nodiscard]] bool is_bad_nearby(Member member, const Cells& cells) const {
    if (has_leaf_mates(member)) return has_near_cell(cells);
    const auto half =
        static_cast<std::size_t>(std::ceil(threshold::dense_share * (pairs_.from_member.size() - 1)));
    return domain_.context.imported() || distinct_pairs(cells, half) >= half ||
           std::ranges::any_of(cells, [&](Cell cell) { return domain_.readings.states[cell].retested; });
  }

  [[nodiscard]] bool is_confirmed(const Cells& cells, Kind kind) const {
    return evidence_.witnesses(cells) >= evidence_.witnesses_needed() ||
           (kind == Kind::port && evidence_.too_many_for_chance(cells));
  }

  [[nodiscard]] bool is_explained_between_sound_ports(Cell cell, Member member) const {
    const int side = pairs_.src[cell] == member ? 1 : 0;
    return found_.is_explained(cell) && field_.is_cleared(pairs_.end(cell, side), side);
  }

  // A leaf's own pairs cross no uplink, so they witness for all its ports if none of those has a good
  // reading.
  void blame_ports_of_slow_leaves() {
    for (const std::vector<Member>& leaf : domain_.layout.groups(0)) {
      const auto is_slow = [&](Member member) {
        return field_.is_doubted(member, 0) && field_.is_doubted(member, 1);
      };
      if (leaf.size() < threshold::several_parts || !std::ranges::all_of(leaf, is_slow)) continue;
      Cells near;
      for (const Member member : leaf) {
        std::ranges::copy_if(evidence_.side(member, 0).bad, std::back_inserter(near),
                             [&](Cell cell) { return domain_.layout.class_of[cell] == 0; });
      }
      if (!is_confirmed(near, Kind::group)) continue;
      for (const Member member : leaf) {
        Claim claim{member,
                    {true, true},
                    evidence_.side(member, 0).bad,
                    std::max(field_.port_level[0][member], field_.port_level[1][member])};
        std::ranges::copy(evidence_.side(member, 1).bad, std::back_inserter(claim.cells));
        if (claim.cells.empty()) continue;
        explain(claim.cells, claim.level);
        add_blame({claim}, Extent::always, claim.cells.size());
        blamed_ports_.insert(member);
      }
    }
  }

  // Nothing but the port itself explains these.
  void blame_ports_of_sound_partners(const std::function<bool(Member)>& is_due) {
    for (Member member = 0; member < pairs_.from_member.size(); ++member) {
      if ((!field_.is_doubted(member, 0) && !field_.is_doubted(member, 1)) ||
          blamed_ports_.contains(member) || !is_due(member))
        continue;
      Claim claim{.part = member};
      Cells telling;
      for (const int side : {0, 1}) {
        if (!field_.is_doubted(member, side)) continue;
        Cells own;
        for (const Cell cell : pairs_.of(member, side)) {
          if (!(field_.level[cell] > field_.port_cut / 2)) continue;
          claim.cells.push_back(cell);
          if (field_.is_cleared(pairs_.end(cell, 1 - side), 1 - side)) own.push_back(cell);
        }
        claim.sides[side] = true;
        claim.level = std::max(claim.level, field_.port_level[side][member]);
        telling.insert(telling.end(), own.begin(), own.end());
      }
      if (telling.empty() || distinct_pairs(claim.cells, 2) < 2 || !is_bad_nearby(member, claim.cells) ||
          !is_confirmed(telling, Kind::port))
        continue;
      explain(claim.cells, claim.level);
      add_blame({claim}, Extent::always, claim.cells.size());
    }
  }

  // The cells of its doubted sides that are worse than any blame so far accounts for.
  [[nodiscard]] Claim whole_claim(PartId part) const {
    Claim claim{.part = part};
    for (const int way : {0, 1}) {
      if (!evidence_.is_doubted(part, way)) continue;
      const Evidence::Side& side = evidence_.side(part, way);
      const std::size_t before = claim.cells.size();
      for (const Cells* cells : {&side.bad, &side.bad_back}) {
        std::ranges::copy_if(*cells, std::back_inserter(claim.cells), [&](Cell cell) {
          return !(found_.explained[cell] + field_.tolerance >= side.best);
        });
      }
      claim.sides[way] = true;
      if (claim.cells.size() > before) claim.level = std::max(claim.level, side.best);
    }
    Cells reach = claim.cells;
    for (const Cell cell : claim.cells) {
      if (way_back(cell) != no_cell) reach.push_back(way_back(cell));
    }
    std::ranges::sort(reach);
    reach.erase(std::unique(reach.begin(), reach.end()), reach.end());
    claim.cells = std::move(reach);
    claim.gain = claim.cells.size();
    return claim;
  }

  [[nodiscard]] bool may_convict(const Claim& claim) const {
    const Kind kind = parts_.kind(claim.part);
    if (kind == Kind::port && !is_bad_nearby(claim.part, claim.cells)) return false;
    // One pair says nothing of a part, unless neither end has another to its credit.
    const Cell first = claim.cells.front();
    const bool only_pair = kind == Kind::port && field_.is_doubted(pairs_.src[first], 0) &&
                           field_.is_doubted(pairs_.dst[first], 1);
    return (only_pair || distinct_pairs(claim.cells, 2) >= 2) && is_confirmed(claim.cells, Kind::rail);
  }

  // Set cover: the part that explains the most goes first. Parts that explain the same are candidates.
  void blame_whole_parts() {
    std::priority_queue<std::pair<std::size_t, std::int64_t>> queue;  // gain, and minus the part
    for (PartId part = 0; part < parts_.size(); ++part) {
      if (!evidence_.is_doubted(part, 0) && !evidence_.is_doubted(part, 1)) continue;
      if (const std::size_t gain = whole_claim(part).gain; gain > 0) queue.emplace(gain, -std::int64_t{part});
    }
    while (!queue.empty()) {
      const std::size_t gain = queue.top().first;
      std::vector<Claim> level_pegging;
      while (!queue.empty() && queue.top().first == gain) {
        Claim claim = whole_claim(-queue.top().second);
        queue.pop();
        if (claim.gain == gain && may_convict(claim))
          level_pegging.push_back(std::move(claim));
        else if (claim.gain > 0 && claim.gain < gain)
          queue.emplace(claim.gain, -std::int64_t{claim.part});
      }
      if (level_pegging.empty()) continue;
      std::vector<Claim> tied;
      const Claim& best =
          std::ranges::min(level_pegging, {}, [&](const Claim& one) { return parts_.kind(one.part); });
      for (const Claim& claim : level_pegging) {
        if (claim.cells != best.cells)
          queue.emplace(gain, -std::int64_t{claim.part});
        else if (parts_.are_peers(claim.part, best.part))
          tied.push_back(claim);
      }
      explain(best.cells, best.level);
      if (parts_.kind(best.part) <= Kind::network_switch) explain_faster_pairs(best.cells);
      add_blame(tied, Extent::always, best.cells.size());
    }
  }

  void excuse_farther_pairs() {
    for (const Cell cell : field_.may_be_farther) {
      if (field_.is_cleared(pairs_.src[cell], 0) && field_.is_cleared(pairs_.dst[cell], 1))
        explain({cell}, field_.level[cell]);
    }
  }

  [[nodiscard]] Cells unexplained(const Cells& cells, const std::vector<bool>& counts) const {
    Cells left;
    std::ranges::copy_if(cells, std::back_inserter(left),
                         [&](Cell cell) { return counts[cell] && !found_.is_explained(cell); });
    return left;
  }

  // How much better the bad pairs are explained by gathering on this part than by chance.
  [[nodiscard]] double gathering_nats(PartId part, const std::vector<bool>& counts, double all_bad,
                                      Claim& claim) const {
    double good = 0;
    std::array<std::size_t, 2> bad{};
    for (const int way : {0, 1}) {
      const Cells cells = unexplained(evidence_.side(part, way).bad, counts);
      claim.cells.insert(claim.cells.end(), cells.begin(), cells.end());
      bad[way] = cells.size();
      good += evidence_.side(part, way).good;
    }
    claim.sides = {bad[0] > 0, bad[1] > 0};
    const double own = claim.cells.size();
    const double all = evidence_.side(parts_.whole_of(part), 0).good + all_bad;
    const double rest = all - own - good;
    if (own > all_bad || rest <= 0 || distinct_pairs(claim.cells, 2) < 2) return 0;
    const double rest_share = (all_bad - own) / rest;
    if (own / (own + good) < threshold::concentration * rest_share) return 0;
    // Unconfirmed readings gather where flows collide, too.
    if (domain_.context.imported() && field_.series != nullptr && rest_share > threshold::disturbed_share)
      return 0;
    if (parts_.kind(part) == Kind::port && has_leaf_mates(part) && !has_near_cell(claim.cells)) return 0;
    // A pair's two directions are not independent.
    return concentration_nats(own, own + good, all_bad, all) / 2;
  }

  [[nodiscard]] bool is_solid(Cell cell) const { return is_confirmed({cell}, Kind::rail); }

  // A part with some good pairs, on which the bad ones gather: a leaf with one bad uplink, or a cable that
  // died.
  void blame_gatherings() {
    std::vector<bool> counts(pairs_.size());
    std::set<PartId> touched;
    for (const Cell cell : evidence_.bad_cells()) {
      if (found_.is_explained(cell) || !(domain_.context.imported() || is_solid(cell))) continue;
      counts[cell] = true;
      parts_.for_parts(cell, [&](PartId part, int) { touched.insert(part); });
    }
    const double cost = std::log(pairs_.from_member.size()) + threshold::naming_nats;
    while (true) {
      std::map<PartId, double> all_bad;
      std::vector<Claim> best;
      double best_nats = cost;
      for (const PartId part : touched) {
        if (parts_.kind(part) > Kind::group) continue;
        const PartId whole = parts_.whole_of(part);
        if (!all_bad.contains(whole))
          all_bad[whole] = unexplained(evidence_.side(whole, 0).bad, counts).size();
        Claim claim{.part = part};
        const double nats = gathering_nats(part, counts, all_bad[whole], claim);
        std::ranges::sort(claim.cells);
        if (!best.empty() && nats == best_nats && claim.cells == best.front().cells) {
          if (parts_.kind(part) == parts_.kind(best.front().part)) best.push_back(std::move(claim));
        } else if (nats > best_nats) {
          best = {std::move(claim)};
          best_nats = nats;
        }
      }
      if (best.empty()) return;
      blame_some_pairs(best);
    }
  }

  void blame_some_pairs(std::vector<Claim> claims) {
    std::vector<float> levels;
    for (const Cell cell : claims.front().cells) levels.push_back(field_.level[cell]);
    claims.front().level = median_of(levels);
    std::size_t out_of = 0;
    for (const int way : {0, 1}) {
      const Evidence::Side& side = evidence_.side(claims.front().part, way);
      out_of += side.good + side.bad.size();
      explain(side.bad, claims.front().level);
    }
    add_blame(claims, Extent::some_pairs, out_of);
  }

  void blame_pairs() {
    std::map<std::pair<Member, Member>, Cells> by_pair;
    Cells all;
    for (const Cell cell : evidence_.bad_cells()) {
      if (found_.is_explained(cell)) continue;
      if (!is_solid(cell) && !(domain_.context.imported() && evidence_.is_bad_both_ways(cell))) continue;
      // A part that has no good reading yet may still explain it.
      if (field_.series != nullptr && !domain_.context.finished() && evidence_.on_doubted_part(cell))
        continue;
      by_pair[std::minmax(pairs_.src[cell], pairs_.dst[cell])].push_back(cell);
      all.push_back(cell);
    }
    const bool between_leaves = domain_.layout.levels() > 0 && !has_near_cell(all) && !all.empty();
    PartId whole = parts_.rail();
    if (between_leaves)
      parts_.for_network_parts(all.front(), [&](PartId part, int) {
        if (parts_.kind(part) == Kind::tier) whole = std::min(whole, part);
      });
    const bool two_leaves = parts_.sides_of(whole).size() == 2 && by_pair.size() >= threshold::several_parts;
    if (two_leaves || by_pair.size() > threshold::most_lone_pairs) {
      std::vector<Claim> claims;
      for (const PartId part : parts_.sides_of(whole)) claims.push_back({part, {true, true}, all});
      return blame_some_pairs(claims);
    }
    for (const auto& [ends, cells] : by_pair) {
      Component pair{FindingKind::pair, {domain_.readings.src(cells[0]), domain_.readings.dst(cells[0])}};
      pair.direction = cells.size() == 1 ? Direction::tx : Direction::both;
      explain(cells, field_.level[cells[0]]);
      found_.blames.push_back(
          {{pair}, Kind::port, Extent::always, cells, cells.size(), field_.level[cells[0]]});
    }
  }

  void add_blame(const std::vector<Claim>& claims, Extent extent, std::size_t out_of) {
    const Claim& first = claims.front();
    Blame blame{{}, parts_.kind(first.part), extent, first.cells, out_of, first.level};
    for (const Claim& claim : claims) {
      // A direction in which a part was never tried is not cleared.
      const auto affected = [&](int way) {
        const bool tried = parts_.kind(claim.part) == Kind::port ? known(field_.port_level[way][claim.part])
                                                                 : evidence_.side(claim.part, way).good > 0;
        return claim.sides[way] || !tried;
      };
      blame.candidates.push_back(parts_.component(claim.part, direction_of(affected(0), affected(1))));
    }
    if (blame.kind == Kind::tier && extent == Extent::always) blame.extent = Extent::some_pairs;
    found_.blames.push_back(std::move(blame));
  }

  const Domain& domain_;
  const PairTable& pairs_;
  const Field& field_;
  const Evidence& evidence_;
  const Parts& parts_;
  Localization found_;
  std::set<Member> blamed_ports_;  // with their whole leaf
};

}  // namespace

Localization localize(const Domain& domain, const Field& field, const Evidence& evidence) {
  return Localizer(domain, field, evidence).run();
}

Hypothesis hypothesis_of(const Domain& domain, const Blame& blame, Symptom symptom, Basis basis) {
  Hypothesis hypothesis{blame.candidates, symptom, blame.candidates.front().direction, blame.extent, basis};
  if (blame.kind == Kind::tier || blame.kind >= Kind::across_rails)
    hypothesis.candidates = whole_rail(domain.context, domain.readings.rail);
  for (const Component& candidate : blame.candidates) {
    // Cables in series may be numbered from either end.
    if (candidate.kind == FindingKind::network_switch) continue;
    const bool agree = candidate.kind == FindingKind::link ? (candidate.direction == Direction::both) ==
                                                                 (hypothesis.direction == Direction::both)
                                                           : candidate.direction == hypothesis.direction;
    if (!agree) hypothesis.direction = Direction::none;
  }
  hypothesis.count = blame.cells.size();
  hypothesis.out_of = blame.out_of;
  for (std::size_t index = 0; index < blame.cells.size();
       index += 1 + (blame.cells.size() - 1) / max_listed_pairs)
    hypothesis.pairs.push_back(
        {domain.readings.src(blame.cells[index]), domain.readings.dst(blame.cells[index])});
  return hypothesis;
}

}  // namespace fabscope::diagnosis
