#include "fabscope/diagnosis/reducer.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "replacing.hpp"

namespace fabscope::diagnosis {
namespace {

using Identity = std::tuple<FindingKind, std::vector<EndpointId>, std::uint32_t, std::vector<std::string>>;

bool is_wide(const Hypothesis& one) {
  return one.component().kind == FindingKind::rail || one.component().kind == FindingKind::fabric;
}

std::set<Identity> choices_of(const Hypothesis& one) {
  std::set<Identity> choices;
  for (const Component& component : one.candidates) {
    const bool by_number =
        component.kind == FindingKind::network_switch || component.kind == FindingKind::fabric;
    std::vector<EndpointId> ports = by_number ? std::vector<EndpointId>{} : component.ports;
    std::ranges::sort(ports);
    choices.emplace(component.kind, std::move(ports), component.id, component.addresses);
  }
  return choices;
}

// A rail can be dead in places, slow in others and thin under load, for different reasons. Loss makes it
// slow.
auto key_of(const Hypothesis& one) {
  const Symptom symptom = one.symptom == Symptom::errors ? Symptom::slow : one.symptom;
  return std::tuple(choices_of(one), is_wide(one) ? symptom : Symptom::dead,
                    is_wide(one) && one.extent == Extent::under_load);
}

// The direction of a pair or a cable is as seen from its first end.
Direction direction_as_seen_by(const Hypothesis& lead, const Hypothesis& other) {
  const bool reversed =
      lead.component().kind == FindingKind::pair && other.component().ports != lead.component().ports;
  return reversed && other.direction == Direction::tx ? Direction::rx : other.direction;
}

class Reducer {
 public:
  explicit Reducer(const Cluster& cluster) : cluster_(cluster) {}

  Reduction run(std::vector<Hypothesis> hypotheses) && {
    set_hops_aside(hypotheses);
    for (Hypothesis& one : hypotheses) causes_.push_back({one, {one}});
    merge_same_components();
    for (const auto& [rail, ports] : cluster_.ports_of_rail) lift({FindingKind::rail, ports});
    for (const Leaf& leaf : cluster_.leaves) {
      const bool named = leaf.node != no_node;
      lift({named ? FindingKind::network_switch : FindingKind::group, leaf.ports, named ? leaf.node : 0});
    }
    lift_to_hosts();
    join_rails_of_leaves();
    merge_same_components();
    lift_to_fabric();
    merge_same_components();
    narrow_candidates();
    replace_children(cluster_, causes_);
    sort_worst_first();
    return {std::move(causes_), std::move(hops_)};
  }

 private:
  // A host that is alone on its leaf is so on every rail, though the hop may reach a port's limit on only
  // some, and a path's on others.
  void set_hops_aside(std::vector<Hypothesis>& hypotheses) {
    std::vector<bool> delayed(cluster_.ports.size());
    for (const EndpointId id : cluster_.late_ports) delayed[id] = true;
    for (const Hypothesis& one : hypotheses) {
      for (const Component& component : one.candidates) {
        for (const EndpointId id : component.ports)
          delayed[id] = delayed[id] || one.may_be_a_hop || one.symptom == Symptom::dead ||
                        (one.symptom == Symptom::latency && one.basis == Basis::speed);
      }
    }
    const auto host_of = [&](const Hypothesis& one) {
      return cluster_.host_of[one.component().ports.front()];
    };
    std::map<std::uint32_t, double> hop_us;  // by host
    for (const Hypothesis& one : hypotheses) {
      if (one.may_be_a_hop && std::ranges::all_of(cluster_.ports_of_host[host_of(one)],
                                                  [&](EndpointId id) { return delayed[id]; }))
        hop_us[host_of(one)] = std::max(hop_us[host_of(one)], one.measured - one.expected);
    }
    std::erase_if(hypotheses, [&](const Hypothesis& one) {
      const bool is_hop = one.symptom == Symptom::latency && one.basis == Basis::speed &&
                          one.candidates.size() == 1 && one.component().kind == FindingKind::port &&
                          hop_us.contains(host_of(one)) &&
                          one.measured - one.expected <= hop_us[host_of(one)] + threshold::port_latency_us;
      if (is_hop) hops_.push_back(one);
      return is_hop;
    });
  }

