#include <algorithm>
#include <map>

#include "uplink_tries.hpp"

// The retest's experiment on uplinks: all ports of one leaf send beyond it, and nothing else runs. It is done
// in two ways, since neither fills the uplinks under every routing, and the better one counts.
namespace fabscope::diagnosis {
namespace {

using Ports = std::vector<EndpointId>;

bool is_spoilt(const Loads& loads, OrderedPair pair) {
  return loads.spoilt.contains(pair) || loads.spoilt.contains({pair.dst, pair.src});
}

// Static routes go by a destination's place on its leaf, and a mesh by its leaf, so both take turns.
Ports receivers_for(std::vector<Ports> others, std::size_t most) {
  Ports receivers;
  std::vector<std::vector<bool>> taken;
  std::size_t all = 0;
  for (const Ports& leaf : others) taken.emplace_back(leaf.size()), all += leaf.size();
  for (std::size_t turn = 0; receivers.size() < std::min(most, all); ++turn) {
    const std::size_t leaf = turn % others.size();
    for (std::size_t step = 0; step < others[leaf].size(); ++step) {
      const std::size_t place = (receivers.size() + step) % others[leaf].size();
      if (taken[leaf][place]) continue;
      taken[leaf][place] = true;
      receivers.push_back(others[leaf][place]);
      break;
    }
  }
  return receivers;
}

// Hashed routes need many flows to reach every uplink.
std::vector<OrderedPair> to_many_leaves(const Ports& senders, std::vector<Ports> others) {
  const auto most = static_cast<std::size_t>(threshold::uplink_flows);
  const Ports receivers = receivers_for(std::move(others), most * senders.size());
  const std::size_t each = std::min(most, receivers.size());
  std::vector<OrderedPair> pairs;
  for (std::size_t flow = 0; flow < each * senders.size(); ++flow)
    pairs.push_back({senders[flow / each], receivers[flow % receivers.size()]});
  return pairs;
}

// Static routes spread one leaf's ports over the uplinks, and a port with a single flow blocks none of its
// own.
std::vector<OrderedPair> to_one_leaf(const Ports& senders, std::vector<Ports> others, std::size_t tries,
                                     const std::vector<double>& port_gbps, const Loads& loads) {
  const auto room_gbps = [&](const Ports& leaf) {
    double sum = 0;
    for (std::size_t flow = 0; flow < std::min(senders.size(), leaf.size()); ++flow)
      sum += is_spoilt(loads, {senders[flow], leaf[flow]})
                 ? 0
                 : std::min(port_gbps[senders[flow]], port_gbps[leaf[flow]]);
    return sum;
  };
  const double most_gbps = room_gbps(std::ranges::max(others, {}, room_gbps));
  std::erase_if(others,
                [&](const Ports& leaf) { return room_gbps(leaf) < threshold::like_size * most_gbps; });
  const Ports& receivers = others[tries % others.size()];
  std::vector<OrderedPair> pairs;
  for (std::size_t flow = 0; flow < std::min(senders.size(), receivers.size()); ++flow)
    pairs.push_back({senders[flow], receivers[flow]});
  return pairs;
}

// Leaves of several rails that serve the same hosts may be one switch, so they are loaded together.
std::vector<std::vector<std::size_t>> bundles_of(const Context& context, const std::vector<Leaf>& leaves) {
  std::vector<std::vector<std::size_t>> bundles;
  std::vector<std::size_t> bundle_of_host(context.ports_of_host.size(), SIZE_MAX);
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    std::map<std::size_t, std::size_t> votes;
    for (const EndpointId id : leaves[leaf].ports) ++votes[bundle_of_host[context.host_of[id]]];
    std::size_t bundle =
        std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
    if (bundle == SIZE_MAX || std::ranges::any_of(bundles[bundle], [&](std::size_t other) {
          return leaves[other].rail == leaves[leaf].rail;
        })) {
      bundle = bundles.size();
      bundles.emplace_back();
    }
    bundles[bundle].push_back(leaf);
    for (const EndpointId id : leaves[leaf].ports) {
      if (bundle_of_host[context.host_of[id]] == SIZE_MAX) bundle_of_host[context.host_of[id]] = bundle;
    }
  }
  return bundles;
}

// If a switch's rails share its uplinks unevenly, the short ones now get what the others took. If it lacks
// uplinks, no rail had more than its share. A named switch keeps its rails, since their sum is judged.
void leave_out_ample_rails(const std::vector<Leaf>& leaves, const std::vector<UplinkPlan>& plans,
                           std::vector<std::size_t>& bundle) {
  std::set<NodeId> short_switches;
  for (const std::size_t leaf : bundle) {
    if (plans[leaf].wanted && leaves[leaf].node != no_node) short_switches.insert(leaves[leaf].node);
  }
  std::erase_if(bundle, [&](std::size_t leaf) {
    return plans[leaf].ample && !plans[leaf].wanted && !short_switches.contains(leaves[leaf].node);
  });
}

}  // namespace

void recheck_uplinks(const Context& context, const std::vector<UplinkPlan>& plans, Diagnosis& diagnosis) {
  const Loads& loads = diagnosis.loads;
  const std::vector<Leaf>& leaves = diagnosis.leaves;
  const Pattern pattern = context.plan().pattern;
  if (!loads.test || loads.ports_unsettled || pattern == Pattern::serial || pattern == Pattern::pairs ||
      context.imported() || std::ranges::none_of(plans, &UplinkPlan::wanted))
    return;
  const std::vector<double> sound_gbps = sound_gbps_of(context, loads);
  std::vector<Ports> usable(leaves.size());
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (!leaves[leaf].blamed)
      std::ranges::copy_if(leaves[leaf].ports, std::back_inserter(usable[leaf]),
                           [&](EndpointId id) { return sound_gbps[id] > 0; });
  }
  for (std::vector<std::size_t>& bundle : bundles_of(context, leaves)) {
    if (std::ranges::none_of(bundle, [&](std::size_t leaf) {
          return plans[leaf].wanted && plans[leaf].rounds < threshold::bundled_rounds;
        }))
      leave_out_ample_rails(leaves, plans, bundle);
    if (std::ranges::none_of(bundle, [&](std::size_t leaf) { return plans[leaf].wanted; })) continue;
    std::array rechecks{
        Recheck{Recheck::Purpose::uplinks_to_one, *loads.test, loads.size_bytes, Load::uplinks, true},
        Recheck{Recheck::Purpose::uplinks_to_many, *loads.test, loads.size_bytes, Load::uplinks, true}};
    for (const std::size_t leaf : bundle) {
      std::vector<Ports> others;
      // A thin leaf would hold the flows up, so it receives only if no other can.
      for (const bool thin : {false, true}) {
        if (!others.empty()) break;
        for (std::size_t step = 1; step < leaves.size(); ++step) {
          const std::size_t other = (leaf + step) % leaves.size();
          if (leaves[other].rail == leaves[leaf].rail && !usable[other].empty() &&
              (plans[other].thin || plans[other].weak) == thin)
            others.push_back(usable[other]);
        }
      }
      if (others.empty()) continue;
      const std::array designs{to_one_leaf(usable[leaf], others, plans[leaf].rounds / 2, sound_gbps, loads),
                               to_many_leaves(usable[leaf], others)};
      for (const int design : {0, 1}) {
        for (const OrderedPair& pair : designs[design]) {
          if (!is_spoilt(loads, pair)) rechecks[design].flows.push_back({pair.src, pair.dst});
        }
      }
    }
    std::ranges::move(rechecks, std::back_inserter(diagnosis.rechecks));
  }
}

}  // namespace fabscope::diagnosis
