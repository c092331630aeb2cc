#include "fabscope/doctor/traffic_class.hpp"

#include <algorithm>
#include <map>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/ethernet.hpp"
#include "fabscope/inventory/tally.hpp"
#include "roce_ports.hpp"

namespace fabscope {
namespace {

// A class that leads to a priority with PFC, or -1. An adapter maps all 64 DSCPs, by default eight to a
// priority, and a switch may know only one of them: the customary one, or one that the site has moved.
std::int32_t lossless_class(const DcbSettings& dcb) {
  constexpr int customary_dscp = 26;
  constexpr int ecn_capable = 2;
  std::vector<int> lossless;
  for (std::size_t dscp = 0; dscp < dcb.priority_of_dscp.size(); ++dscp) {
    if (has_pfc(dcb.pfc_priorities, dcb.priority_of_dscp[dscp])) lossless.push_back(static_cast<int>(dscp));
  }
  if (lossless.empty()) return -1;
  const int best = *std::ranges::min_element(lossless, {}, [&](int dscp) {
    return std::pair(dscp != customary_dscp, dcb.priority_of_dscp[dscp] == dscp / ethernet_priorities);
  });
  return best << 2 | ecn_capable;
}

// A launcher may give the user's environment to the first host alone, and a job would have it on all.
ConfiguredClass class_of_jobs(const std::vector<const HostFacts*>& hosts) {
  Tally<std::int32_t> nccl;
  Tally<std::int32_t> ucx;
  for (const HostFacts* host : hosts) {
    if (host->roce.nccl_class > 0) nccl.add(host->roce.nccl_class);
    if (host->roce.ucx_class > 0) ucx.add(host->roce.ucx_class);
  }
  if (nccl.usual() > 0) return {nccl.usual(), ClassSource::nccl};
  return ucx.usual() > 0 ? ConfiguredClass{ucx.usual(), ClassSource::ucx} : ConfiguredClass{};
}

ConfiguredClass class_of_port(const RocePortFacts& port, ConfiguredClass of_jobs) {
  if (port.forced_class >= 0) return {port.forced_class, ClassSource::driver};
  if (of_jobs.value >= 0) return of_jobs;
  if (port.rdma_cm_class >= 0) return {port.rdma_cm_class, ClassSource::rdma_cm};
  for (const DcbSettings& cable : port.cables) {
    if (const std::int32_t value = lossless_class(cable); value >= 0) return {value, ClassSource::dcb};
  }
  return {};
}

// -1 where the kernel chooses it, or the map has no entry.
std::int32_t priority_of(const RocePort& port, const DcbSettings& cable, const Settings& settings) {
  const std::int32_t traffic_class = port.class_in_effect(settings.address);
  const bool chooses_path = capabilities_of(settings.measure).chooses_path;
  if (!chooses_path && traffic_class == 0) return -1;
  if (cable.trusts_dscp()) return cable.priority_of_dscp.at(traffic_class >> 2);
  return chooses_path ? settings.address.service_level % ethernet_priorities : -1;
}

}  // namespace

std::vector<RocePort> roce_ports_of(const std::vector<const HostFacts*>& hosts, const Rails& rails) {
  const ConfiguredClass of_jobs = class_of_jobs(hosts);
  std::map<std::string_view, const HostFacts*> by_name;
  for (const HostFacts* host : hosts) by_name[host->host] = host;
  std::vector<RocePort> ports;
  for (const Endpoint& port : rails.endpoints) {
    const auto host = by_name.find(port.host);
    if (port.rail == no_rail || port.state != PortState::active || host == by_name.end()) continue;
    for (const RocePortFacts& facts : host->second->roce.ports) {
      if (facts.device == port.device && facts.port == port.port)
        ports.push_back({&port, &facts, class_of_port(facts, of_jobs)});
    }
  }
  return ports;
}

std::vector<RocePort> roce_ports_of(const std::vector<HostFacts>& hosts, const Rails& rails) {
  std::vector<const HostFacts*> pointers;
  for (const HostFacts& host : hosts) pointers.push_back(&host);
  return roce_ports_of(pointers, rails);
}

void choose_traffic_class(const std::vector<HostFacts>& hosts, const Rails& rails,
                          AddressSettings& settings) {
  if (settings.traffic_class_source != ClassSource::none) return;
  std::vector<RocePort> ports = roce_ports_of(hosts, rails);
  std::erase_if(ports, [](const RocePort& port) { return port.configured.value < 0; });
  if (ports.empty()) return;
  // The firmest source breaks a tie, and is the one that is named.
  std::ranges::stable_sort(ports, {}, [](const RocePort& port) { return port.configured.source; });
  Tally<std::int32_t> tally;
  for (const RocePort& port : ports) tally.add(port.configured.value);
  const ConfiguredClass chosen = std::ranges::find(ports, tally.usual(), [](const RocePort& port) {
                                   return port.configured.value;
                                 })->configured;
  settings.traffic_class = static_cast<std::uint8_t>(chosen.value);
  settings.traffic_class_source = chosen.source;
}

void record_priorities(const std::vector<HostFacts>& hosts, const Settings& settings, Rails& rails) {
  for (const RocePort& port : roce_ports_of(hosts, rails)) {
    if (port.facts->cables.empty()) continue;
    // The doctor names a bond whose members differ.
    const DcbSettings& cable = port.facts->cables.front();
    Endpoint& endpoint = rails.endpoints[port.endpoint - rails.endpoints.data()];
    endpoint.pfc_priorities = cable.pfc_priorities;
    endpoint.priority = priority_of(port, cable, settings);
  }
}

}  // namespace fabscope
