#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fabscope/core/enum_names.hpp"
#include "fabscope/core/measurement.hpp"

namespace fabscope::model {

enum class FaultKind : std::uint8_t {
  // The target is an endpoint.
  port_dead,  // looks active and never answers
  port_down,
  port_slow,
  port_slow_tx,
  port_slow_rx,
  port_latency,
  port_errors,
  port_flapping,
  port_corrupt,  // only --verify sees it
  port_narrow_pcie,
  miscabled,  // sits on another leaf than the topology file says
  // A host.
  host_dead,
  host_slow,
  host_latency,
  host_starved,  // its adapters share too little PCIe bandwidth; each is fine alone
  // One end of a switch-to-switch cable, "SWITCH:PORT".
  cable_slow,
  cable_dead,
  // A switch, by name or GUID.
  switch_slow,
  switch_dead,
  missing_uplinks,  // of a leaf; routes avoid them, so only load shows it
  // A rail's number.
  rail_slow,
  rail_dead,
  // "SOURCE,DESTINATION"
  pair_slow,
  pair_dead,
  flow_label,  // RoCE: the first label that the pair uses is slow
  // No target.
  fabric_slow,
  fabric_loss,  // every link drops packets
  // An endpoint.
  port_loss,
  port_narrow_link,  // trained at 2x or 1x
  // One end of a switch-to-switch cable.
  cable_narrow,  // likewise
  cable_errors,  // only the switches count them
  // The way to the GPU of an endpoint, of each port of a host, or of "all".
  gpu_slow,
  gpu_dead,  // a protection error, as under ACS
  gpu_latency,
  gpu_narrow,  // the GPU's PCIe link
  gpu_far,     // on the other socket
};
constexpr auto enum_names(FaultKind /*unused*/) {
  return std::array{"port-dead",    "port-down",   "port-slow",     "port-slow-tx",     "port-slow-rx",
                    "port-latency", "port-errors", "port-flapping", "port-corrupt",     "port-narrow-pcie",
                    "miscabled",    "host-dead",   "host-slow",     "host-latency",     "host-starved",
                    "cable-slow",   "cable-dead",  "switch-slow",   "switch-dead",      "missing-uplinks",
                    "rail-slow",    "rail-dead",   "pair-slow",     "pair-dead",        "flow-label",
                    "fabric-slow",  "fabric-loss", "port-loss",     "port-narrow-link", "cable-narrow",
                    "cable-errors", "gpu-slow",    "gpu-dead",      "gpu-latency",      "gpu-narrow",
                    "gpu-far"};
}
constexpr bool is_of_gpu(FaultKind kind) { return kind >= FaultKind::gpu_slow; }

// When a fault is there: by default always.
struct FaultScope {
  double from_seconds = 0;  // of modelled time
  std::optional<double> for_seconds;
  std::optional<Test> test;  // only this test suffers; probes pass

  [[nodiscard]] bool is_timed() const { return from_seconds > 0 || for_seconds; }
  [[nodiscard]] bool is_limited() const { return is_timed() || test; }
  [[nodiscard]] double until_seconds() const { return from_seconds + for_seconds.value_or(INFINITY); }
  // No test is running while ports are listed, connected or probed.
  [[nodiscard]] bool holds(double seconds, std::optional<Test> running) const {
    return seconds >= from_seconds && seconds < until_seconds() && (!test || test == running);
  }
};

struct Fault {
  FaultKind kind = FaultKind::port_dead;
  std::string target;  // empty: the seed chooses a part that no other fault touches
  // The share of bandwidth, or of uplinks, that is lost; for latency, what is added, as a share of the
  // longest healthy path's. 0.5 unless given. For loss, the share of packets that a link drops: 0.01 unless
  // given.
  std::optional<double> severity;
  FaultScope scope;
};

// "KIND[@TARGET][=SEVERITY][,from=TIME][,for=TIME][,test=TEST]", such as
// "port-slow-rx@cn0007/mlx5_1:1=30%,from=10s". Throws InputError.
Fault parse_fault(std::string_view text);
// What parse_fault() reads.
std::string fault_text(const Fault& fault);

}  // namespace fabscope::model
