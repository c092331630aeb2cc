#include <endian.h>
#include <infiniband/verbs.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "fabscope/core/text.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "port_details.hpp"

namespace fabscope {
namespace {

struct VerbsCloser {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
};

LinkLayer verbs_link_layer(const ibv_device& device, const ibv_port_attr& attributes) {
  if (device.transport_type == IBV_TRANSPORT_IWARP) return LinkLayer::iwarp;
  if (device.transport_type != IBV_TRANSPORT_IB) return LinkLayer::unknown;
  return attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? LinkLayer::roce : LinkLayer::infiniband;
}

std::uint32_t lanes_from_code(unsigned code) {
  constexpr std::array<std::uint32_t, 5> lanes{1, 4, 8, 12, 2};
  for (std::size_t bit = 0; bit < lanes.size(); ++bit) {
    if (code == 1U << bit) return lanes[bit];
  }
  return 0;
}

// A template, since only rdma-core 49 and newer have the field that can hold XDR.
template <class Attributes>
unsigned speed_code_of(const Attributes& attributes) {
  if constexpr (requires { attributes.active_speed_ex; }) {
    if (attributes.active_speed_ex != 0) return attributes.active_speed_ex;
  }
  return attributes.active_speed;
}

void query_gids(ibv_context* context, int table_size, Endpoint& port) {
  for (int index = 0; index < table_size; ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, port.port, index, &entry, 0) != 0) continue;  // a hole
    GidEntry gid{.index = static_cast<std::uint32_t>(index)};
    std::memcpy(gid.value.data(), entry.gid.raw, gid.value.size());
    if (is_empty_gid(gid.value)) continue;
    if (port.link_layer == LinkLayer::roce) {
      gid.type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? GidType::roce_v2 : GidType::roce_v1;
    }
    std::array<char, IF_NAMESIZE> name{};
    if (entry.ndev_ifindex != 0 && if_indextoname(entry.ndev_ifindex, name.data()) != nullptr) {
      gid.interface = name.data();
    }
    port.gids.push_back(std::move(gid));
  }
}

void query_pkeys(ibv_context* context, int table_size, Endpoint& port) {
  for (int index = 0; index < table_size; ++index) {
    __be16 pkey = 0;
    port.pkeys.push_back(ibv_query_pkey(context, port.port, index, &pkey) == 0 ? be16toh(pkey) : 0);
  }
}

void query_port(ibv_context* context, Endpoint& port) {
  ibv_port_attr attributes{};
  const bool answered = ibv_query_port(context, port.port, &attributes) == 0;
  port.link_layer = verbs_link_layer(*context->device, attributes);
  port.state = port_state_from_code(answered ? attributes.state : IBV_PORT_DOWN);
  if (!answered) return;
  port.physical_state = physical_state_from_code(attributes.phys_state);
  if (attributes.active_mtu >= IBV_MTU_256 && attributes.active_mtu <= IBV_MTU_4096) {
    port.mtu_bytes = 128U << attributes.active_mtu;
  }
  set_link_rate(port, lanes_from_code(attributes.active_width), speed_code_of(attributes));
  port.grh_required = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
  query_gids(context, attributes.gid_tbl_len, port);
  if (port.link_layer != LinkLayer::infiniband) return;
  port.lid = attributes.lid;
  port.sm_lid = attributes.sm_lid;
  query_pkeys(context, attributes.pkey_tbl_len, port);
}

void add_device_ports(ibv_device* device, const std::string& host, const Network& network,
                      std::vector<Endpoint>& ports) {
  const std::unique_ptr<ibv_context, VerbsCloser> context(ibv_open_device(device));
  ibv_device_attr attributes{};
  if (!context || ibv_query_device(context.get(), &attributes) != 0) return;  // the doctor says why
  for (std::uint32_t number = 1; number <= attributes.phys_port_cnt; ++number) {
    Endpoint port{.host = host, .device = ibv_get_device_name(device), .port = number};
    port.node_guid = be64toh(attributes.node_guid);
    port.firmware.assign(attributes.fw_ver, strnlen(attributes.fw_ver, sizeof attributes.fw_ver));
    query_port(context.get(), port);
    // The kernel knows speeds that an older libibverbs cannot name.
    set_link_rate(port, sysfs::read_text(network.sysfs_root + "/class/infiniband/" + port.device + "/ports/" +
                                         std::to_string(number) + "/rate"));
    complete_port(port, network);
    ports.push_back(std::move(port));
  }
}

}  // namespace

std::vector<Endpoint> discover_rdma_ports(const std::string& host, const std::string& sysfs_root) {
  int count = 0;
  const std::unique_ptr<ibv_device*, VerbsCloser> devices(ibv_get_device_list(&count));
  if (!devices || count <= 0) return {};
  const Network network = read_live_network(sysfs_root);
  std::vector<Endpoint> ports;
  for (int index = 0; index < count; ++index) add_device_ports(devices.get()[index], host, network, ports);
  std::stable_sort(ports.begin(), ports.end(), [](const Endpoint& left, const Endpoint& right) {
    return natural_less(left.device, right.device);
  });
  relate_ports(ports, sysfs_root);
  return ports;
}

}  // namespace fabscope
