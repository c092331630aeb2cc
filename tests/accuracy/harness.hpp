#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fabscope/core/memory_run.hpp"
#include "fabscope/diff/diff.hpp"
#include "fabscope/model/model.hpp"
#include "fabscope/verdict/options.hpp"

// Every call of the verdict, the retest and the comparison that the gate and the properties make.
namespace fabscope::accuracy {

struct Limits {
  std::optional<std::uint32_t> most_rounds;  // then the run stops, as at a signal
  bool retest = true;
};

// What a campaign does, without the file.
MemoryRun measure(model::FabricModel& fabric, const AnalysisOptions& options, const Limits& limits = {});

struct Judgement {
  Assessment assessment;
  std::vector<std::string> good_hosts;
};

// One verdict over the runs of one cluster.
Judgement judge(std::span<const MemoryRun> runs, const AnalysisOptions& options);
inline Judgement judge(const MemoryRun& run, const AnalysisOptions& options) {
  return judge({&run, 1}, options);
}

RunDiff compare(const MemoryRun& before, const MemoryRun& after, const AnalysisOptions& options);

}  // namespace fabscope::accuracy
