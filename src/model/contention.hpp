#pragma once

#include "fabscope/model/fair_share.hpp"
#include "roughness.hpp"

namespace fabscope::model {

// How the flows of one step share the fabric: fairly, or given a roughness as real switches make them.
class Contention {
 public:
  // `roughness` may be null, and must outlive it.
  explicit Contention(Roughness* roughness) : roughness_(roughness) {}

  void clear();
  void add_stream(EndpointId src, double limit_gbps, std::vector<Usage>& usages);
  // Each stream's rate, in the order they were added.
  const std::vector<double>& solve(const std::vector<double>& capacity_gbps);
  [[nodiscard]] double utilization(std::uint32_t resource) const { return sharing_.utilization(resource); }
  // What a stream puts on each resource, for each of its own bytes.
  [[nodiscard]] std::vector<Usage> usages_of(std::uint32_t stream) const;

 private:
  // The slowest stream whose packets queue on a link because of a bottleneck beyond it.
  struct Backlog {
    double gbps = INFINITY;
    double share = 0;  // of that stream's packets
    std::uint32_t bottleneck = 0;
  };

  void find_backlogs();
  void slow_victims();

  Roughness* roughness_;
  FairShare sharing_;
  std::vector<double> weights_;
  std::vector<double> rates_gbps_;
  std::vector<Backlog> backlogs_;  // by resource
  std::vector<std::uint32_t> backed_up_;
};

}  // namespace fabscope::model
