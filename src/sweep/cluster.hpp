#pragma once

#include <map>
#include <string>
#include <vector>

#include "fabscope/doctor/assess.hpp"
#include "fabscope/inventory/rails.hpp"
#include "fabscope/plan/round.hpp"
#include "order_queue.hpp"
#include "rank_messages.hpp"

namespace fabscope::sweep {

// The job's hosts and ports as rank 0's coordinator sees them. Where the job breaks, its calls throw
// RunInterrupted, naming the host.
class Cluster {
 public:
  explicit Cluster(OrderQueue& queue) : queue_(queue) {}

  // Finds every host's ports, their rails and their CPUs, and the transport unless it was chosen.
  void take_inventory(Settings& settings, bool transport_chosen, const RailOptions& options,
                      const std::string& sysfs_root = "");
  // Tells every rank of all ports, and has each check its routes.
  void configure(const Settings& settings);
  // Opens the ports. Returns why none can be used, or ok.
  Outcome start();
  // Throws InputError if the ports would not fit.
  void require_memory(const Settings& settings) const {
    sweep::require_memory(ranks_, rails_.endpoints, settings);
  }

  void post(Order order) { queue_.post(unsplit(std::move(order))); }
  void post_round(Round round);
  Replies await();
  Replies ask(Order order);
  [[nodiscard]] bool stop_requested() const { return queue_.stop_requested(); }

  [[nodiscard]] Rails& rails() { return rails_; }
  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return rails_.endpoints; }
  [[nodiscard]] const std::vector<HostFacts>& hosts() const { return hosts_; }
  [[nodiscard]] bool loopback() const { return loopback_; }
  [[nodiscard]] const std::string& mpi_version() const { return ranks_.front().mpi_version; }
  // Too few CPUs, folded by host.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  using LayoutsByHost = std::map<std::string, CpuLayout>;

  void place(const LayoutsByHost& layouts);
  void spread_over_shared_machines(const LayoutsByHost& layouts);
  void warn_if_coordinator_has_no_cpu();

  OrderQueue& queue_;
  std::vector<Introduction> ranks_;
  std::vector<HostFacts> hosts_;
  Rails rails_;
  bool loopback_ = false;
  std::vector<std::string> warnings_;
};

CheckSettings check_settings(const Settings& settings, const RailOptions& options);

}  // namespace fabscope::sweep
