#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope {

struct RowFilter {
  Test test = Test::send_lat;
  std::optional<std::int32_t> rail;  // of the source endpoint
  // False lets a file leave the least, mean and greatest latency unread.
  bool every_statistic = true;
};

using RowVisitor = std::function<void(std::span<const Measurement>)>;

// A run's results, from a file or from memory.
class RunSource {
 public:
  virtual ~RunSource() = default;
  [[nodiscard]] virtual const RunInfo& info() const = 0;
  [[nodiscard]] virtual const RunEnd& end() const = 0;
  [[nodiscard]] virtual const std::vector<Event>& events() const = 0;
  // Each endpoint's snapshots come in the order they were taken.
  virtual void scan_counters(const std::function<void(const CounterSnapshot&)>& visit) const = 0;
  // The tests that have rows.
  [[nodiscard]] virtual std::vector<Test> tests() const = 0;
  // Streams rows in batches. The rows of one rail come in the order they were written.
  // Several threads may scan at once.
  virtual void scan(const RowFilter& filter, const RowVisitor& visit) const = 0;
};

}  // namespace fabscope
