#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"

// What a host's ports can carry, from their links, bonds and PCIe paths. 0 is "not known".
namespace fabscope {

// The payload that a PCIe link carries each way, after line coding, packet headers and flow control.
double pcie_gbps(double speed_gts, std::uint32_t width);
inline double trained_gbps(const PcieLink& link) { return pcie_gbps(link.speed_gts, link.width); }
inline double design_gbps(const PcieLink& link) { return pcie_gbps(link.best_speed_gts, link.best_width); }
// "32 GT/s x16"
std::string pcie_words(double speed_gts, std::uint32_t width);

// The adapter's own link, then those above it. Where the slot is hidden, the adapter alone sets the best.
std::vector<PcieLink> pcie_path(const Endpoint& port);
// The first of the slowest; all 0 if there is none.
PcieLink narrowest_pcie_link(const Endpoint& port);
inline double pcie_path_gbps(const Endpoint& port) { return trained_gbps(narrowest_pcie_link(port)); }
// Had every link trained at its best.
double pcie_design_gbps(const Endpoint& port);

// What headers, checksums and gaps leave of a link's rate.
double payload_share(LinkLayer layer, std::uint32_t mtu_bytes);
// The link that one queue pair can use: of a bond, one member.
double queue_pair_link_gbps(const Endpoint& port);
// The payload of one queue pair from host memory, as link, MTU and PCIe are.
double payload_gbps(const Endpoint& port);
// Whether host memory cannot fill the link.
bool is_pcie_bound(const Endpoint& port);

// The port with the PCIe path that this memory's payload takes, for the functions here.
Endpoint as_seen_from(Memory memory, Endpoint port);

// Equal for the ports of one host that use one cable: functions of one port, and halves of a split card.
std::string cable_key(const Endpoint& port);

// A PCIe link or a cable that several ports of a host use.
struct SharedLink {
  std::string pcie_address;  // empty for a cable
  double trained_gbps = 0;   // of payload
  double design_gbps = 0;
  std::vector<const Endpoint*> ports;

  // Whether it is built too small for all of them at once.
  [[nodiscard]] bool is_oversubscribed() const;
};

// What a port asks of a link that it shares.
double demand_gbps(const Endpoint& port);
// Among one host's ports. Software devices share nothing but CPUs.
std::vector<SharedLink> shared_links(const std::vector<const Endpoint*>& ports);

}  // namespace fabscope
