#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "blame.hpp"
#include "evidence.hpp"

namespace fabscope::verdict {
namespace {

// More bad cells than this share, once the causes are taken out, is contention and not faults and noise.
constexpr double max_unexplained_share = 0.04;

bool is_bad(const Field& field, Cell cell) {
  return field.has_swept(cell) && field.swept_in_class(cell) > field.cut;
}

bool is_mostly_bad(const Field& field, const Cells& cells) {
  std::ptrdiff_t balance = 0;
  for (const Cell cell : cells) {
    if (field.has_swept(cell)) balance += field.swept_in_class(cell) > field.network_effect ? 1 : -1;
  }
  return balance > 0;
}

// Endpoints that are bad towards most others and fine among themselves are a group, whether or not latency
// or a topology file showed it.
std::vector<Part> islands_of(const Domain& domain, const Field& field) {
  const PairTable& pairs = domain.readings.pairs;
  const std::size_t count = domain.readings.members.size();
  std::vector<bool> open(count);
  for (Member member = 0; member < count; ++member) {
    open[member] =
        is_mostly_bad(field, pairs.from_member[member]) || is_mostly_bad(field, pairs.to_member[member]);
  }
  const auto cut_off = static_cast<std::size_t>(std::ranges::count(open, true));
  if (field.metric != Metric::pass_or_fail && cut_off * 2 >= count) return {};
  const auto is_fine = [&](Cell cell) {
    return cell != no_cell && field.has_swept(cell) && field.swept_in_class(cell) <= field.network_effect / 2;
  };
  std::vector<Part> islands;
  for (Member seed = 0; seed < count; ++seed) {
    if (!open[seed]) continue;
    open[seed] = false;
    std::vector<Member> members{seed};
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const Cell cell : pairs.from_member[members[next]]) {
        if (!open[pairs.dst[cell]] || !is_fine(cell) || !is_fine(pairs.reverse(cell))) continue;
        open[pairs.dst[cell]] = false;
        members.push_back(pairs.dst[cell]);
      }
    }
    std::ranges::sort(members);
    const bool is_new =
        std::ranges::find(domain.layout.parts, members, &Part::members) == domain.layout.parts.end();
    if (members.size() >= 2 && is_new) islands.push_back(group_part(domain.readings, members, max_levels));
  }
  return islands;
}

Trusted trust_sweep(const Field& field) {
  Trusted trusted(field.swept.size(), no_value);
  for (Cell cell = 0; cell < trusted.size(); ++cell) {
    if (field.has_alone(cell)) {
      trusted[cell] = field.alone_in_class(cell);
    } else if (field.has_swept(cell) && !field.level_of(cell).crowded()) {
      trusted[cell] = field.swept_in_class(cell);
    }
  }
  return trusted;
}

// Retests, and flows that the routes show to have had their links to themselves, if the readings agree.
Trusted trust_lone_flows(const Domain& domain, const Field& field, const std::vector<std::uint8_t>& flows) {
  const auto is_lone = [&](Cell cell) { return !flows.empty() && flows[cell] == 1 && field.has_swept(cell); };
  std::size_t lone = 0;
  std::size_t lone_and_bad = 0;
  for (Cell cell = 0; cell < flows.size(); ++cell) {
    if (!is_lone(cell) || domain.layout.class_of[cell] == 0) continue;
    ++lone;
    lone_and_bad += field.swept[cell] > field.cut ? 1 : 0;
  }
  const bool believable = lone_and_bad * 6 < lone && !field.noisy;
  Trusted trusted(field.swept.size(), no_value);
  for (Cell cell = 0; cell < trusted.size(); ++cell) {
    if (field.has_alone(cell)) {
      trusted[cell] = field.alone_in_class(cell);
    } else if (believable && is_lone(cell)) {
      trusted[cell] = field.swept[cell] - field.level_of(cell).alone_offset;
    }
  }
  return trusted;
}

struct Explanation {
  std::vector<Blame> blames;
  Cells explained;
};

// When most groups are blamed, the fault is in what joins them.
bool blames_most_groups(const Domain& domain, const std::vector<Blame>& blames) {
  std::size_t groups = 0;
  std::size_t members = 0;
  for (const Blame& blame : blames) {
    if (blame.culprit().kind != FindingKind::group) continue;
    ++groups;
    members += blame.culprit().members.size();
  }
  return groups >= 2 && members * 2 > domain.readings.members.size();
}

void blame_fabric_for_groups(std::vector<Blame>& blames) {
  Blame whole{.culprits = {{.kind = FindingKind::fabric}}};
  std::erase_if(blames, [&](const Blame& blame) {
    if (blame.culprit().kind != FindingKind::group) return false;
    whole.cells = joined(whole.cells, blame.cells);
    whole.level = std::max(whole.level, blame.level);
    if (blame.extent == Extent::some_pairs) whole.extent = Extent::some_pairs;
    return true;
  });
  std::ranges::sort(whole.cells);
  whole.cells.erase(std::unique(whole.cells.begin(), whole.cells.end()), whole.cells.end());
  whole.out_of = whole.cells.size();
  blames.push_back(std::move(whole));
}

void commit(Field& field, const Explanation& explanation, std::vector<Blame>& blames) {
  field.retire(explanation.explained);
  blames.insert(blames.end(), explanation.blames.begin(), explanation.blames.end());
}

