#pragma once

#include <optional>

#include "contention.hpp"
#include "hardware.hpp"
#include "noise.hpp"
#include "paths.hpp"
#include "port_counters.hpp"
#include "switch_counters.hpp"

namespace fabscope::model {

// Works out what a round would measure on the hardware, which must outlive it.
class Traffic {
 public:
  Traffic(const Hardware& hardware, const ModelSettings& settings, const Settings& run);
  Traffic(const Traffic&) = delete;
  Traffic& operator=(const Traffic&) = delete;

  RoundResult run(const Round& round, double start_seconds);
  [[nodiscard]] const std::vector<PortCounters>& counters() const { return counters_; }
  Survey survey(const ModelSettings& settings, double seconds);

 private:
  [[nodiscard]] const Condition& now() const { return timeline_.now(); }
  void move_to(double seconds, std::optional<Test> running);
  void note_port_states(RoundResult& result);
  void connect(const Round& round, RoundResult& result);
  bool joins(const Connection& connection, std::uint32_t queue_pairs);
  bool reaches(EndpointId src, EndpointId dst, const Connection& connection, std::uint32_t queue_pairs);

  // Each returns the seconds that it takes.
  double run_step(const Round& round, const Step& step, double start_seconds, RoundResult& result);
  double run_flows(const Round& round, const Step& step, const std::vector<Flow>& flows,
                   double waited_seconds, RoundResult& result);
  double time_latency(Measurement& row);
  double time_transfer(Measurement& row, double wire_gbps, double packet_loss);
  double lose_exchanges(Measurement& row);
  void count_on_links(const Measurement& row, std::span<const Usage> usages);
  void lose_packets(Measurement& row, double packet_loss);

  // Returns the share of its packets that faults drop.
  double add_stream(const Measurement& row);
  [[nodiscard]] double bond_limit_gbps(const Measurement& row, EndpointId end, LinkId link) const;
  [[nodiscard]] std::uint32_t paths_per_flow(std::uint32_t queue_pairs) const;
  [[nodiscard]] double packets_per_message(std::uint32_t size_bytes) const;
  [[nodiscard]] double payload_share(std::uint32_t size_bytes) const;
  double one_way_us(EndpointId src, EndpointId dst, std::uint32_t flow_label, std::uint32_t size_bytes);
  double disturbance(const Measurement& row);

  const Hardware& hardware_;
  Physics physics_;
  Routing routing_;
  MeasureSettings measure_;
  std::uint32_t mtu_bytes_;
  Timeline timeline_;
  Paths paths_;
  Noise noise_;
  std::optional<Roughness> roughness_;
  Contention contention_;
  std::vector<Usage> usages_;
  std::vector<PortCounters> counters_;
  std::vector<LinkCounters> link_counters_;                                  // from the first survey on
  std::vector<bool> was_down_;                                               // by endpoint
  std::map<std::pair<EndpointId, EndpointId>, std::uint32_t> first_labels_;  // of the pairs that have a fault
  std::uint32_t rounds_run_ = 0;
  double now_seconds_ = 0;
};

}  // namespace fabscope::model
