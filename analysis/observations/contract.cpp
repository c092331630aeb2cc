#include "fabscope/observations/contract.hpp"

#include <algorithm>

#include "fabscope/core/host.hpp"

namespace fabscope::observed {
namespace {

// The payload that all members or halves allow together.
double whole_gbps(const Context& context, EndpointId id) {
  const Endpoint& port = context.endpoint(id);
  const double link_gbps = port.rate_gbps * payload_share(port.link_layer, port.mtu_bytes);
  double slots_gbps = pcie_path_gbps(port);
  if (!port.cable_function.empty()) {
    for (const EndpointId other : context.ports_of_host[context.host_of[id]]) {
      const Endpoint& half = context.endpoint(other);
      if (half.card() != port.card() && cable_key(half) == cable_key(port))
        slots_gbps += pcie_path_gbps(half);
    }
  }
  return slots_gbps > 0 ? std::min(link_gbps, slots_gbps) : link_gbps;
}

}  // namespace

double owed_gbps(const Context& context, EndpointId id, std::optional<double> spec_gbps) {
  const Endpoint& port = context.endpoint(id);
  if (!spec_gbps || (port.bond_members.empty() && port.cable_function.empty())) return spec_gbps.value_or(0);
  const double whole = whole_gbps(context, id);
  return whole > 0 && whole >= *spec_gbps ? *spec_gbps * payload_gbps(port) / whole : *spec_gbps;
}

}  // namespace fabscope::observed
