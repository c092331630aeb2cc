#include <algorithm>

#include "inspection.hpp"

// Where each leaf takes one rail, a host's cables can be on each other's leaves.
namespace fabscope::switches {

void inspect_rails(Inspection& inspection) {
  const Scope& scope = inspection.scope;
  // Without a run, only the adapters' names tell the rails.
  const auto rail_of = [&](EndpointId id) {
    const Endpoint& port = scope.cluster.ports[id];
    return scope.has_traffic ? std::to_string(port.rail) : port.device + ':' + std::to_string(port.port);
  };
  std::map<NodeId, std::map<std::string, std::size_t>> counts;  // by leaf and rail
  for (const std::vector<EndpointId>& ports : scope.cluster.ports_of_host) {
    for (const EndpointId id : ports.size() > 1 ? ports : std::vector<EndpointId>{})
      ++counts[scope.map.leaf(id)][rail_of(id)];
  }
  counts.erase(no_node);
  std::map<NodeId, std::string> rail_of_leaf;
  for (const auto& [leaf, rails] : counts) {
    std::size_t all = 0;
    for (const auto& rail : rails) all += rail.second;
    for (const auto& [rail, count] : rails) {
      if (count >= std::max(threshold::several_parts, threshold::rail_purity * all))
        rail_of_leaf[leaf] = rail;
    }
  }
  for (const std::vector<EndpointId>& ports : scope.cluster.ports_of_host) {
    // The port whose leaf this one is on. Other names for the same order lead nowhere; a swap leads back.
    const auto owner_of_place = [&](std::optional<EndpointId> id) -> std::optional<EndpointId> {
      const auto rail = id ? rail_of_leaf.find(scope.map.leaf(*id)) : rail_of_leaf.end();
      const auto owner =
          rail == rail_of_leaf.end() ? ports.end() : std::ranges::find(ports, rail->second, rail_of);
      return owner == ports.end() ? std::nullopt : std::optional(*owner);
    };
    for (const EndpointId id : ports) {
      std::optional<EndpointId> usurper = owner_of_place(id);
      if (usurper == id) continue;
      for (std::size_t step = 0; step < ports.size() && owner_of_place(usurper) != id; ++step)
        usurper = owner_of_place(usurper);
      if (!usurper || owner_of_place(usurper) != id) continue;
      Hypothesis hypothesis = seen(Symptom::config, Basis::crossed_rails, {Clause::cabling},
                                   {scope.map.switch_port(id), scope.map.switch_port(*usurper)});
      hypothesis.candidates = {{FindingKind::miscabled, {id}}};
      hypothesis.detail = scope.cluster.ports[*usurper].name();
      inspection.add(std::move(hypothesis), true);
    }
  }
}

}  // namespace fabscope::switches
