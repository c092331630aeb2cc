#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace fabscope::model {

// A stream puts this share of its rate on a resource, such as one direction of a cable.
struct Usage {
  std::uint32_t resource = 0;
  float share = 1;
  std::uint32_t hop = 0;  // its place along the path, from the sender
};

// Max-min fairness: all streams speed up together, and each stops at its limit or when a resource is full.
class FairShare {
 public:
  void clear();
  void add_stream(double limit, std::span<const Usage> usages);
  // Each stream's rate, in the order they were added. The cost follows the usages, not the capacities.
  const std::vector<double>& solve(const std::vector<double>& capacities);
  // After solve(): the share of a resource's capacity that is in use.
  [[nodiscard]] double utilization(std::uint32_t resource) const;
  // After solve(): the resource that stopped a stream; none if its own limit did.
  [[nodiscard]] std::optional<std::uint32_t> bottleneck(std::uint32_t stream) const {
    return bottlenecks_[stream];
  }
  [[nodiscard]] std::span<const Usage> usages_of(std::uint32_t stream) const;

 private:
  struct Resource {
    double capacity = 0;
    double spare = 0;
    double rising_share = 0;  // of the streams that have not stopped
    std::uint32_t users = 0;
    std::uint32_t users_end = 0;  // into users_
  };

  void index_users(const std::vector<double>& capacities);
  void stop(std::uint32_t stream, double rate);

  std::vector<double> limits_;
  std::vector<std::uint32_t> usages_end_;
  std::vector<Usage> usages_;
  std::vector<double> rates_;
  std::vector<std::optional<std::uint32_t>> bottlenecks_;
  std::vector<Resource> resources_;
  std::vector<std::uint32_t> used_;
  std::vector<std::uint32_t> users_;
};

}  // namespace fabscope::model
