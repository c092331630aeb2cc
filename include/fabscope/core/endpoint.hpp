#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/memory.hpp"

namespace fabscope {

enum class LinkLayer : std::uint8_t { unknown, infiniband, roce, iwarp, tcp };
constexpr auto enum_names(LinkLayer /*unused*/) {
  return std::array{"unknown", "infiniband", "roce", "iwarp", "tcp"};
}

// `missing`: other hosts have a port on this rail and this host has none, or the host left before --resume.
enum class PortState : std::uint8_t { active, down, init, armed, missing };
constexpr auto enum_names(PortState /*unused*/) {
  return std::array{"active", "down", "init", "armed", "missing"};
}

enum class GidType : std::uint8_t { infiniband, roce_v1, roce_v2 };
constexpr auto enum_names(GidType /*unused*/) { return std::array{"infiniband", "roce_v1", "roce_v2"}; }

// A GID or an IPv6 address; IPv4 is mapped (::ffff:a.b.c.d).
using AddressBytes = std::array<std::uint8_t, 16>;

struct GidEntry {
  std::uint32_t index = 0;
  GidType type = GidType::infiniband;
  AddressBytes value{};
  std::uint8_t prefix_bits = 0;  // of the matching IP address, out of 128; 0 if unknown
  std::int32_t vlan = -1;
  std::string interface;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("index", self.index);
    visit("type", self.type);
    visit("value", self.value);
    visit("prefix_bits", self.prefix_bits);
    visit("vlan", self.vlan);
    visit("interface", self.interface);
  }
};

// An address of the port's own interface: Ethernet, one of its VLANs, or IPoIB.
struct IpAddress {
  AddressBytes value{};
  std::uint8_t prefix_bits = 0;  // out of 128
  std::int32_t vlan = -1;
  std::string interface;
  std::uint16_t pkey = 0;  // of an IPoIB interface

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("value", self.value);
    visit("prefix_bits", self.prefix_bits);
    visit("vlan", self.vlan);
    visit("interface", self.interface);
    visit("pkey", self.pkey);
  }
};

// One link on the way from an adapter to the CPU.
struct PcieLink {
  std::string address;  // of its lower end; equal for the ports that share it
  double speed_gts = 0;
  std::uint32_t width = 0;
  // What both of its ends can do.
  double best_speed_gts = 0;
  std::uint32_t best_width = 0;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("address", self.address);
    visit("speed_gts", self.speed_gts);
    visit("width", self.width);
    visit("best_speed_gts", self.best_speed_gts);
    visit("best_width", self.best_width);
  }
};

struct BondMember {
  std::string interface;
  bool up = false;
  double rate_gbps = 0;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("interface", self.interface);
    visit("up", self.up);
    visit("rate_gbps", self.rate_gbps);
  }
};

enum class GpuDistance : std::uint8_t { unknown, same_switch, same_socket, other_socket };
constexpr auto enum_names(GpuDistance /*unused*/) {
  return std::array{"unknown", "same_switch", "same_socket", "other_socket"};
}

// Whether a bridge redirects traffic between its neighbours to the CPU.
enum class Acs : std::uint8_t { unknown, off, on };
constexpr auto enum_names(Acs /*unused*/) { return std::array{"unknown", "off", "on"}; }

enum class Iommu : std::uint8_t { unknown, off, passthrough, translating };
constexpr auto enum_names(Iommu /*unused*/) {
  return std::array{"unknown", "off", "passthrough", "translating"};
}

// `host`: the GPU is integrated, and works in the host's memory.
enum class Registration : std::uint8_t { none, dma_buf, peer_memory, host };
constexpr auto enum_names(Registration /*unused*/) {
  return std::array{"none", "dma_buf", "peer_memory", "host"};
}

// A port's GPU, and the way there.
struct GpuPath {
  Memory vendor = Memory::host;  // host: there is none
  std::int32_t ordinal = -1;     // as its rank numbers it
  std::string pci_address;
  std::string name;
  GpuDistance distance = GpuDistance::unknown;
  std::vector<PcieLink> links;  // from above the adapter's own to the GPU's
  Acs acs = Acs::unknown;
  std::string acs_bridge;
  Iommu iommu = Iommu::unknown;
  Registration registration = Registration::none;
  std::string trouble;  // why its memory cannot be used
  // Of all GPUs on the host's bus, whichever the launcher allows.
  GpuDistance nearest = GpuDistance::unknown;
  std::uint32_t on_host = 0;

  [[nodiscard]] bool is_present() const { return on_gpu(vendor); }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("gpu_vendor", self.vendor);
    visit("gpu_ordinal", self.ordinal);
    visit("gpu_pci_address", self.pci_address);
    visit("gpu_name", self.name);
    visit("gpu_distance", self.distance);
    visit("gpu_links", self.links);
    visit("gpu_acs", self.acs);
    visit("gpu_acs_bridge", self.acs_bridge);
    visit("gpu_iommu", self.iommu);
    visit("gpu_registration", self.registration);
    visit("gpu_trouble", self.trouble);
    visit("gpu_nearest", self.nearest);
    visit("gpu_on_host", self.on_host);
  }
};

inline constexpr std::int32_t no_rail = -1;

// One adapter port. Numbers that are not known are 0, or -1 where 0 is a value.
struct Endpoint {
  std::string host;
  std::string device;  // empty for imported names that are only a host or a rank
  std::uint32_t port = 1;
  std::uint64_t guid = 0;  // of the port
  std::uint64_t node_guid = 0;
  std::int32_t rail = no_rail;
  std::string excluded_because;  // set exactly when rail is no_rail

