#include "wiring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "fabscope/core/error.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope::model {
namespace {

constexpr std::uint64_t max_unicast_lid = 0xbfff;
constexpr std::uint64_t max_table_bytes = 1ULL << 30;
// Locally administered, so that no vendor's adapter has one.
constexpr std::uint64_t first_adapter_guid = 0x0200010000000000;
constexpr std::uint64_t first_switch_guid = 0x0200000000200000;

constexpr std::uint32_t lanes_per_link = 4;

// The links' speed, and that of the generation before.
struct LinkType {
  double gbps;
  const char* speed;
  const char* older_speed;
};

constexpr std::array<LinkType, 4> link_types{
    {{100, "EDR", "FDR"}, {200, "HDR", "EDR"}, {400, "NDR", "HDR"}, {800, "XDR", "NDR"}}};

const LinkType& link_type_of(double gbps) {
  for (const LinkType& type : link_types) {
    if (type.gbps == gbps) return type;
  }
  throw InputError(fmt::format("a modelled link runs at 100, 200, 400 or 800 Gb/s, not {}", gbps));
}

std::uint32_t divide_up(std::uint32_t count, std::uint32_t each) { return (count + each - 1) / each; }

class TreeBuilder {
 public:
  TreeBuilder(const TreeShape& shape, double link_gbps) : shape_(shape), link_(link_type_of(link_gbps)) {
    if (shape.hosts < 2 || shape.rails < 1) throw InputError("a model needs two hosts and one rail");
    if (shape.levels < 1 || shape.levels > 3) throw InputError("a modelled tree has 1, 2 or 3 levels");
    if (shape.hosts_per_leaf < 1 || shape.leaves_per_pod < 1 || !(shape.oversubscription >= 1)) {
      throw InputError("leaves and pods cannot be empty, and oversubscription is at least 1");
    }
    check_lids(std::uint64_t{shape.hosts} * shape.rails);
    if (shape.rails_per_leaf < 1 || shape.rails % shape.rails_per_leaf != 0) {
      throw InputError(fmt::format("{} cannot be dealt out {} to a leaf", counted(shape.rails, "rail"),
                                   shape.rails_per_leaf));
    }
    if (shape.older_hosts > shape.hosts || shape.spine_hosts >= shape.hosts) {
      throw InputError(fmt::format("the model has only {} hosts, and leaves need some", shape.hosts));
    }
    if (shape.levels == 1) shape_.hosts_per_leaf = shape.hosts;
    uplinks_ = static_cast<std::uint32_t>(
        std::ceil(shape.hosts_per_leaf * shape.rails_per_leaf / shape.oversubscription));
    if (shape.spines > uplinks_) {
      throw InputError(
          fmt::format("a leaf's {} cannot reach {} spines", counted(uplinks_, "uplink"), shape.spines));
    }
    if (shape.spines == 0) shape_.spines = uplinks_;
  }

  Fabric build(RailMode rail_mode) && {
    for (std::uint32_t host = 0; host < shape_.hosts; ++host) {
      for (std::uint32_t rail = 0; rail < shape_.rails; ++rail) {
        fabric_.add_adapter(first_adapter_guid + (std::uint64_t{host} << 16) + rail,
                            fmt::format("cn{:04}", host + 1), fmt::format("mlx5_{}", rail), next_lid());
      }
    }
    std::vector<NodeId> leaves;
    const bool shared_spines = shape_.shared_spines || rail_mode == RailMode::cross;
    for (std::uint32_t rail = 0; rail < shape_.rails; rail += shape_.rails_per_leaf) {
      add_leaves(rail, leaves);
      if (shared_spines) continue;
      add_spine_hosts(rail, shape_.rails_per_leaf, join_leaves(leaves, fmt::format("r{}-", rail)));
      leaves.clear();
    }
    if (shared_spines) add_spine_hosts(0, shape_.rails, join_leaves(leaves, ""));
    return std::move(fabric_);
  }

