#include "gpu_findings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/gpu_words.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

// Where the set-up shows nothing.
std::string_view advice_by_symptom(const Hypothesis& lead, const GpuPath& gpu) {
  if (lead.outcome.status == Status::no_gpu_memory) return gpu_set_up_advice;
  if (lead.symptom == Symptom::corrupt)
    return "Read the GPU's error counters and the kernel's log, and run the vendor's diagnostics.";
  return gpu.acs == Acs::off ? "Check the IOMMU's mode, the PCIe links to the GPU under load (lspci -vv), "
                               "and the kernel's log."
                             : "Check ACS on the PCIe switches (sudo lspci -vvv | grep ACSCtl), the IOMMU's "
                               "mode, and the GPU's PCIe link.";
}

std::string likely_cause(const Hypothesis& lead, const GpuPath& gpu, std::string& advice) {
  advice = advice_by_symptom(lead, gpu);
  if (!gpu.trouble.empty()) return fmt::format(" The cause: {}.", gpu.trouble);
  std::vector<GpuObstacle> obstacles = obstacles_of(gpu);
  // A narrow or long way slows a transfer, and stops none.
  if (lead.symptom != Symptom::slow && lead.symptom != Symptom::latency) {
    std::erase_if(obstacles, [](const GpuObstacle& one) {
      return one.check == HostCheck::gpu_link || one.check == HostCheck::gpu_distance;
    });
  }
  if (!obstacles.empty()) {
    advice = obstacles.front().advice;
    return fmt::format(" The likely cause: {}.", obstacles.front().seen);
  }
  const bool refused = lead.outcome.cause == CauseKind::completion && lead.outcome.end != End::unknown;
  return refused ? " The likely cause: ACS or the IOMMU keeps the adapter from the GPU." : "";
}

}  // namespace

void add_gpu_words(const Dossier& dossier, const Cause& cause, Finding& finding) {
  const Hypothesis& lead = cause.lead;
  finding.memory = lead.memory;
  if (finding.kind != FindingKind::gpu) {
    if (finding.kind == FindingKind::port && std::ranges::all_of(cause.support, on_gpu, &Hypothesis::memory))
      finding.evidence += " Host memory has not shown the port sound, so this is not laid to its GPU.";
    return;
  }
  const Study& study = *dossier.studies[lead.run];
  std::set<EndpointId> own;
  for (const Component& component : lead.candidates)
    own.insert(component.ports.begin(), component.ports.end());
  std::vector<EndpointId> ids;
  std::vector<std::string> paths;
  for (EndpointId id = 0; id < study.port_of.size(); ++id) {
    if (!own.contains(study.port_of[id])) continue;
    const Endpoint& port = study.context.endpoint(id);
    ids.push_back(id);
    paths.push_back(fmt::format("{} and {}", finding.subjects.size() == 1 ? port.device : port.name(),
                                describe(port.gpu)));
  }
  if (ids.empty()) return;
  // One that shows why speaks for all.
  const EndpointId typical = std::ranges::max(
      ids, {}, [&](EndpointId id) { return obstacles_of(study.context.endpoint(id).gpu).size(); });
  finding.evidence = fmt::format("Between {}: {}", some_of(paths, 2), finding.evidence);
  if (lead.basis != Basis::attachment && lead.basis != Basis::rails_at_once &&
      lead.symptom != Symptom::config)
    finding.evidence += " From host memory it is sound.";
  finding.evidence += likely_cause(lead, study.context.endpoint(typical).gpu, finding.advice);
  const double host_gbps = study.context.rates[typical].gbps;
  if (lead.symptom == Symptom::slow && host_gbps > 0 &&
      lead.measured * threshold::fraction_of_peers > host_gbps)
    finding.advice += fmt::format(" Host memory loads the link with only {}, so check its cable too.",
                                  format_gbps(host_gbps));
}

}  // namespace fabscope::verdict
