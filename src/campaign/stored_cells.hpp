#pragma once

#include <set>
#include <tuple>

#include "fabscope/core/measurement.hpp"

namespace fabscope {

// The good readings that a killed job left of pairs that it had not finished. Such a pair is measured whole
// again, and only what was missing is stored.
class StoredCells {
 public:
  void add(const Measurement& row) { cells_.insert(cell_of(row)); }
  // True once for each cell, since a soak reads it again on purpose.
  bool take(const Measurement& row) {
    return row.phase == Phase::sweep && row.outcome.ok() && cells_.erase(cell_of(row)) > 0;
  }

 private:
  using Cell = std::tuple<EndpointId, EndpointId, std::uint32_t, Test, Load, bool>;

  static Cell cell_of(const Measurement& row) {
    return {row.src, row.dst, row.size_bytes, row.test, row.load, on_gpu(row.memory)};
  }

  std::set<Cell> cells_;
};

}  // namespace fabscope
