#include <algorithm>
#include <array>
#include <optional>

#include "collectors.hpp"
#include "fabscope/inventory/counters.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

struct AdapterFamily {
  std::uint16_t vendor_id;
  std::uint16_t first_device_id;
  std::uint16_t last_device_id;
  const char* vendor;
  const char* rdma_module;
};

// The first match counts. Where a vendor also makes cards without RDMA, only the ranges with it are listed.
constexpr std::array<AdapterFamily, 12> adapter_families{{
    {0x15b3, 0x1002, 0x1010, "NVIDIA (Mellanox)", "mlx4_ib"},
    {0x15b3, 0x6340, 0x676e, "NVIDIA (Mellanox)", "mlx4_ib"},
    {0x15b3, 0x0000, 0xffff, "NVIDIA (Mellanox)", "mlx5_ib"},
    {0x8086, 0x24f0, 0x24f1, "Omni-Path", "hfi1"},
    {0x8086, 0x1591, 0x159b, "Intel E810", "irdma"},
    {0x8086, 0x37ce, 0x37d3, "Intel X722", "irdma"},
    {0x14e4, 0x16c0, 0x16d9, "Broadcom NetXtreme-E", "bnxt_re"},
    {0x14e4, 0x1750, 0x1760, "Broadcom NetXtreme-E", "bnxt_re"},
    {0x1425, 0x4000, 0x6fff, "Chelsio", "iw_cxgb4"},
    {0x1077, 0x7220, 0x7322, "QLogic InfiniBand", "ib_qib"},
    {0x1077, 0x8070, 0x8090, "Marvell FastLinQ", "qedr"},
    {0x1d0f, 0xefa0, 0xefaf, "AWS EFA", "efa"},
}};

Presence module_presence(const std::string& root, const std::string& name) {
  if (name.empty() || !sysfs::exists(root + "/module")) return Presence::unknown;
  return sysfs::exists(root + "/module/" + name) ? Presence::present : Presence::absent;
}

std::optional<AdapterFacts> read_adapter(const std::string& root, const std::string& address) {
  const std::string folder = root + "/bus/pci/devices/" + address;
  const std::uint64_t pci_class = sysfs::read_unsigned(folder + "/class").value_or(0) >> 8;
  const bool dedicated = pci_class == 0x0207 || pci_class == 0x0208 || pci_class == 0x0c06;
  if (!dedicated && pci_class >> 8 != 0x02) return std::nullopt;  // no network controller

  AdapterFacts adapter{.pci_address = address, .vendor = "InfiniBand"};
  const std::uint64_t vendor = sysfs::read_unsigned(folder + "/vendor").value_or(0);
  const std::uint64_t device = sysfs::read_unsigned(folder + "/device").value_or(0);
  const auto* family = std::find_if(adapter_families.begin(), adapter_families.end(), [&](const auto& known) {
    return vendor == known.vendor_id && device >= known.first_device_id && device <= known.last_device_id;
  });
  if (family != adapter_families.end()) {
    adapter.vendor = family->vendor;
    adapter.rdma_module = family->rdma_module;
  } else if (!dedicated) {
    return std::nullopt;
  }
  adapter.bound_driver = sysfs::driver_of(folder);
  adapter.module = module_presence(root, adapter.rdma_module);
  adapter.has_device = !sysfs::list(folder + "/infiniband").empty();
  // Virtual functions and adapters handed to a guest are not this host's to drive.
  adapter.dedicated = dedicated && !sysfs::exists(folder + "/physfn") &&
                      adapter.bound_driver.find("vfio") == std::string::npos;
  return adapter;
}

using UverbsNames = std::map<std::string, std::string>;

void find_uverbs(const std::string& root, const UverbsNames& names, bool captured, DeviceFacts& device) {
  if (const auto found = names.find(device.name); found != names.end()) {
    device.uverbs = Presence::present;
    device.file = "/dev/infiniband/" + found->second;
  } else {
    device.uverbs = captured && names.empty() ? module_presence(root, "ib_uverbs") : Presence::absent;
  }
}

