#pragma once

#include <gmock/gmock.h>

#include "fabscope/model/model.hpp"

namespace fabscope::model {

using Pairs = std::vector<std::pair<EndpointId, EndpointId>>;

inline constexpr double line_gbps = 400.0 * 4096 / 4126;

// Without noise: 4 leaves of 4 hosts.
inline ModelSettings small_tree(const std::vector<std::string>& faults = {}) {
  ModelSettings settings{.shape = {.hosts = 16, .hosts_per_leaf = 4},
                         .physics = {.host_cable_metres = 0,
                                     .switch_cable_metres = 0,
                                     .offset_us = 0,
                                     .latency_noise_us = 0,
                                     .bandwidth_noise = 0,
                                     .outlier_share = 0}};
  for (const std::string& fault : faults) settings.faults.push_back(parse_fault(fault));
  return settings;
}

inline RoundResult run_at_once(FabricModel& model, const Pairs& pairs, Test test = Test::write_bw,
                               std::uint32_t size_bytes = 65536, std::uint32_t flow_label = 7,
                               std::uint16_t queue_pairs = 1) {
  Round round{.queue_pairs = queue_pairs, .steps = {{.test = test, .size_bytes = size_bytes}}};
  for (const auto& [src, dst] : pairs) {
    round.steps[0].flows.push_back({static_cast<std::uint32_t>(round.connections.size())});
    round.connections.push_back({src, dst, flow_label});
  }
  model.submit(round);
  return model.collect();
}

inline std::vector<double> values_of(const RoundResult& result) {
  std::vector<double> values;
  for (const Measurement& row : result.measurements) values.push_back(row.value());
  return values;
}

inline std::vector<double> gbps_of(const ModelSettings& settings, const Pairs& pairs) {
  FabricModel model(settings, {});
  return values_of(run_at_once(model, pairs));
}

inline auto at_share(double share) { return testing::DoubleNear(share * line_gbps, 0.5); }

}  // namespace fabscope::model
