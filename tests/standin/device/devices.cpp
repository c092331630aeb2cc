// Listing, opening and querying devices; protection domains, memory regions and address handles.
#include <endian.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>

#include "objects.hpp"

// verbs.h hides these functions behind macros of the same name.
#undef ibv_query_port
#undef ibv_reg_mr

namespace standin {
namespace {

Device* make_device(const std::string& host, uint32_t number, uint32_t ports_per_device) {
  static std::mutex guard;
  static auto* const devices = new std::deque<Device>;  // a context may outlive the list it came from
  const std::lock_guard lock(guard);
  Device& device = devices->emplace_back();
  device.node_type = IBV_NODE_CA;
  device.transport_type = IBV_TRANSPORT_IB;
  std::snprintf(device.name, sizeof device.name, "standin%u", number);
  std::snprintf(device.dev_name, sizeof device.dev_name, "uverbs%u", number);
  std::snprintf(device.ibdev_path, sizeof device.ibdev_path, "/sys/class/infiniband/standin%u", number);
  for (uint32_t port = 0; port < ports_per_device; ++port) {
    const Quirks quirks = quirks_of(host + "/" + device.name + ":" + std::to_string(port + 1));
    device.ports.push_back(&attach_port(host, number * ports_per_device + port, quirks));
  }
  return &device;
}

ibv_port_attr describe(const Port& port) {
  constexpr uint8_t polling = 2;
  constexpr uint8_t link_up = 5;
  const bool managed = !port.down() && port.quirks.no_sm == 0;
  ibv_port_attr attributes{};
  attributes.state = port.down() ? IBV_PORT_DOWN : managed ? IBV_PORT_ACTIVE : IBV_PORT_INIT;
  attributes.phys_state = port.down() ? polling : link_up;
  attributes.max_mtu = IBV_MTU_4096;
  attributes.active_mtu = static_cast<ibv_mtu>(std::countr_zero(port.quirks.mtu / 128));
  attributes.gid_tbl_len = gid_table_length;
  attributes.pkey_tbl_len = pkey_table_length;
  attributes.max_msg_sz = 1U << 30;
  attributes.lid = managed ? port.lid : 0;
  attributes.sm_lid = managed ? 1 : 0;
  attributes.max_vl_num = 4;
  attributes.active_width = port.quirks.width;
  attributes.active_speed = port.quirks.speed;
  attributes.link_layer = IBV_LINK_LAYER_INFINIBAND;
  attributes.flags = port.quirks.grh != 0 ? IBV_QPF_GRH_REQUIRED : 0;
  return attributes;
}

}  // namespace

void Context::raise(const ibv_async_event& event) {
  events.push_back(event);
  eventfd_write(async_fd, 1);
}

bool is_valid_path(const Context& context, const ibv_ah_attr& path) {
  const Port* port = context.port(path.port_num);
  if (port == nullptr || path.sl > 15) return false;
  if (path.is_global == 0) return port->quirks.grh == 0;
  return path.grh.sgid_index == 0 && path.grh.flow_label <= 0xfffff;
}

}  // namespace standin

using namespace standin;

ibv_device** ibv_get_device_list(int* count) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size());
  const uint32_t ports = number_from_environment("STANDIN_PORTS", 8);
  const uint32_t ports_per_device = number_from_environment("STANDIN_PORTS_PER_DEVICE", 1);
  if (ports > max_ports_per_host || ports_per_device == 0 || ports % ports_per_device != 0) {
    give_up("STANDIN_PORTS must be at most 16 and a multiple of STANDIN_PORTS_PER_DEVICE");
  }
  auto** list = new ibv_device* [ports + 1] {};
  int listed = 0;
  bool reversed = false;
  for (uint32_t number = 0; number < ports / ports_per_device; ++number) {
    Device* device = make_device(host.data(), number, ports_per_device);
    if (device->quirks().absent == 0) list[listed++] = device;
    reversed |= device->quirks().reversed != 0;
  }
  if (reversed) std::reverse(list, list + listed);
  if (count != nullptr) *count = listed;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }
const char* ibv_get_device_name(ibv_device* device) { return device->name; }
int ibv_get_device_index(ibv_device* device) { return static_cast<Device*>(device)->ports.front()->rail; }
__be64 ibv_get_device_guid(ibv_device* device) {
  return htobe64(static_cast<Device*>(device)->ports.front()->guid);
}

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new Context{};
  context->device = device;
  context->ops.post_send = post_send;
  context->ops.post_recv = post_receive;
  context->ops.poll_cq = poll_completions;
  context->ops.req_notify_cq = [](ibv_cq* /*queue*/, int /*solicited*/) { return EOPNOTSUPP; };
  context->cmd_fd = -1;
  context->async_fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
  context->num_comp_vectors = 1;
  return context;
}

