#include <algorithm>
#include <map>

#include "blame.hpp"
#include "evidence.hpp"

// Compares mean throughput under load between like groups and like hosts, and with the spec.
namespace fabscope::verdict {
namespace {

constexpr double group_effect = 0.08;
// Like groups differ more among fewer than six peers, and where another tool chose the rounds.
constexpr double few_peers_effect = 0.12;
constexpr double uneven_group_effect = 0.15;
// The routes show no uplink missing and the cables are judged one by one, so less is the routes' own
// imbalance.
constexpr double fully_cabled_effect = 0.25;
constexpr double noisy_group_effect = 0.8;
constexpr std::size_t few_groups = 16;

struct Mean {
  double sum = 0;
  double squares = 0;
  double count = 0;

  void add(double value) { *this = *this + Mean{value, value * value, 1}; }
  Mean operator+(const Mean& other) const {
    return {sum + other.sum, squares + other.squares, count + other.count};
  }
  Mean operator-(const Mean& other) const {
    return {sum - other.sum, squares - other.squares, count - other.count};
  }
  [[nodiscard]] double value() const { return sum / count; }
  [[nodiscard]] double deficit() const { return -std::log(value()); }
  [[nodiscard]] double variation() const {
    return std::sqrt(std::max(0.0, squares / count / value() / value() - 1));
  }
  [[nodiscard]] double error() const { return variation() / std::sqrt(count); }
};

// By cell: how many flows of its round left its source's leaf or entered its destination's, whichever is
// more. Some leaves meet thinner crowds than others, by the schedule alone. All 0 where the rounds do not
// say.
std::vector<std::uint8_t> crowds_of(const Domain& domain, const Field& field) {
  Parts leaves;
  for (const Part& part : domain.layout.parts) {
    if (part.kind == FindingKind::group && part.level == 0) leaves.push_back(&part);
  }
  std::vector<std::uint8_t> crowds =
      flows_at_once(*field.series, leaves, UINT8_MAX, [&](Cell cell) { return field.has_swept(cell); });
  crowds.resize(field.swept.size());
  // Nearly full counts as full, or a leaf with a dead port would be compared only with itself.
  const auto full = static_cast<std::uint8_t>(std::ceil(0.85 * std::ranges::max(crowds)));
  for (std::uint8_t& crowd : crowds) crowd = std::min(crowd, full);
  return crowds;
}

class Throughput {
 public:
  Throughput(const Domain& domain, const Field& field)
      : field_(field), shares_(field.swept.size(), no_value), crowds_(crowds_of(domain, field)) {
    for (Cell cell = 0; cell < shares_.size(); ++cell) {
      if (!field.has_swept(cell)) continue;
      shares_[cell] = std::exp(-field.swept[cell] - static_cast<float>(field.alone_shift));
      by_kind_[kind_of(cell)].add(shares_[cell]);
    }
  }

  // As a share of the mean of cells with the same hop class and crowd, or of what a pair gets alone.
  [[nodiscard]] Mean of(const Cells& cells, bool against_class = true) const {
    Mean mean;
    for (const Cell cell : cells) add(cell, mean, against_class);
    return mean;
  }
  void add(Cell cell, Mean& mean, bool against_class = true) const {
    if (field_.has_swept(cell))
      mean.add(shares_[cell] / (against_class ? by_kind_[kind_of(cell)].value() : 1));
  }

 private:
  [[nodiscard]] std::size_t kind_of(Cell cell) const {
    return crowds_[cell] * max_classes + (*field_.class_of)[cell];
  }

  const Field& field_;
  std::vector<float> shares_;
  std::vector<std::uint8_t> crowds_;
  std::vector<Mean> by_kind_ = std::vector<Mean>((UINT8_MAX + 1) * max_classes);
};

struct Flows {
  Mean out;
  Mean in;

