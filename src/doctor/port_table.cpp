#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/doctor/assess.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/path.hpp"
#include "problem_list.hpp"

namespace fabscope {
namespace {

std::string port_summary(const Endpoint& port) {
  std::vector<std::string> parts{port.rail == no_rail ? "no rail" : fmt::format("rail {}", port.rail),
                                 std::string(name_of(port.link_layer)), std::string(name_of(port.state))};
  if (port.software) parts.emplace_back("software device");
  if (port.rate_gbps > 0) parts.push_back(format_gbps(port.rate_gbps));
  if (port.lanes > 0) parts.push_back(fmt::format("{}X {}", port.lanes, port.speed_name));
  if (port.mtu_bytes > 0) parts.push_back(fmt::format("MTU {}", port.mtu_bytes));
  if (port.lid > 0) parts.push_back(fmt::format("LID {}", port.lid));
  if (!port.firmware.empty() && !port.software) parts.push_back("firmware " + port.firmware);
  if (!port.pci_address.empty()) parts.push_back("PCI " + port.pci_address);
  std::vector<std::string> links;
  for (const PcieLink& link : pcie_path(port)) links.push_back(pcie_words(link.speed_gts, link.width));
  if (!links.empty()) parts.push_back(join(links, " under "));
  if (!port.bond_members.empty()) parts.push_back("a bond of " + counted(port.bond_members.size(), "member"));
  if (port.numa_node >= 0) parts.push_back(fmt::format("NUMA {}", port.numa_node));
  return join(parts, ", ");
}

std::string place_words(const std::string& interface, std::int32_t vlan) {
  return vlan < 0 ? interface : fmt::format("{}, VLAN {}", interface, vlan);
}

void add_gid_lines(const Endpoint& port, const VerbsPath& path, bool in_use,
                   std::vector<std::string>& lines) {
  for (const GidEntry& gid : port.gids) {
    if (port.link_layer == LinkLayer::iwarp) break;  // its GID is only a MAC address
    const bool chosen = in_use && path.outcome.ok() && path.global && gid.index == path.source_gid.index;
    constexpr std::array types{"IB", "RoCE v1", "RoCE v2"};
    lines.push_back(fmt::format("  {} GID {:<3} {:<7}  {:<26} {}", chosen ? '*' : ' ', gid.index,
                                types.at(static_cast<std::size_t>(gid.type)), format_address(gid.value),
                                place_words(gid.interface, gid.vlan)));
  }
  std::string keys;
  for (std::size_t index = 0; index < port.pkeys.size(); ++index) {
    if ((port.pkeys[index] & 0x7fff) != 0) keys += fmt::format(" {}={:#06x}", index, port.pkeys[index]);
  }
  if (!keys.empty()) lines.push_back("    P_Keys" + keys);
}

void add_port_lines(const Endpoint& port, const Rails& rails, const CheckSettings& settings,
                    std::vector<std::string>& lines) {
  lines.push_back(fmt::format("  {}: {}", short_name(port), port_summary(port)));
  if (port.rail == no_rail || port.state != PortState::active) return;
  const Endpoint& peer = example_peer(port, rails);
  const bool by_gid = capabilities_of(settings.transport).chooses_path && port.link_layer != LinkLayer::iwarp;
  const VerbsPath verbs = choose_verbs_path(port, peer, settings.address);
  const IpPath ip = choose_ip_path(port, peer, settings.address);
  const std::size_t lines_before = lines.size();
  add_gid_lines(port, verbs, by_gid, lines);
  for (const IpAddress& address : port.addresses) {
    if (is_link_local(address.value) && !is_ipv4(address.value)) continue;
    const bool chosen = !by_gid && ip.outcome.ok() && address.value == ip.source.value;
    const int bits = address.prefix_bits - (is_ipv4(address.value) ? 96 : 0);
    lines.push_back(fmt::format("  {} IP {:<13} {:<26} {}", chosen ? '*' : ' ', "",
                                fmt::format("{}/{}", format_address(address.value), bits),
                                place_words(address.interface, address.vlan)));
  }
  if (lines.size() == lines_before) return;
  const std::string& why = by_gid ? verbs.why : ip.why;
  if (&peer != &port) {
    lines.push_back(fmt::format("    towards {}: {}", peer.name(), why));
  } else if ((by_gid ? verbs.outcome : ip.outcome).ok()) {
    lines.push_back("    chosen: " + why);
  }
}

}  // namespace

std::string port_table(const std::string& host, const Rails& rails, const CheckSettings& settings) {
  std::vector<std::string> lines{host};
  for (const Endpoint& port : rails.endpoints) {
    if (port.host == host) add_port_lines(port, rails, settings, lines);
  }
  if (lines.size() == 1) lines.emplace_back("  no ports");
  std::string text;
  for (const std::string& line : lines)
    text += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + '\n';
  return text;
}

}  // namespace fabscope
