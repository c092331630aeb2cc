#include "fabscope/observations/rates.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/observations/thresholds.hpp"

namespace fabscope::observed {
namespace {

struct Attachment {
  double link_gbps = 0;  // that one queue pair can use
  std::uint32_t mtu_bytes = 0;
  double pcie_gbps = 0;

  [[nodiscard]] double payload_gbps(LinkLayer layer) const {
    const double gbps = link_gbps * payload_share(layer, mtu_bytes);
    return pcie_gbps > 0 ? std::min(gbps, pcie_gbps) : gbps;
  }
};

Attachment attachment_of(const RunInfo& run, const Endpoint& port) {
  const std::uint32_t asked = run.settings.address.mtu_bytes;
  return {queue_pair_link_gbps(port), asked > 0 ? std::min(asked, port.mtu_bytes) : port.mtu_bytes,
          pcie_path_gbps(port)};
}

// Where the slot is hidden, the best of its like shows what slots can do.
double due_pcie_gbps(const Endpoint& port, const PcieLink& best) {
  if (port.pcie_slot_width > 0) return pcie_design_gbps(port);
  return pcie_gbps(
      port.pcie_max_speed_gts > 0 ? std::min(best.speed_gts, port.pcie_max_speed_gts) : best.speed_gts,
      port.pcie_max_width > 0 ? std::max(port.pcie_width, port.pcie_max_width) : best.width);
}

auto model_of(const Endpoint& port, double declared_gbps) {
  const double lane_gbps = port.board_id.empty() ? port.rate_gbps / std::max(port.lanes, 1U) : 0;
  return std::tuple(port.rail, port.link_layer, port.board_id, lane_gbps, declared_gbps);
}

float usable_share_at(GpuDistance distance) {
  return distance == GpuDistance::other_socket  ? threshold::gpu_other_socket_share
         : distance == GpuDistance::same_socket ? threshold::gpu_same_socket_share
                                                : 1;
}

std::vector<PortRate> rates_of_paths(const RunInfo& run, const std::vector<double>& declared_link_gbps) {
  std::vector<PortRate> rates(run.endpoints.size());
  if (run.origin == Origin::imported || !capabilities_of(run.settings.measure).rdma) return rates;
  std::map<decltype(model_of(Endpoint{}, 0)), std::vector<EndpointId>> models;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail != no_rail && !port.software && !port.sends_through_kernel() &&
        port.state == PortState::active && port.rate_gbps > 0)
      models[model_of(port, declared_link_gbps[id])].push_back(id);
  }
  for (const auto& [model, ports] : models) {
    Attachment best;
    PcieLink best_slot;
    for (const EndpointId id : ports) {
      const Attachment own = attachment_of(run, run.endpoints[id]);
      best.link_gbps = std::max(best.link_gbps, own.link_gbps);
      best.mtu_bytes = std::max(best.mtu_bytes, own.mtu_bytes);
      best_slot.speed_gts = std::max(best_slot.speed_gts, run.endpoints[id].pcie_speed_gts);
      best_slot.width = std::max(best_slot.width, run.endpoints[id].pcie_width);
    }
    for (const EndpointId id : ports) {
      const Endpoint& port = run.endpoints[id];
      Attachment own = attachment_of(run, port);
      Attachment due = best;
      const double members = port.rate_gbps / own.link_gbps;
      if (declared_link_gbps[id] > 0) due.link_gbps = declared_link_gbps[id] / members;
      due.pcie_gbps = due_pcie_gbps(port, best_slot);
      PortRate& rate = rates[id];
      rate = {static_cast<float>(own.payload_gbps(port.link_layer)),
              static_cast<float>(due.payload_gbps(port.link_layer)),
              static_cast<float>(due.link_gbps * members)};
      if (own.link_gbps < due.link_gbps) continue;
      own.mtu_bytes = due.mtu_bytes;
      rate.bottleneck =
          own.payload_gbps(port.link_layer) > rate.gbps * 1.001 ? Bottleneck::mtu : Bottleneck::pcie;
    }
  }
  return rates;
}

}  // namespace

std::vector<PortRate> port_rates(const RunInfo& run, const std::vector<double>& declared_link_gbps,
                                 Memory memory) {
  if (!on_gpu(memory)) return rates_of_paths(run, declared_link_gbps);
  RunInfo seen{.origin = run.origin, .settings = run.settings};
  for (const Endpoint& port : run.endpoints) seen.endpoints.push_back(as_seen_from(memory, port));
  std::vector<PortRate> rates = rates_of_paths(seen, declared_link_gbps);
  for (EndpointId id = 0; id < rates.size(); ++id) {
    const GpuPath& gpu = run.endpoints[id].gpu;
    rates[id].usable_share = gpu.is_present() ? usable_share_at(gpu.nearest) : 0;
  }
  return rates;
}

}  // namespace fabscope::observed
