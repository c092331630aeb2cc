#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// A fabric as a graph: read from the site's files (files.hpp) or built by a model.
namespace fabscope {

using NodeId = std::uint32_t;   // index into Fabric::nodes
using CableId = std::uint32_t;  // index into Fabric::cables
// One direction of a cable: 2 * cable leaves ends[0], and 2 * cable + 1 leaves ends[1].
using LinkId = std::uint32_t;

inline constexpr NodeId no_node = UINT32_MAX;
inline constexpr LinkId no_link = UINT32_MAX;
inline constexpr std::uint8_t no_route = 255;
inline constexpr std::uint32_t permissive_lid = 0xffff;  // like 0, a port has it until it is given one

constexpr CableId cable_of(LinkId link) { return link / 2; }
constexpr LinkId opposite(LinkId link) { return link ^ 1U; }

enum class NodeKind : std::uint8_t { network_switch, adapter, aggregation_node, router };
constexpr auto enum_names(NodeKind /*unused*/) {
  return std::array{"switch", "adapter", "aggregation_node", "router"};
}

struct FabricPort {
  std::uint64_t guid = 0;  // of an adapter's port; 0 if unknown
  std::uint32_t lid = 0;   // a switch has its LID on port 0
  LinkId out = no_link;    // the link that leaves this port
  std::string label;       // "swp7", where ports have names instead of numbers

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("guid", self.guid);
    visit("lid", self.lid);
    visit("label", self.label);
  }
};

struct FabricNode {
  NodeKind kind = NodeKind::network_switch;
  std::uint64_t guid = 0;  // 0 in Slurm files
  std::string name;        // the node description, or its entry in the name map
  std::string host;        // of an adapter, where its name says
  std::string device;
  std::vector<FabricPort> ports;  // by port number, from 0
  // A switch's output port by destination LID, or no_route.
  std::vector<std::uint8_t> forwarding;
  std::uint32_t device_id = 0;  // the chip's; 0 if unknown

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("kind", self.kind);
    visit("guid", self.guid);
    visit("name", self.name);
    visit("host", self.host);
    visit("device", self.device);
    visit("ports", self.ports);
    visit("device_id", self.device_id);
  }
};

struct PortRef {
  NodeId node = no_node;
  std::uint32_t port = 0;

  [[nodiscard]] bool known() const { return node != no_node; }
  bool operator==(const PortRef&) const = default;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("node", self.node);
    visit("port", self.port);
  }
};

struct Cable {
  std::array<PortRef, 2> ends;
  std::uint32_t lanes = 0;  // 0 if unknown
  std::string speed;        // "HDR"

  // The data rate after encoding; 0 if unknown.
  [[nodiscard]] double rate_gbps() const;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("first", self.ends[0]);
    visit("second", self.ends[1]);
    visit("lanes", self.lanes);
    visit("speed", self.speed);
  }
};

enum class FabricFormat : std::uint8_t {
  ibnetdiscover,  // real ports and cables; also a model's fabric
  // Hosts and the switches above them. A host is one adapter node, and port numbers and cables are made up.
  slurm_tree,
  slurm_block,
  lldp,  // hosts' own cables, and none between switches
};
constexpr auto enum_names(FabricFormat /*unused*/) {
  return std::array{"ibnetdiscover", "slurm_tree", "slurm_block", "lldp"};
}

// `on` if it is so on any switch.
enum class AdaptiveRouting : std::uint8_t { unknown, off, on };
constexpr auto enum_names(AdaptiveRouting /*unused*/) { return std::array{"unknown", "off", "on"}; }

// The links from one adapter to another, both adapters' own cables included.
struct Path {
  static constexpr std::uint32_t max_links = 64;  // InfiniBand's limit on hops
  std::array<LinkId, max_links> links;
  std::uint32_t size = 0;

  [[nodiscard]] const LinkId* begin() const { return links.data(); }
  [[nodiscard]] const LinkId* end() const { return links.data() + size; }
};

struct Fabric {
  FabricFormat format = FabricFormat::ibnetdiscover;
  std::vector<FabricNode> nodes;
  std::vector<Cable> cables;
  std::vector<std::string> notes;  // what the readers skipped or doubted, for the user
  AdaptiveRouting adaptive_routing = AdaptiveRouting::unknown;

  // Without the forwarding tables, and without FabricPort::out, which follows from the cables.
  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("format", self.format);
    visit("nodes", self.nodes);
    visit("cables", self.cables);
    visit("notes", self.notes);
    visit("adaptive_routing", self.adaptive_routing);
  }

  NodeId add_switch(std::uint64_t guid, std::string name, std::uint32_t lid = 0);
  // An adapter whose port 1 has this GUID and LID.
  NodeId add_adapter(std::uint64_t guid, std::string host, std::string device, std::uint32_t lid = 0);
  // Adds the ports where they are not there yet. Both must be free. Returns the link from `from` to `to`.
  LinkId connect(PortRef from, PortRef to, std::uint32_t lanes = 0, std::string speed = {});
  // The number after a node's highest port.
  [[nodiscard]] PortRef next_port(NodeId node) const;
  void set_route(NodeId network_switch, std::uint32_t lid, std::uint8_t port);

  [[nodiscard]] std::size_t link_count() const { return 2 * cables.size(); }
  [[nodiscard]] PortRef source(LinkId link) const { return cables[link / 2].ends[link % 2]; }
  [[nodiscard]] PortRef target(LinkId link) const { return source(opposite(link)); }
  [[nodiscard]] const FabricPort& port(PortRef at) const { return nodes[at.node].ports[at.port]; }
  // The other end of a port's cable; not known() without one.
  [[nodiscard]] PortRef peer(PortRef at) const;
  [[nodiscard]] bool is_switch(NodeId node) const { return nodes[node].kind == NodeKind::network_switch; }
  [[nodiscard]] bool joins_switches(CableId cable) const;
  [[nodiscard]] std::size_t count(NodeKind kind) const;
  [[nodiscard]] bool has_routes() const;
  // Under adaptive routing the tables do not say where a flow goes.
  [[nodiscard]] bool follows_routes() const {
    return adaptive_routing != AdaptiveRouting::on && has_routes();
  }

  // Follows the forwarding tables without allocating. False for a hole, a loop or a wrong arrival.
  bool trace(PortRef from, PortRef to, Path& path) const;

  // A finding's subjects: a switch's GUID, else its name; a cable's two ends as "GUID:port", lower GUID
  // first.
  [[nodiscard]] std::string switch_subject(NodeId node) const;
  [[nodiscard]] std::vector<std::string> cable_subjects(CableId cable) const;
  // For sentences: "leaf-03", and "leaf-03 port 17". A name that others share gets its GUID too.
  [[nodiscard]] std::string describe(NodeId node) const;
  [[nodiscard]] std::string describe(PortRef at) const;
};

// "MF0;leaf-03:MQM8700/U1" is "leaf-03".
std::string_view short_switch_name(std::string_view description);

}  // namespace fabscope