 private:
  static void check_lids(std::uint64_t lids) {
    if (lids > max_unicast_lid) {
      throw InputError(
          fmt::format("a model holds at most {} ports and switches, as a subnet does", max_unicast_lid));
    }
  }
  std::uint32_t next_lid() {
    check_lids(fabric_.nodes.size() + 1);
    return fabric_.nodes.size() + 1;
  }
  NodeId add_switch(std::string name) {
    return fabric_.add_switch(first_switch_guid + switches_++, std::move(name), next_lid());
  }
  void plug(PortRef lower, NodeId upper) {
    fabric_.connect(lower, fabric_.next_port(upper), lanes_per_link, link_.speed);
  }
  void plug_host(std::uint32_t host, std::uint32_t first_rail, std::uint32_t rails, NodeId upper) {
    const bool is_older = host >= shape_.hosts - shape_.older_hosts;
    for (std::uint32_t rail = first_rail; rail < first_rail + rails; ++rail) {
      fabric_.connect({host * shape_.rails + rail, 1}, fabric_.next_port(upper), lanes_per_link,
                      is_older ? link_.older_speed : link_.speed);
    }
  }
  [[nodiscard]] std::uint32_t leaf_hosts() const { return shape_.hosts - shape_.spine_hosts; }

  void add_leaves(std::uint32_t rail, std::vector<NodeId>& leaves) {
    for (std::uint32_t host = 0; host < leaf_hosts(); ++host) {
      if (host % shape_.hosts_per_leaf == 0) {
        leaves.push_back(add_switch(fmt::format("leaf-r{}-{:02}", rail, host / shape_.hosts_per_leaf)));
      }
      plug_host(host, rail, shape_.rails_per_leaf, leaves.back());
    }
  }

  void add_spine_hosts(std::uint32_t first_rail, std::uint32_t rails, const std::vector<NodeId>& spines) {
    if (shape_.spine_hosts > 0 && spines.empty()) throw InputError("hosts on spines need two or more leaves");
    for (std::uint32_t index = 0; index < shape_.spine_hosts; ++index)
      plug_host(leaf_hosts() + index, first_rail, rails, spines[index % spines.size()]);
  }

  // Returns the spines.
  std::vector<NodeId> join_leaves(const std::vector<NodeId>& leaves, const std::string& plane) {
    if (leaves.size() < 2) return {};
    const std::uint32_t pod_size = shape_.levels == 3 ? shape_.leaves_per_pod : leaves.size();
    const std::uint32_t pods = divide_up(leaves.size(), pod_size);
    std::vector<NodeId> spines;
    for (std::uint32_t index = 0; index < pods * shape_.spines; ++index) {
      spines.push_back(add_switch(fmt::format("spine-{}{:02}", plane, index)));
    }
    for (std::uint32_t index = 0; index < leaves.size(); ++index) {
      for (std::uint32_t uplink = 0; uplink < uplinks_; ++uplink) {
        plug({leaves[index], shape_.hosts_per_leaf * shape_.rails_per_leaf + 1 + uplink},
             spines[index / pod_size * shape_.spines + uplink % shape_.spines]);
      }
    }
    if (pods < 2) return spines;
    // A spine has as many links up as down, each to a core of its own.
    const std::uint32_t cores_per_spine = pod_size * divide_up(uplinks_, shape_.spines);
    for (std::uint32_t index = 0; index < shape_.spines * cores_per_spine; ++index) {
      const NodeId core = add_switch(fmt::format("core-{}{:02}", plane, index));
      for (std::uint32_t pod = 0; pod < pods; ++pod) {
        plug(fabric_.next_port(spines[pod * shape_.spines + index / cores_per_spine]), core);
      }
    }
    return spines;
  }

