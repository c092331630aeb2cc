#pragma once

#include <cstdint>
#include <deque>

#include "batch.hpp"
#include "schedule.hpp"

namespace fabscope::plan {

// The batches still to measure: the schedule, pass after pass in a soak, and pairs that come back late.
class Agenda {
 public:
  // `run` and `grid` must outlive it.
  Agenda(const RunInfo& run, const EndpointGrid& grid, PlanOptions options);

  // Whether take() has a batch. `now_seconds` ends a soak.
  bool has_batch(double now_seconds);
  Batch take();
  void add_late(const Pair& pair);

  [[nodiscard]] std::uint64_t pass() const { return pass_; }
  [[nodiscard]] std::uint64_t seed() const { return schedule_.seed(); }
  [[nodiscard]] std::uint64_t batches_left(double now_seconds) const;

 private:
  bool draw_from_schedule(double now_seconds);
  void draw_late_pairs();
  void enqueue(Batch batch);

  const PlanSettings& settings_;
  const EndpointGrid& grid_;
  PlanOptions options_;
  Schedule schedule_;
  std::uint64_t pass_ = 0;
  std::uint64_t next_index_ = 0;
  std::deque<Batch> ready_;
  Batch late_;
  std::vector<std::uint32_t> late_counts_;  // by endpoint
  std::uint32_t most_late_ = 0;
  // For the estimate.
  std::uint64_t drawn_ = 0;
  std::uint64_t enqueued_ = 0;
};

}  // namespace fabscope::plan
