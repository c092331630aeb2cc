#pragma once

#include <vector>

#include "fabscope/doctor/assess.hpp"

namespace fabscope {

struct ConfiguredClass {
  std::int32_t value = -1;
  ClassSource source = ClassSource::none;
};

// A RoCE port with what its host said of it.
struct RocePort {
  const Endpoint* endpoint = nullptr;
  const RocePortFacts* facts = nullptr;
  ConfiguredClass configured;

  // The class that its packets carry.
  [[nodiscard]] std::int32_t class_in_effect(const AddressSettings& settings) const {
    return facts->forced_class >= 0 ? facts->forced_class : settings.traffic_class;
  }
};

// Those that are active and on a rail.
std::vector<RocePort> roce_ports_of(const std::vector<HostFacts>& hosts, const Rails& rails);
std::vector<RocePort> roce_ports_of(const std::vector<const HostFacts*>& hosts, const Rails& rails);

}  // namespace fabscope
