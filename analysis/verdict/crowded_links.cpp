#include <algorithm>
#include <map>

#include "blame.hpp"
#include "evidence.hpp"

// Finds slow cables from loaded readings alone, where collisions spoil most cells and no retest settles it.
namespace fabscope::verdict {
namespace {

constexpr std::uint8_t max_flows = 8;
constexpr std::size_t least_cells = 6;

// Each cell's throughput as a share of the mean of cells with the same hop class and as many rival flows.
std::vector<float> shares_of_like(const Domain& domain, const Field& field,
                                  const std::vector<std::uint8_t>& flows) {
  const auto kind_of = [&](Cell cell) {
    return domain.layout.class_of[cell] * (max_flows + 1) + (flows.empty() ? 0 : flows[cell]);
  };
  std::vector<double> sums(max_classes * (max_flows + 1));
  std::vector<double> counts(sums.size());
  std::vector<float> shares(field.swept.size(), no_value);
  for (Cell cell = 0; cell < shares.size(); ++cell) {
    if (!field.has_swept(cell)) continue;
    shares[cell] = std::exp(-field.swept[cell]);
    sums[kind_of(cell)] += shares[cell];
    counts[kind_of(cell)] += 1;
  }
  for (Cell cell = 0; cell < shares.size(); ++cell)
    shares[cell] *= counts[kind_of(cell)] / sums[kind_of(cell)];
  return shares;
}

Parts links_of(const Layout& layout) {
  Parts links;
  for (const Part& part : layout.parts) {
    if (part.kind == FindingKind::link) links.push_back(&part);
  }
  return links;
}

struct Shortfall {
  const Part* part = nullptr;
  std::array<bool, 2> sides{};
  Cells cells;  // sorted
  double level = 0;
};

class CrowdedLinkJudge {
 public:
  CrowdedLinkJudge(const Domain& domain, const Field& field, const std::vector<std::uint8_t>& flows)
      : domain_(domain),
        field_(field),
        shares_(shares_of_like(domain, field, flows)),
        knows_rivals_(!flows.empty()) {
    std::map<std::size_t, std::vector<float>> loads;
    std::map<std::size_t, std::vector<float>> deficits;
    for (const Part& part : domain.layout.parts) {
      for (const Cells& cells : part.sides) {
        if (part.kind != FindingKind::link || cells.size() < least_cells) continue;
        loads[part.level].push_back(cells.size());
        if (const double deficit = deficit_of(cells); known(deficit)) deficits[part.level].push_back(deficit);
      }
    }
    for (const auto& [level, values] : deficits) {
      const double centre = median_of(values);
      if (values.size() >= 8) tiers_[level] = {median_of(loads[level]), centre, spread_of(values, centre)};
    }
  }

  [[nodiscard]] Shortfall weigh_link(const Part& link) const {
    Shortfall result{.part = &link};
    const auto tier = tiers_.find(link.level);
    for (const int side : {0, 1}) {
      const double level = tier == tiers_.end() ? 0 : slowness(link.sides[side], tier->second);
      if (level <= 0) continue;
      result.sides[side] = true;
      result.level = std::max(result.level, level);
      for (const Cell cell : link.sides[side]) {
        if (field_.live[cell] != 0) result.cells.push_back(cell);
      }
    }
    std::ranges::sort(result.cells);
    return result;
  }

 private:
  struct Tier {
    double usual_pairs = 0;
    double centre = 0;
    double spread = 0;
  };

  [[nodiscard]] double deficit_of(const Cells& cells) const {
    double sum = 0;
    std::size_t count = 0;
    for (const Cell cell : cells) {
      if (!field_.has_swept(cell)) continue;
      sum += shares_[cell];
      ++count;
    }
    return count < least_cells ? no_value : -std::log(sum / count);
  }

