#include "rechecks.hpp"

#include <algorithm>
#include <set>

#include "evidence.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::verdict {
namespace {

constexpr std::size_t pairs_for_a_cause = 8;
constexpr std::size_t pairs_for_a_link = 3;
constexpr std::size_t pairs_for_a_group = 4;
constexpr std::size_t max_stray_cells = 4096;
constexpr std::size_t max_cells_to_retest_all = 60;
constexpr std::size_t control_pairs = 12;

enum class Need : std::uint8_t { host, link, way_out, way_in, rail };

std::uint64_t need(Need kind, std::uint64_t number, std::uint64_t within = 0) {
  return static_cast<std::uint64_t>(kind) << 60 | within << 32 | number;
}

void add_path_needs(const Domain& domain, Member from, Member to, std::vector<std::uint64_t>& needs) {
  const Layout& layout = domain.layout;
  const Readings& readings = domain.readings;
  Path path;
  if (layout.routed && !layout.off_route[from] && !layout.off_route[to] &&
      domain.context.map->trace(readings.members[from], readings.members[to], path)) {
    for (const LinkId link : path) needs.push_back(need(Need::link, link));
    return;
  }
  const std::uint64_t rail = readings.rail.value_or(0);
  const std::size_t crossed = layout.hop_class(from, to);
  if (layout.levels() == 0 || crossed == layout.unplaced_class())
    return needs.push_back(need(Need::rail, rail));
  for (std::size_t level = 0; level < crossed; ++level) {
    needs.push_back(need(Need::way_out, layout.group_of[level][from], rail * max_levels + level));
    needs.push_back(need(Need::way_in, layout.group_of[level][to], rail * max_levels + level));
  }
}

// So many of these cells, with as few endpoints in common as may be, in an order that the seed fixes.
Cells varied_sample(const PairTable& pairs, Cells cells, std::size_t count) {
  Random random(cells.size());
  for (std::size_t index = 0; index < std::min(cells.size(), 8 * count); ++index) {
    std::swap(cells[index], cells[index + random.below(cells.size() - index)]);
  }
  cells.resize(std::min(cells.size(), 8 * count));
  std::set<Member> sources;
  std::set<Member> destinations;
  Cells fresh;
  Cells repeated;
  for (const Cell cell : cells) {
    const bool new_source = sources.insert(pairs.src[cell]).second;
    (destinations.insert(pairs.dst[cell]).second && new_source ? fresh : repeated).push_back(cell);
  }
  cells = joined(fresh, repeated);
  cells.resize(std::min(cells.size(), count));
  return cells;
}

class Chooser {
 public:
  Chooser(const Domain& domain, const Field& field, std::vector<Recheck>& out)
      : domain_(domain), pairs_(domain.readings.pairs), field_(field), out_(out) {}

  void add(Member from, Member to, bool control = false) {
    const Context& context = domain_.context;
    const Series& series = *field_.series;
    const EndpointId src = domain_.readings.members[from];
    const EndpointId dst = domain_.readings.members[to];
    const Cell cell = pairs_.find(from, to);
    if (context.host_of[src] == context.host_of[dst] || domain_.readings.failures.contains(cell)) return;
    if (!chosen_.insert({from, to}).second) return;
    const Cell like = cell != no_cell                    ? cell
                      : pairs_.from_member[from].empty() ? 0
                                                         : pairs_.from_member[from].front();
    Recheck recheck{src,
                    dst,
                    series.test,
                    series.size_bytes,
                    cell == no_cell ? 0 : series.cells[cell].flow_label,
                    static_cast<float>(reading_at(domain_, field_, like, 0.6 * field_.port_effect)),
                    control,
                    {need(Need::host, context.host_of[src]), need(Need::host, context.host_of[dst])}};
    add_path_needs(domain_, from, to, recheck.needs);
    if (context.info.settings.plan.bidirectional) add_path_needs(domain_, to, from, recheck.needs);
    out_.push_back(std::move(recheck));
  }

  void add(const Cells& cells, bool control = false) {
    for (const Cell cell : cells) add(pairs_.src[cell], pairs_.dst[cell], control);
  }

  void add_sample(Cells cells, std::size_t count) {
    std::erase_if(cells, [&](Cell cell) { return !known(field_.swept[cell]); });
    add(varied_sample(pairs_, std::move(cells), count));
  }

