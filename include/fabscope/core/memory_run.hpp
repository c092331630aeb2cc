#pragma once

#include <vector>

#include "fabscope/core/run_source.hpp"

namespace fabscope {

// A run held in memory, for imports, benchmarks and tests.
class MemoryRun : public RunSource {
 public:
  RunInfo run_info;
  RunEnd run_end{.state = RunState::complete};
  std::vector<Measurement> rows;
  std::vector<Event> event_log;
  std::vector<CounterSnapshot> snapshots;

  [[nodiscard]] const RunInfo& info() const override { return run_info; }
  [[nodiscard]] const RunEnd& end() const override { return run_end; }
  [[nodiscard]] const std::vector<Event>& events() const override { return event_log; }
  void scan_counters(const std::function<void(const CounterSnapshot&)>& visit) const override;
  [[nodiscard]] std::vector<Test> tests() const override;
  void scan(const RowFilter& filter, const RowVisitor& visit) const override;
};

}  // namespace fabscope
