#pragma once

#include <string>
#include <vector>

#include "context.hpp"

// What the inventory says a port can carry.
namespace fabscope::verdict {

// By endpoint: the payload rate that link, MTU and PCIe allow a healthy port of its type, so that a port
// which trained lower than its like is still held to their rate. All 0 where the run cannot be judged so.
std::vector<float> nominal_rates_gbps(const RunInfo& run);

struct Handicap {
  std::string evidence;
  std::string advice;
};

// Why the inventory or the topology file expects this port to be slower than its like; empty if it does not.
Handicap handicap_of(const Context& context, EndpointId id);

// Ports and cables that run at a lower rate than others, which may or may not be by design.
std::vector<std::string> mixed_rate_notes(const Context& context);

}  // namespace fabscope::verdict
