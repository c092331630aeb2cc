#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"

namespace fabscope {

// One host's processors. CPUs and NUMA nodes go by the operating system's numbers.
struct CpuLayout {
  std::vector<std::int32_t> numa_node_of_cpu;              // -1 where unknown
  std::vector<std::int32_t> core_of_cpu;                   // equal for the hardware threads of one core
  std::vector<std::vector<std::uint32_t>> numa_distances;  // [from][to]; may be empty

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("numa_node_of_cpu", self.numa_node_of_cpu);
    visit("core_of_cpu", self.core_of_cpu);
    visit("numa_distances", self.numa_distances);
  }
};

struct RankCpus {
  std::int32_t rank = 0;
  std::vector<std::int32_t> cpus;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("rank", self.rank);
    visit("cpus", self.cpus);
  }
};

// Shares one machine's ports among its ranks, nearest first, and sets `rank`, `cpu` and `shares_cpu`
// of those that have a rail and are not missing. Returns a warning, or "". The warning names no host, so that
// equal ones can be folded.
std::string place_ports(const std::vector<Endpoint*>& ports, const std::vector<RankCpus>& ranks,
                        const CpuLayout& layout);

CpuLayout read_cpu_layout();
// The CPUs that the launcher allows this process. Call it before pinning any thread.
std::vector<std::int32_t> allowed_cpus();
// These two return false where the system refuses, or for -1; measuring works all the same.
bool pin_this_thread(std::int32_t cpu);
// Call it on whole pages, before they are first touched.
bool bind_memory(void* start, std::size_t size_bytes, std::int32_t numa_node);

}  // namespace fabscope