// A further device on a working one's function, for subnet management alone, has no uverbs by design.
bool is_management_device(const std::string& root, const UverbsNames& names, const std::string& name) {
  const auto function_of = [&](const std::string& device) {
    return sysfs::link_name(root + "/class/infiniband/" + device + "/device");
  };
  return !names.contains(name) && !function_of(name).empty() &&
         std::ranges::any_of(
             names, [&](const auto& other) { return function_of(other.first) == function_of(name); });
}

PastErrors read_past_errors(const Endpoint& port, const std::string& root) {
  PastErrors errors{port.device, port.port};
  for (const Counter& counter : read_counters(port, root)) {
    const bool link_downs = counter.name == "link_downed";
    if (link_downs) errors.link_downs = counter.value;
    if (counter.state == CounterState::saturated &&
        (link_downs || counter.name.find("error") != std::string::npos))
      errors.saturated.push_back(counter.name);
  }
  return errors;
}

DeviceFacts read_device(const std::string& root, const std::string& name, const std::vector<Endpoint>& ports,
                        const UverbsNames& uverbs, bool captured) {
  const std::string folder = root + "/class/infiniband/" + name;
  DeviceFacts device{.name = name,
                     .driver = sysfs::driver_of(folder + "/device"),
                     .model = sysfs::read_text(folder + "/hca_type")};
  find_uverbs(root, uverbs, captured, device);
  device.virtual_function = !sysfs::link_name(folder + "/device/physfn").empty();
  device.has_gid_table = !captured || sysfs::exists(folder + "/ports/1/gids");
  const bool has_ports =
      std::any_of(ports.begin(), ports.end(), [&](const Endpoint& port) { return port.device == name; });
  device.opened = has_ports && !(captured && device.uverbs == Presence::absent);
  return device;
}

}  // namespace

void read_sysfs_facts(const std::string& sysfs_root, const std::vector<Endpoint>& ports, HostFacts& facts) {
  facts.pci_bus_known = !facts.captured || sysfs::exists(sysfs_root + "/bus/pci/devices");
  for (const std::string& address : sysfs::list(sysfs_root + "/bus/pci/devices")) {
    auto adapter = read_adapter(sysfs_root, address);
    if (!adapter) continue;
    for (const Endpoint& port : ports)
      adapter->has_device = adapter->has_device || port.pci_address == address;
    facts.adapters.push_back(std::move(*adapter));
  }
  for (const char* driver :
       {"mlx5_core", "mlx4_core", "hfi1", "ib_qib", "irdma", "bnxt_re", "iw_cxgb4", "qedr"}) {
    if (module_presence(sysfs_root, driver) == Presence::present) facts.loaded_drivers.emplace_back(driver);
  }
  const std::string devices = sysfs_root + "/class/infiniband/";
  const UverbsNames uverbs = read_uverbs_names(sysfs_root);
  for (const std::string& name : sysfs::list(devices)) {
    if (is_management_device(sysfs_root, uverbs, name)) continue;
    if (sysfs::list(devices + name + "/ports").empty()) continue;  // no adapter, such as Xeon Phi's scif0
    facts.devices.push_back(read_device(sysfs_root, name, ports, uverbs, facts.captured));
  }
  for (const Endpoint& port : ports) {
    if (!port.software && port.excluded_because.empty())
      facts.past_errors.push_back(read_past_errors(port, sysfs_root));
  }
  facts.gpus = read_pci_gpus(sysfs_root);
  for (const char* module : {"nvidia_peermem", "nv_peer_mem"})
    facts.peer_memory = facts.peer_memory || module_presence(sysfs_root, module) == Presence::present;
  facts.rdma_cm = sysfs::exists(sysfs_root + "/class/misc/rdma_cm") ? Presence::present
                                                                    : module_presence(sysfs_root, "rdma_ucm");
}

HostFacts collect_captured_facts(const std::string& host, const std::vector<Endpoint>& ports,
                                 const std::string& sysfs_root) {
  HostFacts facts{.host = host, .captured = true};
  read_sysfs_facts(sysfs_root, ports, facts);
  facts.roce = read_roce_facts(ports, sysfs_root);
  return facts;
}

}  // namespace fabscope
