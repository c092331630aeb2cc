#include "fabscope/observations/layout.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "fabscope/topology/hierarchy.hpp"

namespace fabscope::observed {
namespace {

// The retest may have measured pairs that the sweep did not, or met while their host stalled.
std::vector<float> latencies_of(const Series& latency) {
  std::vector<float> values_us;
  values_us.reserve(latency.cells.size());
  for (const Swept& swept : latency.cells) values_us.push_back(swept.best);
  for (const auto& [cell, repeats] : latency.repeats) {
    for (const Repeat& repeat : repeats) values_us[cell] = std::fmin(values_us[cell], repeat.value);
  }
  return values_us;
}

// Numbers the groups from 0, and keeps the level if it tells more than the one before.
void add_level(Layout& layout, std::vector<std::uint32_t> group_of) {
  std::map<std::uint32_t, std::uint32_t> numbers;
  std::size_t placed = 0;
  for (std::uint32_t& group : group_of) {
    if (group == ungrouped) continue;
    group = numbers.try_emplace(group, numbers.size()).first->second;
    ++placed;
  }
  const std::size_t finer = layout.levels() == 0 ? placed : layout.groups(layout.levels() - 1).size();
  if (numbers.size() < 2 || numbers.size() >= finer || layout.levels() == max_levels) return;
  layout.group_of.push_back(std::move(group_of));
}

void declare_levels(const Context& context, const Readings& readings, Layout& layout) {
  const FabricMap& map = *context.map;
  std::vector<EndpointId> stands_for = readings.members;
  for (const Stray& stray : layout.strays) {
    const auto on_leaf = [&](EndpointId id) { return map.leaf(id) == stray.measured_leaf; };
    stands_for[stray.member] = *std::ranges::find_if(readings.members, on_leaf);
  }
  for (std::size_t level = 0; level < map.level_count(); ++level) {
    std::vector<std::uint32_t> group_of;
    for (const EndpointId id : stands_for) group_of.push_back(map.group(level, id));
    add_level(layout, std::move(group_of));
  }
}

// Lone ports against the rest, or one leaf against many, look just like their slow or long cables. As a level
// they would set their own standard.
bool may_be_a_fault(const Layout& layout, const Level& level, bool beyond_any_hop) {
  const std::vector<std::vector<Member>> groups = level.groups();
  if (std::ranges::count_if(groups, [](const std::vector<Member>& group) { return group.size() > 1; }) < 2)
    return true;
  if (layout.levels() == 0) return false;
  const auto leaves = layout.groups(0);
  const auto joins_leaves = [&](const std::vector<Member>& group) {
    return std::ranges::find(leaves, group) == leaves.end();
  };
  return std::ranges::count_if(groups, joins_leaves) < 2 &&
         (leaves.size() - groups.size() + 1) * 2 > leaves.size() && (leaves.size() > 4 || beyond_any_hop);
}

// A port whose far pairs all failed shows no step in latency, so the inference leaves it out. It belongs to
// the group that it is as near to as that group's ports are to each other.
void place_cut_off_ports(const Readings& readings, const std::vector<float>& latency_us, Layout& layout) {
  if (layout.levels() == 0 || readings.failures.empty()) return;
  const PairTable& pairs = readings.pairs;
  std::array<Sample, max_classes> by_class;
  for (Cell cell = 0; cell < pairs.size(); ++cell)
    by_class[layout.shared_level(pairs.src[cell], pairs.dst[cell])].add(latency_us[cell]);
  std::set<Member> cut_off;
  for (const auto& failure : readings.failures)
    cut_off.insert({pairs.src[failure.first], pairs.dst[failure.first]});
  for (std::size_t level = 0; level < layout.levels(); ++level) {
    const double far_us = std::fmin(by_class[level + 1].median(), by_class[layout.levels()].median());
    const double half_step_us = (far_us - by_class[level].median()) / 2;
    const std::vector<std::uint32_t> group_of = layout.group_of[level];
    const std::vector<std::vector<Member>> groups = layout.groups(level);
    for (Member member = 0; member < group_of.size(); ++member) {
      if (!cut_off.contains(member) || (group_of[member] != ungrouped && groups[group_of[member]].size() > 1))
        continue;
      std::map<std::uint32_t, Cells> by_group;
      for (const Cell cell : pairs.from_member[member]) {
        if (known(latency_us[cell]) && group_of[pairs.dst[cell]] != ungrouped)
          by_group[group_of[pairs.dst[cell]]].push_back(cell);
      }
      std::vector<std::pair<double, Member>> distances_us;
      for (const auto& [group, cells] : by_group) {
        std::vector<float> values;
        for (const Cell cell : cells) values.push_back(latency_us[cell]);
        if (values.size() >= 2) distances_us.emplace_back(median_of(values), pairs.dst[cells.front()]);
      }
      std::ranges::sort(distances_us);
      if (distances_us.empty() || !(distances_us[0].first < far_us - half_step_us)) continue;
      // A host on a spine is about as near to every group.
      if (distances_us.size() > 1 && distances_us[1].first < distances_us[0].first + half_step_us) continue;
      const Member neighbour = distances_us[0].second;
      for (std::size_t above = level; above < layout.levels(); ++above)
        layout.group_of[above][member] = layout.group_of[above][neighbour];
    }
  }
  for (std::vector<std::uint32_t>& group_of : std::exchange(layout.group_of, {}))
    add_level(layout, std::move(group_of));
}

void infer_levels(const Context& context, const Readings& readings, const std::vector<float>& latency_us,
                  Layout& layout) {
  std::vector<LatencySample> samples;
  samples.reserve(latency_us.size());
  for (Cell cell = 0; cell < latency_us.size(); ++cell) {
    const bool same_host = context.host_of[readings.src(cell)] == context.host_of[readings.dst(cell)];
    if (same_host || !known(latency_us[cell])) continue;
    samples.push_back({readings.pairs.src[cell], readings.pairs.dst[cell], latency_us[cell]});
  }
  const Hierarchy found = infer_hierarchy(readings.members.size(), std::move(samples));
  for (std::size_t level = 0; level < found.levels.size(); ++level) {
    const bool beyond_any_hop =
        is_beyond_any_hop(found.classes[level].latency_us, found.classes[level + 1].latency_us);
    if (!may_be_a_fault(layout, found.levels[level], beyond_any_hop))
      add_level(layout, found.levels[level].group_of);
  }
  place_cut_off_ports(readings, latency_us, layout);
}

bool knows_only_leaves(const Context& context) {
  return context.map && context.map->fabric().format == FabricFormat::lldp;
}

// Without these, a far pod would pass for a slow one. Each leaf goes where most of its ports measure.
void infer_levels_above_leaves(const Context& context, const Readings& readings, const Series& latency,
                               Layout& layout) {
  if (layout.levels() == 0) return;
  Layout measured;
  infer_levels(context, readings, latencies_of(latency), measured);
  for (const std::vector<std::uint32_t>& found : measured.group_of) {
    std::vector<std::uint32_t> group_of(found.size(), ungrouped);
    for (const std::vector<Member>& group : layout.groups(layout.levels() - 1)) {
      std::map<std::uint32_t, std::size_t> votes;
      for (const Member member : group) ++votes[found[member]];
      const std::uint32_t most =
          std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
      for (const Member member : group)
        group_of[member] = most != ungrouped ? most : found.size() + group.front();
    }
    add_level(layout, std::move(group_of));
  }
}

// Pairs of one class cross as many switches. The first class is of those that stay within a leaf.
void classify(const Context& context, const Readings& readings, Layout& layout) {
  const PairTable& pairs = readings.pairs;
  const bool counts_switches = !layout.inferred && !knows_only_leaves(context);
  layout.class_of.resize(pairs.size());
  for (Cell cell = 0; cell < pairs.size(); ++cell) {
    std::uint8_t hops = layout.shared_level(pairs.src[cell], pairs.dst[cell]);
    if (counts_switches && hops > 0 && !layout.off_route[pairs.src[cell]] &&
        !layout.off_route[pairs.dst[cell]]) {
      const std::uint32_t switches = context.map->switches_between(readings.src(cell), readings.dst(cell));
      if (switches > 1) hops = std::min<std::uint32_t>(switches, max_classes) - 1;
    } else if (counts_switches && hops > 0) {
      hops = std::min<std::size_t>(2 * hops, max_classes - 1);
    }
    layout.class_of[cell] = hops;
  }
}

// Each port has met several others of its leaf.
bool leaves_are_well_met(const Readings& readings, const Layout& layout) {
  const auto near_pairs = std::ranges::count(layout.class_of, 0);
  return layout.levels() > 0 && near_pairs >= threshold::leaf_mates_met * readings.members.size();
}

// Two groups that never met may be one leaf.
bool leaves_have_all_met(const Readings& readings, const Layout& layout) {
  if (layout.levels() == 0) return true;
  const std::vector<std::vector<Member>> leaves = layout.groups(0);
  std::vector<std::size_t> number(leaves.size(), SIZE_MAX);
  std::size_t count = 0;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (leaves[leaf].size() > 1) number[leaf] = count++;
  }
  std::vector<bool> met(count * count);
  for (Cell cell = 0; cell < readings.pairs.size(); ++cell) {
    const std::uint32_t from = layout.leaf_of(readings.pairs.src[cell]);
    const std::uint32_t to = layout.leaf_of(readings.pairs.dst[cell]);
    if (from == ungrouped || to == ungrouped || from == to || std::max(number[from], number[to]) == SIZE_MAX)
      continue;
    const CellState& state = readings.states[cell];
    if (state.swept || state.skipped || !latency_series(readings)->repeats_of(cell).empty())
      met[std::min(number[from], number[to]) * count + std::max(number[from], number[to])] = true;
  }
  return static_cast<std::size_t>(std::count(met.begin(), met.end(), true)) == count * (count - 1) / 2;
}

// Routes go by destination, so all ports of a leaf share their way to it.
void trace_routes(const Context& context, const Readings& readings, Layout& layout) {
  const FabricMap& map = *context.map;
  std::map<NodeId, std::uint32_t> leaf_numbers;
  for (const EndpointId id : readings.members)
    layout.route_row.push_back(leaf_numbers.try_emplace(map.leaf(id), leaf_numbers.size()).first->second);
  const std::size_t members = readings.members.size();
  layout.routes.resize(leaf_numbers.size() * members);
  Path path;
  for (Cell cell = 0; cell < readings.pairs.size(); ++cell) {
    const Member src = readings.pairs.src[cell];
    const Member dst = readings.pairs.dst[cell];
    Layout::Route& route = layout.routes[layout.route_row[src] * members + dst];
    if (layout.off_route[src] || layout.off_route[dst] ||
        (!route.traced && !map.trace(readings.members[src], readings.members[dst], path))) {
      ++layout.untraced_pairs;
    } else if (!route.traced) {
      route = {static_cast<std::uint32_t>(layout.route_links.size()), 0, true};
      for (std::uint32_t hop = 1; hop + 1 < path.size; ++hop, ++route.links)
        layout.route_links.push_back(path.links[hop]);
    }
  }
}

}  // namespace