  [[nodiscard]] static bool tells_why(const Hypothesis& one) {
    return one.basis == Basis::attachment || (is_of_switches(one.basis) && one.basis != Basis::cable_share);
  }

  [[nodiscard]] auto precedence(const Hypothesis& one) const {
    // Without a LID nothing else can work.
    return std::tuple(one.basis != Basis::no_lid, one.side_effect, gravity(one.symptom), on_gpu(one.memory),
                      !tells_why(one), one.extent, static_cast<bool>(cluster_.both_ways_at_once[one.run]),
                      one.basis);
  }

  void join(Cause& kept, Cause other) const {
    // What was dead in one run and came and went in a later one flaps.
    const auto revived = [](const Hypothesis& dead, const Hypothesis& later) {
      return dead.symptom == Symptom::dead && later.symptom == Symptom::flapping && later.run > dead.run;
    };
    if (revived(kept.lead, other.lead) ||
        (precedence(other.lead) < precedence(kept.lead) && !revived(other.lead, kept.lead)))
      std::swap(kept, other);
    Hypothesis& lead = kept.lead;
    const bool as_telling =
        other.lead.symptom == lead.symptom && other.lead.extent == lead.extent &&
        cluster_.both_ways_at_once[other.lead.run] == cluster_.both_ways_at_once[lead.run];
    if (const Direction direction = direction_as_seen_by(lead, other.lead);
        as_telling && direction != Direction::none)
      lead.direction =
          lead.direction == Direction::none || lead.direction == direction ? direction : Direction::both;
    lead.self_evident = lead.self_evident || other.lead.self_evident;
    std::ranges::move(other.support, std::back_inserter(kept.support));
  }

  void merge_same_components() {
    std::map<decltype(key_of(Hypothesis{})), std::size_t> places;
    std::vector<Cause> merged;
    for (Cause& cause : causes_) {
      if (cause.support.empty()) continue;
      const auto [place, is_new] = places.try_emplace(key_of(cause.lead), merged.size());
      is_new ? merged.push_back(std::move(cause)) : join(merged[place->second], std::move(cause));
    }
    causes_ = std::move(merged);
    of_port_.assign(cluster_.ports.size(), SIZE_MAX);
    lost_.assign(cluster_.ports.size(), false);
    for (std::size_t index = 0; index < causes_.size(); ++index) {
      const Hypothesis& lead = causes_[index].lead;
      const FindingKind kind = lead.component().kind;
      if (lead.candidates.size() == 1 && kind == FindingKind::port)
        of_port_[lead.component().ports.front()] = index;
      if (lead.symptom != Symptom::dead || lead.extent != Extent::always || kind == FindingKind::pair ||
          kind == FindingKind::gpu || (kind == FindingKind::group && lead.basis == Basis::failures))
        continue;
      for (const EndpointId id : lead.component().ports) lost_[id] = true;
    }
  }

  // The inventory and a port's own counters say that the fault is that port's.
  [[nodiscard]] static bool may_be_shared(const Hypothesis& one, FindingKind parent) {
    const bool own = one.basis == Basis::attachment || one.basis == Basis::firmware ||
                     one.basis == Basis::pause_storm ||
                     (is_of_switches(one.basis) && one.basis != Basis::cable_down) ||
                     (one.basis == Basis::counter && one.symptom == Symptom::errors);
    return !own && (one.extent != Extent::some_pairs || parent == FindingKind::host);
  }

