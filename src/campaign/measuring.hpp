#pragma once

#include <string>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/plan/round_loop.hpp"
#include "fabscope/store/run_writer.hpp"
#include "progress.hpp"
#include "soak_thinning.hpp"
#include "stored_cells.hpp"

namespace fabscope {

// The part of a campaign that needs the fabric: it runs planners, and stores rows, events and counters.
class Measuring {
 public:
  struct Limits {
    std::function<std::optional<std::string>()> stop_reason;
    double time_limit_seconds = 0;
    std::uint64_t most_soak_rows = 0;
    double soaked_seconds = 0;  // by earlier jobs
  };

  Measuring(const RunInfo& run, RoundRunner& runner, RunWriter& writer, Progress& progress, Limits limits,
            std::uint32_t first_round, StoredCells stored);

  // Reads the counters before the first planner and after each that ran a round. Passes RunInterrupted on.
  void run(Planner& planner, Phase phase);
  void store(std::vector<Event> events);
  // Calls `write`, and keeps its error instead of throwing it. After an error it does nothing.
  void guarded(const std::function<void()>& write);

  [[nodiscard]] std::uint32_t next_round() const { return loop_.next_index; }
  // Empty while the run may go on.
  [[nodiscard]] const std::string& stop_reason() const { return stop_reason_; }
  [[nodiscard]] const std::string& write_error() const { return write_error_; }

 private:
  bool must_stop();
  void store_counters();
  void store_round(RoundResult& result);
  void store_rows(std::vector<Measurement> rows);
  void end_thinning();
  void announce(const Event& event);

  const RunInfo& run_;
  Memory gpu_memory_;
  RoundRunner& runner_;
  RunWriter& writer_;
  Progress& progress_;
  Limits limits_;
  StoredCells stored_;
  RoundLoop loop_;
  std::optional<SoakThinning> thinning_;  // during a soak
  std::optional<std::uint32_t> counted_round_;
  double counted_seconds_ = 0;
  std::size_t announced_ = 0;
  std::string stop_reason_;
  std::string write_error_;
};

}  // namespace fabscope