int ibv_close_device(ibv_context* context) {
  close(context->async_fd);
  delete &context_of(context);
  return 0;
}

int ibv_get_async_event(ibv_context* handle, ibv_async_event* event) {
  if (eventfd_t one = 0; eventfd_read(handle->async_fd, &one) != 0) return -1;
  Context& context = context_of(handle);
  const std::lock_guard lock(context.lock);
  *event = context.events.front();
  context.events.pop_front();
  return 0;
}

void ibv_ack_async_event(ibv_async_event* /*event*/) {}

int ibv_query_device(ibv_context* context, ibv_device_attr* attributes) {
  const Device& device = context_of(context).adapter();
  *attributes = {};
  std::snprintf(attributes->fw_ver, sizeof attributes->fw_ver, "1.0.0");
  attributes->node_guid = attributes->sys_image_guid = ibv_get_device_guid(context->device);
  attributes->vendor_id = device.quirks().vendor_id;
  attributes->vendor_part_id = device.quirks().part_id;
  attributes->max_mr_size = UINT64_MAX;
  attributes->page_size_cap = sysconf(_SC_PAGESIZE);
  attributes->max_qp = attributes->max_cq = attributes->max_mr = slot_count;
  attributes->max_pd = attributes->max_ah = slot_count;
  attributes->max_qp_wr = max_queue_depth;
  attributes->max_sge = attributes->max_sge_rd = max_segments;
  attributes->max_cqe = max_completions;
  attributes->max_qp_rd_atom = device.quirks().responder_depth;
  attributes->max_qp_init_rd_atom = device.quirks().initiator_depth;
  attributes->max_res_rd_atom = attributes->max_qp_rd_atom * attributes->max_qp;
  attributes->atomic_cap = device.quirks().no_atomics != 0 ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA;
  attributes->max_pkeys = pkey_table_length;
  attributes->phys_port_cnt = device.ports.size();
  return 0;
}

int ibv_query_port(ibv_context* context, uint8_t number, _compat_ibv_port_attr* attributes) {
  const Port* port = context_of(context).port(number);
  if (port == nullptr) return EINVAL;
  const ibv_port_attr described = describe(*port);
  // Callers built against the oldest headers have room for no more.
  std::memcpy(attributes, &described, offsetof(ibv_port_attr, port_cap_flags2));
  return 0;
}

int _ibv_query_gid_ex(ibv_context* context, uint32_t number, uint32_t index, ibv_gid_entry* entry,
                      uint32_t /*flags*/, size_t /*entry_size*/) {
  const Port* port = context_of(context).port(number);
  if (port == nullptr || index >= gid_table_length) return EINVAL;
  if (index != 0) return ENODATA;
  *entry = {.gid = port->gid(), .gid_index = 0, .port_num = number, .gid_type = IBV_GID_TYPE_IB};
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t most, uint32_t flags,
                             size_t /*entry_size*/) {
  const size_t ports = context_of(context).adapter().ports.size();
  if (most < ports) return -EINVAL;
  for (uint32_t port = 0; port < ports; ++port) ibv_query_gid_ex(context, port + 1, 0, &entries[port], flags);
  return ports;
}

int ibv_query_gid(ibv_context* context, uint8_t number, int index, ibv_gid* gid) {
  ibv_gid_entry entry{};
  if (ibv_query_gid_ex(context, number, index, &entry, 0) == EINVAL) return -1;
  *gid = entry.gid;
  return 0;
}

int ibv_query_pkey(ibv_context* context, uint8_t number, int index, __be16* pkey) {
  const Port* port = context_of(context).port(number);
  if (port == nullptr || static_cast<uint32_t>(index) >= pkey_table_length) return -1;
  *pkey = htobe16(port->pkey(index));
  return 0;
}

int ibv_get_pkey_index(ibv_context* context, uint8_t number, __be16 pkey) {
  __be16 found = 0;
  for (int index = 0; ibv_query_pkey(context, number, index, &found) == 0; ++index) {
    if (found == pkey) return index;
  }
  return -1;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new Domain{{context}, ++fabric().domains_made}; }

int ibv_dealloc_pd(ibv_pd* domain) {
  if (domain_of(domain).users != 0) return EBUSY;
  delete &domain_of(domain);
  return 0;
}

ibv_ah* ibv_create_ah(ibv_pd* domain, ibv_ah_attr* path) {
  if (!is_valid_path(context_of(domain->context), *path)) return refuse(EINVAL);
  ++domain_of(domain).users;
  return new AddressHandle{{domain->context, domain}, *path};
}

int ibv_destroy_ah(ibv_ah* handle) {
  --domain_of(handle->pd).users;
  delete static_cast<AddressHandle*>(handle);
  return 0;
}
