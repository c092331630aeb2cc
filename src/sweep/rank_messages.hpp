#pragma once

#include <string>
#include <vector>

#include "fabscope/core/run.hpp"
#include "fabscope/doctor/facts.hpp"
#include "fabscope/inventory/placement.hpp"
#include "memory_limits.hpp"

// The details of the orders that come before the rounds, and their replies.
namespace fabscope::sweep {

struct Introduction {
  std::string host;
  std::string machine;  // differs from boot to boot; the same for containers or namespaces that share CPUs
  std::string mpi_version;
  std::vector<std::int32_t> cpus;
  MemoryLimits memory;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("host", self.host);
    visit("machine", self.machine);
    visit("mpi_version", self.mpi_version);
    visit("cpus", self.cpus);
    visit("memory", self.memory);
  }
};

struct InventoryOrder {
  Settings settings;
  std::string sysfs_root;
  std::string writer_host;
  bool ranks_are_hosts = false;
  std::vector<std::uint8_t> speaks_for_host;  // by rank

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("settings", self.settings);
    visit("sysfs_root", self.sysfs_root);
    visit("writer_host", self.writer_host);
    visit("ranks_are_hosts", self.ranks_are_hosts);
    visit("speaks_for_host", self.speaks_for_host);
  }
};

struct HostInventory {
  std::string error;  // why there is nothing else
  std::vector<Endpoint> ports;
  HostFacts facts;
  CpuLayout cpus;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("error", self.error);
    visit("ports", self.ports);
    visit("facts", self.facts);
    visit("cpus", self.cpus);
  }
};

struct PortStarted {
  EndpointId endpoint = 0;
  Outcome outcome;
  std::uint32_t inline_bytes = 0;
  std::uint32_t read_depth = 0;
  std::uint32_t send_depth = 0;
  GpuPath gpu;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("endpoint", self.endpoint);
    visit("outcome", self.outcome);
    visit("inline_bytes", self.inline_bytes);
    visit("read_depth", self.read_depth);
    visit("send_depth", self.send_depth);
    visit("gpu", self.gpu);
  }
};

// The name under which a rank stands in for a host.
inline std::string loopback_host_name(const std::string& host, int rank) {
  return host + "-rank" + std::to_string(rank);
}

}  // namespace fabscope::sweep
