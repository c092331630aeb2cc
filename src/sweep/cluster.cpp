#include "cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "job.hpp"
#include "round_executor.hpp"
#include "round_slice.hpp"

namespace fabscope::sweep {
namespace {

void choose_transport(Settings& settings, bool chosen, const std::vector<Endpoint>& endpoints) {
  const auto iwarp = std::ranges::find_if(endpoints, [](const Endpoint& port) {
    return port.rail != no_rail && port.link_layer == LinkLayer::iwarp;
  });
  if (iwarp == endpoints.end() || !capabilities_of(settings.measure).chooses_path) return;
  if (chosen)
    throw InputError(fmt::format("{} is an iWARP port, which only rdma_cm can connect: use --transport cm",
                                 iwarp->name()));
  settings.measure.transport = Transport::cm;
}

// Otherwise one machine's ports would be measured under the other's name, and the rest not at all.
void require_distinct_names(const std::vector<Introduction>& ranks) {
  std::map<std::string, std::size_t> first_rank_of;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::size_t first = first_rank_of.try_emplace(ranks[rank].host, rank).first->second;
    if (ranks[first].machine == ranks[rank].machine) continue;
    throw InputError(
        fmt::format("ranks {} and {} are on two machines that are both called '{}': give each its own "
                    "host name (up to the first dot), or set FABSCOPE_HOST on each",
                    first, rank, ranks[rank].host));
  }
}

// Only raw verbs set these; a run must not record what it did not apply.
void require_settings_that_apply(const Settings& settings) {
  if (capabilities_of(settings.measure).chooses_path) return;
  const std::string_view transport = name_of(settings.measure.transport);
  if (!capabilities_of(settings.measure).reliable)
    throw InputError(fmt::format("--connection {} needs transport verbs; {} has only RC",
                                 name_of(settings.measure.connection), transport));
  if (settings.address.mtu_bytes != 0)
    throw InputError(
        fmt::format("--mtu does not apply to transport {}, which takes the interface's MTU", transport));
  if (!settings.measure.ece)
    throw InputError(fmt::format("--no-ece needs transport verbs, not {}", transport));
  if (settings.address.service_level != 0) {
    throw InputError(
        fmt::format("--sl, or a spec's service_level, does not apply to transport {}; "
                    "there --tclass chooses the priority",
                    transport));
  }
}

}  // namespace

void Cluster::post_round(Round round) {
  queue_.post(round_orders(whole_slice(std::move(round)), {0, static_cast<int>(ranks_.size())}, endpoints()));
}

Replies Cluster::ask(Order order) {
  post(std::move(order));
  return await();
}

Replies Cluster::await() {
  try {
    return queue_.await();
  } catch (const JobBroken& broken) {
    const Alarm& alarm = broken.alarm;
    if (alarm.kind == AlarmKind::terminate)
      throw RunInterrupted(alarm.detail, RunInterrupted::TimeLeft::one_second);
    const std::string host = ranks_.empty() ? "" : ranks_.at(alarm.rank).host;
    const std::string reason =
        fmt::format("rank {}{}{} {}", alarm.rank, host.empty() ? "" : " on ", host, alarm.detail);
    std::vector<Event> events;
    for (EndpointId id = 0; id < endpoints().size(); ++id) {
      if (endpoints()[id].rank == alarm.rank)
        events.push_back({.kind = EventKind::rank_silent, .endpoint = id, .detail = reason});
    }
    throw RunInterrupted(reason, RunInterrupted::TimeLeft::enough, events);
  }
}

void Cluster::take_inventory(Settings& settings, bool transport_chosen, const RailOptions& options,
                             const std::string& sysfs_root) {
  for (const wire::Bytes& reply : ask({OrderKind::introduce}))
    ranks_.push_back(wire::decode<Introduction>(reply));
  require_distinct_names(ranks_);
  const std::string first_host = ranks_.front().host;
  loopback_ = ranks_.size() > 1 &&
              std::ranges::all_of(ranks_, [&](const Introduction& rank) { return rank.host == first_host; });
  InventoryOrder order{settings, sysfs_root, first_host, loopback_};
  order.settings.plan.listed_pairs.clear();
  std::set<std::string> seen;
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (loopback_) ranks_[rank].host = loopback_host_name(first_host, static_cast<int>(rank));
    order.speaks_for_host.push_back(seen.insert(ranks_[rank].host).second);
  }

  std::vector<HostInventory> inventories;
  const Replies replies = ask({OrderKind::inventory, wire::encode(order)});
  for (std::size_t rank = 0; rank < replies.size(); ++rank) {
    if (order.speaks_for_host[rank] == 0) continue;
    inventories.push_back(wire::decode<HostInventory>(replies[rank]));
    if (!inventories.back().error.empty())
      throw InputError(ranks_[rank].host + ": " + inventories.back().error);
  }
  // By name, so that a run does not depend on how the launcher ordered its ranks.
  std::ranges::sort(inventories, [](const HostInventory& left, const HostInventory& right) {
    return natural_less(left.facts.host, right.facts.host);
  });
  std::vector<Endpoint> ports;
  std::vector<std::string> names;
  LayoutsByHost layouts;
  for (HostInventory& host : inventories) {
    ports.insert(ports.end(), host.ports.begin(), host.ports.end());
    names.push_back(host.facts.host);
    layouts[host.facts.host] = std::move(host.cpus);
    hosts_.push_back(std::move(host.facts));
  }
  rails_ = find_rails(std::move(ports), names, options);
  choose_transport(settings, transport_chosen, rails_.endpoints);
  require_settings_that_apply(settings);
  if (sysfs_root.empty()) place(layouts);
}

