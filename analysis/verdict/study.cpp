#include "study.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <utility>

#include "fabscope/core/error.hpp"
#include "fabscope/diagnosis/gpu_paths.hpp"
#include "switch_study.hpp"

namespace fabscope::verdict {
namespace {

struct DomainStudy {
  Diagnosis diagnosis;
  Figures figures;
};

// One memory of a run.
struct Subject {
  const Context& context;
  const Counters& counters;
  bool for_retest = false;
};

// Empty if a pair leaves the rail or the fabric.
std::optional<DomainStudy> study_domain(const Subject& study, std::optional<std::int32_t> rail,
                                        std::optional<std::uint16_t> fabric = std::nullopt) {
  const std::optional<Readings> readings = read_rows(study.context, rail, fabric);
  if (!readings) return std::nullopt;
  const Layout layout = find_layout(study.context, *readings);
  const Domain domain{study.context, *readings, layout};
  DomainStudy own{diagnose_domain(domain, study.counters, study.for_retest)};
  if (!study.for_retest) summarize_domain(domain, own.figures);
  return own;
}

std::vector<std::optional<DomainStudy>> study_rails(const Subject& study, unsigned at_once) {
  const std::vector<std::int32_t>& rails = study.context.rails;
  std::vector<std::optional<DomainStudy>> studies(rails.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < rails.size(); index = next++)
      studies[index] = study_domain(study, rails[index]);
  };
  std::vector<std::future<void>> helpers;
  // Where no thread can be had, the caller does it all.
  while (helpers.size() + 1 < std::min<std::size_t>(at_once, rails.size()))
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return studies;
}

// What ails one fabric as a whole is laid to its rails, so that the others are not blamed with it.
void blame_only_rails_of(std::uint16_t fabric, const Context& context, std::vector<Hypothesis>& hypotheses) {
  for (const Hypothesis& whole : std::exchange(hypotheses, {})) {
    if (whole.component().kind != FindingKind::fabric || whole.extent == Extent::some_pairs) {
      hypotheses.push_back(whole);
      continue;
    }
    for (const std::int32_t rail : context.rails) {
      const std::vector<EndpointId> ports = context.endpoints_on(rail);
      if (context.endpoint(ports.front()).fabric == fabric)
        hypotheses.emplace_back(whole).candidates = {{FindingKind::rail, ports}};
    }
  }
}

// None where there is only one.
std::vector<std::optional<DomainStudy>> study_fabrics(const Subject& study) {
  std::set<std::uint16_t> fabrics;
  for (const Endpoint& port : study.context.info.endpoints) {
    if (port.rail != no_rail) fabrics.insert(port.fabric);
  }
  std::vector<std::optional<DomainStudy>> studies;
  if (fabrics.size() < 2) return studies;
  for (const std::uint16_t fabric : fabrics) {
    std::optional<DomainStudy>& own = studies.emplace_back(study_domain(study, std::nullopt, fabric));
    if (own) blame_only_rails_of(fabric, study.context, own->diagnosis.hypotheses);
  }
  return studies;
}

void add_figures(Figures& all, Figures part) {
  const auto append = [](auto& items, auto& more) { std::ranges::move(more, std::back_inserter(items)); };
  append(all.summary.series, part.summary.series);
  append(all.summary.groups, part.summary.groups);
  append(all.summary.loaded_against_quiet, part.summary.loaded_against_quiet);
  append(all.summary.pattern_summary, part.summary.pattern_summary);
  append(all.notes, part.notes);
  for (const auto count : {&Coverage::pairs_measured, &Coverage::pairs_failed, &Coverage::pairs_skipped,
                           &Coverage::pairs_retested, &Coverage::pairs_old})
    all.summary.coverage.*count += part.summary.coverage.*count;
  all.covered_cables.resize(std::max(all.covered_cables.size(), part.covered_cables.size()));
  for (std::size_t cable = 0; cable < part.covered_cables.size(); ++cable) {
    if (part.covered_cables[cable]) all.covered_cables[cable] = true;
  }
  all.last_ok_round = std::max(all.last_ok_round, part.last_ok_round);
  all.pairs_left_out += part.pairs_left_out;
  all.crosses_rails = all.crosses_rails || part.crosses_rails;
}

DomainStudy study_memory(const Subject& study, unsigned rails_at_once) {
  const bool within_rails = study.context.plan().rails == RailMode::same;
  std::vector<std::optional<DomainStudy>> domains;
  if (within_rails) domains = study_rails(study, rails_at_once);
  const auto is_crossed = [&] { return std::ranges::any_of(domains, [](const auto& one) { return !one; }); };
  const bool by_rail = within_rails && !is_crossed();
  if (!by_rail) domains = study_fabrics(study);
  if (!by_rail && (domains.empty() || is_crossed())) {
    domains.clear();
    domains.push_back(study_domain(study, std::nullopt));
  }
  DomainStudy whole;
  for (std::optional<DomainStudy>& domain : domains) {
    if (!domain) continue;
    whole.diagnosis.append(std::move(domain->diagnosis));
    add_figures(whole.figures, std::move(domain->figures));
  }
  return whole;
}

void add_gpu_memory(const AnalysisOptions& options, bool for_retest, Study& study) {
  Context context(study.context.run, options.spec.get(), options.fabric.get(),
                  gpu_memory_of(study.context.info));
  context.retesting = for_retest;
  auto [diagnosis, figures] = study_memory({context, study.counters, for_retest}, options.rails_at_once);
  if (context.is_beside_host()) {
    diagnosis.leaves = study.diagnosis.leaves;
    diagnosis.loads.may_hide_leaves = study.diagnosis.loads.may_hide_leaves;
    figures = {
        .summary = {.series = figures.summary.series, .pattern_summary = figures.summary.pattern_summary},
        .notes = figures.notes};
  }
  diagnose_run(context, study.counters, for_retest, diagnosis);
  mark_as_of_gpu(context, diagnosis);
  if (!context.is_beside_host()) control_from_host(study.context, for_retest, diagnosis);
  study.diagnosis.append(std::move(diagnosis));
  add_figures(study.figures, std::move(figures));
}

// Each run must share a host with one that, in turn, is tied to the first.
void refuse_other_clusters(const std::vector<NamedRun>& runs) {
  std::set<std::string> hosts;
  std::vector<const NamedRun*> left;
  for (const NamedRun& run : runs) left.push_back(&run);
  const auto joins = [&](const NamedRun* run) {
    const std::vector<Endpoint>& ports = run->source->info().endpoints;
    if (run != &runs.front() && std::ranges::none_of(ports, [&](const Endpoint& port) {
          return hosts.contains(short_host_name(port.host));
        }))
      return false;
    for (const Endpoint& port : ports) hosts.insert(short_host_name(port.host));
    return true;
  };
  while (std::erase_if(left, joins) > 0) {
  }
  if (left.empty()) return;
  throw InputError(fmt::format("'{}' shares no host with '{}'; one verdict is for one cluster",
                               left.front()->name, runs.front().name));
}

// A rail's number is its run's own, so a later run's rail is the one that holds the same ports.
std::map<std::int32_t, std::int32_t> rails_in_cluster(const Study& study, const Cluster& cluster) {
  std::map<std::int32_t, std::int32_t> rails{{no_rail, no_rail}};
  for (EndpointId id = 0; id < study.port_of.size(); ++id) {
    const EndpointId port = study.port_of[id];
    if (port < cluster.host_of.size() && cluster.ports[port].rail != no_rail)
      rails.try_emplace(study.context.endpoint(id).rail, cluster.ports[port].rail);
  }
  std::int32_t next = cluster.ports_of_rail.empty() ? 0 : cluster.ports_of_rail.rbegin()->first + 1;
  for (const std::int32_t rail : study.context.rails) {
    if (!rails.contains(rail)) rails[rail] = cluster.host_of.empty() ? rail : next++;
  }
  return rails;
}

class ClusterBuilder {
 public:
  explicit ClusterBuilder(Dossier& dossier) : dossier_(dossier), cluster_(dossier.cluster) {}