  // 0 unless the link's pairs get less than those of like links, and none gets through at full speed.
  [[nodiscard]] double slowness(const Cells& cells, const Tier& tier) const {
    const double deficit = deficit_of(cells) - tier.centre;
    if (!(deficit >= 0.8 * field_.network_effect)) return 0;
    // A link that more routes share is slower under load, and healthy.
    const double own =
        deficit - (knows_rivals_ ? 0 : std::max(0.0, std::log(cells.size() / tier.usual_pairs)));
    const auto is_fine_alone = [&](Cell cell) {
      return field_.alone_in_class(cell) < field_.network_effect / 2;
    };
    if (std::ranges::any_of(cells, is_fine_alone)) return 0;
    // With the rivals known, a flow that had the link to itself is no alibi if it too got less than its like.
    const auto keeps_up = [&](Cell cell) {
      return field_.has_swept(cell) && shares_[cell] > std::exp(-tier.centre - own / 2);
    };
    const bool far_below = own >= std::max(0.3, 6 * tier.spread);
    if (knows_rivals_ && far_below &&
        static_cast<std::size_t>(std::ranges::count_if(cells, keeps_up)) * 10 <= cells.size())
      return own;
    const Ceiling ceiling = ceiling_of(field_, cells, true);
    const double raw = ceiling.level + field_.level_of(cells.front()).offset + field_.alone_shift;
    if (ceiling.level < field_.network_effect || has_alibi(field_, cells, raw, ceiling.level)) return 0;
    const double needed = std::log(domain_.layout.parts.size()) + 10;
    const double rarity = rarity_nats(field_, cells, ceiling.level / 2, true);
    // Sharing caps a link at a half or less, never at a level above that.
    if (rarity >= 2 * needed && raw < 0.55) return deficit;
    const bool steadily_below =
        rarity >= needed && own >= std::max(0.8 * field_.network_effect, 4 * tier.spread);
    return far_below || steadily_below ? own : 0;
  }

  const Domain& domain_;
  const Field& field_;
  std::vector<float> shares_;
  bool knows_rivals_;
  std::map<std::size_t, Tier> tiers_;
};

// A switch or a leaf's uplinks, where nearly all of its cables are slow.
std::optional<Shortfall> common_part(const Layout& layout, const Field& field,
                                     const std::vector<Shortfall>& slow) {
  for (const Part& part : layout.parts) {
    Shortfall common{.part = &part, .sides = {true, true}};
    std::size_t cables = 0;
    for (const Shortfall& link : slow) {
      if (std::ranges::find(part.cables, link.part->id) == part.cables.end()) continue;
      ++cables;
      common.level = std::max(common.level, link.level);
    }
    if (!are_most_cables(cables, part.cables.size())) continue;
    common.cells = joined(part.sides[0], part.sides[1]);
    std::erase_if(common.cells, [&](Cell cell) { return field.live[cell] == 0; });
    if (!common.cells.empty()) return common;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::uint8_t> flows_on_path(const Domain& domain, const Field& field) {
  if (!domain.layout.routed || field.metric != Metric::bandwidth) return {};
  return flows_at_once(*field.series, links_of(domain.layout), max_flows,
                       [&](Cell cell) { return field.series->cells[cell].count > 0; });
}

void blame_crowded_links(const Domain& domain, Field& field, const std::vector<std::uint8_t>& flows,
                         std::vector<Blame>& blames) {
  if (!domain.layout.routed) return;
  const CrowdedLinkJudge judge(domain, field, flows);
  Parts open = links_of(domain.layout);
  while (!open.empty()) {
    std::vector<Shortfall> slow;
    for (const Part* link : open) {
      if (Shortfall found = judge.weigh_link(*link); !found.cells.empty()) slow.push_back(std::move(found));
    }
    if (slow.empty()) return;
    open.clear();
    for (const Shortfall& link : slow) open.push_back(link.part);
    std::ranges::stable_sort(slow, std::greater{},
                             [](const Shortfall& one) { return one.level * one.cells.size(); });
    if (std::optional<Shortfall> common = common_part(domain.layout, field, slow))
      slow = {std::move(*common)};
    const Shortfall& leader = slow.front();
    Blame blame{.cells = leader.cells,
                .out_of = leader.cells.size(),
                .level = leader.level,
                .extent = Extent::under_load};
    for (const Shortfall& one : slow) {
      if (one.cells == leader.cells)
        blame.culprits.push_back(culprit_of(*one.part, direction_of(one.sides[0], one.sides[1])));
    }
    field.retire(blame.cells);
    blames.push_back(std::move(blame));
  }
}

}  // namespace fabscope::verdict
