#include "targets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::model {
namespace {

[[noreturn]] void no_such(std::string_view part, const std::string& name, const std::string& example) {
  throw InputError(fmt::format("the model has no {} '{}'; one is written like '{}'", part, printable(name),
                               printable(example)));
}

}  // namespace

std::uint32_t Targets::draw(const std::vector<std::uint32_t>& choices, std::string_view part) {
  if (choices.empty()) throw InputError(fmt::format("the model has no {} left for it", part));
  return choices[random_.below(choices.size())];
}

std::vector<EndpointId> Targets::untouched_endpoints() const {
  std::vector<EndpointId> untouched;
  for (EndpointId id = 0; id < wiring_.endpoints.size(); ++id) {
    if (wiring_.endpoints[id].rail != no_rail && !taken_hosts_.contains(wiring_.host_of[id]))
      untouched.push_back(id);
  }
  return untouched;
}

EndpointId Targets::endpoint(std::string& name) {
  const std::vector<Endpoint>& endpoints = wiring_.endpoints;
  if (name.empty()) name = endpoints[draw(untouched_endpoints(), "host")].name();
  const auto found =
      std::ranges::find_if(endpoints, [&](const Endpoint& port) { return port.name() == name; });
  if (found == endpoints.end()) no_such("endpoint", name, endpoints.front().name());
  const auto id = static_cast<EndpointId>(found - endpoints.begin());
  taken_hosts_.insert(wiring_.host_of[id]);
  return id;
}

std::vector<EndpointId> Targets::host(std::string& name) {
  const std::vector<Endpoint>& endpoints = wiring_.endpoints;
  if (name.empty()) name = endpoints[draw(untouched_endpoints(), "host")].host;
  std::vector<EndpointId> ports;
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    if (endpoints[id].host == name && endpoints[id].rail != no_rail) ports.push_back(id);
  }
  if (ports.empty()) no_such("host", name, endpoints.front().host);
  taken_hosts_.insert(wiring_.host_of[ports.front()]);
  return ports;
}

std::vector<EndpointId> Targets::gpu_paths(std::string& name) {
  if (name.empty() || name.find('/') != std::string::npos) return {endpoint(name)};
  if (name != "all") return host(name);
  std::vector<EndpointId> all(wiring_.endpoints.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<EndpointId> Targets::rail(std::string& name) {
  const std::vector<Endpoint>& endpoints = wiring_.endpoints;
  if (name.empty()) {
    std::vector<std::uint32_t> rails;
    for (std::int32_t rail = std::ranges::max(endpoints, {}, &Endpoint::rail).rail; rail >= 0; --rail) {
      if (!taken_rails_.contains(rail)) rails.push_back(rail);
    }
    name = std::to_string(draw(rails, "rail"));
  }
  std::vector<EndpointId> ports;
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    if (endpoints[id].rail != no_rail && std::to_string(endpoints[id].rail) == name) ports.push_back(id);
  }
  if (ports.empty()) no_such("rail", name, "0");
  taken_rails_.insert(endpoints[ports.front()].rail);
  return ports;
}

std::pair<EndpointId, EndpointId> Targets::pair(std::string& name) {
  const std::vector<Endpoint>& endpoints = wiring_.endpoints;
  if (name.empty()) {
    const EndpointId src = endpoint(name);
    std::vector<EndpointId> partners = untouched_endpoints();
    std::erase_if(partners, [&](EndpointId id) { return endpoints[id].rail != endpoints[src].rail; });
    name += ',' + endpoints[draw(partners, "second host")].name();
  }
  std::vector<std::string> ends = split(name, ',');
  if (ends.size() != 2 || ends[0].empty() || ends[1].empty() || ends[0] == ends[1]) {
    no_such("pair", name, endpoints.front().name() + ',' + endpoints.back().name());
  }
  const EndpointId src = endpoint(ends[0]);
  return {src, endpoint(ends[1])};
}

NodeId Targets::switch_named(const std::string& name) const {
  const Fabric& fabric = wiring_.fabric;
  NodeId found = no_node;
  for (NodeId node = 0; node < fabric.nodes.size(); ++node) {
    if (!fabric.is_switch(node)) continue;
    if (fabric.switch_subject(node) != lower_case(name) && short_switch_name(fabric.nodes[node].name) != name)
      continue;
    if (found != no_node)
      throw InputError(fmt::format("several switches are named '{}': give a GUID", printable(name)));
    found = node;
  }
  if (found == no_node) no_such("switch", name, unique_name(wiring_.leaf(0)));
  return found;
}

std::string Targets::unique_name(NodeId network_switch) const {
  const Fabric& fabric = wiring_.fabric;
  const std::string described = fabric.describe(network_switch);
  return described == short_switch_name(fabric.nodes[network_switch].name)
             ? described
             : fabric.switch_subject(network_switch);
}

NodeId Targets::network_switch(std::string& name, bool draw_leaf) {
  if (name.empty()) {
    std::set<NodeId> leaves;
    for (EndpointId id = 0; id < wiring_.endpoints.size(); ++id) leaves.insert(wiring_.leaf(id));
    std::vector<NodeId> choices;
    for (NodeId node = 0; node < wiring_.fabric.nodes.size(); ++node) {
      if (!wiring_.fabric.is_switch(node) || taken_switches_.contains(node)) continue;
      if (leaves.contains(node) == draw_leaf) choices.push_back(node);
    }
    name = unique_name(draw(choices, draw_leaf ? "leaf" : "spine"));
  }
  const NodeId node = switch_named(name);
  taken_switches_.insert(node);
  return node;
}

CableId Targets::cable(std::string& name) {
  const Fabric& fabric = wiring_.fabric;
  if (name.empty()) {
    const auto taken = [&](PortRef end) {
      return taken_switches_.contains(end.node) || taken_ports_.contains({end.node, end.port});
    };
    std::vector<CableId> choices;
    for (CableId id = 0; id < fabric.cables.size(); ++id) {
      if (fabric.joins_switches(id) && std::ranges::none_of(fabric.cables[id].ends, taken))
        choices.push_back(id);
    }
    const PortRef end = fabric.cables[draw(choices, "cable between switches")].ends[0];
    name = fmt::format("{}:{}", unique_name(end.node), end.port);
  }
  const std::size_t colon = name.rfind(':');
  if (colon == std::string::npos) no_such("cable", name, unique_name(wiring_.leaf(0)) + ":PORT");
  const PortRef end{switch_named(name.substr(0, colon)),
                    static_cast<std::uint32_t>(parse_integer(name.substr(colon + 1), 1, no_route))};
  const PortRef peer = fabric.peer(end);
  if (!peer.known() || !fabric.is_switch(peer.node)) {
    throw InputError(fmt::format("{} has no cable to another switch", printable(fabric.describe(end))));
  }
  taken_ports_.emplace(end.node, end.port);
  taken_ports_.emplace(peer.node, peer.port);
  return cable_of(fabric.port(end).out);
}

NodeId Targets::wrong_leaf(EndpointId endpoint) {
  std::vector<NodeId> leaves;
  for (EndpointId id = 0; id < wiring_.endpoints.size(); ++id) {
    const bool has_free_port = wiring_.fabric.next_port(wiring_.leaf(id)).port < no_route;
    if (wiring_.endpoints[id].rail != wiring_.endpoints[endpoint].rail || !has_free_port) continue;
    if (wiring_.leaf(id) != wiring_.leaf(endpoint)) leaves.push_back(wiring_.leaf(id));
  }
  return draw(leaves, "other leaf");
}

}  // namespace fabscope::model