  // Two partners on its own leaf, which no uplink can spoil, and two beyond, in both directions.
  void add_good_partners(Member member, const std::vector<bool>& is_good) {
    std::array<std::size_t, 2> taken{};
    for (std::size_t step = 1; step < is_good.size() && taken[0] + taken[1] < 4; ++step) {
      const Member partner = (member + step) % is_good.size();
      const bool near =
          domain_.layout.levels() == 0 ? step % 2 == 1 : domain_.layout.hop_class(member, partner) == 0;
      if (!is_good[partner] || !may_meet(member, partner) || taken[near ? 0 : 1] == 2) continue;
      ++taken[near ? 0 : 1];
      add(member, partner);
      add(partner, member);
    }
  }

  [[nodiscard]] Cell worst_of(const Cells& cells) const {
    Cell worst = no_cell;
    for (const Cell cell : cells) {
      if (field_.has_swept(cell) && (worst == no_cell || field_.swept[cell] > field_.swept[worst]))
        worst = cell;
    }
    return worst;
  }

  // A sample of the pairs that collided: the worst of every endpoint, and some in and out of every group.
  void cover_endpoints_and_groups() {
    std::vector<bool> receives(pairs_.to_member.size());
    for (const Cells& cells : pairs_.from_member) {
      const Cell worst = worst_of(cells);
      if (worst == no_cell) continue;
      add(Cells{worst});
      receives[pairs_.dst[worst]] = true;
    }
    for (Member member = 0; member < receives.size(); ++member) {
      const Cell worst = receives[member] ? no_cell : worst_of(pairs_.to_member[member]);
      if (worst != no_cell) add(Cells{worst});
    }
    for (const Part& part : domain_.layout.parts) {
      if (part.kind != FindingKind::group) continue;
      for (const Cells& side : part.sides) add_sample(live_of(side), pairs_for_a_group);
    }
  }

  // Links that no pair has yet crossed at full speed.
  void cover_unproven_links() {
    for (const Part& part : domain_.layout.parts) {
      if (part.kind != FindingKind::link) continue;
      for (const Cells& side : part.sides) {
        const auto is_good = [&](Cell cell) { return field_.swept[cell] < field_.network_effect / 2; };
        if (std::ranges::count_if(side, is_good) < 2) add_sample(live_of(side), pairs_for_a_link);
      }
    }
  }

  [[nodiscard]] Cells live_of(Cells cells) const {
    std::erase_if(cells, [&](Cell cell) { return !field_.has_swept(cell); });
    return cells;
  }

 private:
  // Separate rails may be separate fabrics.
  [[nodiscard]] bool may_meet(Member one, Member other) const {
    const auto rail_of = [&](Member member) {
      return domain_.context.endpoint(domain_.readings.members[member]).rail;
    };
    return rail_of(one) == rail_of(other) || pairs_.find(one, other) != no_cell;
  }

  const Domain& domain_;
  const PairTable& pairs_;
  const Field& field_;
  std::vector<Recheck>& out_;
  std::set<std::pair<Member, Member>> chosen_;
};

std::vector<bool> members_that_work(const Readings& readings) {
  std::vector<std::ptrdiff_t> balance(readings.members.size());
  for (Cell cell = 0; cell < readings.states.size(); ++cell) {
    const int vote = readings.states[cell].ok ? 1 : -1;
    balance[readings.pairs.src[cell]] += vote;
    balance[readings.pairs.dst[cell]] += vote;
  }
  std::vector<bool> works;
  for (const std::ptrdiff_t votes : balance) works.push_back(votes >= 0);
  for (Member member = 0; member < works.size(); ++member) {
    if (readings.pairs.from_member[member].empty() && readings.pairs.to_member[member].empty())
      works[member] = false;
  }
  return works;
}

std::vector<Member> suspect_ports(const Localization& found) {
  std::vector<Member> members;
  for (const Blame& blame : found.blames) {
    for (const Culprit& culprit : blame.culprits) {
      if (culprit.kind != FindingKind::port && culprit.kind != FindingKind::pair) continue;
      members.insert(members.end(), culprit.members.begin(), culprit.members.end());
    }
  }
  return joined(members, found.doubtful_ports);
}

std::vector<Member> ports_in_question(const Blame& blame) {
  std::vector<Member> members;
  for (const Culprit& culprit : blame.culprits) {
    if (culprit.kind == FindingKind::pair || culprit.members.size() == 1)
      members.insert(members.end(), culprit.members.begin(), culprit.members.end());
  }
  return members;
}

}  // namespace

