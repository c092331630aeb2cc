#include "fabscope/core/run.hpp"

#include <algorithm>

#include "fabscope/core/capabilities.hpp"

namespace fabscope {

std::vector<std::uint32_t> PlanSettings::sizes_for(Test test) const {
  if (is_atomic(test)) return {8};
  if (!sizes_bytes.empty()) return sizes_bytes;
  return {is_latency(test) ? 2U : 65536U};
}

std::vector<std::string> labels_of(const RunInfo& run) {
  std::vector<std::string> labels;
  if (run.origin != Origin::measured) labels.emplace_back(name_of(run.origin));
  // An import keeps the label of the run that was exported.
  const auto source = run.requested.find("source-origin");
  if (source != run.requested.end() && source->second == "modelled") labels.emplace_back("modelled");
  if (const auto figures = run.requested.find("source-figures"); figures != run.requested.end())
    labels.push_back(figures->second);
  if (run.loopback) labels.emplace_back("loopback");
  if (!capabilities_of(run.settings.measure).rdma) labels.emplace_back("TCP");
  const auto is_software = [](const Endpoint& port) { return port.software && port.rail != no_rail; };
  if (std::ranges::any_of(run.endpoints, is_software)) labels.emplace_back("software devices");
  return labels;
}

std::string last_started_utc(const RunInfo& run) {
  const bool later = !run.later_jobs.empty() && !run.later_jobs.back().started_utc.empty();
  return later ? run.later_jobs.back().started_utc : run.started_utc;
}

Memory gpu_memory_of(const RunInfo& run) {
  const std::vector<Memory>& memories = run.settings.plan.memories;
  if (run.settings.plan.measures_gpu() && memories.back() != Memory::gpu) return memories.back();
  const auto port =
      std::ranges::find_if(run.endpoints, [](const Endpoint& one) { return one.gpu.is_present(); });
  return port == run.endpoints.end() ? Memory::gpu : port->gpu.vendor;
}

}  // namespace fabscope
