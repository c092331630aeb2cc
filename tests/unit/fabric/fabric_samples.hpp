#pragma once

#include <fmt/core.h>

#include <map>
#include <utility>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/fabric/files.hpp"
#include "unit/input/text_samples.hpp"

namespace fabscope::text_samples {

using testing::HasSubstr;

inline Fabric small_routed_fabric() {
  return read_fabric(
      {.topology = "tests/samples/topology/plain.txt", .routes = "tests/samples/routes/dump_fts.txt"});
}

// Switches, adapters, aggregation nodes and cables.
inline std::vector<std::size_t> census(const Fabric& fabric) {
  return {fabric.count(NodeKind::network_switch), fabric.count(NodeKind::adapter),
          fabric.count(NodeKind::aggregation_node), fabric.cables.size()};
}

// One endpoint for each cabled adapter port.
inline std::vector<Endpoint> endpoints_of(const Fabric& fabric) {
  std::vector<Endpoint> endpoints;
  for (const FabricNode& node : fabric.nodes) {
    for (std::uint32_t port = 0; node.kind == NodeKind::adapter && port < node.ports.size(); ++port) {
      if (node.ports[port].out == no_link) continue;
      endpoints.push_back(
          {.host = node.host, .device = node.device, .port = port, .guid = node.ports[port].guid});
    }
  }
  return endpoints;
}

inline std::vector<Endpoint> hosts_named(const std::string& hostlist) {
  std::vector<Endpoint> endpoints;
  for (const std::string& host : expand_hostlist(hostlist))
    endpoints.push_back({.host = host, .device = "mlx5_0"});
  return endpoints;
}

// The hostlist of each leaf, by the leaf's subject.
inline std::map<std::string, std::string> hosts_by_leaf(const Fabric& fabric) {
  const std::vector<Endpoint> endpoints = endpoints_of(fabric);
  const FabricMap map(fabric, endpoints);
  std::map<std::string, std::vector<std::string>> hosts;
  for (EndpointId id = 0; id < endpoints.size(); ++id)
    hosts[fabric.switch_subject(map.leaf(id))].push_back(endpoints[id].host);
  std::map<std::string, std::string> lists;
  for (const auto& [leaf, names] : hosts) lists[leaf] = compress_hostlist(names);
  return lists;
}

// Traces each path of ibtracert's output and expects its hops. Returns the number of paths.
inline int expect_ibtracert_paths(const Fabric& fabric, const TextFile& traces) {
  std::map<std::uint32_t, PortRef> port_of_lid;
  for (LinkId link = 0; link < fabric.link_count(); ++link)
    port_of_lid[fabric.port(fabric.source(link)).lid] = fabric.source(link);
  int paths = 0;
  PortRef from;
  std::vector<std::string> expected;
  for_each_line(traces, [&](const Line& line) {
    const std::string whole(line.text);
    const auto port = [&] { return port_of_lid.at(std::stoul(whole.substr(whole.find(" lid ") + 5))); };
    if (whole.starts_with("From")) from = port();
    if (whole.starts_with('['))
      expected.push_back(whole.substr(0, whole.find(' ')) +
                         whole.substr(whole.find('{'), whole.find(" lid ") - whole.find('{')));
    if (!whole.starts_with("To")) return;
    Path path;
    EXPECT_TRUE(fabric.trace(from, port(), path));
    std::vector<std::string> hops;
    for (const LinkId link : path) {
      const PortRef to = fabric.target(link);
      const std::uint64_t guid =
          fabric.is_switch(to.node) ? fabric.nodes[to.node].guid : fabric.port(to).guid;
      hops.push_back(fmt::format("[{}]{{{:#018x}}}[{}]", fabric.source(link).port, guid, to.port));
    }
    EXPECT_EQ(hops, std::exchange(expected, {}));
    ++paths;
  });
  return paths;
}

}  // namespace fabscope::text_samples
