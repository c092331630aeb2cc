#include "insides.hpp"

#include <algorithm>

#include "fabscope/core/host.hpp"
#include "gpus.hpp"

namespace fabscope::model {
namespace {

double wire_gbps_of(double payload_gbps, const Endpoint& port) {
  return payload_gbps / payload_share(port.link_layer, port.mtu_bytes);
}

double within_link(double payload_gbps, const Endpoint& port) {
  return payload_gbps > 0 ? std::min(port.rate_gbps, wire_gbps_of(payload_gbps, port)) : port.rate_gbps;
}

// Out and in.
std::uint32_t add_resource(double gbps, Hardware& hardware) {
  std::vector<double>& capacity_gbps = hardware.lasting.capacity_gbps;
  capacity_gbps.insert(capacity_gbps.end(), 2, gbps);
  return capacity_gbps.size() - 2;
}

void add_shared_links(Memory memory, Hardware& hardware) {
  const Wiring& wiring = hardware.wiring;
  std::vector<Endpoint> seen;
  for (const Endpoint& port : wiring.endpoints) seen.push_back(as_seen_from(memory, port));
  std::vector<std::vector<const Endpoint*>> hosts(wiring.host_count);
  for (EndpointId id = 0; id < seen.size(); ++id) {
    if (seen[id].state == PortState::active) hosts[wiring.host_of[id]].push_back(&seen[id]);
  }
  for (const std::vector<const Endpoint*>& ports : hosts) {
    for (const SharedLink& link : shared_links(ports)) {
      const std::uint32_t resource =
          add_resource(wire_gbps_of(link.trained_gbps, *link.ports.front()), hardware);
      for (const Endpoint* port : link.ports)
        hardware.inner_resources.at(on_gpu(memory) ? 1 : 0)[port - seen.data()].push_back(resource);
    }
  }
}

}  // namespace

double port_wire_gbps(const Endpoint& port) { return within_link(pcie_path_gbps(port), port); }
double gpu_wire_gbps(const Endpoint& port) { return within_link(gpu_path_gbps(port), port); }

void build_insides_of_hosts(bool captured, Hardware& hardware) {
  const Wiring& wiring = hardware.wiring;
  for (auto& resources : hardware.inner_resources) resources.resize(wiring.endpoints.size());
  const bool has_gpus = wiring.endpoints.front().gpu.is_present();
  if (captured) add_shared_links(Memory::host, hardware);
  if (captured && has_gpus) add_shared_links(Memory::gpu, hardware);
  for (EndpointId id = 0; id < wiring.endpoints.size(); ++id) {
    const Endpoint& port = wiring.endpoints[id];
    if (has_gpus) hardware.inner_resources[1][id].push_back(add_resource(gpu_wire_gbps(port), hardware));
    if (!captured) continue;
    hardware.lasting.ports[id].down = port.state != PortState::active;
    if (port.state != PortState::active) continue;
    const bool from_gpu = port.gpu.registration != Registration::none;
    const double gbps = std::max(port_wire_gbps(port), from_gpu ? gpu_wire_gbps(port) : 0);
    if (port_wire_gbps(port) < gbps)
      hardware.inner_resources[0][id].push_back(add_resource(port_wire_gbps(port), hardware));
    const LinkId out = wiring.sending_link(id);
    hardware.lasting.capacity_gbps[out] = hardware.lasting.capacity_gbps[opposite(out)] = gbps;
    hardware.member_share[id] = std::min(1.0, queue_pair_link_gbps(port) / gbps);
  }
}

}  // namespace fabscope::model
