#include "fabscope/core/memory_run.hpp"

#include <set>

namespace fabscope {

void MemoryRun::scan_counters(const std::function<void(const CounterSnapshot&)>& visit) const {
  for (const CounterSnapshot& snapshot : snapshots) visit(snapshot);
}

std::vector<Test> MemoryRun::tests() const {
  std::set<Test> seen;
  for (const Measurement& row : rows) seen.insert(row.test);
  return {seen.begin(), seen.end()};
}

void MemoryRun::scan(const RowFilter& filter, const RowVisitor& visit) const {
  const auto wanted = [&](const Measurement& row) {
    return row.test == filter.test && (!filter.rail || run_info.endpoints[row.src].rail == *filter.rail);
  };
  for (std::size_t begin = 0; begin < rows.size(); ++begin) {
    std::size_t end = begin;
    while (end < rows.size() && wanted(rows[end])) ++end;
    if (end > begin) visit({rows.data() + begin, end - begin});
    begin = end;
  }
}

}  // namespace fabscope
