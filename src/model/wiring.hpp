#pragma once

#include <vector>

#include "fabscope/model/model.hpp"

namespace fabscope::model {

// The hardware: a fabric, and the run's endpoints in it.
struct Wiring {
  Fabric fabric;
  std::vector<Endpoint> endpoints;
  std::vector<PortRef> ports;          // by endpoint
  std::vector<std::uint32_t> host_of;  // by endpoint, counting from 0
  std::uint32_t host_count = 0;
  std::vector<std::uint32_t> fabric_of;  // by endpoint; empty where all are on one
  std::vector<Endpoint> excluded;        // ports of the hosts that are cabled to nothing of the model

  [[nodiscard]] LinkId sending_link(EndpointId endpoint) const { return fabric.port(ports[endpoint]).out; }
  [[nodiscard]] NodeId leaf(EndpointId endpoint) const { return fabric.peer(ports[endpoint]).node; }
  // The links from a switch to other switches.
  [[nodiscard]] std::vector<LinkId> switch_links(NodeId network_switch) const;
  [[nodiscard]] std::vector<EndpointId> endpoints_on(NodeId network_switch) const;
};

Wiring wire(const ModelSettings& given, RailMode rail_mode);

// Renumbers the cables that stay, and forgets all routes.
void unplug(Fabric& fabric, const std::vector<CableId>& cables);

}  // namespace fabscope::model
