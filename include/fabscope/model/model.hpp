#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/core/run.hpp"
#include "fabscope/fabric/survey.hpp"
#include "fabscope/model/fault.hpp"
#include "fabscope/plan/round.hpp"

namespace fabscope::model {

// A fat tree for each rail. In a run across rails, all rails' leaves hang under the same spines.
struct TreeShape {
  std::uint32_t hosts = 64;
  std::uint32_t rails = 1;
  std::uint32_t hosts_per_leaf = 16;
  std::uint32_t levels = 2;          // of switches: 1, 2 or 3
  std::uint32_t leaves_per_pod = 4;  // with 3 levels
  std::uint32_t spines = 0;          // above each leaf; 0: one for each uplink
  double oversubscription = 1;       // a leaf's host ports for each of its uplinks
  std::uint32_t rails_per_leaf = 1;  // a leaf takes this many ports of each of its hosts
  bool shared_spines = false;        // also in a run within rails
  std::uint32_t older_hosts = 0;     // the last ones have adapters of the generation before, by design
  std::uint32_t spine_hosts = 0;     // the last ones are cabled to spines
};

enum class Routing : std::uint8_t {
  fixed,     // by destination, as a subnet manager's tables do
  adaptive,  // each flow spreads over all shortest paths
  ecmp,      // RoCE: each queue pair hashes its flow label to one shortest path
};
constexpr auto enum_names(Routing /*unused*/) { return std::array{"static", "adaptive", "ecmp"}; }

struct Physics {
  double link_gbps = 400;
  double adapter_latency_us = 0.9;  // both ends together
  double switch_latency_us = 0.1;   // for each switch on the path
  double gpu_latency_us = 0.3;      // what each end adds from GPU memory
  double host_cable_metres = 2;     // a cable is between half and one and a half times as long
  double switch_cable_metres = 10;  // by the lower switch's place in the room, likewise
  double offset_us = 0.02;          // each endpoint adds up to this much either way
  double latency_noise_us = 0.01;   // standard deviation of a pair's median
  double bandwidth_noise = 0.005;   // likewise, as a share
  double outlier_share = 0.0005;    // readings that a passing disturbance spoils
  double queue_pair_gbps = 0;       // the most that one queue pair carries; 0: a whole link
};

struct ModelSettings {
  TreeShape shape;
  // Replaces the shape: a site's cabling, with its routes or, if it has none, shortest paths.
  std::shared_ptr<const Fabric> site;
  // Replaces the shape's adapters: the ports of one host, with their rails. Every host is like it, and each
  // model of adapter is on a fabric of its own.
  std::vector<Endpoint> host;
  Routing routing = Routing::fixed;
  Physics physics;
  // Adds what a sound fabric does beyond noise: unequal shares, back pressure, stalls, drift, stray loss.
  bool rough = false;
  std::vector<Fault> faults;
  std::uint64_t seed = 1;
};

// A fault as it was planted, and what a perfect analysis says of it.
struct PlantedFault {
  Fault fault;       // with target and severity filled in
  Finding expected;  // kind, symptom, direction and subjects
};

// A flow-level model of a fabric. Its time is modelled: nothing waits.
class FabricModel : public RoundRunner {
 public:
  // `run` gives the settings that the measurements follow. Throws InputError for an impossible shape or
  // fault.
  FabricModel(const ModelSettings& settings, const Settings& run);
  ~FabricModel() override;
  FabricModel(const FabricModel&) = delete;
  FabricModel& operator=(const FabricModel&) = delete;

  // Origin, settings and the inventory. A shape's hosts are cn0001 and up, each with mlx5_0 and up.
  [[nodiscard]] const RunInfo& info() const;
  [[nodiscard]] const std::vector<PlantedFault>& faults() const;
  // The fabric as its management would describe it. It has routes where routing is static.
  [[nodiscard]] std::shared_ptr<const Fabric> fabric() const;
  // What the switches would answer now. Throws InputError for RoCE.
  [[nodiscard]] std::shared_ptr<const Survey> survey(bool baseline) const;
  // The faults, and which endpoints share a switch.
  [[nodiscard]] std::string truth_json() const;
  // The endpoints of each leaf switch, as they are really cabled.
  [[nodiscard]] std::vector<std::vector<EndpointId>> leaves() const;

  void submit(const Round& round) override;
  RoundResult collect() override;
  std::vector<CounterSnapshot> read_counters() override;
  [[nodiscard]] double elapsed_seconds() const override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabscope::model