  void add(Study& study) {
    const std::vector<Endpoint>& endpoints = study.context.info.endpoints;
    const bool is_first = cluster_.ports.empty();
    for (EndpointId id = 0; id < endpoints.size(); ++id) {
      const Endpoint& port = endpoints[id];
      const auto [entry, is_new] =
          ids_.try_emplace({short_host_name(port.host), port.device, port.port}, cluster_.ports.size());
      study.port_of.push_back(is_first ? id : entry->second);
      if (!is_new && !is_first) continue;
      cluster_.ports.push_back(port);
      cluster_.ports.back().rail = no_rail;
      dossier_.context_of.push_back(&study.context);
      dossier_.id_in_run.push_back(id);
    }
    const std::map<std::int32_t, std::int32_t> rails = rails_in_cluster(study, cluster_);
    for (EndpointId port = cluster_.host_of.size(); port < cluster_.ports.size(); ++port) {
      const std::string& host = cluster_.ports[port].host;
      cluster_.host_of.push_back(
          hosts_.try_emplace(is_first ? host : spelling(host), hosts_.size()).first->second);
      spellings_.try_emplace(short_host_name(host), host);
    }
    cluster_.ports_of_host.resize(hosts_.size());
    for (EndpointId id = 0; id < endpoints.size(); ++id) {
      const EndpointId port = study.port_of[id];
      if (endpoints[id].rail == no_rail || cluster_.ports[port].rail != no_rail) continue;
      cluster_.ports[port].rail = rails.at(endpoints[id].rail);
      cluster_.ports_of_rail[cluster_.ports[port].rail].push_back(port);
      cluster_.ports_of_host[cluster_.host_of[port]].push_back(port);
    }
    translate(study, cluster_.both_ways_at_once.size());
    cluster_.both_ways_at_once.push_back(study.context.plan().bidirectional);
    std::ranges::copy(study.diagnosis.late_ports, std::back_inserter(cluster_.late_ports));
    if (cluster_.leaves.empty()) cluster_.leaves = study.diagnosis.leaves;
  }

