#include "fabscope/inventory/gpus.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <regex>
#include <utility>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "pci_tree.hpp"

namespace fabscope {
namespace {

// "mlx5_0" or "mlx5_0:1", to an ordinal or a PCI address.
std::map<std::string, std::string> parse_gpu_map(const std::string& text) {
  static const std::regex entry(
      R"(\s*([^=\s]+)\s*=\s*(?:(\d{1,3})|(?:0{0,4}([0-9a-f]{4}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7]))\s*)",
      std::regex::icase);
  std::map<std::string, std::string> map;
  for (const std::string& item : text.empty() ? std::vector<std::string>{} : split(text, ',')) {
    std::smatch parts;
    if (!std::regex_match(item, parts, entry)) {
      throw InputError(
          fmt::format("'{}' is not a port with a GPU's number or address, such as mlx5_0=1 or "
                      "mlx5_0:1=0000:3b:00.0",
                      printable(item)));
    }
    const std::string gpu =
        parts[2].matched ? std::to_string(std::stoi(parts[2]))
                         : lower_case((parts[3].matched ? parts[3].str() : "0000") + ':' + parts[4].str());
    if (!map.emplace(parts[1], gpu).second)
      throw InputError(fmt::format("{} is named twice", printable(parts[1].str())));
  }
  return map;
}

// From the root port down to the function itself; empty where sysfs does not place it.
std::vector<std::string> ancestry_of(const std::string& address, const std::string& sysfs_root) {
  std::vector<std::string> folders;
  if (address.empty()) return folders;
  const std::string link = sysfs_root + "/bus/pci/devices/" + address;
  for (std::string folder = pci_folder_of(link); is_pci_folder(folder); folder.resize(folder.rfind('/')))
    folders.insert(folders.begin(), folder);
  return folders;
}

// The links that only one of the two has above it.
std::vector<PcieLink> links_between(const Endpoint& port, std::vector<PcieLink> of_gpu) {
  std::vector<PcieLink> links;
  for (const PcieLink& link : port.pcie_uplinks) {
    if (std::erase_if(of_gpu, [&](const PcieLink& other) { return other.address == link.address; }) == 0)
      links.push_back(link);
  }
  links.insert(links.end(), of_gpu.rbegin(), of_gpu.rend());
  return links;
}

Iommu iommu_of(const std::string& folder) {
  if (!sysfs::exists(folder + "/iommu_group")) return Iommu::off;
  const std::string type = sysfs::read_text(folder + "/iommu_group/type");
  return type.empty() ? Iommu::unknown : type == "identity" ? Iommu::passthrough : Iommu::translating;
}

// A socket may have several NUMA nodes. Where sysfs does not say, each node counts as one.
std::uint64_t socket_of(std::uint64_t numa_node, const std::string& sysfs_root) {
  const std::string cpus =
      sysfs::read_text(fmt::format("{}/devices/system/node/node{}/cpulist", sysfs_root, numa_node));
  const std::string first = cpus.substr(0, cpus.find_first_of(",-"));
  return sysfs::read_unsigned(
             fmt::format("{}/devices/system/cpu/cpu{}/topology/physical_package_id", sysfs_root, first))
      .value_or(numa_node);
}

struct Way {
  GpuPath path;
  std::size_t bridges = 0;
};

Way way_to(GpuPath gpu, const Endpoint& port, const std::string& sysfs_root) {
  const std::vector<std::string> adapter =
      ancestry_of(port.physical_function.empty() ? port.pci_address : port.physical_function, sysfs_root);
  const std::vector<std::string> device = ancestry_of(gpu.pci_address, sysfs_root);
  if (adapter.empty() || device.empty()) return {std::move(gpu)};
  const auto [adapter_only, device_only] = std::ranges::mismatch(adapter, device);
  const auto node = sysfs::read_unsigned(device.back() + "/numa_node");
  const bool other_node =
      node && port.numa_node >= 0 && socket_of(*node, sysfs_root) != socket_of(port.numa_node, sysfs_root);
  gpu.distance = adapter_only != adapter.begin() ? GpuDistance::same_switch
                 : other_node                    ? GpuDistance::other_socket
                                                 : GpuDistance::same_socket;
  gpu.links = links_between(port, read_gpu_links(device.back()));
  gpu.iommu = iommu_of(adapter.back());
  std::vector<std::string> bridges(adapter_only, adapter.end() - (adapter_only == adapter.end() ? 0 : 1));
  bridges.insert(bridges.end(), device_only, device.end() - (device_only == device.end() ? 0 : 1));
  // Between root ports, traffic passes the CPU in any case.
  gpu.acs = Acs::off;
  for (const std::string& bridge :
       gpu.distance == GpuDistance::same_switch ? bridges : std::vector<std::string>{}) {
    const Acs acs = read_acs(bridge);
    if (acs == Acs::on) gpu.acs_bridge = bridge.substr(bridge.rfind('/') + 1);
    if (acs != Acs::off && gpu.acs != Acs::on) gpu.acs = acs;
  }
  return {std::move(gpu), bridges.size()};
}

}  // namespace

std::vector<std::string> ports_in_gpu_map(const std::string& map) {
  std::vector<std::string> ports;
  for (const auto& entry : parse_gpu_map(map)) ports.push_back(entry.first);
  return ports;
}

std::vector<PciGpu> read_pci_gpus(const std::string& sysfs_root) {
  constexpr std::uint64_t nvidia = 0x10de;
  constexpr std::uint64_t amd = 0x1002;
  constexpr std::uint64_t vga = 0x0300;
  constexpr std::uint64_t three_d = 0x0302;
  constexpr std::uint64_t other_display = 0x0380;
  constexpr std::uint64_t accelerator = 0x1200;
  std::vector<PciGpu> gpus;
  const std::string bus = sysfs_root + "/bus/pci/devices/";
  for (const std::string& address : sysfs::list(bus)) {
    const std::uint64_t vendor = sysfs::read_unsigned(bus + address + "/vendor").value_or(0);
    if (vendor != nvidia && vendor != amd) continue;
    const std::uint64_t kind = sysfs::read_unsigned(bus + address + "/class").value_or(0) >> 8;
    const std::string driver = sysfs::driver_of(bus + address);
    // One that can drive a screen computes only under its vendor's driver; servers' consoles have others.
    const bool computes = kind == three_d || kind == other_display || kind == accelerator ||
                          (kind == vga && (driver == "nvidia" || driver == "amdgpu"));
    if (computes) gpus.push_back({vendor == nvidia ? Memory::cuda : Memory::rocm, address, driver});
  }
  return gpus;
}

void choose_gpus(const std::vector<Endpoint*>& ports, const std::vector<GpuPath>& gpus,
                 const std::string& map, const std::string& sysfs_root) {
  const std::map<std::string, std::string> chosen = parse_gpu_map(map);
  std::vector<std::size_t> users(gpus.size());
  for (Endpoint* port : ports) {
    const GpuPath on_bus = port->gpu;
    auto named = chosen.find(fmt::format("{}:{}", port->device, port->port));
    if (named == chosen.end()) named = chosen.find(port->device);
    std::optional<std::tuple<bool, GpuDistance, std::size_t, std::size_t, std::size_t>> best;
    for (std::size_t index = 0; index < gpus.size(); ++index) {
      const GpuPath& gpu = gpus[index];
      if (named != chosen.end() && named->second != gpu.pci_address &&
          named->second != std::to_string(gpu.ordinal))
        continue;
      Way way = way_to(gpu, *port, sysfs_root);
      const GpuDistance distance = way.path.distance;
      // Past the CPU, one more bridge costs less than a GPU that another port uses.
      const std::tuple rank(distance == GpuDistance::unknown, distance,
                            distance == GpuDistance::same_switch ? way.bridges : 0, users[index], index);
      if (best && *best <= rank) continue;
      best = rank;
      port->gpu = std::move(way.path);
    }
    if (best) {
      ++users[std::get<4>(*best)];
      port->gpu.nearest = on_bus.is_present() ? on_bus.nearest : port->gpu.distance;
      port->gpu.on_host = std::max<std::uint32_t>(on_bus.on_host, gpus.size());
    } else if (named != chosen.end() && !gpus.empty()) {
      port->gpu = {
          .vendor = gpus.front().vendor,
          .trouble = fmt::format("--gpu-map names GPU {}, which is not among the {} that the rank may use",
                                 named->second, gpus.size())};
    }
  }
}

void choose_pci_gpus(std::vector<Endpoint>& ports, const std::string& sysfs_root) {
  std::vector<GpuPath> gpus;
  for (const PciGpu& gpu : read_pci_gpus(sysfs_root))
    gpus.push_back({.vendor = gpu.vendor, .pci_address = gpu.pci_address});
  std::vector<Endpoint*> wanting;
  for (Endpoint& port : ports) {
    if (port.excluded_because.empty()) wanting.push_back(&port);
  }
  choose_gpus(wanting, gpus, "", sysfs_root);
}

}  // namespace fabscope
