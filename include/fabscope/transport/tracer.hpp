#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

// Finds the routers on a RoCE v2 flow's path, without privilege: UDP packets with the flow's addresses and
// ports hash as it does, and each router answers the one whose TTL ends there.
namespace fabscope {

struct FlowAddress {
  AddressBytes source{};
  AddressBytes destination{};
  std::string interface;
  std::uint32_t flow_label = 0;
  std::uint8_t traffic_class = 0;
};

struct RouterReply {
  AddressBytes router{};
  double quiet_us = 0;   // the round trip
  double loaded_us = 0;  // 0: not timed
};

struct FlowTrace {
  std::vector<RouterReply> hops;  // up to the first that did not answer
  std::size_t length = 0;         // the routers between the two ends
};

// Called between probes; false stops them.
using KeepGoing = std::function<bool()>;

// None where the two would not talk RoCE v2.
std::optional<FlowAddress> flow_address(const Endpoint& source, const Endpoint& destination,
                                        const AddressSettings& settings, std::uint32_t flow_label);

// Takes ten seconds at most. None for a flow that the time did not reach.
std::vector<std::optional<FlowTrace>> trace_flows(const std::vector<FlowAddress>& flows,
                                                  const KeepGoing& keep_going);

// Sets each hop's median round trip until told to stop, which shows where the flow queues.
void time_hops(const FlowAddress& flow, FlowTrace& trace, const KeepGoing& keep_going);

// With only `kind`, `flow_label`, `hops` and `detail` set.
Event event_of(const FlowTrace& trace, std::uint32_t flow_label);

}  // namespace fabscope
