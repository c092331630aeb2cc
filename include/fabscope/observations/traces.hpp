#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabscope/observations/context.hpp"
#include "fabscope/observations/pair_table.hpp"

namespace fabscope::observed {

struct FlowKey {
  Member src = 0;
  Member dst = 0;
  std::uint32_t flow_label = 0;

  auto operator<=>(const FlowKey&) const = default;
  [[nodiscard]] FlowKey reversed() const { return {dst, src, flow_label}; }
};

// The round trip to a router, without the flow and beside it.
struct HopTime {
  double quiet_us = 0;
  double loaded_us = 0;
};

// One direction of a pair with one flow label: its routers, and what the retest measured of it.
struct TracedFlow {
  std::vector<std::string> hops;  // up to the first that never answered
  std::size_t length = 0;         // the routers between its ends
  std::uint32_t first_round = 0;
  std::uint32_t traces = 0;
  bool varies = false;  // two traces had different routers
  std::vector<HopTime> times;
  std::vector<Measurement> rows;
  bool measured_before = false;  // it is the pair's own flow, and not a trial of another path
  float trial_bytes = 0;

  [[nodiscard]] bool is_whole() const { return hops.size() == length; }
};

using TracedFlows = std::map<FlowKey, TracedFlow>;

// The last job's traces between `members`, which are in rising order.
TracedFlows read_traces(const Context& context, const std::vector<EndpointId>& members);

// Notes the row with its flow, if that was traced. True for a trial, which is no reading of its pair: the
// label was chosen for crossing a suspect.
bool take_trial(const Context& context, const Measurement& row, const FlowKey& key, TracedFlows& flows);

}  // namespace fabscope::observed
