#pragma once

#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/host_check.hpp"

// What the doctor and the verdict both say of a GPU path.
namespace fabscope {

struct GpuObstacle {
  HostCheck check{};
  std::string seen;  // a clause
  std::string advice;
};

// What the host's set-up puts in the way, the likeliest cause of a fault first.
std::vector<GpuObstacle> obstacles_of(const GpuPath& gpu);

// "GPU 3 (0000:3b:00.0, NVIDIA H100)", as far as these are known.
std::string describe(const GpuPath& gpu);

inline constexpr std::string_view gpu_set_up_advice =
    "Give the job its GPUs and the driver's library. Registering needs the open NVIDIA driver or ROCm 5.6 on "
    "Linux 5.12 or later (dma-buf), or `modprobe nvidia-peermem`.";
inline constexpr std::string_view acs_advice =
    "Turn ACS off on the PCIe switches, in the BIOS or with `setpci -s BRIDGE ECAP_ACS+6.w=0`. A virtual "
    "machine needs ATS on the adapter instead.";

}  // namespace fabscope
