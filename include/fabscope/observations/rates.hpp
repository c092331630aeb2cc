#pragma once

#include <cstdint>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope::observed {

enum class Bottleneck : std::uint8_t { link, pcie, mtu };

// What the inventory says a port can carry. All 0 for imports, TCP, software devices and Omni-Path.
struct PortRate {
  float gbps = 0;           // of payload, as its link, MTU and PCIe are
  float expected_gbps = 0;  // as they should be
  float expected_link_gbps = 0;
  Bottleneck bottleneck = Bottleneck::link;  // what is not as it should be, if the two differ
  float usable_share = 1;                    // of `gbps`, by a GPU that far from the adapter
};

// Adapters of one model on one rail should link as the best of them does, unless `declared_link_gbps` (by
// endpoint, or 0) says otherwise. Where models are unknown, another speed is another model.
std::vector<PortRate> port_rates(const RunInfo& run, const std::vector<double>& declared_link_gbps,
                                 Memory memory);

}  // namespace fabscope::observed