  TreeShape shape_;
  LinkType link_;
  std::uint32_t uplinks_ = 0;
  std::uint64_t switches_ = 0;
  Fabric fabric_;
};

void check_size(const Fabric& fabric) {
  for (const FabricNode& node : fabric.nodes) {
    if (node.ports.size() <= no_route) continue;
    throw InputError(
        fmt::format("{} would need {} ports, and a switch has at most {}: use more levels or more "
                    "spines, or other leaves",
                    printable(node.name), node.ports.size() - 1, no_route - 1));
  }
  if (fabric.count(NodeKind::network_switch) * fabric.nodes.size() > max_table_bytes) {
    throw InputError("the model's forwarding tables would exceed 1 GiB: use larger leaves or fewer spines");
  }
}

// The narrowest, oldest slot that keeps up with the link.
void fit_slot(Endpoint& endpoint) {
  endpoint.pcie_speed_gts = 8;
  endpoint.pcie_width = 4;
  while (pcie_gbps(endpoint.pcie_speed_gts, endpoint.pcie_width) < endpoint.rate_gbps) {
    if (endpoint.pcie_width < 16) {
      endpoint.pcie_width *= 2;
    } else {
      endpoint.pcie_speed_gts *= 2;
    }
  }
  endpoint.pcie_max_speed_gts = endpoint.pcie_speed_gts;
  endpoint.pcie_max_width = endpoint.pcie_width;
}

Endpoint endpoint_at(const Fabric& fabric, PortRef at, const ModelSettings& settings) {
  const FabricNode& node = fabric.nodes[at.node];
  const Cable& cable = fabric.cables[cable_of(fabric.port(at).out)];
  const bool roce = settings.routing == Routing::ecmp;
  Endpoint endpoint{.host = node.host.empty() ? format_guid(node.guid) : node.host,
                    .device = node.device.empty() ? "hca0" : node.device,
                    .port = at.port,
                    .guid = fabric.port(at).guid,
                    .node_guid = node.guid,
                    .link_layer = roce ? LinkLayer::roce : LinkLayer::infiniband,
                    .physical_state = "LinkUp",
                    .driver = "model",
                    .firmware = "1.0",
                    // A topology file does not say what its adapters are.
                    .board_id = settings.site ? "" : "MODEL_" + cable.speed,
                    .rate_gbps = cable.rate_gbps() > 0 ? cable.rate_gbps() : settings.physics.link_gbps,
                    .lanes = cable.lanes,
                    .speed_name = cable.speed,
                    .mtu_bytes = 4096,
                    .lid = static_cast<std::uint16_t>(roce ? 0 : fabric.port(at).lid),
                    .sm_lid = static_cast<std::uint16_t>(roce ? 0 : 1),
                    .pkeys = {0xffff},
                    .inline_bytes = 220,
                    .read_depth = 16};
  fit_slot(endpoint);
  return endpoint;
}

void list_endpoints(const ModelSettings& settings, Wiring& wiring) {
  const Fabric& fabric = wiring.fabric;
  std::vector<std::pair<Endpoint, PortRef>> found;
  std::set<std::string> names;
  for (NodeId node = 0; node < fabric.nodes.size(); ++node) {
    if (fabric.nodes[node].kind != NodeKind::adapter) continue;
    for (std::uint32_t port = 1; port < fabric.nodes[node].ports.size(); ++port) {
      const PortRef peer = fabric.peer({node, port});
      if (!peer.known() || !fabric.is_switch(peer.node) || fabric.port({node, port}).lid == 0) continue;
      Endpoint endpoint = endpoint_at(fabric, {node, port}, settings);
      if (!names.insert(endpoint.name()).second) endpoint.host = format_guid(endpoint.node_guid);
      found.emplace_back(std::move(endpoint), PortRef{node, port});
    }
  }
  std::ranges::stable_sort(found, [](const auto& left, const auto& right) {
    return left.first.host != right.first.host ? natural_less(left.first.host, right.first.host)
                                               : natural_less(left.first.name(), right.first.name());
  });
  for (auto& [endpoint, port] : found) {
    if (wiring.endpoints.empty() || wiring.endpoints.back().host != endpoint.host) ++wiring.host_count;
    wiring.host_of.push_back(wiring.host_count - 1);
    wiring.endpoints.push_back(std::move(endpoint));
    wiring.ports.push_back(port);
  }
  if (wiring.host_count < 2) throw InputError("the topology has fewer than two hosts on its switches");
}

// A host's first port is on rail 0, its second on rail 1, and so on.
void assign_rails(Wiring& wiring) {
  std::map<std::int32_t, std::size_t> ports_on_rail;
  for (EndpointId id = 0; id < wiring.endpoints.size(); ++id) {
    Endpoint& endpoint = wiring.endpoints[id];
    const bool same_host = id > 0 && wiring.host_of[id - 1] == wiring.host_of[id];
    endpoint.rail = same_host ? wiring.endpoints[id - 1].rail + 1 : 0;
    endpoint.pci_address =
        fmt::format("{:04x}:{:02x}:00.0", endpoint.rail / 8, 0x18 + endpoint.rail % 8 * 0x1c);
    endpoint.numa_node = endpoint.rail / 4 % 2;
    endpoint.rank = static_cast<std::int32_t>(wiring.host_of[id]);
    ++ports_on_rail[endpoint.rail];
  }
  for (Endpoint& endpoint : wiring.endpoints) {
    if (ports_on_rail[endpoint.rail] > 1) continue;
    endpoint.rail = no_rail;
    endpoint.excluded_because = "no other host has as many ports";
  }
}

// A tree with a rail for each of the host's, and links that keep up with the fastest.
ModelSettings fitted_to_host(ModelSettings settings) {
  double fastest_gbps = 0;
  settings.shape.rails = 0;
  for (const Endpoint& port : settings.host) {
    if (port.rail == no_rail) continue;
    ++settings.shape.rails;
    fastest_gbps = std::max(fastest_gbps, port.rate_gbps);
  }
  const auto* type = std::ranges::lower_bound(link_types, fastest_gbps, {}, &LinkType::gbps);
  settings.physics.link_gbps = type == link_types.end() ? link_types.back().gbps : type->gbps;
  return settings;
}

// Gives the tree's plain adapters the host's own, which keep only their identity.
void make_hosts_like(const std::vector<Endpoint>& host, Wiring& wiring) {
  std::map<std::string, std::uint32_t> fabrics;  // by model
  for (EndpointId id = 0; id < wiring.endpoints.size(); ++id) {
    Endpoint& port = wiring.endpoints[id];
    const Endpoint plain = std::exchange(port, *std::ranges::find(host, port.rail, &Endpoint::rail));
    port.host = plain.host;
    port.rank = plain.rank;
    if (port.guid != 0) std::tie(port.guid, port.node_guid) = std::tie(plain.guid, plain.node_guid);
    if (port.lid != 0 && port.state == PortState::active) port.lid = wiring.fabric.port(wiring.ports[id]).lid;
    if (port.mtu_bytes == 0) port.mtu_bytes = plain.mtu_bytes;  // sysfs does not tell InfiniBand's
    if (port.rate_gbps == 0 && port.state == PortState::active) port.rate_gbps = plain.rate_gbps;
    wiring.fabric_of.push_back(fabrics.try_emplace(port.board_id, fabrics.size()).first->second);

    FabricNode& node = wiring.fabric.nodes[wiring.ports[id].node];
    node.device = port.device;
    node.name = port.host + ' ' + port.device;
    Cable& cable = wiring.fabric.cables[cable_of(wiring.sending_link(id))];
    std::tie(cable.lanes, cable.speed) = std::tie(port.lanes, port.speed_name);
    for (const Endpoint& other : host) {
      if (port.rail != 0 || other.rail != no_rail) continue;
      Endpoint& excluded = wiring.excluded.emplace_back(other);
      excluded.host = port.host;
      excluded.guid = excluded.node_guid = 0;
      excluded.lid = 0;
    }
  }
}

}  // namespace

