#include "fabscope/observations/rates.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "fabscope/core/capabilities.hpp"

namespace fabscope::observed {
namespace {

// Headers, checksums and gaps of one packet.
constexpr double infiniband_overhead_bytes = 30;
constexpr double ethernet_overhead_bytes = 82;
// What is left of PCIe's encoded rate after packet headers and flow control, with 256-byte payloads.
constexpr double pcie_efficiency = 0.87;

struct Attachment {
  double link_gbps = 0;
  double mtu_bytes = 0;
  double pcie_speed_gts = 0;
  double pcie_width = 0;

  [[nodiscard]] double payload_gbps(LinkLayer layer) const {
    const double mtu = mtu_bytes > 0 ? mtu_bytes : 1024;
    const double gbps =
        link_gbps * mtu /
        (mtu + (layer == LinkLayer::infiniband ? infiniband_overhead_bytes : ethernet_overhead_bytes));
    const double pcie_gbps =
        pcie_speed_gts * pcie_width * (pcie_speed_gts < 8 ? 0.8 : 128.0 / 130) * pcie_efficiency;
    return pcie_gbps > 0 ? std::min(gbps, pcie_gbps) : gbps;
  }
};

Attachment attachment_of(const RunInfo& run, const Endpoint& port) {
  const std::uint32_t asked = run.settings.address.mtu_bytes;
  return {port.rate_gbps, static_cast<double>(asked > 0 ? std::min(asked, port.mtu_bytes) : port.mtu_bytes),
          port.pcie_speed_gts, static_cast<double>(port.pcie_width)};
}

auto model_of(const Endpoint& port, double declared_gbps) {
  const double lane_gbps = port.board_id.empty() ? port.rate_gbps / std::max(port.lanes, 1U) : 0;
  return std::tuple(port.rail, port.link_layer, port.board_id, lane_gbps, declared_gbps);
}

}  // namespace

std::vector<PortRate> port_rates(const RunInfo& run, const std::vector<double>& declared_link_gbps) {
  std::vector<PortRate> rates(run.endpoints.size());
  if (run.origin == Origin::imported || !capabilities_of(run.settings.measure).rdma) return rates;
  std::map<decltype(model_of(Endpoint{}, 0)), std::vector<EndpointId>> models;
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail != no_rail && !port.software && port.state == PortState::active && port.rate_gbps > 0)
      models[model_of(port, declared_link_gbps[id])].push_back(id);
  }
  for (const auto& [model, ports] : models) {
    Attachment best;
    for (const EndpointId id : ports) {
      const Attachment own = attachment_of(run, run.endpoints[id]);
      best.link_gbps = std::max(best.link_gbps, own.link_gbps);
      best.mtu_bytes = std::max(best.mtu_bytes, own.mtu_bytes);
      best.pcie_speed_gts = std::max(best.pcie_speed_gts, own.pcie_speed_gts);
      best.pcie_width = std::max(best.pcie_width, own.pcie_width);
    }
    for (const EndpointId id : ports) {
      const Endpoint& port = run.endpoints[id];
      Attachment own = attachment_of(run, port);
      Attachment due = best;
      if (declared_link_gbps[id] > 0) due.link_gbps = declared_link_gbps[id];
      if (port.pcie_max_width > 0) due.pcie_width = std::max(port.pcie_width, port.pcie_max_width);
      if (port.pcie_max_speed_gts > 0)
        due.pcie_speed_gts = std::min(due.pcie_speed_gts, port.pcie_max_speed_gts);
      PortRate& rate = rates[id];
      rate = {static_cast<float>(own.payload_gbps(port.link_layer)),
              static_cast<float>(due.payload_gbps(port.link_layer)), static_cast<float>(due.link_gbps)};
      if (own.link_gbps < due.link_gbps) continue;
      own.mtu_bytes = due.mtu_bytes;
      rate.bottleneck =
          own.payload_gbps(port.link_layer) > rate.gbps * 1.001 ? Bottleneck::mtu : Bottleneck::pcie;
    }
  }
  return rates;
}

}  // namespace fabscope::observed
