#include "replacing.hpp"

#include <algorithm>
#include <utility>

namespace fabscope::diagnosis {
namespace {

bool stops_traffic(const Hypothesis& one) {
  return one.symptom == Symptom::dead || one.symptom == Symptom::flapping ||
         (one.symptom == Symptom::config &&
          (one.basis == Basis::failures || one.basis == Basis::no_manager ||
           one.basis == Basis::cable_inactive || one.basis == Basis::no_lid ||
           one.basis == Basis::route_hole || one.basis == Basis::route_loop));
}

// How little a cause says of where the fault is. Only a firmer one can take over its pairs.
int vagueness(const Hypothesis& one) {
  const FindingKind kind = one.component().kind;
  if (kind == FindingKind::pair) return 5;
  if (one.extent != Extent::some_pairs) return one.candidates.size() > 1 && kind != FindingKind::link ? 1 : 0;
  if (kind == FindingKind::rail || kind == FindingKind::fabric) return 3;
  return kind == FindingKind::port ? 4 : kind == FindingKind::group ? 2 : 1;
}

// A cause, ready to be asked what it covers.
struct Reach {
  Reach(const Cluster& cluster, const Cause& cause) : lead(&cause.lead) {
    for (const Component& component : lead->candidates) {
      if (component.kind != FindingKind::pair)
        ports.insert(ports.end(), component.ports.begin(), component.ports.end());
      if (component.kind == FindingKind::link && component.addresses.empty()) {
        for (const PortRef& end : cluster.fabric->cables[component.id].ends) {
          if (end.known()) switches.push_back(end.node);
        }
      } else if (component.kind == FindingKind::network_switch && component.addresses.empty()) {
        for (const FabricPort& port : cluster.fabric->nodes[component.id].ports) {
          if (port.out != no_link) switches.push_back(cluster.fabric->target(port.out).node);
        }
      }
    }
    for (const Hypothesis& one : cause.support) pairs.insert(pairs.end(), one.pairs.begin(), one.pairs.end());
    // The switches list no pairs. Those of the leaves at its ends may all cross the cable.
    for (const Leaf& leaf :
         kind() == FindingKind::link && is_of_switches(lead->basis) ? cluster.leaves : std::vector<Leaf>{}) {
      if (std::ranges::count(switches, leaf.node) > 0) behind.insert(leaf.ports.begin(), leaf.ports.end());
    }
    is_slow = std::ranges::count(cause.support, Symptom::slow, &Hypothesis::symptom) > 0;
    std::ranges::sort(ports);
    std::ranges::sort(pairs);
  }

  [[nodiscard]] FindingKind kind() const { return lead->component().kind; }
  [[nodiscard]] bool holds(EndpointId id) const { return std::ranges::binary_search(ports, id); }
  [[nodiscard]] bool covers(OrderedPair pair) const {
    if (std::ranges::binary_search(pairs, pair) ||
        std::ranges::binary_search(pairs, OrderedPair{pair.dst, pair.src}) || behind.contains(pair.src) ||
        behind.contains(pair.dst))
      return true;
    if (kind() == FindingKind::group && lead->candidates.size() == 1)
      return holds(pair.src) != holds(pair.dst);
    return lead->extent != Extent::under_load && (holds(pair.src) || holds(pair.dst));
  }

