#include "fabscope/diagnosis/gpu_paths.hpp"

#include <algorithm>

#include "fabscope/core/host.hpp"
#include "fabscope/observations/thresholds.hpp"
#include "host_controls.hpp"
#include "replacing.hpp"

namespace fabscope::diagnosis {
namespace {

bool depends_on_memory(Clause clause) {
  constexpr std::array clauses{Clause::connectivity,      Clause::payload,      Clause::fraction_of_link,
                               Clause::fraction_of_peers, Clause::min_gbps,     Clause::max_us,
                               Clause::rails_at_once,     Clause::latency_ratio};
  return std::ranges::count(clauses, clause) > 0;
}

bool depends_on_memory(const observed::Context& context, const Hypothesis& one) {
  switch (one.basis) {
    case Basis::failures:
      return one.outcome.stage == Stage::none || one.outcome.stage >= Stage::measure;
    case Basis::attachment:
      return std::ranges::any_of(context.endpoint(one.component().ports.front()).gpu.links,
                                 [](const PcieLink& link) { return trained_gbps(link) < design_gbps(link); });
    case Basis::limit:
      return depends_on_memory(one.breaches.front().clause);
    case Basis::speed:
    case Basis::like_rails:
    case Basis::collapse:
    case Basis::uneven_repeats:
    case Basis::rails_at_once:
      return true;
    default:
      return false;
  }
}

bool is_of_one_host(const Hypothesis& one) {
  return one.component().kind == FindingKind::port || one.component().kind == FindingKind::host;
}

class GpuPathFinder {
 public:
  GpuPathFinder(const Cluster& cluster, const std::vector<const Proof*>& of_host,
                std::vector<Hypothesis>& hypotheses)
      : cluster_(cluster), hypotheses_(hypotheses), of_host_(cluster.ports.size()) {
    constexpr std::uint8_t sending = 1;
    constexpr std::uint8_t receiving = 2;
    for (const Proof* proof : of_host) {
      std::vector<std::uint8_t>& ways = met_[proof->figure.clause];
      ways.resize(cluster.ports.size());
      for (const EndpointId id : proof->met)
        ways[id] |= proof->direction == Direction::tx   ? sending
                    : proof->direction == Direction::rx ? receiving
                                                        : both_ways;
    }
    met_[Clause::latency_ratio].resize(cluster.ports.size());
    for (const EndpointId id : cluster.late_ports) met_[Clause::latency_ratio][id] = 0;
    for (const Hypothesis& one : hypotheses) {
      if (on_gpu(one.memory) || !is_of_ports(one)) continue;
      for (const Component& component : one.candidates) {
        for (const EndpointId id : ports_of(component)) of_host_[id].push_back(&one);
      }
    }
  }

  void run() {
    for (Hypothesis& one : hypotheses_) {
      if (on_gpu(one.memory) && (is_of_ports(one) || spares_host_memory(one))) place(one);
    }
    for (const Symptom symptom : {Symptom::dead, Symptom::slow, Symptom::latency, Symptom::flapping,
                                  Symptom::corrupt, Symptom::config})
      lift(symptom);
  }

 private:
  static constexpr std::uint8_t both_ways = 3;

  [[nodiscard]] std::vector<EndpointId> ports_of(const Component& component) const {
    if (component.kind != FindingKind::fabric || !component.ports.empty()) return component.ports;
    std::vector<EndpointId> all;
    for (const auto& [rail, ports] : cluster_.ports_of_rail)
      all.insert(all.end(), ports.begin(), ports.end());
    return all;
  }

  // Some pairs of one port, none of which is bad from host memory: as when a path goes bad during the run.
  [[nodiscard]] bool spares_host_memory(const Hypothesis& one) const {
    if (one.component().kind != FindingKind::port || one.extent != Extent::some_pairs) return false;
    const EndpointId port = one.component().ports.front();
    return std::ranges::none_of(hypotheses_, [&](const Hypothesis& other) {
      return !on_gpu(other.memory) && std::ranges::any_of(other.pairs, [&](OrderedPair pair) {
        return pair.src == port || pair.dst == port;
      });
    });
  }

  // What host memory shows of the same kind on this port.
  [[nodiscard]] const Hypothesis* host_twin(const Hypothesis& one, EndpointId id) const {
    const auto twin = std::ranges::find_if(of_host_[id], [&](const Hypothesis* other) {
      // A port that stands out from a slow rail has a fault of its own.
      const bool stands_out = one.symptom == Symptom::slow && !is_of_one_host(*other) &&
                              is_of_one_host(one) &&
                              one.measured < threshold::fraction_of_peers * other->measured;
      return !stands_out && (other->extent == Extent::always || other->extent == one.extent) &&
             (other->symptom == one.symptom || can_explain(*other, one));
    });
    return twin == of_host_[id].end() ? nullptr : *twin;
  }