double unexplained_share(const Domain& domain, const Field& field, const Cells& explained) {
  std::vector<bool> gone(field.swept.size());
  for (const Cell cell : explained) gone[cell] = true;
  std::size_t cells = 1;
  std::size_t bad = 0;
  for (Cell cell = 0; cell < gone.size(); ++cell) {
    const bool can_collide = domain.layout.levels() == 0 || domain.layout.class_of[cell] != 0;
    if (gone[cell] || !can_collide || !field.has_swept(cell)) continue;
    ++cells;
    bad += is_bad(field, cell) || field.level_of(cell).crowded() ? 1 : 0;
  }
  return static_cast<double>(bad) / cells;
}

// Takes the sweep's readings at face value, and keeps the outcome only if a few causes explain nearly all
// the bad ones: collisions scatter, and faults do not.
bool explain_sweep(const Domain& domain, Field& field, const Parts& parts, Localization& result) {
  const bool can_collide = field.metric == Metric::bandwidth && !field.series->swept_alone;
  if (field.noisy && field.retested > 0) return false;
  Trusted trusted = trust_sweep(field);
  Explanation found;
  found.blames = blame_whole_parts(domain, field, parts, trusted, found.explained);
  if (blames_most_groups(domain, found.blames)) {
    if (can_collide || field.metric == Metric::latency) return false;
    blame_fabric_for_groups(found.blames);
  }
  if (!can_collide) {
    commit(field, found, result.blames);
    found = {};
    blame_ports(domain, field, PortPass::rest, result);
    trusted = trust_sweep(field);
  } else if (unexplained_share(domain, field, found.explained) > 0.5) {
    return false;
  }
  const std::vector<Blame> partly = blame_some_pairs(domain, field, parts, trusted, found.explained);
  found.blames.insert(found.blames.end(), partly.begin(), partly.end());
  if (field.metric == Metric::pass_or_fail && blames_most_groups(domain, found.blames)) {
    blame_fabric_for_groups(found.blames);
  }
  if (field.metric != Metric::pass_or_fail && blames_most_groups(domain, found.blames)) return false;
  if (can_collide && unexplained_share(domain, field, found.explained) > max_unexplained_share) return false;
  commit(field, found, result.blames);
  if (can_collide) blame_ports(domain, field, PortPass::rest, result);
  return true;
}

void explain_under_contention(const Domain& domain, Field& field, const Parts& parts, Localization& result) {
  const std::vector<std::uint8_t> flows = flows_on_path(domain, field);
  Trusted trusted = trust_lone_flows(domain, field, flows);
  Explanation found;
  found.blames = blame_whole_parts(domain, field, parts, trusted, found.explained);
  if (blames_most_groups(domain, found.blames)) {
    if (field.metric == Metric::latency) found = {};
    if (field.metric == Metric::bandwidth) blame_fabric_for_groups(found.blames);
  }
  commit(field, found, result.blames);
  blame_ports(domain, field, PortPass::rest, result);
  if (field.metric != Metric::bandwidth) return;
  if (!field.noisy) blame_crowded_links(domain, field, flows, result.blames);
  trusted = trust_lone_flows(domain, field, flows);
  found = {};
  found.blames = blame_some_pairs(domain, field, parts, trusted, found.explained);
  if (blames_most_groups(domain, found.blames)) blame_fabric_for_groups(found.blames);
  commit(field, found, result.blames);
}

// Different steps may each have found some of a switch's cables.
void blame_switches_for_cables(const Domain& domain, std::vector<Blame>& blames) {
  for (const Part& part : domain.layout.parts) {
    if (part.kind != FindingKind::network_switch || blames.size() < 3) continue;
    const auto is_own_cable = [&](const Blame& blame) {
      return blame.culprits.size() == 1 && blame.culprit().kind == FindingKind::link &&
             std::ranges::count(part.cables, blame.culprit().id) > 0;
    };
    std::set<CableId> cables;
    Blame whole{.culprits = {culprit_of(part, Direction::both)}};
    for (const Blame& blame : blames) {
      if (!is_own_cable(blame)) continue;
      cables.insert(blame.culprit().id);
      whole.cells = joined(whole.cells, blame.cells);
      whole.level = std::max(whole.level, blame.level);
    }
    const auto is_used = [&](const Part& link) {
      return link.kind == FindingKind::link && std::ranges::count(part.cables, link.id) > 0;
    };
    if (!are_most_cables(cables.size(), std::ranges::count_if(domain.layout.parts, is_used))) continue;
    whole.out_of = whole.cells.size();
    std::erase_if(blames, is_own_cable);
    blames.push_back(std::move(whole));
  }
}

bool anything_bad(const Field& field) {
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (field.live[cell] != 0 && std::fmax(field.swept[cell], field.alone[cell]) >= field.network_effect)
      return true;
  }
  return false;
}

}  // namespace

Localization localize(const Domain& domain, Field& field) {
  Localization result;
  blame_ports(domain, field, PortPass::proven_near, result);
  if (!anything_bad(field)) {
    blame_ports(domain, field, PortPass::rest, result);
  } else {
    const std::vector<Part> islands = islands_of(domain, field);
    Parts parts;
    for (const Part& part : domain.layout.parts) parts.push_back(&part);
    for (const Part& island : islands) parts.push_back(&island);
    if (!explain_sweep(domain, field, parts, result)) explain_under_contention(domain, field, parts, result);
    blame_switches_for_cables(domain, result.blames);
  }
  if (field.metric == Metric::bandwidth && !field.series->swept_alone) {
    blame_loaded_throughput(domain, field, result.blames);
  }
  blame_pairs(domain, field, result);
  return result;
}

}  // namespace fabscope::verdict
