#pragma once

#include <map>
#include <memory>
#include <utility>

#include "fabscope/core/random.hpp"
#include "wiring.hpp"

namespace fabscope::model {

struct PortCondition {
  double latency_us = 0;  // its offset, and a fault's
  double error_rate = 0;  // receive errors in a bandwidth test
  bool corrupts = false;
  std::uint32_t flap_period = 0;  // in rounds; 0: steady
  std::uint32_t flap_start = 0;
  std::uint32_t flap_rounds = 0;

  [[nodiscard]] bool flapped_down(std::uint32_t round) const {
    return flap_period != 0 && round >= flap_start && (round - flap_start) % flap_period < flap_rounds;
  }
};

struct PairCondition {
  double rate_share = 1;  // 0: dead
  bool one_label_only = false;
  std::uint32_t bad_label = 0;  // 0 until the pair first connects
};

// The fabric as it really is, faults included.
struct Hardware {
  Wiring wiring;
  std::shared_ptr<const Fabric> described;
  // On the wire, by link; 0 is dead. After the links come two for each host that is starved: out, then in.
  std::vector<double> capacity_gbps;
  std::vector<double> delay_us;              // by link: the cable and the switch at its end
  std::vector<std::uint32_t> host_resource;  // by host; no_link unless starved
  std::vector<PortCondition> ports;
  std::map<std::pair<EndpointId, EndpointId>, PairCondition> pairs;
  std::vector<PlantedFault> faults;
};

// Throws InputError for an impossible shape or fault.
Hardware build_hardware(const ModelSettings& settings, RailMode rail_mode);

}  // namespace fabscope::model
