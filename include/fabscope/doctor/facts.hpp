#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/settings.hpp"
#include "fabscope/doctor/roce_facts.hpp"
#include "fabscope/inventory/gpus.hpp"

// What the doctor sees on one host, beside its ports. Collecting judges nothing.
namespace fabscope {

// `unknown` where a captured tree does not show it.
enum class Presence : std::uint8_t { unknown, present, absent, denied };

// A PCI function that can do RDMA.
struct AdapterFacts {
  std::string pci_address;
  std::string vendor;
  std::string bound_driver;
  std::string rdma_module;  // the kernel module that gives it an RDMA device
  Presence module = Presence::unknown;
  bool dedicated = false;  // InfiniBand or Omni-Path: of no use without RDMA
  bool has_device = false;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("pci_address", self.pci_address);
    visit("vendor", self.vendor);
    visit("bound_driver", self.bound_driver);
    visit("rdma_module", self.rdma_module);
    visit("module", self.module);
    visit("dedicated", self.dedicated);
    visit("has_device", self.has_device);
  }
};

// An entry of /sys/class/infiniband.
struct DeviceFacts {
  std::string name;
  std::string driver;
  std::string model;  // "MT4129"
  Presence uverbs = Presence::unknown;
  std::string file;  // "/dev/infiniband/uverbs0"
  Presence file_access = Presence::unknown;
  bool has_gid_table = true;
  bool opened = false;  // its ports were found
  bool virtual_function = false;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("name", self.name);
    visit("driver", self.driver);
    visit("model", self.model);
    visit("uverbs", self.uverbs);
    visit("file", self.file);
    visit("file_access", self.file_access);
    visit("has_gid_table", self.has_gid_table);
    visit("opened", self.opened);
    visit("virtual_function", self.virtual_function);
  }
};

// An interface that has an address. The settings are those in effect, with `all` taken into account.
struct InterfaceFacts {
  std::string name;
  std::vector<IpAddress> addresses;
  bool management = false;
  bool answers_arp_for_others = true;
  bool strict_reverse_path = false;
  bool hears_arp = true;  // from other hosts: not if it is down, a dummy, or a bridge for containers

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("name", self.name);
    visit("addresses", self.addresses);
    visit("management", self.management);
    visit("answers_arp_for_others", self.answers_arp_for_others);
    visit("strict_reverse_path", self.strict_reverse_path);
    visit("hears_arp", self.hears_arp);
  }
};

enum class CmStep : std::uint8_t { bind, resolve };

// rdma_cm refused one of the host's own addresses, or put it on another port.
struct CmFailure {
  std::string endpoint;
  CmStep step = CmStep::bind;
  std::int32_t error_number = 0;
  std::string landed_on;  // "mlx5_1:1"

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("endpoint", self.endpoint);
    visit("step", self.step);
    visit("error_number", self.error_number);
    visit("landed_on", self.landed_on);
  }
};

// What the routing table does with one port's traffic to the peers on its rail.
struct RouteCheck {
  std::string endpoint;
  std::uint32_t peers = 0;
  std::uint32_t unroutable = 0;
  std::string unroutable_peer;  // the first of them
  std::string detour;           // another interface by which unbound traffic would leave

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("endpoint", self.endpoint);
    visit("peers", self.peers);
    visit("unroutable", self.unroutable);
    visit("unroutable_peer", self.unroutable_peer);
    visit("detour", self.detour);
  }
};

// What a port's counters held before fabscope sent anything.
struct PastErrors {
  std::string device;
  std::uint32_t port = 1;
  std::uint64_t link_downs = 0;
  std::vector<std::string> saturated;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("device", self.device);
    visit("port", self.port);
    visit("link_downs", self.link_downs);
    visit("saturated", self.saturated);
  }
};

inline constexpr std::uint64_t unlimited_bytes = UINT64_MAX;

struct HostFacts {
  std::string host;
  bool captured = false;
  bool pci_bus_known = true;
  std::vector<AdapterFacts> adapters;
  std::vector<std::string> loaded_drivers;  // of adapters
  std::vector<DeviceFacts> devices;
  std::vector<PastErrors> past_errors;
  Presence rdma_cm = Presence::unknown;
  RoceFacts roce;
  std::vector<PciGpu> gpus;
  bool peer_memory = false;  // a module for it is loaded
  std::uint64_t lockable_bytes = unlimited_bytes;
  std::vector<InterfaceFacts> interfaces;
  std::vector<CmFailure> cm_failures;
  std::vector<std::string> used_by_mpi;  // devices, and interfaces
  // The caller adds these two once the rails are known.
  std::vector<RouteCheck> routes;
  std::string placement_warning;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("host", self.host);
    visit("captured", self.captured);
    visit("pci_bus_known", self.pci_bus_known);
    visit("adapters", self.adapters);
    visit("loaded_drivers", self.loaded_drivers);
    visit("devices", self.devices);
    visit("past_errors", self.past_errors);
    visit("rdma_cm", self.rdma_cm);
    visit("roce", self.roce);
    visit("gpus", self.gpus);
    visit("peer_memory", self.peer_memory);
    visit("lockable_bytes", self.lockable_bytes);
    visit("interfaces", self.interfaces);
    visit("cm_failures", self.cm_failures);
    visit("used_by_mpi", self.used_by_mpi);
    visit("routes", self.routes);
    visit("placement_warning", self.placement_warning);
  }
};

// Raises the soft limit on locked memory to the hard one. Call it before MPI starts.
void raise_memlock_limit();

// `ports` are this host's, as discovered. Call it after MPI has started and before opening any device or
// socket: those that are open are taken for MPI's.
HostFacts collect_live_facts(const std::string& host, const std::vector<Endpoint>& ports,
                             const AddressSettings& settings);
// `ports` come from read_sysfs_ports() on the same tree.
HostFacts collect_captured_facts(const std::string& host, const std::vector<Endpoint>& ports,
                                 const std::string& sysfs_root);

// Asks this host's routing table about the endpoints of `all` on `local`'s rail. Sends no packet.
RouteCheck check_routes(const Endpoint& local, const std::vector<Endpoint>& all,
                        const AddressSettings& settings, Transport transport);

}  // namespace fabscope
