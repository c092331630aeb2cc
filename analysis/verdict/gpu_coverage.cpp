#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "gpu_findings.hpp"
#include "wording.hpp"

// What holds for all GPU paths together.
namespace fabscope::verdict {
namespace {

// The limit that the GPU's median breaks, if any.
std::optional<Figure> shortfall(const Spec& spec, const SeriesSummary& host, const SeriesSummary& gpu) {
  const double from_host = host.values.median;
  const double from_gpu = gpu.values.median;
  if (is_latency(gpu.test)) {
    const double most_us = from_host + threshold::gpu_extra_us;
    return !spec.gpu.max_us && from_gpu > most_us
               ? std::optional(Figure{Clause::max_us, from_gpu, most_us, "", true})
               : std::nullopt;
  }
  const double least_gbps = from_host * threshold::fraction_of_link * threshold::gpu_other_socket_share;
  const bool has_standard = spec.gpu.min_gbps || known(gpu.allowed_gbps);
  return !has_standard && from_gpu < least_gbps
             ? std::optional(Figure{Clause::min_gbps, from_gpu, least_gbps, "", true})
             : std::nullopt;
}

void add_entry(const Dossier& dossier, std::size_t run, const SeriesSummary& host, const SeriesSummary& gpu,
               const Figure& breach, Entries& entries) {
  const Study& study = *dossier.studies[run];
  const bool latency = is_latency(gpu.test);
  const Symptom symptom = latency ? Symptom::latency : Symptom::slow;
  std::vector<EndpointId> ports;
  for (const EndpointId id : study.context.endpoints_on(gpu.rail)) ports.push_back(study.port_of[id]);
  // The median is that of ports that findings name already.
  for (const Entry& entry : entries) {
    if (entry.finding.kind == FindingKind::gpu && entry.finding.symptom == symptom &&
        std::ranges::find_first_of(entry.scope.endpoints, ports) != entry.scope.endpoints.end())
      return;
  }
  Finding finding{
      .kind = FindingKind::gpu,
      .symptom = symptom,
      .direction = latency ? Direction::none : Direction::both,
      .evidence = fmt::format(
          "{}Rail {}: the median pair of {} has {} from GPU memory, and {} from the host's.",
          dossier.prefix(run), gpu.rail, name_of(gpu.test), reading_words(gpu.test, gpu.values.median),
          reading_words(gpu.test, host.values.median)),
      .advice =
          "Check ACS and the IOMMU with 'fabscope doctor --memory gpu'. If the hosts are built so, put the "
          "limit under [gpu] in the spec.",
      .measured = gpu.values.median,
      .expected = host.values.median,
      .unit = latency ? "us" : "Gb/s",
      .memory = gpu.memory};
  for (const EndpointId id : ports) finding.subjects.push_back(dossier.cluster.ports[id].name());
  entries.push_back(
      {.finding = identified(std::move(finding)),
       .scope = {.endpoints = ports, .test = gpu.test, .size_bytes = gpu.size_bytes, .run = run},
       .breaches = {breach},
       .measured = true,
       .spoilt = ports});
}

}  // namespace

void compare_memories(const Dossier& dossier, Entries& entries) {
  for (std::size_t run = 0; run < dossier.studies.size(); ++run) {
    const std::vector<SeriesSummary>& all = dossier.studies[run]->figures.summary.series;
    for (const SeriesSummary& gpu : all) {
      if (!on_gpu(gpu.memory) || gpu.worst.empty()) continue;
      const auto host = std::ranges::find_if(all, [&](const SeriesSummary& one) {
        return !on_gpu(one.memory) &&
               std::tie(one.rail, one.test, one.size_bytes) == std::tie(gpu.rail, gpu.test, gpu.size_bytes);
      });
      // A long message's latency is its bandwidth.
      if (host == all.end() || (is_latency(gpu.test) && gpu.size_bytes > threshold::small_message_bytes))
        continue;
      if (const std::optional<Figure> breach = shortfall(dossier.spec(), *host, gpu))
        add_entry(dossier, run, *host, gpu, *breach, entries);
    }
  }
}

void add_gpu_gaps(const Dossier& dossier, std::vector<std::string>& gaps) {
  std::map<std::uint32_t, std::set<std::string>> used;  // by host
  std::map<std::uint32_t, std::size_t> present;
  bool has_bandwidth = false;
  for (const auto& study : dossier.studies) {
    for (EndpointId id = 0; id < study->port_of.size(); ++id) {
      const Endpoint& port = study->context.endpoint(id);
      if (port.rail == no_rail || !port.gpu.is_present()) continue;
      const std::uint32_t host = dossier.cluster.host_of[study->port_of[id]];
      present[host] = std::max<std::size_t>(present[host], port.gpu.on_host);
      if (study->context.plan().measures_gpu()) used[host].insert(port.gpu.pci_address);
    }
    has_bandwidth =
        has_bandwidth || std::ranges::any_of(study->figures.summary.series, [](const SeriesSummary& series) {
          return on_gpu(series.memory) && !is_latency(series.test);
        });
  }
  if (used.empty()) return;
  if (!has_bandwidth) gaps.emplace_back("bandwidth from GPU memory");
  std::size_t unused = 0;
  for (const auto& [host, gpus] : present) unused += gpus - std::min(gpus, used[host].size());
  if (unused > 0) gaps.push_back(fmt::format("{} that no port measured from", counted(unused, "GPU")));
}

}  // namespace fabscope::verdict
