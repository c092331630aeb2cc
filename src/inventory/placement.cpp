#include "fabscope/inventory/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

// ACPI's units.
constexpr std::uint32_t local_distance = 10;
constexpr std::uint32_t remote_distance = 20;

std::int32_t value_for_cpu(const std::vector<std::int32_t>& values, std::int32_t cpu, std::int32_t unknown) {
  return static_cast<std::size_t>(cpu) < values.size() ? values[cpu] : unknown;
}

std::int32_t core_of_cpu(std::int32_t cpu, const CpuLayout& layout) {
  return value_for_cpu(layout.core_of_cpu, cpu, cpu);
}

std::uint32_t distance_to(const Endpoint& port, std::int32_t cpu, const CpuLayout& layout) {
  const std::int32_t node = value_for_cpu(layout.numa_node_of_cpu, cpu, -1);
  if (port.numa_node < 0 || node < 0 || node == port.numa_node) return local_distance;
  const auto from = static_cast<std::size_t>(port.numa_node);
  const auto to = static_cast<std::size_t>(node);
  const bool known = from < layout.numa_distances.size() && to < layout.numa_distances[from].size();
  return known && layout.numa_distances[from][to] > 0 ? layout.numa_distances[from][to] : remote_distance;
}

std::uint32_t distance_to(const Endpoint& port, const RankCpus& rank, const CpuLayout& layout) {
  std::uint32_t nearest = UINT16_MAX;
  for (const std::int32_t cpu : rank.cpus) nearest = std::min(nearest, distance_to(port, cpu, layout));
  return nearest;
}

class Placer {
 public:
  Placer(std::vector<Endpoint*> ports, const std::vector<RankCpus>& ranks, const CpuLayout& layout)
      : ports_(std::move(ports)), ranks_(ranks), layout_(layout), owners_(ports_.size(), ranks.size()) {
    for (const Endpoint* port : ports_) {
      auto& row = distances_.emplace_back();
      for (const RankCpus& rank : ranks) row.push_back(distance_to(*port, rank, layout));
    }
  }

  // A CPU of its own matters most to a port, then a near one, then an even share among the ranks.
  void choose_ranks() {
    std::vector<std::size_t> loads(ranks_.size());
    std::map<std::vector<std::int32_t>, std::size_t> loads_by_binding;
    for (std::size_t placed = 0; placed < ports_.size(); ++placed) {
      using Choice = std::tuple<std::size_t, std::uint32_t, std::size_t, std::size_t, std::size_t>;
      Choice best{SIZE_MAX, 0, 0, 0, 0};
      for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
        const auto& cpus = ranks_[rank].cpus;
        const std::size_t ports_per_cpu = loads_by_binding[cpus] / std::max<std::size_t>(cpus.size(), 1);
        for (std::size_t port = 0; port < ports_.size(); ++port) {
          if (owners_[port] != ranks_.size()) continue;
          best = std::min(best, Choice{ports_per_cpu, distances_[port][rank], loads[rank], port, rank});
        }
      }
      const std::size_t rank = std::get<4>(best);
      owners_[std::get<3>(best)] = rank;
      ++loads[rank];
      ++loads_by_binding[ranks_[rank].cpus];
    }
  }

  // Ports with the fewest CPUs to choose from choose first.
  void choose_cpus() {
    std::vector<std::tuple<std::size_t, std::uint32_t, std::size_t>> order;
    for (std::size_t port = 0; port < ports_.size(); ++port) {
      order.emplace_back(ranks_[owners_[port]].cpus.size(), distances_[port][owners_[port]], port);
    }
    std::sort(order.begin(), order.end());
    for (const auto& [choices, distance, port] : order) take_cpu(*ports_[port], ranks_[owners_[port]]);
    for (Endpoint* port : ports_) port->shares_cpu = port->cpu >= 0 && cpu_loads_[port->cpu] > 1;
  }

 private:
  [[nodiscard]] std::int32_t core_of(std::int32_t cpu) const { return core_of_cpu(cpu, layout_); }

  void take_cpu(Endpoint& port, const RankCpus& rank) {
    const auto cost = [&](std::int32_t cpu) {
      // CPU 0 takes most of the system's housekeeping.
      return std::tuple(cpu_loads_[cpu], distance_to(port, cpu, layout_), core_loads_[core_of(cpu)],
                        core_of(cpu) == core_of(0), cpu);
    };
    const auto best = std::min_element(rank.cpus.begin(), rank.cpus.end(),
                                       [&](auto left, auto right) { return cost(left) < cost(right); });
    port.rank = rank.rank;
    port.cpu = best == rank.cpus.end() ? -1 : *best;
    ++cpu_loads_[port.cpu];
    ++core_loads_[core_of(port.cpu)];
  }

  std::vector<Endpoint*> ports_;
  const std::vector<RankCpus>& ranks_;
  const CpuLayout& layout_;
  std::vector<std::size_t> owners_;                    // by port; ranks_.size() until it has one
  std::vector<std::vector<std::uint32_t>> distances_;  // [port][rank]
  std::map<std::int32_t, std::size_t> cpu_loads_;
  std::map<std::int32_t, std::size_t> core_loads_;
};

