#include "gpus.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/host.hpp"

namespace fabscope::model {

void fit_gpus(const ModelSettings& settings, const PlanSettings& plan, std::vector<Endpoint>& endpoints) {
  if (!plan.measures_gpu() && std::ranges::none_of(settings.faults, is_of_gpu, &Fault::kind)) return;
  const Memory asked = plan.measures_gpu() ? plan.memories.back() : Memory::gpu;
  for (Endpoint& port : endpoints) {
    GpuPath& gpu = port.gpu;
    if (settings.host.empty()) {
      const std::string address = fmt::format("0000:{:02x}:00.0", 0x10 + std::max(port.rail, 0));
      gpu = {.vendor = asked == Memory::gpu ? Memory::cuda : asked,
             .ordinal = port.rail,
             .pci_address = address,
             .name = "modelled",
             .distance = GpuDistance::same_switch,
             .links = {{address, port.pcie_speed_gts, port.pcie_width, port.pcie_speed_gts, port.pcie_width}},
             .acs = Acs::off,
             .iommu = Iommu::off,
             .nearest = GpuDistance::same_switch};
    }
    if (!gpu.is_present() || (asked != Memory::gpu && asked != gpu.vendor))
      throw InputError(fmt::format("the host's tree has no {} memory to measure from", name_of(asked)));
    if (plan.measures_gpu()) gpu.registration = Registration::dma_buf;
  }
}

double gpu_path_gbps(const Endpoint& port) {
  // As users report them: 16 of 24 GB/s through the CPU, and 11 of 23 across sockets.
  const double share = port.gpu.distance == GpuDistance::other_socket  ? 11.0 / 23
                       : port.gpu.distance == GpuDistance::same_socket ? 16.0 / 24
                                                                       : 1;
  const Endpoint seen = as_seen_from(Memory::gpu, port);
  return share < 1 ? share * payload_gbps(seen) : pcie_path_gbps(seen);
}

Outcome gpu_flow_outcome(const Measurement& row, const Condition& now, const MeasureSettings& measure) {
  constexpr std::uint16_t protection_error = 4;
  if (capabilities_of(measure).polls_payload(row.test))
    return failure(Status::unsupported, Stage::setup, Reason::cpu_polls_payload);
  if (!now.ports[row.src].gpu_refuses && !now.ports[row.dst].gpu_refuses) return {};
  return {Status::completion_error, Stage::measure, CauseKind::completion,
          now.ports[row.src].gpu_refuses ? End::source : End::destination, protection_error};
}

}  // namespace fabscope::model
