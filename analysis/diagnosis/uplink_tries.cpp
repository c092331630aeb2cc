#include "uplink_tries.hpp"

#include <algorithm>
#include <map>

namespace fabscope::diagnosis {
namespace {

using LeafAndRound = std::pair<std::size_t, std::uint32_t>;

struct Try {
  double gbps = 0;
  double offered_gbps = 0;
  double room_gbps = 0;
  double beside_gbps = 0;  // what the same hosts offered on other rails
  std::size_t flows = 0;
  std::set<EndpointId> senders;
  std::set<EndpointId> receivers;
};

std::map<LeafAndRound, std::vector<const Measurement*>> flows_by_try(const Context& context,
                                                                     const Diagnosis& diagnosis) {
  std::vector<std::size_t> leaf_of(context.info.endpoints.size(), SIZE_MAX);
  for (std::size_t leaf = 0; leaf < diagnosis.leaves.size(); ++leaf) {
    for (const EndpointId id : diagnosis.leaves[leaf].ports) leaf_of[id] = leaf;
  }
  std::map<LeafAndRound, std::vector<const Measurement*>> flows;
  for (const Measurement& row : diagnosis.loads.uplink_flows) {
    if (leaf_of[row.src] != SIZE_MAX && leaf_of[row.dst] != SIZE_MAX && leaf_of[row.src] != leaf_of[row.dst])
      flows[{leaf_of[row.src], row.round}].push_back(&row);
  }
  return flows;
}

Try add_up(const std::vector<const Measurement*>& rows, const std::vector<double>& port_gbps) {
  std::map<EndpointId, double> flows;
  for (const Measurement* row : rows) ++flows[row->src], ++flows[row->dst];
  Try sum{.flows = rows.size()};
  for (const Measurement* row : rows) {
    // A port that cannot do more for reasons of its own offers only what it did.
    const auto could = [&](EndpointId id) {
      return port_gbps[id] == 0 ? row->value() : port_gbps[id] / flows[id];
    };
    sum.gbps += row->value();
    sum.offered_gbps += std::min(could(row->src), could(row->dst));
    sum.room_gbps += could(row->dst);
    sum.senders.insert(row->src);
    sum.receivers.insert(row->dst);
  }
  return sum;
}

void add_other_rails(const Context& context, std::map<LeafAndRound, Try>& tries) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, double> offered_gbps;  // by round and host
  for (const auto& [key, now] : tries) {
    for (const EndpointId id : now.senders)
      offered_gbps[{key.second, context.host_of[id]}] += now.offered_gbps / now.senders.size();
  }
  for (auto& [key, now] : tries) {
    for (const EndpointId id : now.senders)
      now.beside_gbps +=
          offered_gbps[{key.second, context.host_of[id]}] - now.offered_gbps / now.senders.size();
  }
}

// The rails on one switch share its uplinks, so only their sum says anything of those.
void even_out_rails(const std::vector<Leaf>& leaves, std::map<LeafAndRound, Try>& tries) {
  std::map<std::pair<NodeId, std::uint32_t>, Try> sums;
  for (const auto& [key, now] : tries) {
    Try& sum = sums[{leaves[key.first].node, key.second}];
    sum.gbps += now.gbps;
    sum.offered_gbps += now.offered_gbps;
  }
  for (auto& [key, now] : tries) {
    const NodeId node = leaves[key.first].node;
    const Try& sum = sums[{node, key.second}];
    if (node != no_node) now.gbps = sum.gbps * now.offered_gbps / sum.offered_gbps;
  }
}

}  // namespace

std::vector<double> sound_gbps_of(const Context& context, const Loads& loads) {
  std::vector<double> gbps(context.info.endpoints.size());
  for (const PortLoad& port : loads.ports) gbps[port.id] = port.sound ? port.gbps : 0;
  return gbps;
}

std::vector<Carried> add_up_tries(const Context& context, const std::set<std::uint32_t>& starved,
                                  const Diagnosis& diagnosis) {
  std::vector<double> port_gbps = sound_gbps_of(context, diagnosis.loads);
  for (const std::uint32_t host : starved) {
    for (const EndpointId id : context.ports_of_host[host]) port_gbps[id] = 0;
  }
  std::map<LeafAndRound, Try> tries;
  for (const auto& [key, rows] : flows_by_try(context, diagnosis)) tries[key] = add_up(rows, port_gbps);
  add_other_rails(context, tries);
  even_out_rails(diagnosis.leaves, tries);

  std::vector<Carried> carried(diagnosis.leaves.size());
  std::vector<std::vector<const Try*>> comparable(carried.size());
  for (const auto& [key, now] : tries) {
    Carried& best = carried[key.first];
    best.gbps = std::max(best.gbps, now.gbps);
    best.offered_gbps = std::max(best.offered_gbps, now.offered_gbps);
    best.room_gbps = std::max(best.room_gbps, now.room_gbps);
    best.senders = std::max(best.senders, now.senders.size());
    best.receivers = std::max(best.receivers, now.receivers.size());
    ++best.rounds;
    // One flow from each port is a lottery under hashed routes, and a lucky leaf would be the standard.
    if (is_hashed(context, diagnosis.leaves[key.first]) && now.flows <= now.senders.size()) continue;
    best.comparable_gbps = std::fmax(best.comparable_gbps, now.gbps);
    comparable[key.first].push_back(&now);
  }
  for (std::size_t leaf = 0; leaf < carried.size(); ++leaf) {
    double most_beside_gbps = 0;
    for (const Try* one : comparable[leaf]) most_beside_gbps = std::max(most_beside_gbps, one->beside_gbps);
    // If they share its switch, it got what they left.
    std::vector<float> gbps;
    for (const Try* one : comparable[leaf]) {
      if (one->beside_gbps >= threshold::like_size * most_beside_gbps) gbps.push_back(one->gbps);
    }
    carried[leaf].standard_gbps = quantile_of(gbps, 1);
    carried[leaf].repeated_gbps = quantile_of(gbps, 0.5);
  }
  return carried;
}

}  // namespace fabscope::diagnosis
