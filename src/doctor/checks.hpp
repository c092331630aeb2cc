#pragma once

#include <vector>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/doctor/assess.hpp"
#include "problem_list.hpp"

namespace fabscope {

struct ExaminedHost {
  const HostFacts* facts = nullptr;
  std::vector<const Endpoint*> ports;  // all that it has: excluded ones too, but no missing ones

  [[nodiscard]] std::vector<const Endpoint*> active_rail_ports() const;
  // Null for a device that sysfs does not list.
  [[nodiscard]] const DeviceFacts* device_of(const Endpoint& port) const;
};

// What every check looks at.
struct Examination {
  Examination(const std::vector<HostFacts>& all_facts, const Rails& all_rails, CheckSettings check_settings);

  [[nodiscard]] bool uses_cm(const Endpoint& port) const {
    return capabilities_of(settings.transport).uses_rdma_cm || port.link_layer == LinkLayer::iwarp;
  }

  const Rails& rails;
  CheckSettings settings;
  std::vector<ExaminedHost> hosts;
  std::vector<std::vector<const Endpoint*>> by_rail;  // missing ones too
};

// Adapters, drivers, device files and locked memory.
void check_devices(const Examination& exam, ProblemList& problems);
// State, rate, PCIe, firmware, MTU and number of ports.
void check_ports(const Examination& exam, ProblemList& problems);
// Bonds, links that ports share, and counters since boot.
void check_structure(const Examination& exam, ProblemList& problems);
// GIDs, P_Keys, IP addresses, routes and rdma_cm.
void check_addresses(const Examination& exam, ProblemList& problems);
// Drivers, registration, ACS, the IOMMU and the distance to each port.
void check_gpus(const Examination& exam, ProblemList& problems);
// The number of ports, their rates and their firmware.
void check_against_spec(const Examination& exam, ProblemList& problems);
// PFC, trust and the traffic class.
void check_roce(const Examination& exam, ProblemList& problems);

}  // namespace fabscope