  LinkLayer link_layer = LinkLayer::unknown;
  PortState state = PortState::active;
  std::string physical_state;
  bool software = false;  // rxe, siw, or a provider that the kernel does not know
  std::string driver;
  std::string firmware;
  std::string board_id;
  double rate_gbps = 0;  // data rate of the link, after encoding
  std::uint32_t lanes = 0;
  std::string speed_name;  // "NDR"
  std::uint32_t mtu_bytes = 0;

  std::uint16_t lid = 0;
  std::uint16_t sm_lid = 0;
  bool grh_required = false;
  std::int32_t pfc_priorities = -1;  // on RoCE, a bit for each priority that has PFC
  std::int32_t priority = -1;        // the Ethernet priority that the port's settings give the run's traffic
  std::vector<std::uint16_t> pkeys;  // by index, host byte order
  std::vector<GidEntry> gids;
  std::string gid;  // the preferred entry, as text
  std::string interface;
  std::vector<IpAddress> addresses;
  bool management = false;  // its interface has the host name's address or the default route

  std::string pci_address;
  std::int32_t numa_node = -1;
  double pcie_speed_gts = 0;
  std::uint32_t pcie_width = 0;
  double pcie_max_speed_gts = 0;
  std::uint32_t pcie_max_width = 0;
  // The most that the other end of that link can do; 0 where a virtual machine hides it.
  double pcie_slot_speed_gts = 0;
  std::uint32_t pcie_slot_width = 0;
  std::vector<PcieLink> pcie_uplinks;  // of the switches above the adapter, nearest first
  std::string physical_function;       // of a virtual function, its PCI address
  std::string cable_function;          // on a split card, the first of the functions that use this cable
  std::vector<BondMember> bond_members;
  bool internal = false;  // it leads only to switches on the host's own board

  std::uint16_t fabric = 0;            // rails of different fabrics do not reach each other
  std::uint16_t turn = 0;              // rails of different turns do not measure bandwidth at once
  std::uint8_t skipped_addresses = 0;  // so many of its best addresses reach nobody

  std::int32_t rank = -1;
  std::int32_t cpu = -1;
  bool shares_cpu = false;
  // What the transport got from the device.
  std::uint32_t inline_bytes = 0;
  std::uint32_t read_depth = 0;
  std::uint32_t send_depth = 0;
  GpuPath gpu;

  // Whether only an earlier job of the run found this adapter.
  [[nodiscard]] bool has_left() const { return state == PortState::missing && guid != 0; }

  // On TCP, rxe and siw the kernel does the adapter's work, on the same CPUs.
  [[nodiscard]] bool runs_in_kernel() const {
    return link_layer == LinkLayer::tcp || (software && link_layer != LinkLayer::infiniband);
  }

  // These adapters' verbs send through the kernel, so the link's rate is no standard for them.
  [[nodiscard]] bool sends_through_kernel() const { return driver == "hfi1" || driver == "ib_qib"; }

  // Its PCI address without the function.
  [[nodiscard]] std::string card() const {
    const std::string& address = physical_function.empty() ? pci_address : physical_function;
    return address.substr(0, address.rfind('.'));
  }

  // Of two ports of one host: they are one device, or two functions of one PCI card.
  [[nodiscard]] bool shares_adapter_with(const Endpoint& other) const {
    return device == other.device || (!pci_address.empty() && card() == other.card());
  }

  // "cn0007/mlx5_1:1", or the host alone where there is no device.
  [[nodiscard]] std::string name() const {
    return device.empty() ? host : host + '/' + device + ':' + std::to_string(port);
  }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("host", self.host);
    visit("device", self.device);
    visit("port", self.port);
    visit("guid", self.guid);
    visit("node_guid", self.node_guid);
    visit("rail", self.rail);
    visit("excluded_because", self.excluded_because);
    visit("link_layer", self.link_layer);
    visit("state", self.state);
    visit("physical_state", self.physical_state);
    visit("software", self.software);
    visit("driver", self.driver);
    visit("firmware", self.firmware);
    visit("board_id", self.board_id);
    visit("rate_gbps", self.rate_gbps);
    visit("lanes", self.lanes);
    visit("speed_name", self.speed_name);
    visit("mtu_bytes", self.mtu_bytes);
    visit("lid", self.lid);
    visit("sm_lid", self.sm_lid);
    visit("grh_required", self.grh_required);
    visit("pfc_priorities", self.pfc_priorities);
    visit("priority", self.priority);
    visit("pkeys", self.pkeys);
    visit("gids", self.gids);
    visit("gid", self.gid);
    visit("interface", self.interface);
    visit("addresses", self.addresses);
    visit("management", self.management);
    visit("pci_address", self.pci_address);
    visit("numa_node", self.numa_node);
    visit("pcie_speed_gts", self.pcie_speed_gts);
    visit("pcie_width", self.pcie_width);
    visit("pcie_max_speed_gts", self.pcie_max_speed_gts);
    visit("pcie_max_width", self.pcie_max_width);
    visit("pcie_slot_speed_gts", self.pcie_slot_speed_gts);
    visit("pcie_slot_width", self.pcie_slot_width);
    visit("pcie_uplinks", self.pcie_uplinks);
    visit("physical_function", self.physical_function);
    visit("cable_function", self.cable_function);
    visit("bond_members", self.bond_members);
    visit("internal", self.internal);
    visit("fabric", self.fabric);
    visit("turn", self.turn);
    visit("skipped_addresses", self.skipped_addresses);
    visit("rank", self.rank);
    visit("cpu", self.cpu);
    visit("shares_cpu", self.shares_cpu);
    visit("inline_bytes", self.inline_bytes);
    visit("read_depth", self.read_depth);
    visit("send_depth", self.send_depth);
    GpuPath::fields(self.gpu, visit);
  }
};

}  // namespace fabscope
