#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "port_details.hpp"

namespace fabscope {
namespace {

// The number in "4: ACTIVE", or a file's name.
unsigned leading_code(const std::string& text) {
  return static_cast<unsigned>(std::max(0.0, sysfs::leading_number(text)));
}

LinkLayer sysfs_link_layer(const std::string& device, const std::string& device_folder,
                           const std::string& port_folder) {
  constexpr unsigned rnic = 4;  // higher node types are usNIC and EFA
  const unsigned node_type = leading_code(sysfs::read_text(device_folder + "/node_type"));
  if (node_type == rnic || device.starts_with("i40iw") || device.starts_with("siw")) return LinkLayer::iwarp;
  if (node_type > rnic) return LinkLayer::unknown;
  const std::string name = sysfs::read_text(port_folder + "/link_layer");
  if (name == "Ethernet") return LinkLayer::roce;
  return name == "InfiniBand" ? LinkLayer::infiniband : LinkLayer::unknown;
}

void read_gids(const std::string& folder, Endpoint& port) {
  for (const std::string& index : sysfs::list(folder + "/gids")) {
    const auto value = parse_address(sysfs::read_text(fmt::format("{}/gids/{}", folder, index)));
    if (!value || is_empty_gid(*value)) continue;
    GidEntry gid{.index = leading_code(index), .value = *value};
    if (port.link_layer == LinkLayer::roce) {
      const bool v2 = sysfs::read_text(fmt::format("{}/gid_attrs/types/{}", folder, index)) == "RoCE v2";
      gid.type = v2 ? GidType::roce_v2 : GidType::roce_v1;
    }
    gid.interface = sysfs::read_text(fmt::format("{}/gid_attrs/ndevs/{}", folder, index));
    port.gids.push_back(std::move(gid));
  }
}

void read_infiniband_tables(const std::string& folder, Endpoint& port) {
  port.lid = sysfs::read_unsigned(folder + "/lid").value_or(0);
  port.sm_lid = sysfs::read_unsigned(folder + "/sm_lid").value_or(0);
  for (const std::string& name : sysfs::list(folder + "/pkeys")) {
    const unsigned index = leading_code(name);
    if (index > UINT16_MAX) continue;
    port.pkeys.resize(std::max<std::size_t>(port.pkeys.size(), index + 1));
    port.pkeys[index] = sysfs::read_unsigned(fmt::format("{}/pkeys/{}", folder, name)).value_or(0);
  }
}

// The largest RDMA MTU that fits an Ethernet frame beside RoCE's headers.
std::uint32_t roce_mtu_bytes(std::uint64_t interface_mtu_bytes) {
  constexpr std::uint32_t header_bytes = 96;
  for (std::uint32_t mtu = 4096; mtu >= 256; mtu /= 2) {
    if (mtu + header_bytes <= interface_mtu_bytes) return mtu;
  }
  return 0;
}

void read_port(const std::string& device_folder, const Network& network, Endpoint& port) {
  const std::string folder = fmt::format("{}/ports/{}", device_folder, port.port);
  std::string guid = sysfs::read_text(device_folder + "/node_guid");
  std::erase(guid, ':');
  port.node_guid = std::strtoull(guid.c_str(), nullptr, 16);
  port.firmware = sysfs::read_text(device_folder + "/fw_ver");
  port.link_layer = sysfs_link_layer(port.device, device_folder, folder);
  port.state = port_state_from_code(leading_code(sysfs::read_text(folder + "/state")));
  port.physical_state = physical_state_from_code(leading_code(sysfs::read_text(folder + "/phys_state")));
  set_link_rate(port, sysfs::read_text(folder + "/rate"));
  read_gids(folder, port);
  if (port.link_layer == LinkLayer::infiniband) read_infiniband_tables(folder, port);
  complete_port(port, network);
  if (port.link_layer == LinkLayer::roce) {
    port.mtu_bytes =
        roce_mtu_bytes(sysfs::read_unsigned(network.folder(port.interface) + "/mtu").value_or(0));
  }
}

}  // namespace

std::map<std::string, std::string> read_uverbs_names(const std::string& sysfs_root) {
  std::map<std::string, std::string> names;
  for (const std::string& name : sysfs::list(sysfs_root + "/class/infiniband_verbs"))
    names[sysfs::read_text(fmt::format("{}/class/infiniband_verbs/{}/ibdev", sysfs_root, name))] = name;
  names.erase("");
  return names;
}

std::vector<Endpoint> read_sysfs_ports(const std::string& host, const std::string& sysfs_root) {
  const Network network = read_sysfs_network(sysfs_root);
  const std::map<std::string, std::string> uverbs = read_uverbs_names(sysfs_root);
  std::vector<Endpoint> ports;
  for (const std::string& device : sysfs::list(sysfs_root + "/class/infiniband")) {
    const std::string folder = fmt::format("{}/class/infiniband/{}", sysfs_root, device);
    if (!uverbs.empty() && !uverbs.contains(device)) continue;  // verbs would not list it
    for (const std::string& number : sysfs::list(folder + "/ports")) {
      Endpoint port{.host = host, .device = device, .port = leading_code(number)};
      if (port.port == 0) continue;  // a switch's own port
      read_port(folder, network, port);
      ports.push_back(std::move(port));
    }
  }
  relate_ports(ports, sysfs_root);
  return ports;
}

std::string find_sysfs_root(const std::string& folder, std::string_view flag) {
  for (const std::string& root : {folder, folder + "/sys"}) {
    if (folder.empty()) break;
    if (sysfs::exists(root + "/class") || sysfs::exists(root + "/bus")) return root;
  }
  throw InputError(fmt::format(
      "{}: '{}' {}", flag, printable(folder),
      sysfs::exists(folder) ? "is no sysfs tree: it holds neither class/, bus/ nor sys/ with those in it"
                            : "does not exist"));
}

}  // namespace fabscope
