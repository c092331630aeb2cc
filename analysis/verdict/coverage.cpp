#include <algorithm>
#include <map>

#include "counter_words.hpp"
#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/host.hpp"
#include "study.hpp"

// How much a run measured, and what nobody asked it to.
namespace fabscope::verdict {
namespace {

void count_endpoints(Study& study) {
  Coverage& coverage = study.figures.summary.coverage;
  coverage.rails = study.context.rails.size();
  for (const std::vector<EndpointId>& ports : study.context.ports_of_host) {
    coverage.hosts += ports.empty() ? 0 : 1;
    coverage.endpoints += ports.size();
  }
  for (const Proof& proof : study.diagnosis.proofs) {
    if (proof.figure.clause == Clause::connectivity &&
        proof.figure.on_gpu != study.context.plan().measures_host())
      coverage.endpoints_measured += proof.met.size();
  }
}

void count_links(Study& study) {
  const Context& context = study.context;
  Coverage& coverage = study.figures.summary.coverage;
  if (!context.has_routes()) {
    const bool adaptive = context.spec.routing == Routing::adaptive ||
                          (context.map && context.map->fabric().adaptive_routing == AdaptiveRouting::on);
    coverage.not_covered.emplace_back(adaptive ? adaptive_cables_gap
                                               : "single switch-to-switch cables (no routes were given)");
    return;
  }
  const Fabric& fabric = context.map->fabric();
  for (CableId cable = 0; cable < fabric.cables.size(); ++cable)
    coverage.switch_links += fabric.joins_switches(cable) ? 1 : 0;
  coverage.switch_links_covered = std::ranges::count(study.figures.covered_cables, true);
}

void list_gaps_of_hosts(const Study& study, std::vector<std::string>& gaps) {
  const auto any_port = [&](auto holds) {
    return std::ranges::any_of(study.context.info.endpoints, [&](const Endpoint& port) {
      return port.rail != no_rail && !port.software && holds(port);
    });
  };
  const PlanSettings& plan = study.context.plan();
  if (any_port([&](const Endpoint& port) {
        return port.link_layer != LinkLayer::tcp && is_pcie_bound(port) &&
               (!plan.measures_gpu() || is_pcie_bound(as_seen_from(Memory::gpu, port)));
      }))
    gaps.emplace_back("the links' rate beyond what PCIe brings from host memory");
  if (any_port([](const Endpoint& port) { return port.bond_members.size() > 1; })) {
    gaps.emplace_back("a bond's rate beyond one member's");
    if (study.context.plan().queue_pairs > 1)
      gaps.emplace_back("slow members of bonds, which several queue pairs can hide (see --qp 1)");
  }
  if (any_port([](const Endpoint& port) { return port.turn > 0; }))
    gaps.emplace_back("all rails at once (they took turns)");
  const auto hides_errors = [](const auto& entry) {
    return entry.second.saturated && entry.second.meaning != Meaning::congestion;
  };
  if (std::ranges::any_of(study.counters.of_port,
                          [&](const auto& tracks) { return std::ranges::any_of(tracks, hides_errors); }))
    gaps.emplace_back("errors where a counter is at its maximum");
}

void list_gaps(Study& study) {
  const RunInfo& info = study.context.info;
  RunSummary& summary = study.figures.summary;
  std::vector<std::string>& gaps = summary.coverage.not_covered;
  const auto has = [&](bool latency) {
    return std::ranges::any_of(summary.series, [&](const SeriesSummary& one) {
      return one.values.count > 0 && is_latency(one.test) == latency;
    });
  };
  const auto proves = [&](Clause clause) {
    return std::ranges::any_of(study.diagnosis.proofs,
                               [&](const Proof& proof) { return proof.figure.clause == clause; });
  };
  if (!has(true)) gaps.emplace_back("latency");
  if (!has(false)) gaps.emplace_back("bandwidth");
  if (info.loopback) gaps.emplace_back("speed (loopback pairs cross no fabric)");
  if (!capabilities_of(info.settings.measure).rdma) gaps.emplace_back("RDMA (this is TCP)");
  if (const QpType used = info.settings.measure.connection; !capabilities_of(info.settings.measure).reliable)
    gaps.push_back("reliable connections (this is -c " + std::string(name_of(used)) + ")");
  if (has(false) && !proves(Clause::fraction_of_link)) gaps.emplace_back("bandwidth against the links' rate");
  if (has(false) && !proves(Clause::uplinks) && !proves(Clause::oversubscription) &&
      (!study.diagnosis.leaves.empty() || study.diagnosis.loads.may_hide_leaves))
    gaps.emplace_back("the uplinks' capacity");
  list_gaps_of_hosts(study, gaps);
  if (!proves(Clause::link_errors)) gaps.emplace_back("error counters");
  list_link_gaps(study, gaps);
  if (study.context.rails.size() > 1 && !study.figures.crosses_rails) gaps.emplace_back("cross-rail paths");
  if (!info.settings.measure.verify) gaps.emplace_back("payload corruption (see --verify)");
  const auto has_gpu = [](const Endpoint& port) { return port.rail != no_rail && port.gpu.is_present(); };
  if (!info.settings.plan.measures_gpu() && std::ranges::any_of(info.endpoints, has_gpu))
    gaps.emplace_back("GPU memory (see --memory)");
  if (!info.settings.plan.measures_host()) gaps.emplace_back("host memory");
  gaps.emplace_back(switch_errors_gap);
}

void list_counters(Study& study) {
  std::vector<RisenCounter>& risen = study.figures.summary.risen_counters;
  for (EndpointId id = 0; id < study.counters.of_port.size(); ++id) {
    for (const auto& [name, track] : study.counters.of_port[id]) {
      if (track.rise > 0 && !is_traffic(track.meaning))
        risen.push_back({id, name, track.rise, track.saturated, is_error(track.meaning)});
    }
  }
  std::ranges::stable_sort(risen, std::greater{},
                           [](const RisenCounter& one) { return std::pair(one.is_error, one.rise); });
}

}  // namespace

std::uint64_t possible_pairs(const std::vector<Endpoint>& ports, bool crosses_rails, bool loopback) {
  std::map<std::int32_t, std::map<std::string, std::uint64_t>> counts;  // by rail or fabric, and host
  for (const Endpoint& port : ports) {
    if (port.rail != no_rail)
      ++counts[crosses_rails ? port.fabric : port.rail][loopback ? port.name() : port.host];
  }
  std::uint64_t pairs = 0;
  for (const auto& rail : counts) {
    std::uint64_t all = 0;
    std::uint64_t same_host = 0;
    for (const auto& host : rail.second) {
      all += host.second;
      same_host += host.second * host.second;
    }
    pairs += all * all - same_host;
  }
  return pairs;
}

void summarize_run(Study& study) {
  const RunInfo& info = study.context.info;
  RunSummary& summary = study.figures.summary;
  Coverage& coverage = summary.coverage;
  count_endpoints(study);
  if (!study.context.has_traffic()) {
    coverage.not_covered = {"all that only traffic shows (see sweep)", std::string(switch_errors_gap)};
    return;
  }
  const std::uint64_t tried = coverage.pairs_measured + coverage.pairs_failed + coverage.pairs_skipped;
  coverage.pairs_possible =
      std::max(possible_pairs(info.endpoints, study.figures.crosses_rails, info.loopback), tried);
  if (tried < coverage.pairs_possible) coverage.not_covered.emplace_back("pairs that the run left out");
  count_links(study);
  note_routed_cables(study);
  list_gaps(study);
  list_counters(study);
  fit_curves(study.figures);
  for (const Contention& one : study.diagnosis.contention)
    summary.loaded_against_quiet.push_back(
        {one.rail, one.test, Load::concurrent, one.retested, one.loaded, one.quiet});
}

}  // namespace fabscope::verdict
