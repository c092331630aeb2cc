#include "fabscope/fabric/fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "fabscope/core/units.hpp"

namespace fabscope {

double Cable::rate_gbps() const {
  static constexpr std::array<std::pair<std::string_view, double>, 9> lane_gbps{{{"SDR", 2},
                                                                                 {"DDR", 4},
                                                                                 {"QDR", 8},
                                                                                 {"FDR10", 10},
                                                                                 {"FDR", 14.0625 * 64 / 66},
                                                                                 {"EDR", 25},
                                                                                 {"HDR", 50},
                                                                                 {"NDR", 100},
                                                                                 {"XDR", 200}}};
  for (const auto& [name, gbps] : lane_gbps) {
    if (speed == name) return gbps * lanes;
  }
  return 0;
}

NodeId Fabric::add_switch(std::uint64_t guid, std::string name, std::uint32_t lid) {
  nodes.push_back({.guid = guid, .name = std::move(name), .ports = {{.guid = guid, .lid = lid}}});
  return nodes.size() - 1;
}

NodeId Fabric::add_adapter(std::uint64_t guid, std::string host, std::string device, std::uint32_t lid) {
  std::string name = device.empty() ? host : host + ' ' + device;
  nodes.push_back({.kind = NodeKind::adapter,
                   .guid = guid,
                   .name = std::move(name),
                   .host = std::move(host),
                   .device = std::move(device),
                   .ports = {{}, {.guid = guid, .lid = lid}}});
  return nodes.size() - 1;
}

LinkId Fabric::connect(PortRef from, PortRef to, std::uint32_t lanes, std::string speed) {
  if (from == to || peer(from).known() || peer(to).known()) throw std::logic_error("a port takes one cable");
  const LinkId link = link_count();
  for (const PortRef end : {from, to}) {
    std::vector<FabricPort>& ports = nodes[end.node].ports;
    ports.resize(std::max<std::size_t>(ports.size(), end.port + 1));
    ports[end.port].out = end == from ? link : opposite(link);
  }
  cables.push_back({.ends = {from, to}, .lanes = lanes, .speed = std::move(speed)});
  return link;
}

PortRef Fabric::next_port(NodeId node) const {
  return {.node = node, .port = std::max<std::uint32_t>(nodes[node].ports.size(), 1)};
}

void Fabric::set_route(NodeId network_switch, std::uint32_t lid, std::uint8_t port) {
  std::vector<std::uint8_t>& table = nodes[network_switch].forwarding;
  if (lid >= table.size()) table.resize(lid + 1, no_route);
  table[lid] = port;
}

PortRef Fabric::peer(PortRef at) const {
  if (!at.known() || at.port >= nodes[at.node].ports.size() || port(at).out == no_link) return {};
  return target(port(at).out);
}

bool Fabric::joins_switches(CableId cable) const {
  return is_switch(cables[cable].ends[0].node) && is_switch(cables[cable].ends[1].node);
}

std::size_t Fabric::count(NodeKind kind) const {
  return std::count_if(nodes.begin(), nodes.end(), [&](const FabricNode& node) { return node.kind == kind; });
}

bool Fabric::has_routes() const {
  return std::any_of(nodes.begin(), nodes.end(),
                     [](const FabricNode& node) { return !node.forwarding.empty(); });
}

bool Fabric::trace(PortRef from, PortRef to, Path& path) const {
  path.size = 0;
  if (!from.known() || !to.known()) return false;
  if (from == to) return true;
  const std::uint32_t lid = port(to).lid;
  for (LinkId link = port(from).out; link != no_link && path.size < Path::max_links;) {
    path.links[path.size++] = link;
    const PortRef arrival = target(link);
    if (arrival == to) return true;
    const FabricNode& node = nodes[arrival.node];
    if (lid >= node.forwarding.size()) return false;
    const std::uint8_t exit = node.forwarding[lid];
    link = exit != no_route && exit < node.ports.size() ? node.ports[exit].out : no_link;
  }
  return false;
}

std::string Fabric::switch_subject(NodeId node) const {
  return nodes[node].guid != 0 ? format_guid(nodes[node].guid) : nodes[node].name;
}

std::vector<std::string> Fabric::cable_subjects(CableId cable) const {
  std::array<PortRef, 2> ends = cables[cable].ends;
  const auto rank = [&](PortRef end) { return std::tuple(nodes[end.node].guid, end.port); };
  if (rank(ends[1]) < rank(ends[0])) std::swap(ends[0], ends[1]);
  std::vector<std::string> subjects;
  for (const PortRef end : ends) subjects.push_back(fmt::format("{}:{}", switch_subject(end.node), end.port));
  return subjects;
}

std::string Fabric::describe(NodeId node) const {
  const std::string_view name = short_switch_name(nodes[node].name);
  if (name.empty()) return switch_subject(node);
  const auto alike = std::count_if(nodes.begin(), nodes.end(), [&](const FabricNode& other) {
    return other.kind == nodes[node].kind && short_switch_name(other.name) == name;
  });
  if (alike == 1 || nodes[node].guid == 0) return std::string(name);
  return fmt::format("{} ({})", name, format_guid(nodes[node].guid));
}

std::string Fabric::describe(PortRef at) const {
  if (at.port < nodes[at.node].ports.size() && !port(at).label.empty())
    return fmt::format("{} port {}", describe(at.node), port(at).label);
  if (format != FabricFormat::ibnetdiscover) return describe(at.node);
  return fmt::format("{} port {}", describe(at.node), at.port);
}

std::string_view short_switch_name(std::string_view description) {
  const std::size_t colon = description.rfind(':');
  // The chips of a director keep their slots: "MF0;core-1:CS7500/L05/U1".
  if (!description.starts_with("MF0;")) return description;
  const bool one_chip =
      std::count(description.begin(), description.end(), '/') <= 1 && description.ends_with("/U1");
  return one_chip && colon != std::string_view::npos ? description.substr(4, colon - 4)
                                                     : description.substr(4);
}

}  // namespace fabscope
