#include "plan_names.hpp"

#include <algorithm>
#include <array>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "node_names.hpp"
#include "port_finder.hpp"
#include "scanner.hpp"

namespace fabscope {

std::optional<std::uint64_t> port_of_label(std::string_view label) {
  Scanner scanner(label.substr(std::min(label.find_first_of("0123456789"), label.size())));
  std::vector<std::uint64_t> parts;
  do {
    const std::optional<std::uint64_t> part = scanner.decimal();
    if (!part || *part == 0 || *part >= no_route) return std::nullopt;
    parts.push_back(*part);
  } while (scanner.take("/"));
  if (!scanner.take(".0")) scanner.take(",0");
  if (!scanner.rest().empty()) return std::nullopt;
  if (parts.size() > 1 && parts.front() == 1) parts.erase(parts.begin());
  if (parts.size() == 1) return parts[0];
  if (parts.size() == 2 && parts[1] <= 2) return 2 * (parts[0] - 1) + parts[1];
  return std::nullopt;
}

bool is_switch_port_label(std::string_view label) {
  static constexpr std::array<std::string_view, 5> prefixes{"", "p", "port", "swp", "ethernet"};
  const std::size_t digit = label.find_first_of("0123456789");
  if (digit == std::string_view::npos) return false;
  // Not "p2p1", which is an interface.
  const bool numbers = label.find_first_not_of("0123456789/s", digit) == std::string_view::npos;
  return std::ranges::count(label, '/') > 1 ||
         (numbers && std::ranges::count(prefixes, lower_case(trim(label.substr(0, digit)))) > 0);
}

bool is_port_named(const Fabric& fabric, PortRef at, std::string_view label) {
  if (fabric.format != FabricFormat::lldp) return port_of_label(label) == at.port;
  return at.port < fabric.nodes[at.node].ports.size() &&
         lower_case(fabric.port(at).label) == lower_case(label);
}

std::string switch_key(std::string_view name) {
  const std::optional<std::uint64_t> guid = parse_node_guid(name);
  return guid ? format_guid(*guid) : lower_case(name);
}

std::set<std::string> switch_keys(const FabricNode& node) {
  // LLDP, which has no GUIDs, may give a name with its domain.
  return {node.guid != 0 ? format_guid(node.guid) : host_key(node.name), lower_case(node.name),
          lower_case(short_switch_name(node.name))};
}

bool is_shared_switch_key(const Fabric& fabric, NodeId node, const std::string& key) {
  for (NodeId other = 0; other < fabric.nodes.size(); ++other) {
    if (other != node && fabric.is_switch(other) && switch_keys(fabric.nodes[other]).contains(key))
      return true;
  }
  return false;
}

bool names_endpoint(const PlannedCable& cable, const Endpoint& endpoint) {
  const std::string device = lower_case(cable.device);
  if (device == lower_case(endpoint.device)) return cable.port == endpoint.port;
  const auto is_named = [&](const std::string& name) { return lower_case(name) == device; };
  return std::ranges::any_of(interfaces_of(endpoint), is_named) ||
         std::ranges::any_of(endpoint.bond_members, is_named, &BondMember::interface);
}

}  // namespace fabscope