  [[nodiscard]] bool is_sound_from_host(const Hypothesis& one, EndpointId id) const {
    if (host_twin(one, id) != nullptr) return false;
    // Host memory could not show these.
    if (one.basis == Basis::attachment || one.outcome.status == Status::no_gpu_memory) return true;
    const auto ways = met_.find(control_clause(one));
    return ways != met_.end() && ways->second[id] == both_ways;
  }

  void place(Hypothesis& one) const {
    std::vector<Component> paths;
    for (const Component& component : one.candidates) {
      const std::vector<EndpointId> all = ports_of(component);
      std::vector<EndpointId> sound = all;
      std::erase_if(sound, [&](EndpointId id) { return !is_sound_from_host(one, id); });
      if (2 * sound.size() > all.size()) {
        paths.push_back({FindingKind::gpu, std::move(sound)});
      } else if (const Hypothesis* twin = host_twin(one, all.front());
                 twin != nullptr && ports_of(twin->component()).size() >= all.size()) {
        one.candidates = twin->candidates;
        return;
      }
    }
    if (paths.size() == one.candidates.size()) one.candidates = std::move(paths);
  }

  // Alike paths are one finding where they are all of a host's, or of the cluster's.
  void lift(Symptom symptom) {
    const auto is_alike = [&](const Hypothesis& one) {
      return one.candidates.size() == 1 && one.component().kind == FindingKind::gpu && one.symptom == symptom;
    };
    std::vector<bool> struck(cluster_.ports.size());
    for (const Hypothesis& one : hypotheses_) {
      for (const EndpointId id : is_alike(one) ? one.component().ports : std::vector<EndpointId>{})
        struck[id] = true;
    }
    const auto are_all_struck = [&](const std::vector<EndpointId>& ports) {
      return std::ranges::all_of(ports, [&](EndpointId id) { return struck[id]; });
    };
    std::vector<EndpointId> everything = ports_of({FindingKind::fabric});
    std::erase_if(everything, [&](EndpointId id) { return !struck[id] && !of_host_[id].empty(); });
    if (!are_all_struck(everything)) everything.clear();
    bool told = false;
    for (Hypothesis& one : hypotheses_) {
      if (!is_alike(one)) continue;
      std::vector<EndpointId>& ports = one.candidates.front().ports;
      const std::vector<EndpointId>& of_its_host = cluster_.ports_of_host[cluster_.host_of[ports.front()]];
      if (ports.size() == 1 && are_all_struck(of_its_host)) ports = of_its_host;
      // The first stands for the whole, and the reducer finds the others within it.
      if (!everything.empty() && !std::exchange(told, true)) ports = everything;
    }
  }

  const Cluster& cluster_;
  std::vector<Hypothesis>& hypotheses_;
  std::vector<std::vector<const Hypothesis*>> of_host_;  // by port
  std::map<Clause, std::vector<std::uint8_t>> met_;      // by port, a bit for each direction
};

}  // namespace

void mark_as_of_gpu(const observed::Context& context, Diagnosis& diagnosis) {
  for (Hypothesis& one : diagnosis.hypotheses) {
    if (!depends_on_memory(context, one)) continue;
    one.memory = context.memory;
    for (Figure& breach : one.breaches) breach.on_gpu = true;
  }
  for (Proof& proof : diagnosis.proofs) {
    proof.figure.on_gpu = depends_on_memory(proof.figure.clause);
    if (proof.figure.on_gpu)
      std::erase_if(proof.open, [&](EndpointId id) { return context.terms(id).gpu_required == false; });
  }
  for (Doubts& doubts : diagnosis.doubts) doubts.memory = context.memory;
  for (Recheck& recheck : diagnosis.rechecks) recheck.memory = context.plan().memories.back();
  if (!context.is_beside_host()) return;
  Diagnosis all = std::exchange(diagnosis, {});
  std::ranges::copy_if(all.hypotheses, std::back_inserter(diagnosis.hypotheses), on_gpu, &Hypothesis::memory);
  std::ranges::copy_if(all.proofs, std::back_inserter(diagnosis.proofs), &Figure::on_gpu, &Proof::figure);
  std::ranges::remove_copy_if(all.rechecks, std::back_inserter(diagnosis.rechecks), &Recheck::is_of_tracing);
  diagnosis.doubts = std::move(all.doubts);
  diagnosis.remedies = std::move(all.remedies);
}

void lay_to_gpu_paths(const Cluster& cluster, const std::vector<const Proof*>& of_host,
                      std::vector<Hypothesis>& hypotheses) {
  if (std::ranges::any_of(hypotheses, on_gpu, &Hypothesis::memory))
    GpuPathFinder(cluster, of_host, hypotheses).run();
}

}  // namespace fabscope::diagnosis