  [[nodiscard]] Mean towards(Direction direction) const {
    if (direction == Direction::both) return out + in;
    return direction == Direction::tx ? out : in;
  }
};

struct Gap {
  double level = 0;  // 0: none that counts
  Direction direction = Direction::both;
};

// The order of the two directions in a round favours some leaves one way and others the other way, so one
// direction alone must show more. Static routes to a part-filled leaf collide with those to the next, so
// there it shows nothing.
Gap gap_to_peers(const Flows& own, const std::vector<Flows>& peers, double effect, bool part_filled) {
  std::map<Direction, double> excess;
  bool proven = false;
  for (const Direction direction : {Direction::both, Direction::tx, Direction::rx}) {
    std::vector<float> deficits;
    for (const Flows& peer : peers) {
      if (peer.towards(direction).count > 0) deficits.push_back(peer.towards(direction).deficit());
    }
    const Mean mean = own.towards(direction);
    if (deficits.size() < 2 || mean.count < 8) continue;
    const double centre = median_of(deficits);
    const double least = deficits.size() < 6 ? std::max(1.25 * effect, few_peers_effect) : effect;
    excess[direction] = mean.deficit() - centre;
    proven = proven || excess[direction] >= std::max(direction == Direction::both ? least : 2.5 * least,
                                                     5 * std::max(spread_of(deficits, centre), mean.error()));
    // So few peers do not show a spread, but a group that is well below the worst of them stands out.
    if (direction == Direction::both && deficits.size() < 6)
      proven = proven || mean.deficit() - std::ranges::max(deficits) >= std::max(least, 5 * mean.error());
  }
  if (!proven) return {};
  const double out = excess[Direction::tx];
  const double in = excess[Direction::rx];
  if (part_filled && std::min(out, in) < effect) return {};
  const Direction direction = direction_of(out * 5 >= in, in * 5 >= out);
  return {excess[direction], direction};
}

Blame blame_sides(Field& field, Culprit culprit, const Cells& out, const Cells& in, double level,
                  Extent extent) {
  Cells cells = joined(culprit.direction == Direction::rx ? Cells{} : out,
                       culprit.direction == Direction::tx ? Cells{} : in);
  std::erase_if(cells, [&](Cell cell) { return field.live[cell] == 0; });
  field.retire(cells);
  const std::size_t count = cells.size();
  return {{std::move(culprit)}, std::move(cells), count, level, extent};
}

// By the number of each other group: its flows to and from this one.
std::map<std::uint32_t, Flows> flows_with(const Domain& domain, const Throughput& throughput,
                                          const Part& group) {
  const std::vector<std::uint32_t>& group_of = domain.layout.group_of[group.level];
  const PairTable& pairs = domain.readings.pairs;
  std::map<std::uint32_t, Flows> flows;
  for (const Cell cell : group.sides[0]) throughput.add(cell, flows[group_of[pairs.dst[cell]]].in);
  for (const Cell cell : group.sides[1]) throughput.add(cell, flows[group_of[pairs.src[cell]]].out);
  return flows;
}

bool blame_weakest_group(const Domain& domain, const Parts& groups, Field& field,
                         std::vector<Blame>& blames) {
  const Throughput throughput(domain, field);
  std::vector<Flows> flows;
  for (const Part* group : groups)
    flows.push_back({throughput.of(group->sides[0]), throughput.of(group->sides[1])});
  // Flows that a weak group slows down leave room for some others more than for the rest.
  const auto is_loaded_group = [](const Blame& blame) { return blame.culprit().kind == FindingKind::group; };
  const bool beside_weak_group = std::ranges::any_of(blames, is_loaded_group);
  const bool uneven = domain.context.info.origin == Origin::imported || beside_weak_group;
  const double effect = field.noisy ? noisy_group_effect : uneven ? uneven_group_effect : group_effect;
  const Part* weakest = nullptr;
  Gap widest;
  for (std::size_t own = 0; own < groups.size(); ++own) {
    std::vector<Flows> peers;
    std::vector<float> sizes;
    std::vector<float> uplinks;
    // Among few groups, much of each peer's traffic is with this one, and would hide the difference.
    std::map<std::uint32_t, Flows> shared;
    if (groups.size() <= few_groups && !beside_weak_group)
      shared = flows_with(domain, throughput, *groups[own]);
    for (std::size_t other = 0; other < groups.size() && peers.size() < 128; ++other) {
      if (!is_as_large(*groups[other], *groups[own])) continue;
      const Flows& common =
          shared[domain.layout.group_of[groups[other]->level][groups[other]->members.front()]];
      peers.push_back({flows[other].out - common.out, flows[other].in - common.in});
      sizes.push_back(groups[other]->members.size());
      uplinks.push_back(groups[other]->cables.size());
    }
    // A few more hosts on the same uplinks get that much less each.
    const double fullness = groups[own]->members.size() / median_of(sizes);
    const std::size_t cables = groups[own]->cables.size();
    const bool fully_cabled = domain.layout.routed && cables > 0 && cables >= median_of(uplinks);
    const Gap gap = gap_to_peers(
        flows[own], peers,
        std::max(effect, fully_cabled ? fully_cabled_effect : 0) + std::fmax(0, std::log(fullness)),
        fullness < 0.85);
    if (gap.level <= widest.level) continue;
    widest = gap;
    weakest = groups[own];
  }
  if (weakest == nullptr) return false;
  blames.push_back(blame_sides(field, culprit_of(*weakest, widest.direction), weakest->sides[0],
                               weakest->sides[1], widest.level, Extent::under_load));
  return true;
}

// Inside a leaf nothing collides, so a port with many slow readings there is held back by its own host, even
// if that is only in the rounds in which the host's other ports are busy too.
void blame_weak_ports(const Domain& domain, const Field& field, std::vector<Blame>& blames) {
  const Histogram& all = field.classes[0].swept;
  const double all_bad = all.total() - all.count_below(field.cut);
  if (all_bad < 2 || (domain.layout.levels() == 0 && all_bad > 0.2 * all.total())) return;
  const PairTable& pairs = domain.readings.pairs;
  std::vector<std::uint32_t> slow_readings(pairs.from_member.size());
  for (Cell cell = 0; cell < pairs.size(); ++cell) {
    if (domain.layout.class_of[cell] != 0 || !(field.swept[cell] > field.cut) || field.live[cell] == 0)
      continue;
    ++slow_readings[pairs.src[cell]];
    ++slow_readings[pairs.dst[cell]];
  }
  for (Member member = 0; member < pairs.from_member.size(); ++member) {
    if (slow_readings[member] < 3) continue;
    Blame blame{.extent = Extent::beside_others};
    std::array<std::size_t, 2> bad{};
    std::vector<float> levels;
    for (const Cell cell : joined(pairs.from_member[member], pairs.to_member[member])) {
      if (domain.layout.class_of[cell] != 0 || !field.has_swept(cell)) continue;
      ++blame.out_of;
      if (field.swept[cell] <= field.cut) continue;
      ++bad[pairs.src[cell] == member ? 0 : 1];
      blame.cells.push_back(cell);
      levels.push_back(field.swept[cell]);
    }
    if (blame.cells.size() * 8 < blame.out_of || distinct_pairs(pairs, blame.cells) < 3) continue;
    if (domain.layout.may_hide_leaves && look_like_collisions(domain, field, blame.cells)) continue;
    if (concentration_nats(blame.cells.size(), blame.out_of, std::max<double>(all_bad, blame.cells.size()),
                           all.total()) < 9)
      continue;
    blame.culprits = {
        {.members = {member}, .direction = direction_of(bad[0] * 4 >= bad[1], bad[1] * 4 >= bad[0])}};
    blame.level = median_of(levels);
    blames.push_back(std::move(blame));
  }
}

// The mean share of a link that a flow gets where `ratio` flows for each uplink pick uplinks at random, on
// the way up and again on the way down, and the busier one sets the pace.
double share_with_collisions(double ratio) {
  double share = 0;
  double chance = std::exp(-ratio);
  double at_most = 0;
  for (int rivals = 0; rivals < 400; ++rivals) {
    share += ((at_most + chance) * (at_most + chance) - at_most * at_most) / (rivals + 1);
    at_most += chance;
    chance *= ratio / (rivals + 1);
  }
  return share;
}

void blame_oversubscription(const Domain& domain, Field& field, const Parts& groups,
                            std::vector<Blame>& blames) {
  const double ratio = std::max(1.0, domain.context.spec.oversubscription.value_or(1));
  const Throughput throughput(domain, field);
  std::vector<std::pair<const Part*, double>> below;
  std::size_t leaves = 0;
  for (const Part* group : groups) {
    const Mean mean = throughput.of(joined(group->sides[0], group->sides[1]), false);
    if (group->level != 0 || mean.count < 8) continue;
    ++leaves;
    const bool shared_evenly = domain.context.adaptive_routing() || mean.variation() < 0.15;
    const double least = shared_evenly ? 0.85 / ratio : 0.92 * share_with_collisions(ratio);
    if (mean.value() * (1 + 3 * mean.error()) < least) below.emplace_back(group, mean.deficit());
  }
  if (below.size() * 2 <= leaves) {
    for (const auto& [group, level] : below) {
      blames.push_back(blame_sides(field, culprit_of(*group, Direction::both), group->sides[0],
                                   group->sides[1], level, Extent::below_declared));
    }
    return;
  }
  Cells cells;
  for (const auto& entry : below)
    cells.insert(cells.end(), entry.first->sides[0].begin(), entry.first->sides[0].end());
  const double level = throughput.of(cells, false).deficit();
  blames.push_back(
      blame_sides(field, {.kind = FindingKind::fabric}, cells, {}, level, Extent::below_declared));
}

}  // namespace

void blame_loaded_throughput(const Domain& domain, Field& field, std::vector<Blame>& blames) {
  Parts groups;
  for (const Part& part : domain.layout.parts) {
    if (part.kind == FindingKind::group) groups.push_back(&part);
  }
  while (!groups.empty() && blame_weakest_group(domain, groups, field, blames)) {
  }
  if (domain.context.spec.oversubscription) blame_oversubscription(domain, field, groups, blames);
  if (!field.noisy) blame_weak_ports(domain, field, blames);
}

}  // namespace fabscope::verdict
