#include "rank_service.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <future>
#include <utility>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/inventory/counters.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "gpu_setup.hpp"
#include "job.hpp"
#include "rank_messages.hpp"
#include "round_executor.hpp"

namespace fabscope::sweep {
namespace {

std::string own_host_name() {
  const char* given = std::getenv("FABSCOPE_HOST");
  return given != nullptr && *given != '\0' ? given : local_host_name();
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

HostInventory inventory_of(const std::string& host, const InventoryOrder& order) {
  try {
    if (!order.sysfs_root.empty()) {
      const std::string root = find_sysfs_root(order.sysfs_root);
      std::vector<Endpoint> ports = read_sysfs_ports(host, root);
      note_present_gpus(ports, root, false);
      return {.ports = ports, .facts = collect_captured_facts(host, ports, root)};
    }
    const bool tcp = !capabilities_of(order.settings.measure).rdma;
    std::vector<Endpoint> ports = tcp ? discover_interfaces(host) : discover_rdma_ports(host);
    note_present_gpus(ports, "/sys", true);
    return {.ports = ports,
            .facts = collect_live_facts(host, ports, order.settings.address),
            .cpus = read_cpu_layout()};
  } catch (const std::exception& error) {
    return {.error = error.what()};
  }
}

class RankService {
 public:
  RankService(RankTree& tree, std::string mpi_version) : tree_(tree), mpi_version_(std::move(mpi_version)) {
    tree_.split_rounds_with([this](const Order& order, Subtree ranks) {
      return round_orders(wire::decode<RoundSlice>(order.details), ranks, setup_.endpoints);
    });
  }

  wire::Bytes carry_out(const Order& order) {
    switch (order.kind) {
      case OrderKind::introduce:
        return wire::encode(
            Introduction{host_, boot_id(), mpi_version_, allowed_cpus(), read_memory_limits()});
      case OrderKind::inventory:
        return take_inventory(wire::decode<InventoryOrder>(order.details));
      case OrderKind::configure:
        return configure(wire::decode<RunSetup>(order.details));
      case OrderKind::start:
        return start();
      case OrderKind::round:
        return wire::encode(
            execute_round(wire::decode<RoundSlice>(order.details), setup_, own_, *pool_, tree_));
      case OrderKind::counters:
        return counters();
      case OrderKind::traffic:
        return wire::encode(tree_.messages_sent());
      case OrderKind::finish:
        break;
    }
    return {};
  }

 private:
  // A sick adapter can block a query for ever, so it runs beside the heartbeat.
  template <class Work>
  wire::Bytes beside_heartbeat(const char* what, Work work) {
    std::packaged_task<wire::Bytes()> task(
        [work = std::move(work)]() mutable { return wire::encode(work()); });
    std::future<wire::Bytes> result = task.get_future();
    std::thread(std::move(task)).detach();
    const double began_seconds = tree_.awake_seconds();
    for (bool reported = false; result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready;
         tree_.pump()) {
      const double waited_seconds = tree_.awake_seconds() - began_seconds;
      if (waited_seconds < 2 * tree_.rank_timeout_seconds() || std::exchange(reported, true)) continue;
      tree_.raise(AlarmKind::stuck, tree_.rank(),
                  std::string("was stuck ") + what + " for " + format_seconds(waited_seconds));
    }
    return result.get();
  }

  wire::Bytes take_inventory(const InventoryOrder& order) {
    tree_.name_writer_host(order.writer_host);
    if (order.ranks_are_hosts) host_ = loopback_host_name(host_, tree_.rank());
    if (order.speaks_for_host.at(tree_.rank()) == 0) return {};
    return beside_heartbeat("looking at its adapters",
                            [host = host_, order] { return inventory_of(host, order); });
  }

  // Learns the job's ports, and says what the routing table does with this rank's.
  wire::Bytes configure(RunSetup setup) {
    setup_ = std::move(setup);
    std::vector<RouteCheck> routes;
    for (const Endpoint& port : setup_.endpoints) {
      if (port.rank != tree_.rank()) continue;
      routes.push_back(
          check_routes(port, setup_.endpoints, setup_.settings.address, setup_.settings.measure.transport));
      tree_.pump();
    }
    return wire::encode(routes);
  }

  void choose_gpus() {
    if (!setup_.settings.plan.measures_gpu()) return;
    setup_.endpoints = wire::decode<std::vector<Endpoint>>(
        beside_heartbeat("starting its GPUs", [setup = setup_, host = host_]() mutable {
          take_visible_gpus(setup.endpoints, host, setup.settings);
          return setup.endpoints;
        }));
  }

  wire::Bytes start() {
    choose_gpus();
    std::vector<Endpoint> ports;
    std::vector<std::int32_t> cpus;
    for (EndpointId id = 0; id < setup_.endpoints.size(); ++id) {
      const Endpoint& port = setup_.endpoints[id];
      if (port.rank < 0) continue;
      if (port.runs_in_kernel()) tree_.forbid_spinning();
      if (port.host == host_) cpus.push_back(port.cpu);
      if (port.rank != tree_.rank()) continue;
      own_.push_back(id);
      ports.push_back(port);
    }
    pool_ = std::make_unique<ThreadPool>(tree_, ports, setup_.settings);
    keep_off_cpus(cpus);
    std::vector<PortStarted> started;
    for (std::size_t worker = 0; worker < own_.size(); ++worker) {
      const PortDriver& driver = pool_->driver(worker);
      started.push_back({own_[worker], driver.setup_outcome(), driver.endpoint().inline_bytes,
                         driver.endpoint().read_depth, driver.endpoint().send_depth, driver.endpoint().gpu});
    }
    return wire::encode(started);
  }

  wire::Bytes counters() {
    std::vector<CounterSnapshot> snapshots(own_.size());
    pool_->run([&](std::size_t worker, PortDriver& driver) {
      snapshots[worker] = {.endpoint = own_[worker], .counters = read_counters(driver.endpoint())};
    });
    return wire::encode(snapshots);
  }

  RankTree& tree_;
  std::string mpi_version_;
  std::string host_ = own_host_name();
  RunSetup setup_;
  std::vector<EndpointId> own_;
  std::unique_ptr<ThreadPool> pool_;
};

}  // namespace

int serve_orders(RankTree& tree, const std::string& mpi_version) {
  RankService service(tree, mpi_version);
  try {
    for (;;) tree.reply(service.carry_out(tree.next_order()));
  } catch (const JobFinished& finished) {
    return finished.status;
  }
}

}  // namespace fabscope::sweep
