#include "memory_limits.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/inventory/sysfs.hpp"
#include "fabscope/plan/round.hpp"
#include "fabscope/transport/port_driver.hpp"
#include "rank_messages.hpp"

namespace fabscope::sweep {
namespace {

// From a line such as "MemAvailable:  1024 kB".
std::optional<std::uint64_t> proc_bytes(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (std::uint64_t kibibytes = 0; word == key && file >> kibibytes) return kibibytes << 10;
  }
  return std::nullopt;
}

std::uint64_t control_group_bytes(const std::string& root) {
  std::uint64_t least = UINT64_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const char* const file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path folder = root + "/sys/fs/cgroup/" + fields[1];
    for (const std::string& name : split(fields[2], '/')) {
      folder /= name;
      least = std::min(least, sysfs::read_unsigned(folder / file).value_or(UINT64_MAX));
    }
  }
  return least;
}

std::uint32_t connections_per_port(const PlanSettings& plan, std::size_t ports_on_rail) {
  if (plan.pattern == Pattern::incast || plan.background == Background::incast)
    return std::clamp<std::size_t>(ports_on_rail, 2, max_connections_per_endpoint + 1) - 1;
  return plan.pattern == Pattern::ring ? 2 : 1;
}

}  // namespace

MemoryLimits read_memory_limits(const std::string& root) {
  MemoryLimits limits{proc_bytes(root + "/proc/meminfo", "MemAvailable:").value_or(UINT64_MAX),
                      control_group_bytes(root)};
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY) {
    const std::uint64_t used = proc_bytes(root + "/proc/self/status", "VmSize:").value_or(0);
    limits.process_bytes = space.rlim_cur - std::min<std::uint64_t>(used, space.rlim_cur);
  }
  return limits;
}

void require_memory(const std::vector<Introduction>& ranks, const std::vector<Endpoint>& ports,
                    const Settings& settings) {
  std::map<std::int32_t, std::size_t> rail_sizes;
  for (const Endpoint& port : ports) ++rail_sizes[port.rail];
  const auto require = [&](std::uint64_t MemoryLimits::*limit, const char* what, const auto& sharers_of) {
    std::map<std::string, std::uint64_t> needs;
    for (const Endpoint& port : ports) {
      if (port.rank < 0) continue;
      needs[sharers_of(port.rank)] +=
          memory_bytes_per_port(settings, connections_per_port(settings.plan, rail_sizes[port.rail]));
    }
    std::vector<std::string> hosts;
    std::string figures;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      const std::uint64_t needed = needs[sharers_of(rank)];
      if (needed <= ranks[rank].memory.*limit) continue;
      if (hosts.empty() || hosts.back() != ranks[rank].host) hosts.push_back(ranks[rank].host);
      figures = fmt::format("about {} of memory for queues and buffers, and {} {}", format_bytes(needed),
                            what, format_bytes(ranks[rank].memory.*limit));
    }
    if (hosts.empty()) return;
    throw InputError(fmt::format("{}: this sweep needs {}; allow more, or lower --qp, --tx-depth or --size",
                                 compress_hostlist(hosts), figures));
  };
  require(&MemoryLimits::process_bytes, "'ulimit -v' leaves",
          [](std::size_t rank) { return std::to_string(rank); });
  require(&MemoryLimits::job_bytes, "the job's limit is", [&](std::size_t rank) { return ranks[rank].host; });
  require(&MemoryLimits::machine_bytes, "the machine can spare", [&](std::size_t rank) {
    return ranks[rank].machine.empty() ? ranks[rank].host : ranks[rank].machine;
  });
}

}  // namespace fabscope::sweep