void recheck_failures(const Domain& domain, const Blame& blame, Suspects& suspects) {
  const Readings& readings = domain.readings;
  const std::size_t count = blame.culprit().kind == FindingKind::fabric ? 256 : pairs_for_a_cause;
  Cells cells = varied_sample(readings.pairs, blame.cells, count);
  // Pairs that worked, or were skipped, show how the port is now; those on its own leaf clear the uplinks.
  // A port that died late has spoilt only its last pairs, and is not yet the culprit.
  for (const Member member : ports_in_question(blame)) {
    Cells worked = readings.pairs.from_member[member];
    std::erase_if(worked, [&](Cell cell) { return readings.failures.contains(cell); });
    std::ranges::stable_sort(worked, {}, [&](Cell cell) { return domain.layout.class_of[cell]; });
    worked.resize(std::min<std::size_t>(worked.size(), 2));
    cells = joined(cells, worked);
  }
  for (const Cell cell : cells) {
    const auto failure = readings.failures.find(cell);
    const bool labelled = !readings.series.empty() && failure == readings.failures.end();
    std::uint32_t label = labelled ? readings.series.front().cells[cell].flow_label : 0;
    if (failure != readings.failures.end()) label = failure->second.flow_label;
    suspects.failed.push_back({.src = readings.src(cell), .dst = readings.dst(cell), .flow_label = label});
  }
}

void recheck_cells(const Domain& domain, const Field& field, const Cells& cells, Suspects& suspects) {
  Chooser(domain, field, suspects.slow).add_sample(cells, max_stray_cells);
}

void recheck_speed(const Domain& domain, const Field& field, const Localization& found, Suspects& suspects) {
  Cells bad;
  Cells good;
  const double doubt = field.noisy ? field.port_effect : field.cut;
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (field.has_swept(cell)) (field.swept[cell] > doubt ? bad : good).push_back(cell);
  }
  const std::vector<Member> ports = suspect_ports(found);
  if (bad.empty() && ports.empty() && found.blames.empty()) return;
  Chooser chooser(domain, field, suspects.slow);
  const bool retest_all = field.swept.size() <= max_cells_to_retest_all;
  if (field.noisy || field.is_small())
    chooser.add(varied_sample(domain.readings.pairs, good, control_pairs), true);

  for (const Blame& blame : found.blames)
    chooser.add_sample(blame.cells, retest_all ? blame.cells.size() : pairs_for_a_cause);
  std::vector<bool> is_good = members_that_work(domain.readings);
  for (const Member member : ports) is_good[member] = false;
  if (std::ranges::count(is_good, true) < 2) is_good = members_that_work(domain.readings);
  for (const Member member : ports) chooser.add_good_partners(member, is_good);

  if (retest_all) return chooser.add(joined(bad, good));
  if (bad.size() > std::min(max_stray_cells, field.swept.size() / 25) && field.metric == Metric::bandwidth) {
    chooser.cover_unproven_links();
    chooser.cover_endpoints_and_groups();
    // Inside a leaf nothing collides, so every bad reading there counts.
    std::erase_if(
        bad, [&](Cell cell) { return domain.layout.levels() == 0 || domain.layout.class_of[cell] != 0; });
  }
  std::ranges::stable_sort(bad, std::greater{}, [&](Cell cell) { return field.swept[cell]; });
  bad.resize(std::min(bad.size(), field.noisy ? max_cells_to_retest_all : max_stray_cells));
  chooser.add(bad);
}

std::vector<Recheck> near_pairs(const Domain& domain, const Field& field) {
  const PairTable& pairs = domain.readings.pairs;
  std::vector<Recheck> result;
  Chooser chooser(domain, field, result);
  std::vector<bool> busy(pairs.from_member.size());
  for (Member member = 0; member < busy.size(); ++member) {
    Cells cells = busy[member] ? Cells{} : chooser.live_of(pairs.from_member[member]);
    std::erase_if(cells, [&](Cell cell) { return busy[pairs.dst[cell]]; });
    if (cells.empty()) continue;
    const Cell nearest = std::ranges::min(
        cells, {}, [&](Cell cell) { return std::pair(domain.layout.class_of[cell], field.swept[cell]); });
    busy[member] = busy[pairs.dst[nearest]] = true;
    chooser.add(Cells{nearest});
  }
  return result;
}

}  // namespace fabscope::verdict
