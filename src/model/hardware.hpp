#pragma once

#include <memory>

#include "condition.hpp"
#include "wiring.hpp"

namespace fabscope::model {

// The fabric as it really is, faults included.
struct Hardware {
  Wiring wiring;
  std::shared_ptr<const Fabric> described;
  std::vector<double> delay_us;              // by link: the cable and the switch at its end
  std::vector<std::uint32_t> host_resource;  // by host; no_link unless starved
  // For host and for GPU memory, by endpoint: PCIe links and cables. The last for a GPU is the port's own way
  // there.
  std::array<std::vector<std::vector<std::uint32_t>>, 2> inner_resources;
  // By endpoint: the share of its link's capacity that one member of its bond has; 1 without a bond.
  std::vector<double> member_share;
  Condition lasting;
  std::vector<PassingHarm> passing;
  std::vector<PlantedFault> faults;
};

// Throws InputError for an impossible shape or fault.
Hardware build_hardware(const ModelSettings& settings, const PlanSettings& plan);

}  // namespace fabscope::model