  const Hypothesis* lead;
  bool is_slow = false;  // whatever its gravest symptom
  std::vector<EndpointId> ports;
  std::vector<OrderedPair> pairs;
  std::set<EndpointId> behind;
  std::vector<NodeId> switches;  // at the ends of a cable, or next to a switch
};

// The child's ports are among the parent's, and show what all of those do.
bool contains(const Reach& parent, const Reach& child) {
  const Hypothesis& whole = *parent.lead;
  const Hypothesis& part = *child.lead;
  if (child.kind() == FindingKind::miscabled || part.basis == Basis::uplinks_lacking ||
      whole.candidates.size() > 1)
    return false;
  if (parent.kind() == FindingKind::gpu || child.kind() == FindingKind::gpu) {
    return parent.kind() == child.kind() && whole.symptom == part.symptom &&
           child.ports.size() < parent.ports.size() &&
           std::ranges::all_of(child.ports, [&](EndpointId id) { return parent.holds(id); });
  }
  // Where every link loses packets, a pair is the slower the longer its round trip.
  const bool slowed_by_loss = whole.symptom == Symptom::errors && parent.is_slow &&
                              part.symptom == Symptom::slow && !part.self_evident;
  if (child.ports.empty())
    return slowed_by_loss && (parent.kind() == FindingKind::rail || parent.kind() == FindingKind::fabric) &&
           !child.pairs.empty() && parent.holds(child.pairs.front().src);
  const auto inside = static_cast<std::size_t>(
      std::ranges::count_if(child.ports, [&](EndpointId id) { return parent.holds(id); }));
  // A host's ports explain either end of a pair as well as one port does.
  if (parent.kind() == FindingKind::host && part.candidates.size() > 1)
    return inside > 0 && whole.symptom == part.symptom;
  if (inside < child.ports.size() || (parent.ports.size() == inside && parent.kind() == child.kind()))
    return false;
  if (parent.kind() == FindingKind::host)
    return child.kind() == FindingKind::port && whole.symptom == part.symptom &&
           part.basis != Basis::attachment;
  if (part.extent == Extent::under_load && part.basis == Basis::limit) return whole.symptom == Symptom::slow;
  if (whole.symptom == Symptom::errors && parent.is_slow) return slowed_by_loss;
  if (whole.symptom != part.symptom) return false;
  // One run's leaf may lack a port that another's has.
  if (parent.kind() == FindingKind::group && child.kind() == FindingKind::group)
    return inside * 2 > parent.ports.size() ||
           (whole.extent == Extent::some_pairs && part.extent == Extent::some_pairs);
  if (whole.extent == Extent::for_a_while) return part.extent == Extent::for_a_while && !part.self_evident;
  if (whole.extent == Extent::under_load)
    return part.extent == Extent::under_load &&
           (part.basis == whole.basis || child.kind() == FindingKind::rail) &&
           (child.kind() == FindingKind::rail || are_alike(whole, part));
  if (whole.extent != Extent::always || parent.kind() == FindingKind::group) return false;
  return stops_traffic(whole) ||
         (part.basis != Basis::attachment && part.extent != Extent::under_load && are_alike(whole, part));
}

// A bad cable or spine takes its share from what a leaf's uplinks carry.
bool thins_uplinks(const Cluster& cluster, const Reach& parent, const Reach& child) {
  const Hypothesis& part = *child.lead;
  if (part.basis != Basis::uplinks_measured && part.basis != Basis::loaded_mean &&
      part.basis != Basis::routing && part.basis != Basis::uplinks_counted)
    return false;
  // What the count lacks is a cause of its own, unless the switches show the cable at fault.
  if (part.basis == Basis::uplinks_counted &&
      (parent.kind() != FindingKind::link || !is_of_switches(parent.lead->basis)))
    return false;
  if (parent.lead->symptom != Symptom::slow && parent.lead->symptom != Symptom::dead) return false;
  // Traces name no leaf, but all of a cable's pairs have an end on its own.
  if (!parent.lead->component().addresses.empty())
    return std::ranges::count_if(parent.pairs, [&](OrderedPair pair) {
             return child.holds(pair.src) || child.holds(pair.dst);
           }) >= threshold::covered_share * parent.pairs.size();
  if (parent.kind() == FindingKind::rail || parent.kind() == FindingKind::fabric)
    return parent.lead->extent == Extent::some_pairs && parent.holds(child.ports.front());
  if (parent.kind() == FindingKind::group && parent.lead->candidates.size() > 1)
    return parent.holds(child.ports.front());
  if (child.kind() != FindingKind::group && parent.kind() != FindingKind::network_switch &&
      cluster.leaves.size() > threshold::several_parts * cluster.ports_of_rail.size())
    return false;
  // Among so few leaves, each sends much of its load to any other.
  const std::int32_t rail = cluster.ports[child.ports.front()].rail;
  const bool are_few = std::ranges::count(cluster.leaves, rail, &Leaf::rail) <= threshold::several_parts;
  return std::ranges::any_of(cluster.leaves, [&](const Leaf& leaf) {
    return (child.holds(leaf.ports.front()) || (are_few && leaf.rail == rail)) &&
           std::ranges::count(parent.switches, leaf.node) > 0;
  });
}

// The firmer cause that explains most of a vague one's pairs, if all such together explain nearly all.
std::optional<std::size_t> heir_of_pairs(const std::vector<Reach>& reaches, const std::vector<bool>& gone,
                                         const Reach& child) {
  if (child.pairs.empty() || vagueness(*child.lead) == 0) return std::nullopt;
  std::vector<bool> covered(child.pairs.size());
  std::pair<std::size_t, std::size_t> best;  // pairs, and the cause
  for (std::size_t index = 0; index < reaches.size(); ++index) {
    const Reach& parent = reaches[index];
    if (gone[index] || vagueness(*parent.lead) >= vagueness(*child.lead) ||
        !can_explain(*parent.lead, *child.lead))
      continue;
    // What is worse than its rail is a fault of its own.
    const bool wide = parent.kind() == FindingKind::rail || parent.kind() == FindingKind::fabric;
    if (wide && parent.lead->extent != Extent::some_pairs && !stops_traffic(*parent.lead)) continue;
    std::size_t own = 0;
    for (std::size_t pair = 0; pair < covered.size(); ++pair) {
      if (parent.covers(child.pairs[pair])) covered[pair] = true, ++own;
    }
    if (own > best.first) best = {own, index};
  }
  if (std::ranges::count(covered, true) < threshold::covered_share * covered.size()) return std::nullopt;
  return best.second;
}

}  // namespace

int gravity(Symptom symptom) {
  constexpr std::array order{Symptom::corrupt, Symptom::dead, Symptom::config, Symptom::flapping,
                             Symptom::errors,  Symptom::slow, Symptom::latency};
  return static_cast<int>(std::ranges::find(order, symptom) - order.begin());
}

bool can_explain(const Hypothesis& one, const Hypothesis& other) {
  if (one.side_effect || one.basis == Basis::stray) return false;
  if (one.component().kind == FindingKind::gpu && !on_gpu(other.memory)) return false;
  if (one.extent == Extent::for_a_while && other.extent != Extent::for_a_while && !one.self_evident)
    return false;
  if (one.symptom == other.symptom) return true;
  if (stops_traffic(one))
    return stops_traffic(other) &&
           (one.extent == Extent::always || one.self_evident || other.symptom == Symptom::flapping);
  if (one.symptom == Symptom::slow)
    return other.symptom == Symptom::latency && one.component().kind == FindingKind::group;
  return one.symptom == Symptom::errors && other.symptom == Symptom::slow && one.basis != Basis::counter;
}

bool are_alike(const Hypothesis& one, const Hypothesis& other) {
  const double ratio = (one.measured / one.expected) / (other.measured / other.expected);
  return std::min(ratio, 1 / ratio) >= threshold::alike_figures;
}

void replace_children(const Cluster& cluster, std::vector<Cause>& causes) {
  std::vector<Reach> reaches;
  std::vector<std::size_t> parents;
  for (const Cause& cause : causes) {
    const Reach& reach = reaches.emplace_back(cluster, cause);
    if (reach.kind() != FindingKind::port && (reach.kind() != FindingKind::gpu || reach.ports.size() > 1))
      parents.push_back(reaches.size() - 1);
  }
  std::vector<bool> gone(causes.size());
  for (std::size_t child = 0; child < causes.size(); ++child) {
    const auto parent = std::ranges::find_if(parents, [&](std::size_t index) {
      return index != child && !gone[index] &&
             (contains(reaches[index], reaches[child]) ||
              thins_uplinks(cluster, reaches[index], reaches[child]));
    });
    const std::optional<std::size_t> heir =
        parent != parents.end() ? *parent : heir_of_pairs(reaches, gone, reaches[child]);
    if (!heir) continue;
    gone[child] = true;
    std::ranges::move(std::exchange(causes[child].support, {}), std::back_inserter(causes[*heir].support));
  }
  std::erase_if(causes, [](const Cause& cause) { return cause.support.empty(); });
}

}  // namespace fabscope::diagnosis
