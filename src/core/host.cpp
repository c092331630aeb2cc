#include "fabscope/core/host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace fabscope {
namespace {

double least_known(double one, double other) {
  return one > 0 && other > 0 ? std::min(one, other) : std::max(one, other);
}

double link_payload_gbps(const Endpoint& port) {
  return queue_pair_link_gbps(port) * payload_share(port.link_layer, port.mtu_bytes);
}

}  // namespace

double pcie_gbps(double speed_gts, std::uint32_t width) {
  // With 256-byte payloads. Gen5 x16 then gives 439 Gb/s, as adapters report from host memory.
  constexpr double packet_efficiency = 0.87;
  return speed_gts * width * (speed_gts < 8 ? 0.8 : 128.0 / 130) * packet_efficiency;
}

std::string pcie_words(double speed_gts, std::uint32_t width) {
  return fmt::format("{:g} GT/s x{}", speed_gts, width);
}

std::vector<PcieLink> pcie_path(const Endpoint& port) {
  std::vector<PcieLink> path;
  if (port.pcie_speed_gts > 0 && port.pcie_width > 0) {
    const double speed_gts = least_known(port.pcie_max_speed_gts, port.pcie_slot_speed_gts);
    const auto width = static_cast<std::uint32_t>(least_known(port.pcie_max_width, port.pcie_slot_width));
    path.push_back({port.card(), port.pcie_speed_gts, port.pcie_width,
                    std::max(speed_gts, port.pcie_speed_gts), std::max(width, port.pcie_width)});
  }
  path.insert(path.end(), port.pcie_uplinks.begin(), port.pcie_uplinks.end());
  return path;
}

PcieLink narrowest_pcie_link(const Endpoint& port) {
  const std::vector<PcieLink> path = pcie_path(port);
  return path.empty() ? PcieLink{} : std::ranges::min(path, {}, trained_gbps);
}

double pcie_design_gbps(const Endpoint& port) {
  double gbps = 0;
  for (const PcieLink& link : pcie_path(port)) gbps = least_known(gbps, design_gbps(link));
  return gbps;
}

double payload_share(LinkLayer layer, std::uint32_t mtu_bytes) {
  constexpr double infiniband_overhead_bytes = 30;
  constexpr double ethernet_overhead_bytes = 82;
  const double mtu = mtu_bytes > 0 ? mtu_bytes : 1024;
  return mtu / (mtu + (layer == LinkLayer::infiniband ? infiniband_overhead_bytes : ethernet_overhead_bytes));
}

double queue_pair_link_gbps(const Endpoint& port) {
  double member_gbps = 0;
  for (const BondMember& member : port.bond_members) member_gbps = std::max(member_gbps, member.rate_gbps);
  return member_gbps > 0 ? std::min(member_gbps, port.rate_gbps) : port.rate_gbps;
}

double payload_gbps(const Endpoint& port) {
  return is_pcie_bound(port) ? pcie_path_gbps(port) : link_payload_gbps(port);
}

bool is_pcie_bound(const Endpoint& port) {
  const double gbps = pcie_path_gbps(port);
  return gbps > 0 && gbps < link_payload_gbps(port);
}

Endpoint as_seen_from(Memory memory, Endpoint port) {
  if (on_gpu(memory) && port.gpu.distance != GpuDistance::unknown) port.pcie_uplinks = port.gpu.links;
  return port;
}

std::string cable_key(const Endpoint& port) {
  for (const std::string* function :
       {&port.cable_function, &port.physical_function, &port.pci_address, &port.device}) {
    if (!function->empty()) return fmt::format("{}/{}", *function, port.port);
  }
  return "";
}

double demand_gbps(const Endpoint& port) {
  const double slot_gbps = pcie_design_gbps(port);
  return slot_gbps > 0 ? std::min(link_payload_gbps(port), slot_gbps) : link_payload_gbps(port);
}

bool SharedLink::is_oversubscribed() const {
  double gbps = 0;
  for (const Endpoint* port : ports) gbps += demand_gbps(*port);
  return gbps > design_gbps;
}

std::vector<SharedLink> shared_links(const std::vector<const Endpoint*>& ports) {
  std::map<std::string, SharedLink> by_key;
  for (const Endpoint* port : ports) {
    if (port->software || port->link_layer == LinkLayer::tcp || port->rate_gbps <= 0) continue;
    const double cable_gbps = port->rate_gbps * payload_share(port->link_layer, port->mtu_bytes);
    by_key.try_emplace(cable_key(*port), SharedLink{"", cable_gbps, cable_gbps})
        .first->second.ports.push_back(port);
    for (const PcieLink& link : pcie_path(*port)) {
      if (link.address.empty()) continue;
      by_key.try_emplace(link.address, SharedLink{link.address, trained_gbps(link), design_gbps(link)})
          .first->second.ports.push_back(port);
    }
  }
  std::vector<SharedLink> links;
  for (auto& [key, link] : by_key) {
    if (link.ports.size() > 1) links.push_back(std::move(link));
  }
  return links;
}

}  // namespace fabscope
