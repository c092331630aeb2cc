#include "host_tree.hpp"

#include <algorithm>

#include "fabscope/core/error.hpp"

#ifdef FABSCOPE_MEASURE
#include "fabscope/doctor/assess.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fabscope/inventory/gpus.hpp"
#endif

namespace fabscope::cli {

#ifdef FABSCOPE_MEASURE
HostTree read_host_tree(const std::string& folder, const std::string& devices) {
  const std::string root = find_sysfs_root(folder, "--host-tree");
  // Rails are chosen as in a cluster, where a port that is down on every host may be a spare.
  const std::vector<std::string> names{"cn0001", "cn0002"};
  std::vector<Endpoint> ports = read_sysfs_ports(names[0], root);
  const HostFacts facts = collect_captured_facts(names[0], ports, root);
  std::ranges::move(read_sysfs_ports(names[1], root), std::back_inserter(ports));
  RailOptions options;
  if (!devices.empty()) options.devices = parse_device_list(devices);
  Rails rails = find_rails(std::move(ports), names, options);
  std::erase_if(rails.endpoints, [&](const Endpoint& port) { return port.host != names[0]; });
  if (rails.count == 0) throw InputError(explain_no_device({facts}, rails, Transport::verbs));
  choose_pci_gpus(rails.endpoints, root);

  const auto check = [facts, count = rails.count, named = !devices.empty()](const RunInfo& run) {
    std::vector<HostFacts> hosts;
    for (const Endpoint& port : run.endpoints) {
      if (port.rail == 0) hosts.emplace_back(facts).host = port.host;
    }
    return assess_hosts(hosts, {run.endpoints, count},
                        {.ports_named = named,
                         .gpu_use = run.settings.plan.measures_gpu() ? GpuUse::measured : GpuUse::none});
  };
  return {std::move(rails.endpoints), check};
}
#else
HostTree read_host_tree(const std::string& /*folder*/, const std::string& /*devices*/) {
  throw InputError("--host-tree needs the doctor, which a build with FABSCOPE_MEASURE=OFF lacks");
}
#endif

}  // namespace fabscope::cli
