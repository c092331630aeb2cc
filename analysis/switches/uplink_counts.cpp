#include <algorithm>

#include "inspection.hpp"

// Switches that have fewer uplinks than their like, and leaves and pods that have fewer than the spec
// promises.
namespace fabscope::switches {
namespace {

// A leaf or a pod, with the cluster's ports in it.
struct Block {
  std::vector<EndpointId> ports;
  std::map<std::int32_t, double> gbps_of_rail;
  std::size_t uplinks = 0;
  double uplink_gbps = 0;
  bool used = false;
};

std::map<NodeId, Block> blocks_of(const Inspection& inspection, bool pods) {
  const Fabric& fabric = inspection.fabric;
  const auto block_of = [&](NodeId node) { return pods ? inspection.view.pods[node] : node; };
  std::map<NodeId, Block> blocks;
  for (const auto& [rail, ports] : inspection.scope.cluster.ports_of_rail) {
    for (const EndpointId id : ports) {
      const PortRef at = inspection.scope.map.switch_port(id);
      // A ratio leaves out the few hosts on a pod's spines.
      if (!at.known() || (pods && inspection.view.tiers[at.node] != 1)) continue;
      Block& block = blocks[block_of(at.node)];
      block.ports.push_back(id);
      block.gbps_of_rail[rail] += fabric.cables[cable_of(fabric.port(at).out)].rate_gbps();
    }
  }
  for (auto& entry : blocks) std::ranges::sort(entry.second.ports);
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    const CableId cable = cable_of(link);
    if (!fabric.joins_switches(cable) || !inspection.view.is_connected(cable)) continue;
    const auto own = blocks.find(block_of(fabric.source(link).node));
    if (own == blocks.end() || block_of(fabric.target(link).node) == own->first) continue;
    Block& block = own->second;
    block.used = block.used || inspection.is_used(cable);
    // A dead cable has a finding of its own, which takes the place of its leaf's but not of its pod's.
    if (pods || inspection.view.is_linked(cable))
      ++block.uplinks, block.uplink_gbps += fabric.cables[cable].rate_gbps();
  }
  return blocks;
}

void inspect_blocks(Inspection& inspection, bool pods, Proof& proof) {
  const double ratio = proof.figure.limit;
  const std::map<NodeId, Block> blocks = blocks_of(inspection, pods);
  std::map<std::int32_t, std::set<NodeId>> blocks_of_rail;
  std::map<std::int32_t, double> gbps_of_rail;
  for (const auto& [node, block] : blocks) {
    for (const auto& [rail, gbps] : block.gbps_of_rail)
      blocks_of_rail[rail].insert(node), gbps_of_rail[rail] += gbps;
  }
  std::map<NodeId, Hypothesis> thin;
  for (const auto& [node, block] : blocks) {
    // A leaf that is a pod of its own has been counted.
    if (pods && inspection.view.tiers[node] == 1) continue;
    double gbps = 0;
    bool shares_a_rail = false;
    for (const auto& [rail, own_gbps] : block.gbps_of_rail) {
      // A pod sends no more than the others can take.
      gbps += pods ? std::min(own_gbps, gbps_of_rail[rail] - own_gbps) : own_gbps;
      shares_a_rail = shares_a_rail || blocks_of_rail[rail].size() > 1;
    }
    const bool has_uplinks = block.used && block.uplink_gbps > 0;
    if (!has_uplinks || block.uplink_gbps >= threshold::uplink_count_share * gbps / ratio) {
      // A fabric of one switch needs none.
      if (!has_uplinks && shares_a_rail) std::ranges::copy(block.ports, std::back_inserter(proof.open));
      if (!pods) std::ranges::copy(block.ports, std::back_inserter(proof.met));
      if (has_uplinks) proof.figure.measured = std::max(proof.figure.measured, gbps / block.uplink_gbps);
      continue;
    }
    Hypothesis own = seen(Symptom::slow, Basis::uplinks_counted,
                          {Clause::oversubscription, gbps / block.uplink_gbps, ratio});
    own.candidates = {{FindingKind::group, block.ports}};
    own.extent = Extent::under_load;
    own.count = block.uplinks;
    own.measured = block.uplink_gbps;
    own.expected = gbps / ratio;
    own.promised = true;
    if (pods) own.detail = inspection.fabric.describe(node);
    thin.emplace(node, std::move(own));
  }
  // Most of them short of a promise have one cause.
  std::set<NodeId> named;
  for (const auto& [rail, nodes] : blocks_of_rail) {
    const bool most = 2 * std::ranges::count_if(nodes, [&](NodeId node) { return thin.contains(node); }) >
                      std::ssize(nodes);
    for (const NodeId node : nodes) {
      if (!thin.contains(node) || (!most && !named.insert(node).second)) continue;
      inspection.add(thin.at(node), true);
      if (most)
        inspection.found.hypotheses.back().candidates = {
            {FindingKind::rail, inspection.scope.cluster.ports_of_rail.at(rail)}};
    }
  }
}

void inspect_oversubscription(Inspection& inspection, double ratio) {
  Proof proof{{Clause::oversubscription, 1, ratio}};
  for (const bool pods : {false, true}) inspect_blocks(inspection, pods, proof);
  std::ranges::sort(proof.open);
  std::erase_if(proof.met, [&](EndpointId id) { return std::ranges::binary_search(proof.open, id); });
  // A run must also show that the uplinks carry it.
  if (!inspection.scope.has_traffic) inspection.found.proofs.push_back(std::move(proof));
}

// The run crosses them, or those of another spine of its pod: it may have none left.
bool needs_uplinks(const Inspection& inspection, NodeId node) {
  const View& view = inspection.view;
  for (NodeId other = 0; other < view.tiers.size(); ++other) {
    const bool stands_in =
        view.tiers[node] == 2 && view.tiers[other] == 2 && view.pods[other] == view.pods[node];
    if ((other == node || stands_in) && inspection.uses_uplinks_of(other)) return true;
  }
  return false;
}

}  // namespace

void inspect_uplinks(Inspection& inspection) {
  for (const Shortage& shortage : inspection.view.shortages) {
    if (shortage.explained && !lacks_many(shortage)) continue;
    Hypothesis hypothesis = seen(Symptom::slow, Basis::uplinks_lacking, {Clause::uplinks}, {{shortage.node}});
    hypothesis.extent = Extent::under_load;
    hypothesis.measured = shortage.cables;
    hypothesis.expected = shortage.like_cables;
    hypothesis.breaches = {{Clause::uplinks, hypothesis.measured / hypothesis.expected, 1}};
    const std::vector<EndpointId> ports = inspection.ports_on(shortage.node);
    const bool is_leaf = inspection.view.tiers[shortage.node] == 1;
    hypothesis.candidates = {is_leaf && !ports.empty()
                                 ? Component{FindingKind::group, ports}
                                 : Component{FindingKind::network_switch, {}, shortage.node}};
    const auto is_used = [&](NodeId node) { return needs_uplinks(inspection, node); };
    inspection.add(std::move(hypothesis), shortage.of_downlinks
                                              ? std::ranges::any_of(shortage.lacking, is_used)
                                              : is_used(shortage.node));
  }
  if (const std::optional<double> ratio = inspection.scope.spec.oversubscription)
    inspect_oversubscription(inspection, std::max(1.0, *ratio));
}

}  // namespace fabscope::switches
