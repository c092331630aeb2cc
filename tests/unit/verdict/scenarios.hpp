#pragma once

#include "fabscope/spec/spec.hpp"
#include "scripted_run.hpp"

namespace fabscope::scripted {

using Row = const Measurement&;

inline MemoryRun swept(std::uint32_t hosts, std::uint32_t rails = 1, const Script& script = healthy) {
  MemoryRun run = cluster(hosts, rails);
  sweep(run, script);
  return run;
}

inline Script dead(EndpointId id) {
  return bandwidth_times([id](Row row) { return touches(row, id) ? 0 : 1; });
}
inline Verdict verdict_of(const MemoryRun& run, const AnalysisOptions& options = {}) {
  return analyze_run(run, options).assessment.verdict;
}
inline AnalysisOptions with(const Spec& spec) { return {.spec = std::make_shared<Spec>(spec)}; }

inline void rise(MemoryRun& run, EndpointId id, const std::string& name, std::uint64_t by) {
  run.snapshots.push_back({id, 0, 0, true, {{name, 5}}});
  run.snapshots.push_back({id, 9, 1, false, {{name, 5 + by}}});
}

// Every row that `loses` picks gets 16 lost messages beside the 64 that arrived.
inline MemoryRun with_loss(MemoryRun run, Test test, const std::function<bool(Row)>& loses) {
  run.run_info.settings.measure.connection = QpType::uc;
  for (Measurement& row : run.rows) {
    if (is_latency(row.test)) row.latency.samples = 64;
    if (row.test == test && loses(row)) row.transfer.lost_messages = 16;
  }
  return run;
}

}  // namespace fabscope::scripted
