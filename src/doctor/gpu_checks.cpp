// What GPUDirect RDMA needs of a host.
#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "fabscope/core/gpu_words.hpp"
#include "fabscope/core/host.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

class GpuChecks {
 public:
  GpuChecks(const Examination& exam, ProblemList& problems) : exam_(exam), problems_(problems) {}

  void run() {
    std::map<std::size_t, std::size_t> most_gpus;  // by the number of rails
    for (const ExaminedHost& host : exam_.hosts) {
      std::size_t& most = most_gpus[rails_of(host)];
      most = std::max(most, host.facts->gpus.size());
    }
    for (const ExaminedHost& host : exam_.hosts) {
      check_host(host, most_gpus[rails_of(host)]);
      for (const Endpoint* port : host.active_rail_ports()) {
        if (port->gpu.is_present()) check_path(*port, *host.facts);
      }
    }
  }

 private:
  static std::size_t rails_of(const ExaminedHost& host) {
    return std::ranges::count_if(host.ports, [](const Endpoint* port) { return port->rail != no_rail; });
  }

  [[nodiscard]] bool is_wanted() const { return exam_.settings.gpu_use != GpuUse::none; }

  // A fault of the GPU path is no reason to leave the host out of a job in host memory.
  void add(const ExaminedHost& host, Problem problem) {
    problem.harmful = problem.harmful && is_wanted();
    if (!problem.harmful) return problems_.add(host.facts->host, std::move(problem));
    for (const Endpoint* port : host.active_rail_ports()) add(*port, problem);
  }
  void add(const Endpoint& port, Problem problem) {
    problem.harmful = problem.harmful && is_wanted();
    problems_.add(port, std::move(problem), FindingKind::gpu);
  }

  void check_host(const ExaminedHost& host, std::size_t most) {
    const std::vector<PciGpu>& gpus = host.facts->gpus;
    const bool has_any = !gpus.empty() || std::ranges::any_of(host.ports, [](const Endpoint* port) {
      return port->gpu.is_present();
    });
    if (gpus.size() < most || (!has_any && is_wanted())) {
      // A host with none may be meant so, and a sweep then finds it unproven.
      add(host,
          {.check = HostCheck::gpu_count,
           .seen = fmt::format("the PCI bus has {}{}.", counted(gpus.size(), "GPU"),
                               most > 0 ? fmt::format(", where hosts with as many rails have {}", most) : ""),
           .advice = "If one is missing, look for it with `lspci` and in the kernel's log.",
           .harmful = has_any || exam_.settings.gpu_use == GpuUse::checked});
    }
    for (const PciGpu& gpu : gpus) {
      if (gpu.driver == (gpu.vendor == Memory::cuda ? "nvidia" : "amdgpu")) continue;
      add(host, {HostCheck::gpu_driver,
                 fmt::format("GPU {} has {}.", gpu.pci_address,
                             gpu.driver.empty() ? "no driver" : "the driver " + gpu.driver),
                 "Install and load the vendor's driver."});
    }
  }

  void check_path(const Endpoint& port, const HostFacts& facts) {
    const GpuPath& gpu = port.gpu;
    if (!gpu.trouble.empty()) {
      add(port, {HostCheck::gpu_memory, gpu.trouble + '.', std::string(gpu_set_up_advice)});
    } else if (facts.captured && !facts.peer_memory) {
      problems_.note(facts.host, HostCheck::gpu_memory,
                     "no peer-memory module is loaded, so GPU memory needs dma-buf, which only the running "
                     "host can show.");
    }
    if (gpu.acs == Acs::unknown && gpu.distance == GpuDistance::same_switch) {
      problems_.note(facts.host, HostCheck::gpu_acs,
                     "ACS on the bridges between adapters and GPUs cannot be read without root: `sudo lspci "
                     "-vvv | grep ACSCtl`.");
    }
    // Where a sweep follows, it shows what these cost.
    for (const GpuObstacle& obstacle : obstacles_of(gpu)) {
      const bool always_harms = obstacle.check == HostCheck::gpu_acs || obstacle.check == HostCheck::gpu_link;
      add(port, {.check = obstacle.check,
                 .seen = obstacle.seen + '.',
                 .advice = obstacle.advice,
                 .harmful = always_harms && exam_.settings.gpu_use == GpuUse::checked});
    }
  }

  const Examination& exam_;
  ProblemList& problems_;
};

}  // namespace

void check_gpus(const Examination& exam, ProblemList& problems) { GpuChecks(exam, problems).run(); }

}  // namespace fabscope