// Where the launcher hands out a core's hardware threads together, it counts each as a CPU.
std::size_t cpus_to_ask_for(std::size_t ports, const std::vector<RankCpus>& ranks, const CpuLayout& layout) {
  std::map<std::int32_t, std::set<std::int32_t>> threads_by_core;
  std::size_t threads = 1;
  for (const RankCpus& rank : ranks) {
    for (const std::int32_t cpu : rank.cpus) {
      auto& siblings = threads_by_core[core_of_cpu(cpu, layout)];
      siblings.insert(cpu);
      threads = std::max(threads, siblings.size());
    }
  }
  return (ports + ranks.size() - 1) / ranks.size() * threads;
}

std::string placement_warning(const std::vector<Endpoint*>& ports, const std::vector<RankCpus>& ranks,
                              const CpuLayout& layout) {
  std::set<std::int32_t> cpus;
  std::set<std::int32_t> cores;
  bool shared = false;
  std::size_t remote = 0;
  for (const Endpoint* port : ports) {
    cpus.insert(port->cpu);
    cores.insert(core_of_cpu(port->cpu, layout));
    shared = shared || port->shares_cpu;
    const auto& nodes = layout.numa_node_of_cpu;
    const bool node_has_cpus = std::count(nodes.begin(), nodes.end(), port->numa_node) > 0;
    if (node_has_cpus && distance_to(*port, port->cpu, layout) > local_distance) ++remote;
  }
  if (shared || cores.size() < cpus.size()) {
    return fmt::format(
        "{} share {}, which raises latency and may lower bandwidth; allow a core for each port: "
        "mpirun --bind-to none, or srun --cpus-per-task={} --cpu-bind=none",
        counted(ports.size(), "port"),
        shared ? counted(cpus.size(), "CPU") : "the hardware threads of " + counted(cores.size(), "core"),
        cpus_to_ask_for(ports.size(), ranks, layout));
  }
  if (remote == 0) return "";
  return fmt::format(
      "{} of {} are driven from another NUMA node than the adapter's; allow the CPUs next to each adapter: "
      "mpirun --bind-to none, or srun --exclusive --cpu-bind=none",
      remote, counted(ports.size(), "port"));
}

}  // namespace

std::string place_ports(const std::vector<Endpoint*>& ports, const std::vector<RankCpus>& ranks,
                        const CpuLayout& layout) {
  std::vector<Endpoint*> driven = ports;
  std::erase_if(driven, [](const Endpoint* port) {
    return port->rail == no_rail || port->state == PortState::missing;
  });
  if (driven.empty() || ranks.empty()) return "";
  Placer placer(driven, ranks, layout);
  placer.choose_ranks();
  placer.choose_cpus();
  return placement_warning(driven, ranks, layout);
}

}  // namespace fabscope
