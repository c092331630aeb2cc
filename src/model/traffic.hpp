#pragma once

#include "hardware.hpp"
#include "noise.hpp"
#include "paths.hpp"
#include "port_counters.hpp"

namespace fabscope::model {

// Works out what a round would measure on the hardware, which must outlive it.
class Traffic {
 public:
  Traffic(Hardware& hardware, const ModelSettings& settings, const Settings& run);

  RoundResult run(const Round& round, double start_seconds);
  [[nodiscard]] const std::vector<PortCounters>& counters() const { return counters_; }

 private:
  void flap_ports(const Round& round, double seconds, RoundResult& result);
  [[nodiscard]] bool is_down(EndpointId endpoint) const;
  LinkResult connect(const Round& round, const Link& link);
  bool reaches(EndpointId src, EndpointId dst, const Link& link, std::uint32_t queue_pairs);

  // Each returns the seconds that it takes.
  double run_step(const Round& round, const Step& step, RoundResult& result);
  double time_latency(Measurement& row);
  double time_transfer(Measurement& row, double wire_gbps);

  void add_stream(const Measurement& row);
  [[nodiscard]] std::uint32_t paths_per_flow(std::uint32_t queue_pairs) const;
  [[nodiscard]] double payload_share(std::uint32_t size_bytes) const;
  double one_way_us(EndpointId src, EndpointId dst, std::uint32_t flow_label, std::uint32_t size_bytes);

  Hardware& hardware_;
  Physics physics_;
  Routing routing_;
  MeasureSettings measure_;
  std::uint32_t mtu_bytes_;
  Paths paths_;
  Noise noise_;
  FairShare sharing_;
  std::vector<Usage> usages_;
  std::vector<PortCounters> counters_;
  std::vector<EndpointId> flapping_;
  std::uint32_t rounds_run_ = 0;
};

}  // namespace fabscope::model