  // If the ports of `parent` have one symptom, it takes their place. A dead port may hide any.
  void lift(const Component& parent) {
    std::map<Symptom, std::vector<std::size_t>> by_symptom;
    std::size_t lost = 0;
    for (const EndpointId id : parent.ports) {
      const std::size_t index = of_port_[id];
      const bool own = index != SIZE_MAX && !causes_[index].support.empty() &&
                       causes_[index].lead.component().kind == FindingKind::port &&
                       may_be_shared(causes_[index].lead, parent.kind);
      if (own) by_symptom[causes_[index].lead.symptom].push_back(index);
      lost += lost_[id] ? 1 : 0;
    }
    for (const auto& entry : by_symptom) {
      const Symptom symptom = entry.first;
      const std::vector<std::size_t>& indices = entry.second;
      const Hypothesis& first = causes_[indices.front()].lead;
      const std::size_t hidden = lost - (symptom == Symptom::dead ? std::min(lost, indices.size()) : 0);
      const bool of_host = parent.kind == FindingKind::host;
      // A passing fault meets only the ports that were busy.
      const bool most_will_do = first.extent == Extent::for_a_while && !first.self_evident && !of_host;
      const bool all = most_will_do ? indices.size() * 2 > parent.ports.size()
                                    : indices.size() + hidden >= parent.ports.size();
      if (!all || indices.size() < (of_host ? 2 : threshold::several_parts)) continue;
      // A leaf adds no latency to each of its ports, and corrupts nothing.
      if (!of_host &&
          (symptom == Symptom::corrupt || (symptom == Symptom::latency && parent.kind != FindingKind::rail)))
        continue;
      const bool alike = std::ranges::all_of(indices, [&](std::size_t index) {
        const Hypothesis& other = causes_[index].lead;
        return symptom != Symptom::slow || first.extent == Extent::for_a_while ||
               (other.direction == first.direction && (of_host || are_alike(first, other)));
      });
      if (!alike) continue;
      for (const std::size_t index : indices) causes_[index].lead.candidates = {parent};
    }
  }

  void lift_to_hosts() {
    for (const std::vector<EndpointId>& ports : cluster_.ports_of_host) {
      if (ports.size() > 1) lift({FindingKind::host, ports});
    }
    // Either of two hosts, on every rail.
    std::map<std::tuple<std::uint32_t, std::uint32_t, Symptom>, std::vector<Hypothesis*>> by_hosts;
    for (Cause& cause : causes_) {
      Hypothesis& lead = cause.lead;
      if (lead.candidates.size() != 2 || lead.component().kind != FindingKind::port) continue;
      const auto [one, other] = std::minmax(cluster_.host_of[lead.candidates[0].ports[0]],
                                            cluster_.host_of[lead.candidates[1].ports[0]]);
      by_hosts[{one, other, lead.symptom}].push_back(&lead);
    }
    for (const auto& [key, leads] : by_hosts) {
      const std::vector<EndpointId>& ports = cluster_.ports_of_host[std::get<0>(key)];
      if (leads.size() < std::max<std::size_t>(2, ports.size())) continue;
      for (Hypothesis* lead : leads)
        lead->candidates = {{FindingKind::host, ports},
                            {FindingKind::host, cluster_.ports_of_host[std::get<1>(key)]}};
    }
  }

  // A leaf that carries several rails is one group. Without a topology, thin uplinks under the same hosts
  // show it.
  void join_rails_of_leaves() {
    std::map<NodeId, std::vector<EndpointId>> on_switch;
    std::vector<NodeId> switch_of(cluster_.ports.size(), no_node);
    for (const Leaf& leaf : cluster_.leaves) {
      on_switch[leaf.node].insert(on_switch[leaf.node].end(), leaf.ports.begin(), leaf.ports.end());
      for (const EndpointId id : leaf.ports) switch_of[id] = leaf.node;
    }
    std::vector<std::vector<Component*>> bundles;
    std::vector<std::size_t> bundle_of_host(cluster_.ports_of_host.size(), SIZE_MAX);
    for (Cause& cause : causes_) {
      for (Component& group : cause.lead.candidates) {
        if (group.kind != FindingKind::group) continue;
        const NodeId node = switch_of[group.ports.front()];
        if (node != no_node &&
            std::ranges::all_of(group.ports, [&](EndpointId id) { return switch_of[id] == node; })) {
          group.ports = on_switch[node];
        } else if (cause.lead.extent == Extent::under_load) {
          const auto bundle_of = [&](EndpointId id) -> std::size_t& {
            return bundle_of_host[cluster_.host_of[id]];
          };
          const std::size_t bundle =
              std::min(bundle_of(std::ranges::min(group.ports, {}, bundle_of)), bundles.size());
          bundles.resize(std::max(bundles.size(), bundle + 1));
          bundles[bundle].push_back(&group);
          for (const EndpointId id : group.ports) bundle_of(id) = bundle;
        }
      }
    }
    for (const std::vector<Component*>& bundle : bundles) {
      std::set<EndpointId> ports;
      for (const Component* group : bundle) ports.insert(group->ports.begin(), group->ports.end());
      for (Component* group : bundle) group->ports.assign(ports.begin(), ports.end());
    }
  }