 private:
  [[nodiscard]] std::string spelling(const std::string& host) const {
    const auto known_as = spellings_.find(short_host_name(host));
    return known_as == spellings_.end() ? host : known_as->second;
  }

  static void translate(Study& study, std::size_t run) {
    const auto ports = [&](std::vector<EndpointId>& ids) {
      for (EndpointId& id : ids) id = study.port_of[id];
    };
    const auto pair = [&](OrderedPair& own) { own = {study.port_of[own.src], study.port_of[own.dst]}; };
    Diagnosis& diagnosis = study.diagnosis;
    for (Hypothesis& hypothesis : diagnosis.hypotheses) {
      hypothesis.run = run;
      for (Component& component : hypothesis.candidates) ports(component.ports);
      std::ranges::for_each(hypothesis.pairs, pair);
    }
    for (Proof& proof : diagnosis.proofs) ports(proof.met), ports(proof.open);
    for (Proof& proof : diagnosis.host_controls) ports(proof.met);
    for (Leaf& leaf : diagnosis.leaves) ports(leaf.ports);
    for (Doubts& doubts : diagnosis.doubts) std::ranges::for_each(doubts.listed, pair, &Doubt::pair);
    std::ranges::for_each(diagnosis.recovered, pair);
    ports(diagnosis.late_ports);
  }

  Dossier& dossier_;
  Cluster& cluster_;
  std::map<std::tuple<std::string, std::string, std::uint32_t>, EndpointId> ids_;
  std::map<std::string, std::uint32_t> hosts_;
  std::map<std::string, std::string> spellings_;
};

}  // namespace

Study::Study(const NamedRun& run, const AnalysisOptions& options, bool for_retest)
    : name(run.name),
      context(*run.source, options.spec.get(), options.fabric.get()),
      counters(read_counters(context)) {
  context.retesting = for_retest;
  if (!context.has_traffic()) {
    summarize_run(*this);
    return;
  }
  if (context.plan().measures_host()) {
    auto [found, its_figures] = study_memory({context, counters, for_retest}, options.rails_at_once);
    diagnosis = std::move(found);
    figures = std::move(its_figures);
    diagnose_run(context, counters, for_retest, diagnosis);
  }
  if (context.plan().measures_gpu()) add_gpu_memory(options, for_retest, *this);
  if (!for_retest) summarize_run(*this);
}

Dossier gather(const std::vector<NamedRun>& runs, const AnalysisOptions& options) {
  refuse_other_clusters(runs);
  Dossier dossier{options};
  ClusterBuilder builder(dossier);
  for (const NamedRun& run : runs)
    builder.add(*dossier.studies.emplace_back(std::make_unique<Study>(run, options, false)));
  study_switches(dossier);
  return dossier;
}

}  // namespace fabscope::verdict

namespace fabscope {

std::vector<diagnosis::Recheck> wanted_rechecks(const RunSource& run, const AnalysisOptions& options) {
  return std::move(verdict::Study({"", &run}, options, true).diagnosis.rechecks);
}

}  // namespace fabscope
