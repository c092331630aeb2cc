#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "collectors.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {
namespace {

constexpr const char* probe_failed_advice =
    "Look at the kernel log (`dmesg | grep -iE 'mlx|hfi|rdma|infiniband'`) and at the adapter's firmware.";
constexpr const char* permission_advice =
    "Install rdma-core's udev rules, or `chmod 666 /dev/infiniband/uverbs* /dev/infiniband/rdma_cm`; in a "
    "container or a job's cgroup, allow those devices.";

// A check, what it saw and its advice. Adapters with one cause share a problem.
using DeviceCause = std::tuple<HostCheck, std::string, std::string>;
using Causes = std::map<DeviceCause, std::vector<std::string>>;

void add_causes(const std::string& host, const Causes& causes, bool harmful, ProblemList& problems) {
  for (const auto& [cause, names] : causes) {
    const auto& [check, seen, advice] = cause;
    problems.add(host,
                 {check, fmt::format("{}: {}", join(names, ", "), seen), advice, Symptom::config, harmful});
  }
}

// A driver whose probe fails stays loaded, but lets go of the adapter.
std::string loaded_driver_for(const AdapterFacts& adapter, const HostFacts& facts) {
  if (!adapter.bound_driver.empty()) return adapter.bound_driver;
  for (const std::string& driver : facts.loaded_drivers) {
    if (adapter.rdma_module.starts_with(driver.substr(0, driver.find("_core")))) return driver;
  }
  return "";
}

DeviceCause why_no_device(const AdapterFacts& adapter, const HostFacts& facts) {
  const std::string load = adapter.rdma_module.empty()
                               ? "Install and load the vendor's driver"
                               : fmt::format("Run `modprobe {}`", adapter.rdma_module);
  const std::string driver = loaded_driver_for(adapter, facts);
  if (driver.empty()) {
    return {HostCheck::no_driver, adapter.vendor + " adapter with no driver.",
            load + "; if there is no such module, install the kernel's extra modules or the vendor's stack."};
  }
  if (driver.find("vfio") != std::string::npos) {
    return {HostCheck::held_by_vfio,
            fmt::format("{} adapter that {} holds for a virtual machine.", adapter.vendor, driver),
            "Measure inside the guest, or give it back with `driverctl unset-override ADDRESS`."};
  }
  const char* state = facts.devices.empty() ? "/sys/class/infiniband is empty" : "it has no RDMA device";
  if (adapter.module == Presence::absent && !adapter.bound_driver.empty() && driver != adapter.rdma_module) {
    return {HostCheck::no_rdma_module,
            fmt::format("the driver {} is loaded but {}: {} is not loaded, or its probe failed.", driver,
                        state, adapter.rdma_module),
            fmt::format("{}. {}", load, probe_failed_advice)};
  }
  return {HostCheck::driver_probe_failed,
          fmt::format("the driver {} is loaded but {}: the probe failed.", driver, state),
          probe_failed_advice};
}

// As a pod is. It sees the node's other devices, which are not its own to open or to repair.
bool is_given_virtual_functions(const ExaminedHost& host) {
  return !host.ports.empty() && std::ranges::none_of(host.ports, [](const Endpoint* port) {
    return port->physical_function.empty();
  });
}

void check_adapters(const ExaminedHost& host, const CheckSettings& settings, ProblemList& problems) {
  const HostFacts& facts = *host.facts;
  const bool has_none = facts.devices.empty() && host.ports.empty();
  const bool has_dedicated = std::any_of(facts.adapters.begin(), facts.adapters.end(),
                                         [](const auto& one) { return one.dedicated; });
  Causes causes;
  for (const AdapterFacts& adapter : facts.adapters) {
    // Many Ethernet cards could do RDMA and are not meant to.
    if (adapter.dedicated ? has_none || !adapter.has_device : has_none && !has_dedicated) {
      causes[why_no_device(adapter, facts)].push_back(adapter.pci_address);
    }
  }
  add_causes(facts.host, causes, has_none || !(settings.ports_named || is_given_virtual_functions(host)),
             problems);
  if (!has_none || !causes.empty()) return;
  if (!facts.pci_bus_known && !facts.loaded_drivers.empty()) {
    problems.add(facts.host,
                 {HostCheck::driver_probe_failed,
                  fmt::format("the driver {} is loaded but /sys/class/infiniband is empty: the probe failed.",
                              facts.loaded_drivers.front()),
                  probe_failed_advice});
    return;
  }
  problems.add(
      facts.host,
      {HostCheck::no_adapter,
       facts.pci_bus_known ? "no RDMA device, and no RDMA adapter on the PCI bus."
                           : "no RDMA device, and the captured tree shows no PCI adapter.",
       "If there should be one, see whether `lspci` lists it, reseat it and check its slot in the BIOS. For "
       "a trial, `rdma link add rxe0 type rxe netdev INTERFACE` makes a software device."});
}

DeviceCause why_not_opened(const DeviceFacts& device) {
  if (device.uverbs == Presence::absent) {
    return {HostCheck::no_uverbs, "known to the kernel, but ib_uverbs is missing, so no program can open it.",
            "Run `modprobe ib_uverbs`; rdma-core loads it at boot."};
  }
  if (device.file_access == Presence::absent) {
    return {HostCheck::no_device_file, "its device file in /dev/infiniband is missing.",
            "Run `udevadm trigger`; give a container `--device /dev/infiniband`."};
  }
  if (device.file_access == Presence::denied) {
    return {HostCheck::device_permission, "no permission on its device file in /dev/infiniband.",
            permission_advice};
  }
  return {HostCheck::no_provider,
          "libibverbs cannot open it: there is no user-space provider for it, or none that fits the kernel's "
          "driver.",
          "Install ibverbs-providers (Debian, Ubuntu) or libibverbs (RHEL, SUSE) from the same stack as the "
          "driver; `ibv_devinfo` must list it."};
}

void check_unopened(const ExaminedHost& host, const CheckSettings& settings, ProblemList& problems) {
  const auto& devices = host.facts->devices;
  const bool none_opened =
      std::none_of(devices.begin(), devices.end(), [](const auto& one) { return one.opened; });
  Causes harmful;
  Causes harmless;
  for (const DeviceFacts& device : devices) {
    if (device.opened) continue;
    // A virtual function that cannot be opened is another job's or container's, and so is a device whose file
    // is not there beside those that are.
    const bool withheld =
        !none_opened && (is_given_virtual_functions(host) || device.uverbs == Presence::absent ||
                         device.file_access == Presence::absent);
    if (withheld) {
      harmless[{HostCheck::not_measured,
                "not measured: listed in sysfs, but not given to this job or container.", ""}]
          .push_back(device.name);
      continue;
    }
    const bool like_a_rail = !device.virtual_function &&
                             std::any_of(host.ports.begin(), host.ports.end(), [&](const Endpoint* port) {
                               return port->rail != no_rail && port->driver == device.driver;
                             });
    const bool matters =
        host.ports.empty() || (none_opened && host.facts->captured) || (like_a_rail && !settings.ports_named);
    (matters ? harmful : harmless)[why_not_opened(device)].push_back(device.name);
  }
  add_causes(host.facts->host, harmful, true, problems);
  add_causes(host.facts->host, harmless, false, problems);
}

void check_undrivable(const ExaminedHost& host, ProblemList& problems) {
  const auto undrivable = [](const Endpoint* port) { return port->link_layer == LinkLayer::unknown; };
  if (!std::all_of(host.ports.begin(), host.ports.end(), undrivable)) return;
  for (const Endpoint* port : host.ports) {
    problems.add(*port, {HostCheck::unsupported_adapter,
                         fmt::format("fabscope cannot drive it: it is {}.", port->excluded_because),
                         "Measure it with its vendor's tools, such as libfabric's fabtests."});
  }
}

void check_rdma_cm_file(const ExaminedHost& host, const Examination& exam, ProblemList& problems) {
  const auto ports = host.active_rail_ports();
  if (ports.empty()) return;
  const bool needed = exam.uses_cm(*ports.front());
  if (!needed && !is_kernel_device(*ports.front())) return;
  if (host.facts->rdma_cm == Presence::absent) {
    problems.add(
        host.facts->host,
        {HostCheck::no_rdma_cm, "rdma_ucm is missing, so rdma_cm (--transport cm, iWARP) cannot work.",
         "Run `modprobe rdma_ucm`; a container needs /dev/infiniband/rdma_cm.", Symptom::config, needed});
  } else if (host.facts->rdma_cm == Presence::denied) {
    problems.add(host.facts->host,
                 {HostCheck::rdma_cm_permission, "no permission on /dev/infiniband/rdma_cm.",
                  permission_advice, Symptom::config, needed});
  }
}

void check_locked_memory(const ExaminedHost& host, const CheckSettings& settings, ProblemList& problems) {
  std::map<std::int32_t, std::uint64_t> needs;  // the limit is per process
  std::uint64_t needed = 0;
  for (const Endpoint* port : host.active_rail_ports()) {
    if (is_kernel_device(*port))
      needed = std::max(needed, needs[port->rank] += settings.locked_bytes_per_port);
  }
  const std::uint64_t allowed = host.facts->lockable_bytes;
  if (needed <= allowed) return;
  problems.add(
      host.facts->host,
      {HostCheck::locked_memory,
       fmt::format("locked memory is too low: a rank needs {} bytes ({}), and the memlock limit allows {} "
                   "bytes ({}) with the soft limit raised to the hard one.",
                   needed, format_bytes(needed), allowed, format_bytes(allowed)),
       "Make `ulimit -l` unlimited. Slurm: LimitMEMLOCK=infinity in slurmd's systemd unit and "
       "PropagateResourceLimitsExcept=MEMLOCK in slurm.conf. Logins: `* - memlock unlimited` in "
       "/etc/security/limits.conf."});
}

}  // namespace

void check_devices(const Examination& exam, ProblemList& problems) {
  if (!capabilities_of(exam.settings.transport).rdma) return;
  for (const ExaminedHost& host : exam.hosts) {
    check_adapters(host, exam.settings, problems);
    check_unopened(host, exam.settings, problems);
    check_undrivable(host, problems);
    check_rdma_cm_file(host, exam, problems);
    check_locked_memory(host, exam.settings, problems);
  }
}

}  // namespace fabscope
