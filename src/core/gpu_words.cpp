#include "fabscope/core/gpu_words.hpp"

#include <fmt/core.h>

#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {

std::vector<GpuObstacle> obstacles_of(const GpuPath& gpu) {
  std::vector<GpuObstacle> found;
  for (const PcieLink& link : gpu.links) {
    if (trained_gbps(link) >= design_gbps(link)) continue;
    found.push_back(
        {HostCheck::gpu_link,
         fmt::format("the PCIe link of {} on the way to the GPU runs at {} where both ends can do {}",
                     link.address, pcie_words(link.speed_gts, link.width),
                     pcie_words(link.best_speed_gts, link.best_width)),
         "Reseat the GPU and its riser, and check the slot in the BIOS and `lspci -vv`."});
  }
  if (gpu.acs == Acs::on) {
    found.push_back({HostCheck::gpu_acs,
                     fmt::format("ACS on bridge {} sends traffic between adapter and GPU through the CPU",
                                 gpu.acs_bridge),
                     std::string(acs_advice)});
  }
  if (gpu.distance > GpuDistance::same_switch) {
    found.push_back(
        {HostCheck::gpu_distance,
         gpu.distance == GpuDistance::other_socket ? "the GPU is on another socket than the adapter"
                                                   : "the GPU shares no PCIe switch with the adapter",
         "Unless the host is built so, let the job use the GPU next to this adapter, or move the card."});
  }
  if (gpu.iommu == Iommu::translating) {
    found.push_back({HostCheck::gpu_iommu, "the IOMMU translates the adapter's addresses",
                     "Unless the host's vendor asks for that, boot with iommu=pt."});
  }
  return found;
}

std::string describe(const GpuPath& gpu) {
  std::vector<std::string> details{gpu.pci_address, gpu.name};
  std::erase(details, "");
  return fmt::format("GPU{}{}", gpu.ordinal < 0 ? "" : fmt::format(" {}", gpu.ordinal),
                     details.empty() ? "" : " (" + join(details, ", ") + ")");
}

}  // namespace fabscope
