#pragma once

#include <unordered_map>

#include "batch.hpp"
#include "stall_timeout.hpp"

// What a round's rows say of its pairs. Only host memory counts, since GPU memory may fail on a sound port.
namespace fabscope::plan {

// Each pair's first failure in a step, with the lower id as the source.
inline std::unordered_map<std::uint64_t, Outcome> step_failures(const std::vector<Measurement>& rows) {
  std::unordered_map<std::uint64_t, Outcome> failures;
  for (const Measurement& row : rows) {
    const Status status = row.outcome.status;
    if (status == Status::ok || status == Status::unsupported || status == Status::corrupt ||
        on_gpu(row.memory))
      continue;
    failures.emplace(unordered_key(row.src, row.dst),
                     row.src < row.dst ? row.outcome : row.outcome.reversed());
  }
  return failures;
}

inline Outcome step_outcome(const std::unordered_map<std::uint64_t, Outcome>& failures, const Pair& pair) {
  if (failures.empty()) return {};
  const auto found = failures.find(unordered_key(pair.first, pair.second));
  if (found == failures.end()) return {};
  return pair.first < pair.second ? found->second : found->second.reversed();
}

inline bool stalls_its_pair(const Measurement& row) { return is_stall(row.outcome) && !on_gpu(row.memory); }

// Only the full timeout fails a pair.
inline void drop_hasty_stalls(const Round& round, RoundResult& result) {
  if (round.stall_timeout_seconds > 0) std::erase_if(result.measurements, stalls_its_pair);
}

}  // namespace fabscope::plan
