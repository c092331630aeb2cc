#include "tracing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/model/addresses.hpp"

namespace fabscope::model {
namespace {

constexpr double tracing_seconds = 2;

// A router's reply is routed like any packet, and can be lost on a cable that the probe never crossed.
bool reply_returns(const Wiring& wiring, const std::vector<double>& link_gbps, Paths& paths, LinkId arrival,
                   EndpointId source) {
  const NodeId home = wiring.leaf(source);
  Random hash(mix_bits(std::uint64_t{arrival} << 32 | source));
  for (NodeId at = wiring.fabric.target(arrival).node; at != home;) {
    const std::span<const LinkId> choices = paths.next_hops(home).from(at);
    const LinkId link = choices[hash.below(choices.size())];
    if (link_gbps[link] == 0) return false;
    at = wiring.fabric.target(link).node;
  }
  return true;
}

}  // namespace

// From the ports, since pulling other cables renumbers this one.
std::string port_address(const Fabric& fabric, PortRef port) {
  const PortRef peer = fabric.peer(port);
  const bool is_first = port.node < peer.node;
  const PortRef first = is_first ? port : peer;
  const std::uint32_t number = (10U << 24) + (first.node << 9 | first.port << 1) + (is_first ? 0 : 1);
  return fmt::format("{}.{}.{}.{}", number >> 24, number >> 16 & 255, number >> 8 & 255, number & 255);
}

std::vector<std::string> cable_addresses(const Fabric& fabric, CableId cable) {
  std::vector<std::string> addresses;
  for (const PortRef end : fabric.cables[cable].ends) addresses.push_back(port_address(fabric, end));
  std::ranges::sort(addresses, natural_less);
  return addresses;
}

std::vector<std::vector<std::string>> routers_at(const Fabric& fabric,
                                                 const std::vector<std::string>& addresses) {
  std::vector<std::vector<std::string>> routers;
  for (NodeId node = 0; node < fabric.nodes.size(); ++node) {
    if (!fabric.is_switch(node)) continue;
    std::vector<std::string> own;
    for (std::uint32_t port = 1; port < fabric.nodes[node].ports.size(); ++port) {
      if (fabric.peer({node, port}).known()) own.push_back(port_address(fabric, {node, port}));
    }
    if (std::ranges::find_first_of(own, addresses) != own.end()) routers.push_back(std::move(own));
  }
  return routers;
}

void trace_round(const Wiring& wiring, const std::vector<double>& link_gbps, Paths& paths, const Round& round,
                 RoundResult& result) {
  for (const Connection& connection : round.connections) {
    for (const auto& [src, dst] :
         {std::pair(connection.first, connection.second), std::pair(connection.second, connection.first)}) {
      Path path;
      std::vector<std::string> hops;
      const bool has_path = paths.hash_path(src, dst, connection.flow_label, path);
      bool answers = true;
      for (std::size_t hop = 0; has_path && link_gbps[path.links[0]] > 0 && hop + 1 < path.size; ++hop) {
        const LinkId link = path.links[hop];
        answers = answers && link_gbps[link] > 0 && reply_returns(wiring, link_gbps, paths, link, src);
        hops.push_back(answers ? port_address(wiring.fabric, wiring.fabric.target(link)) : "*");
      }
      result.events.push_back({.kind = EventKind::traced,
                               .endpoint = src,
                               .round = round.index,
                               .partner = dst,
                               .flow_label = connection.flow_label,
                               .hops = join(hops, " ")});
    }
  }
  if (round.steps.empty()) result.connections.resize(round.connections.size());
  result.seconds = tracing_seconds;
}

}  // namespace fabscope::model