std::vector<LinkId> Wiring::switch_links(NodeId network_switch) const {
  std::vector<LinkId> links;
  for (const FabricPort& port : fabric.nodes[network_switch].ports) {
    if (port.out != no_link && fabric.joins_switches(cable_of(port.out))) links.push_back(port.out);
  }
  return links;
}

std::vector<EndpointId> Wiring::endpoints_on(NodeId network_switch) const {
  std::vector<EndpointId> attached;
  for (EndpointId id = 0; id < endpoints.size(); ++id) {
    if (leaf(id) == network_switch && endpoints[id].rail != no_rail) attached.push_back(id);
  }
  return attached;
}

Wiring wire(const ModelSettings& given, RailMode rail_mode) {
  const ModelSettings settings = given.host.empty() ? given : fitted_to_host(given);
  if (settings.site && settings.site->format != FabricFormat::ibnetdiscover) {
    throw InputError("a model needs real cables, which ibnetdiscover lists and a Slurm file does not");
  }
  Wiring wiring{.fabric = settings.site
                              ? *settings.site
                              : TreeBuilder(settings.shape, settings.physics.link_gbps).build(rail_mode)};
  check_size(wiring.fabric);
  list_endpoints(settings, wiring);
  assign_rails(wiring);
  if (!settings.host.empty()) make_hosts_like(settings.host, wiring);
  return wiring;
}

void unplug(Fabric& fabric, const std::vector<CableId>& cables) {
  const std::vector<Cable> before = std::move(fabric.cables);
  fabric.cables.clear();
  for (FabricNode& node : fabric.nodes) {
    node.forwarding.clear();
    for (FabricPort& port : node.ports) port.out = no_link;
  }
  const std::set<CableId> gone(cables.begin(), cables.end());
  for (CableId id = 0; id < before.size(); ++id) {
    const Cable& cable = before[id];
    if (!gone.contains(id)) fabric.connect(cable.ends[0], cable.ends[1], cable.lanes, cable.speed);
  }
}

}  // namespace fabscope::model