std::vector<std::vector<Member>> Layout::groups(std::size_t level) const {
  std::vector<std::vector<Member>> result;
  for (Member member = 0; member < group_of[level].size(); ++member) {
    const std::uint32_t group = group_of[level][member];
    if (group == ungrouped) continue;
    if (group >= result.size()) result.resize(group + 1);
    result[group].push_back(member);
  }
  return result;
}

const Series* latency_series(const Readings& readings) {
  const auto found =
      std::ranges::find_if(readings.series, [](const Series& one) { return is_latency(one.test); });
  return found == readings.series.end() ? nullptr : &*found;
}

Layout find_layout(const Context& context, const Readings& readings) {
  Layout layout{.off_route = std::vector<bool>(readings.members.size(), true)};
  const Series* latency = latency_series(readings);
  std::size_t matched = 0;
  for (Member member = 0; member < readings.members.size() && context.map; ++member) {
    layout.off_route[member] = context.map->leaf(readings.members[member]) == no_node;
    matched += layout.off_route[member] ? 0 : 1;
  }
  layout.inferred = matched * 2 <= readings.members.size();
  // Latency through software shows how the CPUs were shared, not where the switches are.
  const bool latency_tells = latency != nullptr && !context.software && !context.info.loopback;
  bool dense = false;
  if (!layout.inferred) {
    if (latency_tells) layout.strays = find_strays(context, readings, *latency);
    for (const Stray& stray : layout.strays) layout.off_route[stray.member] = true;
    declare_levels(context, readings, layout);
    if (latency_tells && knows_only_leaves(context))
      infer_levels_above_leaves(context, readings, *latency, layout);
  } else if (latency_tells) {
    const std::vector<float> latency_us = latencies_of(*latency);
    infer_levels(context, readings, latency_us, layout);
    dense = readings.is_dense(std::ranges::count_if(latency_us, known));
  }
  layout.may_hide_leaves = layout.inferred && layout.levels() == 0 && !dense;
  classify(context, readings, layout);
  layout.sketchy = layout.inferred && latency_tells &&
                   !(context.finished() && (dense || leaves_are_well_met(readings, layout)) &&
                     leaves_have_all_met(readings, layout));
  if (matched > 0 && context.has_routes()) trace_routes(context, readings, layout);
  return layout;
}

}  // namespace fabscope::observed
