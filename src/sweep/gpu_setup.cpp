#include "gpu_setup.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/folding.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/gpu/allocator.hpp"
#include "fabscope/inventory/gpus.hpp"

namespace fabscope::sweep {
namespace {

// Throws gpu::Failure.
void choose_among_visible(const std::vector<Endpoint*>& ports, Memory wanted, const std::string& map) {
  std::vector<GpuPath> gpus;
  for (const gpu::Device& device : gpu::visible_devices(wanted)) {
    gpus.push_back({.vendor = device.vendor,
                    .ordinal = device.ordinal,
                    .pci_address = device.pci_address,
                    .name = device.name,
                    .registration = device.integrated ? Registration::host : Registration::none});
  }
  choose_gpus(ports, gpus, map, "/sys");
}

void require_mapped_ports(const std::vector<Endpoint>& endpoints, const std::string& map) {
  for (const std::string& name : ports_in_gpu_map(map)) {
    if (std::ranges::none_of(endpoints, [&](const Endpoint& port) {
          return port.rail != no_rail &&
                 (name == port.device || name == fmt::format("{}:{}", port.device, port.port));
        }))
      throw InputError(fmt::format("--gpu-map: no host measures a port {}", printable(name)));
  }
}

}  // namespace

void note_present_gpus(std::vector<Endpoint>& ports, const std::string& sysfs_root, bool live) {
  choose_pci_gpus(ports, sysfs_root);
  if (!live || !read_pci_gpus(sysfs_root).empty()) return;
  // Some containers and virtual machines have GPUs that their PCI bus does not show.
  std::vector<Endpoint*> all;
  for (Endpoint& port : ports) all.push_back(&port);
  try {
    choose_among_visible(all, Memory::gpu, "");
  } catch (const gpu::Failure&) {
    return;  // the host has none
  }
  for (Endpoint& port : ports) port.gpu.registration = Registration::none;
}

void take_visible_gpus(std::vector<Endpoint>& endpoints, const std::string& host, const Settings& settings) {
  if (!settings.plan.measures_gpu()) return;
  // Otherwise mlx5 puts a small message in its completion, and the CPU copies it from there to the buffer.
  setenv("MLX5_SCATTER_TO_CQE", "0", 1);
  std::vector<Endpoint*> ports;
  for (Endpoint& port : endpoints) {
    if (port.host == host && port.rank >= 0) ports.push_back(&port);
  }
  try {
    choose_among_visible(ports, settings.plan.memories.back(), settings.measure.gpu_map);
  } catch (const gpu::Failure& failure) {
    for (Endpoint* port : ports) port->gpu.trouble = failure.what();
  }
}

std::string gpu_trouble_text(const std::vector<Endpoint>& endpoints, const Settings& settings) {
  if (!settings.plan.measures_gpu()) return "";
  require_mapped_ports(endpoints, settings.measure.gpu_map);
  std::map<std::string, std::vector<std::string>> ports_by_trouble;
  std::set<std::string> able_hosts;
  for (const Endpoint& port : endpoints) {
    if (port.gpu.registration != Registration::none) able_hosts.insert(port.host);
    if (!port.gpu.trouble.empty()) ports_by_trouble[port.gpu.trouble].push_back(port.name());
  }
  std::string text;
  for (const auto& [trouble, ports] : ports_by_trouble)
    text += fmt::format("\n  {}: {}", join(fold_names(ports), ", "), trouble);
  if (able_hosts.size() < 2) {
    throw InputError(fmt::format(
        "no two hosts can measure from GPU memory; 'fabscope doctor --memory gpu' says what to do{}", text));
  }
  return text.empty() ? text : "these ports cannot use GPU memory, and the others go on:" + text;
}

}  // namespace fabscope::sweep
