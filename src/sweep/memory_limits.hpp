#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope::sweep {

// The memory that a rank may still take.
struct MemoryLimits {
  std::uint64_t machine_bytes = UINT64_MAX;  // MemAvailable
  std::uint64_t job_bytes = UINT64_MAX;      // the lowest limit of its control groups
  std::uint64_t process_bytes = UINT64_MAX;  // what is left of 'ulimit -v'
};

// `root` holds proc and sys.
MemoryLimits read_memory_limits(const std::string& root = "");

struct Introduction;

// Throws InputError, with the hosts and the figures, if the ports of any rank, host or machine need more.
void require_memory(const std::vector<Introduction>& ranks, const std::vector<Endpoint>& ports,
                    const Settings& settings);

}  // namespace fabscope::sweep