void Cluster::place(const LayoutsByHost& layouts) {
  std::map<std::string, std::vector<Endpoint*>> ports_of;
  std::map<std::string, std::vector<RankCpus>> ranks_of;
  for (Endpoint& port : rails_.endpoints) ports_of[port.host].push_back(&port);
  for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
    ranks_of[ranks_[rank].host].push_back({static_cast<std::int32_t>(rank), ranks_[rank].cpus});
  }
  std::map<std::string, std::vector<std::string>> hosts_by_warning;
  for (std::size_t index = 0; index < hosts_.size(); ++index) {
    const std::string& host = hosts_[index].host;
    const std::string warning = place_ports(ports_of[host], ranks_of[host], layouts.at(host));
    hosts_[index].placement_warning = warning;
    if (!warning.empty()) hosts_by_warning[warning].push_back(host);
  }
  for (const auto& [warning, hosts] : hosts_by_warning)
    warnings_.push_back(compress_hostlist(hosts) + ": " + warning);
  spread_over_shared_machines(layouts);
  warn_if_coordinator_has_no_cpu();
}

// Rank 0 merges and writes a round while the next one runs, which in a large job would slow a port's thread.
void Cluster::warn_if_coordinator_has_no_cpu() {
  constexpr std::size_t large_job_ports = 512;
  std::set<std::int32_t> spare(ranks_.front().cpus.begin(), ranks_.front().cpus.end());
  if (spare.empty() || rails_.endpoints.size() < large_job_ports) return;
  for (const Endpoint& port : rails_.endpoints) {
    if (port.host == ranks_.front().host) spare.erase(port.cpu);
  }
  if (!spare.empty()) return;
  warnings_.push_back(
      fmt::format("{}: rank 0 writes the results on the CPUs that measure, so this host may read "
                  "slow; allow one more: mpirun --bind-to none, or srun --cpus-per-task={} --cpu-bind=none",
                  ranks_.front().host, ranks_.front().cpus.size() + 1));
}

// Hosts that are only ranks, containers or namespaces of one machine would all choose its first CPU.
void Cluster::spread_over_shared_machines(const LayoutsByHost& layouts) {
  std::map<std::string, std::set<std::string>> hosts_of;
  for (const Introduction& rank : ranks_) hosts_of[rank.machine].insert(rank.host);
  std::map<std::pair<std::string, std::int32_t>, int> threads_on;
  std::vector<Endpoint*> moved;
  for (Endpoint& port : rails_.endpoints) {
    if (port.rank < 0) continue;
    const Introduction& rank = ranks_[port.rank];
    if (rank.machine.empty() || rank.cpus.empty() || hosts_of[rank.machine].size() == 1) continue;
    const std::vector<std::int32_t>& nodes = layouts.at(port.host).numa_node_of_cpu;
    port.cpu = *std::ranges::min_element(rank.cpus, {}, [&](std::int32_t cpu) {
      const bool far = std::cmp_less(cpu, nodes.size()) && nodes[cpu] != port.numa_node;
      return std::pair(threads_on[{rank.machine, cpu}], far);
    });
    ++threads_on[{rank.machine, port.cpu}];
    moved.push_back(&port);
  }
  for (Endpoint* port : moved) port->shares_cpu = threads_on[{ranks_[port->rank].machine, port->cpu}] > 1;
}

void Cluster::configure(const Settings& settings) {
  RunSetup setup{rails_.endpoints, settings};
  setup.settings.plan.listed_pairs.clear();
  std::map<std::string, std::vector<RouteCheck>> routes_of;
  const Replies replies = ask({OrderKind::configure, wire::encode(setup)});
  for (std::size_t rank = 0; rank < replies.size(); ++rank) {
    std::ranges::move(wire::decode<std::vector<RouteCheck>>(replies[rank]),
                      std::back_inserter(routes_of[ranks_[rank].host]));
  }
  for (HostFacts& host : hosts_) host.routes = std::move(routes_of[host.host]);
}

Outcome Cluster::start() {
  Outcome trouble;
  bool any_usable = false;
  for (const wire::Bytes& reply : ask({OrderKind::start})) {
    for (const PortStarted& started : wire::decode<std::vector<PortStarted>>(reply)) {
      Endpoint& port = rails_.endpoints.at(started.endpoint);
      port.inline_bytes = started.inline_bytes;
      port.read_depth = started.read_depth;
      port.send_depth = started.send_depth;
      port.gpu = started.gpu;
      any_usable = any_usable || started.outcome.ok();
      if (trouble.ok()) trouble = started.outcome;
    }
  }
  std::vector<std::int32_t> cpus;
  for (const Endpoint& port : rails_.endpoints) {
    if (port.host == ranks_.front().host) cpus.push_back(port.cpu);
  }
  keep_off_cpus(cpus);
  return any_usable ? Outcome{} : trouble;
}

CheckSettings check_settings(const Settings& settings, const RailOptions& options) {
  return {settings.measure.transport, settings.address, locked_bytes_per_port(settings),
          !options.devices.empty() || !options.map.empty(),
          settings.plan.measures_gpu() ? GpuUse::measured : GpuUse::none};
}

}  // namespace fabscope::sweep
