#include "switch_counters.hpp"

#include <algorithm>
#include <cmath>

#include "fabscope/core/random.hpp"

namespace fabscope::model {
namespace {

// Real routing never spreads quite evenly.
constexpr double rough_unevenness = 0.03;
constexpr std::uint64_t one_in_with_old_errors = 20;

void count_at(SurveyedPort& port, const ModelSettings& settings, LinkId out,
              const std::vector<LinkCounters>& links) {
  Random past(mix_bits(settings.seed + 3) ^ out);
  const double skew =
      settings.rough
          ? rough_unevenness * (2 * Random(mix_bits(settings.seed + 4) ^ cable_of(out)).uniform() - 1)
          : 0;
  const LinkCounters& arriving = links[opposite(out)];
  port.counts.fill(0);
  port[SwitchCounter::port_xmit_data] =
      std::floor((1e12 * past.uniform() + (1 + skew) * links[out].bytes) / 4);
  port[SwitchCounter::port_rcv_data] = std::floor((1e12 * past.uniform() + (1 + skew) * arriving.bytes) / 4);
  const double old_errors = past.below(one_in_with_old_errors) == 0 ? past.below(40) : 0;
  for (const auto& [counter, value] :
       {std::pair(SwitchCounter::port_rcv_errors, old_errors + arriving.damaged_packets),
        {SwitchCounter::symbol_error, 3 * (old_errors + arriving.damaged_packets)},
        {SwitchCounter::link_downed, past.below(3) + links[out].times_down + arriving.times_down}})
    port[counter] = std::min(std::floor(value), saturation_of(counter));
}

}  // namespace

Survey survey_of(const Hardware& hardware, const ModelSettings& settings, const Condition& now,
                 const std::vector<bool>& ports_down, const std::vector<LinkCounters>& links) {
  const Wiring& wiring = hardware.wiring;
  const Fabric& wired = wiring.fabric;
  Survey survey{.origin = Origin::modelled, .fabric = {.nodes = wired.nodes}};
  Fabric& seen = survey.fabric;
  seen.adaptive_routing = settings.routing == Routing::adaptive ? AdaptiveRouting::on : AdaptiveRouting::off;
  for (FabricNode& node : seen.nodes) {
    for (FabricPort& port : node.ports) port.out = no_link;
  }
  // A host's port can be dead behind a link that is up. Between switches, dead is down.
  std::vector<Cable> cables = wired.cables;
  std::vector<bool> is_down(cables.size());
  for (CableId id = 0; id < cables.size(); ++id)
    is_down[id] = wired.joins_switches(id) && now.capacity_gbps[2 * id] == 0;
  for (const auto& [id, lanes] : now.lanes) cables[id].lanes = lanes;
  for (EndpointId id = 0; id < wiring.endpoints.size(); ++id) {
    is_down[cable_of(wiring.sending_link(id))] = ports_down[id];
    cables[cable_of(wiring.sending_link(id))].lanes = wiring.endpoints[id].lanes;
  }
  for (CableId id = 0; id < cables.size(); ++id) {
    if (!is_down[id])
      seen.connect(cables[id].ends[0], cables[id].ends[1], cables[id].lanes, cables[id].speed);
  }
  for (NodeId node = 0; node < seen.nodes.size(); ++node) {
    for (PortRef at{node, 1}; seen.is_switch(node) && at.port < seen.nodes[node].ports.size(); ++at.port) {
      const bool linked = seen.peer(at).known();
      SurveyedPort& port = survey.ports.emplace_back(
          SurveyedPort{at, linked ? LinkState::active : LinkState::down, linked ? "LinkUp" : "Polling"});
      if (wired.port(at).out != no_link) count_at(port, settings, wired.port(at).out, links);
    }
  }
  return survey;
}

}  // namespace fabscope::model
