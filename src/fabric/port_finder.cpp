#include "port_finder.hpp"

#include <algorithm>

#include "fabscope/core/text.hpp"

namespace fabscope {

bool is_placeholder_device(std::string_view device) {
  return device.empty() || lower_case(device).starts_with("hca");
}

std::string host_key(std::string_view host) {
  const bool address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return lower_case(address ? host : host.substr(0, host.find('.')));
}

std::vector<std::string> interfaces_of(const Endpoint& endpoint) {
  std::vector<std::string> names{endpoint.interface, endpoint.device};
  for (const IpAddress& address : endpoint.addresses) names.push_back(address.interface);
  for (const GidEntry& gid : endpoint.gids) names.push_back(gid.interface);
  // A VLAN's interface, "eth1.3", uses its parent's cable.
  for (std::size_t index = 0, own = names.size(); index < own; ++index)
    names.push_back(names[index].substr(0, names[index].find('.')));
  std::erase(names, "");
  return names;
}

PortFinder::PortFinder(const Fabric& fabric) : fabric_(fabric) {
  for (NodeId id = 0; id < fabric.nodes.size(); ++id) {
    const FabricNode& node = fabric.nodes[id];
    if (node.kind != NodeKind::adapter) continue;
    if (node.guid != 0) by_node_guid_.emplace(node.guid, id);
    for (PortRef at{.node = id, .port = 1}; at.port < node.ports.size(); ++at.port) {
      if (fabric.port(at).out == no_link) continue;
      if (fabric.port(at).guid != 0) by_port_guid_.emplace(fabric.port(at).guid, at);
      if (node.host.empty()) continue;
      by_full_host_[lower_case(node.host)].push_back(at);
      by_short_host_[host_key(node.host)].push_back(at);
      leaf_hosts_hash_[fabric.peer(at).node] += std::hash<std::string>()(node.host);
    }
  }
}

PortRef PortFinder::by_guid(const Endpoint& endpoint) const {
  if (const auto port = by_port_guid_.find(endpoint.guid); port != by_port_guid_.end()) return port->second;
  const auto node = by_node_guid_.find(endpoint.node_guid);
  if (node == by_node_guid_.end()) return {};
  const PortRef at{.node = node->second, .port = endpoint.port};
  return fabric_.peer(at).known() ? at : PortRef{};
}

const std::vector<PortRef>& PortFinder::ports_of(std::string_view host) const {
  static const std::vector<PortRef> none;
  if (const auto full = by_full_host_.find(lower_case(host)); full != by_full_host_.end())
    return full->second;
  const auto found = by_short_host_.find(host_key(host));
  if (found == by_short_host_.end()) return none;
  // "n1.rack1" and "n1.rack2" are two hosts; only a name without a domain stands for one with.
  const std::string& listed = fabric_.nodes[found->second.front().node].host;
  const bool one_host = by_full_host_.at(lower_case(listed)).size() == found->second.size();
  const bool both_have_domains = host.find('.') != std::string::npos && listed.find('.') != std::string::npos;
  return one_host && !both_have_domains ? found->second : none;
}

PortRef PortFinder::by_name(const Endpoint& endpoint, bool alone) const {
  const std::vector<PortRef>& ports = ports_of(endpoint.host);
  if (ports.empty()) return {};
  if (fabric_.format == FabricFormat::lldp) return in_lldp(endpoint, alone);
  if (fabric_.format != FabricFormat::ibnetdiscover) return in_slurm_file(ports);
  const std::string device = lower_case(endpoint.device);
  const auto named = [&](PortRef at) {
    return at.port == endpoint.port && lower_case(fabric_.nodes[at.node].device) == device;
  };
  if (std::count_if(ports.begin(), ports.end(), named) == 1)
    return *std::find_if(ports.begin(), ports.end(), named);
  if (ports.size() != 1 || !alone) return {};
  const bool same_port = device.empty() || ports[0].port == endpoint.port;
  const bool unnamed = device.empty() || is_placeholder_device(fabric_.nodes[ports[0].node].device);
  return same_port && unnamed ? ports[0] : PortRef{};
}

std::vector<PortRef> PortFinder::by_interface(const Endpoint& endpoint) const {
  std::vector<PortRef> found;
  const auto add = [&](const std::string& interface) {
    for (const PortRef at : ports_of(endpoint.host)) {
      if (lower_case(fabric_.nodes[at.node].device) == lower_case(interface)) found.push_back(at);
    }
  };
  for (const BondMember& member : endpoint.bond_members) add(member.interface);
  for (const std::string& interface : interfaces_of(endpoint)) {
    if (found.empty()) add(interface);
  }
  return found;
}

// A bond has a place only if all its working members are known to be on one switch.
PortRef PortFinder::in_lldp(const Endpoint& endpoint, bool alone) const {
  const std::vector<PortRef>& all = ports_of(endpoint.host);
  if (interfaces_of(endpoint).empty()) return alone && all.size() == 1 ? all[0] : PortRef{};
  const std::vector<PortRef> ports = by_interface(endpoint);
  const auto on_first_switch = [&](PortRef at) {
    return fabric_.peer(at).node == fabric_.peer(ports[0]).node;
  };
  const std::size_t working = std::ranges::count_if(endpoint.bond_members, &BondMember::up);
  return !ports.empty() && ports.size() >= working && std::ranges::all_of(ports, on_first_switch) ? ports[0]
                                                                                                  : PortRef{};
}

// A host under several leaves, one for each rail, has a place only if those leaves hold the same hosts.
PortRef PortFinder::in_slurm_file(const std::vector<PortRef>& ports) const {
  const auto neighbours = [&](PortRef at) { return leaf_hosts_hash_.at(fabric_.peer(at).node); };
  const bool alike = std::all_of(ports.begin(), ports.end(),
                                 [&](PortRef at) { return neighbours(at) == neighbours(ports[0]); });
  return alike ? ports[0] : PortRef{};
}

}  // namespace fabscope
