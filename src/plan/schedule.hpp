#pragma once

#include <cstdint>
#include <vector>

#include "batch.hpp"
#include "endpoint_grid.hpp"

namespace fabscope::plan {

// One pass of a pattern over a healthy fabric, as a sequence of batches that are made when asked for.
class Schedule {
 public:
  // `run` and `grid` must outlive it. Throws InputError for a listed pair that cannot be measured, and for a
  // cover without routes.
  Schedule(const RunInfo& run, const EndpointGrid& grid, const PlanOptions& options = {});

  // A soak draws the random patterns anew for each pass.
  void begin_pass(std::uint64_t pass);
  [[nodiscard]] std::uint64_t seed() const { return seed_; }

  [[nodiscard]] std::uint64_t size() const { return generated_ + stored_.size(); }
  // Can be empty, where hosts have different rails.
  [[nodiscard]] Batch batch(std::uint64_t index) const;

 private:
  using HostOrder = std::vector<std::uint32_t>;

  [[nodiscard]] std::uint64_t generated_count() const;
  [[nodiscard]] std::uint32_t circle_rounds() const;
  [[nodiscard]] std::uint32_t shifts() const;
  [[nodiscard]] std::uint32_t sampled_shift(std::uint64_t index) const;
  [[nodiscard]] HostOrder shuffled_hosts(std::uint64_t draw) const;
  [[nodiscard]] std::vector<EndpointId> rail_in_order(std::uint32_t rail, const HostOrder& order) const;
  [[nodiscard]] EndpointId shifted(EndpointId endpoint, std::uint32_t shift) const;
  void join_hosts(std::uint32_t one, std::uint32_t other, std::uint32_t shift, Batch& batch) const;

  [[nodiscard]] Batch circle(std::uint32_t turn, std::uint32_t shift) const;
  [[nodiscard]] Batch sample(std::uint64_t index) const;
  [[nodiscard]] Batch ring(std::uint64_t index) const;
  [[nodiscard]] Batch bisection(std::uint64_t index) const;
  [[nodiscard]] Batch incast(std::uint64_t index) const;
  [[nodiscard]] Batch pairs_for_unsampled() const;

  const PlanSettings& settings_;
  const EndpointGrid& grid_;
  std::uint64_t seed_ = 0;
  std::uint64_t generated_ = 0;
  HostOrder order_;
  std::vector<std::uint32_t> turns_;  // the sample's order of the circle's rounds
  std::vector<Batch> stored_;         // the listed pairs, the cover, or the pairs that complete a sample
};

inline constexpr std::uint32_t max_incast_senders = 16;

// Cuts `members` into nearly equal groups, and sends from each group to its member number `turn`.
void add_incasts(const std::vector<EndpointId>& members, std::uint64_t turn, Batch& batch);

// The run's --pairs, each once. A host's name stands for all its rails.
Batch resolve_listed_pairs(const RunInfo& run);

}  // namespace fabscope::plan
