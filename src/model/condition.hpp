#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "fabscope/fabric/fabric.hpp"
#include "fabscope/model/fault.hpp"

namespace fabscope::model {

struct PortCondition {
  double latency_us = 0;  // its offset, and a fault's
  double error_rate = 0;  // receive errors in a bandwidth test
  bool corrupts = false;
  bool down = false;
  double gpu_latency_us = 0;  // a fault's
  bool gpu_refuses = false;
  std::uint32_t flap_period = 0;  // in rounds; 0: steady
  std::uint32_t flap_start = 0;
  std::uint32_t flap_rounds = 0;

  [[nodiscard]] bool is_down(std::uint32_t round) const {
    return down ||
           (flap_period != 0 && round >= flap_start && (round - flap_start) % flap_period < flap_rounds);
  }
};

struct PairCondition {
  double rate_share = 1;  // 0: dead
  bool one_label_only = false;
};

// How well every part works at one moment.
struct Condition {
  // On the wire, by link; 0 is dead. After the links come two, out and in, for each link that a host's ports
  // share and each host that is starved, and for each port's own way to a memory.
  std::vector<double> capacity_gbps;
  std::vector<double> delivered;              // the share of packets, by link; empty while no link drops any
  std::map<CableId, std::uint32_t> lanes;     // of cables between switches that trained narrow
  std::map<LinkId, double> damaged_per_byte;  // packets, too few to slow a flow
  std::vector<PortCondition> ports;
  std::map<std::pair<EndpointId, EndpointId>, PairCondition> pairs;
};

using Harm = std::function<void(Condition&)>;

// What a fault does while it is there.
struct PassingHarm {
  FaultScope scope;
  std::vector<Harm> harms;
};

// The condition as faults come and go. Its arguments must outlive it.
class Timeline {
 public:
  Timeline(const Condition& lasting, const std::vector<PassingHarm>& passing)
      : lasting_(lasting), passing_(passing), now_(lasting), holding_(passing.size()) {}

  [[nodiscard]] const Condition& now() const { return now_; }
  [[nodiscard]] bool varies() const { return !passing_.empty(); }
  // Returns whether the condition changed.
  bool move_to(double seconds, std::optional<Test> running);
  // When a fault next ends; infinity if none does.
  [[nodiscard]] double next_recovery_seconds(double after_seconds) const;

 private:
  const Condition& lasting_;
  const std::vector<PassingHarm>& passing_;
  Condition now_;
  std::vector<bool> holding_;  // by passing_
};

}  // namespace fabscope::model