  void lift_to_fabric() {
    std::map<std::pair<Symptom, bool>, std::vector<Hypothesis*>> by_symptom;
    std::size_t dead_rails = 0;
    for (Cause& cause : causes_) {
      Hypothesis& lead = cause.lead;
      if (lead.component().kind != FindingKind::rail) continue;
      by_symptom[{lead.symptom, lead.extent == Extent::under_load}].push_back(&lead);
      dead_rails += lead.symptom == Symptom::dead && lead.extent == Extent::always ? 1 : 0;
    }
    for (const auto& [key, leads] : by_symptom) {
      const std::size_t hidden = key.first == Symptom::dead || leads.size() < 2 ? 0 : dead_rails;
      if (leads.size() + hidden < cluster_.ports_of_rail.size()) continue;
      Component fabric{FindingKind::fabric};
      for (const auto& [rail, ports] : cluster_.ports_of_rail)
        fabric.ports.insert(fabric.ports.end(), ports.begin(), ports.end());
      for (Hypothesis* lead : leads) lead->candidates = {fabric};
    }
  }

  // Another test, run or counter may have chosen among a cause's candidates.
  void narrow_candidates() {
    for (Cause& wide : causes_) {
      if (wide.lead.candidates.size() < 2) continue;
      const std::set<Identity> choices = choices_of(wide.lead);
      const auto narrow = std::ranges::find_if(causes_, [&](const Cause& other) {
        return !other.support.empty() && other.lead.candidates.size() < wide.lead.candidates.size() &&
               can_explain(other.lead, wide.lead) && std::ranges::includes(choices, choices_of(other.lead));
      });
      if (narrow == causes_.end()) continue;
      std::ranges::move(std::exchange(wide.support, {}), std::back_inserter(narrow->support));
    }
    std::erase_if(causes_, [](const Cause& cause) { return cause.support.empty(); });
  }

  void sort_worst_first() {
    constexpr std::array widest_first{
        FindingKind::fabric, FindingKind::rail, FindingKind::network_switch, FindingKind::group,
        FindingKind::host,   FindingKind::link, FindingKind::port,           FindingKind::miscabled,
        FindingKind::gpu,    FindingKind::pair};
    constexpr std::array order{Symptom::corrupt, Symptom::dead,    Symptom::flapping, Symptom::slow,
                               Symptom::errors,  Symptom::latency, Symptom::config};
    std::ranges::stable_sort(causes_, {}, [&](const Cause& cause) {
      const Hypothesis& lead = cause.lead;
      const bool stops_traffic = lead.symptom == Symptom::config && lead.basis == Basis::failures;
      const double ratio = std::abs(std::log(lead.measured / lead.expected));
      return std::tuple(std::ranges::find(order, stops_traffic ? Symptom::dead : lead.symptom),
                        std::ranges::find(widest_first, lead.component().kind),
                        std::isfinite(ratio) ? -ratio : 0);
    });
  }

  const Cluster& cluster_;
  std::vector<Cause> causes_;
  std::vector<Hypothesis> hops_;
  std::vector<std::size_t> of_port_;  // the cause that names it alone
  std::vector<bool> lost_;            // by port: nothing can be measured through it
};

}  // namespace

Reduction reduce(const Cluster& cluster, std::vector<Hypothesis> hypotheses) {
  return Reducer(cluster).run(std::move(hypotheses));
}

}  // namespace fabscope::diagnosis
