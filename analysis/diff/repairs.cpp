#include <algorithm>
#include <set>

#include "comparison.hpp"

// A finding that is gone is fixed only if the new run would have shown it again.
namespace fabscope::diff {
namespace {

// Large messages hide a latency, and small ones everything else.
Demand demand_of(const Finding& finding, const FindingScope& scope) {
  Demand demand{.test = scope.test,
                .latency = finding.symptom != Symptom::slow,
                .bandwidth = finding.symptom != Symptom::latency,
                .under_load = scope.under_load};
  if (scope.test || on_gpu(finding.memory)) demand.memory = finding.memory;
  if (scope.size_bytes > 0)
    (finding.symptom == Symptom::latency ? demand.most_size_bytes : demand.least_size_bytes) =
        scope.size_bytes;
  return demand;
}

// Other addresses take other paths and queues, and a smaller MTU passes where a larger one did not.
bool sends_alike(const Settings& before, const Settings& after) {
  const auto way_of = [](const Settings& settings) {
    const AddressSettings& address = settings.address;
    return std::tie(settings.measure.transport, settings.measure.connection, address.gid_index, address.vlan,
                    address.subnet, address.pkey, address.service_level, address.traffic_class);
  };
  const auto mtu_limit_bytes = [](const Settings& settings) {
    return settings.address.mtu_bytes == 0 ? UINT32_MAX : settings.address.mtu_bytes;
  };
  return way_of(before) == way_of(after) && mtu_limit_bytes(after) >= mtu_limit_bytes(before);
}

bool moves_data(const Settings& settings) { return !std::ranges::all_of(settings.plan.tests, is_latency); }

bool knows_the_switches(const JudgedRun& run) {
  return std::ranges::any_of(run.summary().groups, [](const RailGroups& rail) { return !rail.inferred; });
}

class RepairJudge {
 public:
  explicit RepairJudge(const Comparison& runs)
      : runs_(runs), was_(runs.before.info.settings), now_(runs.after.info.settings) {
    for (const Suspect& suspect : runs.after.analysis.assessment.suspects) {
      const std::vector<EndpointId>& src = runs.after.names.ports_of(suspect.src);
      const std::vector<EndpointId>& dst = runs.after.names.ports_of(suspect.dst);
      if (src.empty() || dst.empty()) continue;
      doubted_pairs_.insert({{src[0], dst[0]}, {dst[0], src[0]}});
      suspect_ports_.insert({src[0], dst[0]});
    }
    for (const Footprint& footprint : runs.after.footprints)
      doubted_pairs_.insert(footprint.pairs.begin(), footprint.pairs.end());
  }

  [[nodiscard]] std::optional<MissingProof> missing_proof(std::size_t old) const {
    const Finding& finding = runs_.before.findings[old];
    const FindingScope& scope = runs_.before.analysis.scopes[old];
    const std::vector<EndpointId> ports = ports_concerned(old);
    if (ports.empty() || ports.back() == no_endpoint || !is_measured(old, ports))
      return MissingProof::readings;
    if (!sends_alike(was_, now_) || !keeps_flow_labels(old)) return MissingProof::settings;
    if (scope.under_load && !is_loaded_as_hard()) return MissingProof::load;
    // Errors come with traffic.
    if (finding.symptom == Symptom::errors && moves_data(was_) && !moves_data(now_))
      return MissingProof::load;
    if ((scope.for_a_while || finding.symptom == Symptom::flapping) && !lasts_as_long())
      return MissingProof::soak;
    if (finding.symptom == Symptom::corrupt && !now_.measure.verify) return MissingProof::verify;
    if ((finding.symptom == Symptom::errors || finding.symptom == Symptom::flapping) &&
        !reads_counters(ports))
      return MissingProof::counters;
    if (!sees_cables_as_well(finding.kind)) return MissingProof::routes;
    if (scope.of_switches && runs_.before.analysis.surveyed && !runs_.after.analysis.surveyed)
      return MissingProof::survey;
    if (!finding.check.empty() && !runs_the_checks()) return MissingProof::checks;
    if (!std::ranges::all_of(ports, [&](EndpointId id) { return runs_.is_proven(id); }))
      return MissingProof::criteria;
    if (is_doubted(old) || reads_as_before(old)) return MissingProof::suspects;
    return std::nullopt;
  }

 private:
  // Sorted, so that no_endpoint comes last. A fault of the network that names no port may concern any.
  [[nodiscard]] std::vector<EndpointId> ports_concerned(std::size_t old) const {
    const Footprint& footprint = runs_.carried[old];
    std::set<EndpointId> ports(footprint.ports.begin(), footprint.ports.end());
    for (const OrderedPair pair : footprint.pairs) ports.insert({pair.src, pair.dst});
    const FindingKind kind = runs_.before.findings[old].kind;
    const bool of_the_network =
        kind == FindingKind::fabric || kind == FindingKind::link || kind == FindingKind::network_switch;
    if (kind == FindingKind::fabric || (of_the_network && ports.empty())) {
      for (EndpointId id = 0; id < runs_.before.info.endpoints.size(); ++id) {
        if (runs_.before.info.endpoints[id].rail != no_rail) ports.insert(runs_.matching.new_of_old[id]);
      }
    }
    return {ports.begin(), ports.end()};
  }

  [[nodiscard]] bool is_measured(std::size_t old, const std::vector<EndpointId>& ports) const {
    const Finding& finding = runs_.before.findings[old];
    const std::vector<OrderedPair>& pairs = runs_.carried[old].pairs;
    const Demand demand = demand_of(finding, runs_.before.analysis.scopes[old]);
    const Measured& measured = runs_.measured_after;
    const bool is_own = finding.kind == FindingKind::gpu || finding.kind == FindingKind::port ||
                        finding.kind == FindingKind::host;
    const bool lists_its_pairs = !pairs.empty() && pairs.size() < max_listed_pairs;
    if (!is_own && !lists_its_pairs && !measures_as_widely()) return false;
    if (!pairs.empty())
      return std::ranges::all_of(pairs, [&](OrderedPair pair) { return measured.has(pair, demand); });
    return std::ranges::all_of(ports,
                               [&](EndpointId id) { return measured.has(id, finding.direction, demand); });
  }

  // A slow port no longer stands out if the new run has nothing better beside it.
  [[nodiscard]] bool reads_as_before(std::size_t old) const {
    const Finding& finding = runs_.before.findings[old];
    const FindingScope& scope = runs_.before.analysis.scopes[old];
    const bool of_speed = finding.unit == "Gb/s" || finding.unit == "us";
    if (!of_speed || !scope.test || scope.under_load || scope.for_a_while) return false;
    const double halfway = (finding.measured + finding.expected) / 2;
    const auto is_poor = [&](double best) {
      return is_latency(*scope.test) ? best > halfway : best < halfway;
    };
    const Measured& now = runs_.measured_after;
    const auto& [ports, pairs] = runs_.carried[old];
    if (finding.kind == FindingKind::pair)
      return std::ranges::any_of(
          pairs, [&](OrderedPair pair) { return is_poor(now.best(pair, *scope.test, finding.memory)); });
    return std::ranges::any_of(ports, [&](EndpointId id) {
      return is_poor(now.best(id, finding.direction, *scope.test, finding.memory));
    });
  }

  [[nodiscard]] bool measures_as_widely() const {
    return runs_.after.end.state == RunState::complete &&
           (was_.plan.rails == RailMode::same || now_.plan.rails == RailMode::cross) &&
           runs_.after.summary().coverage.pairs_measured >= runs_.before.summary().coverage.pairs_measured;
  }

  // On RoCE a pair's flow labels choose its paths.
  [[nodiscard]] bool keeps_flow_labels(std::size_t old) const {
    const std::vector<EndpointId>& new_of_old = runs_.matching.new_of_old;
    return std::ranges::all_of(runs_.before.footprints[old].pairs, [&](OrderedPair pair) {
      if (runs_.before.info.endpoints[pair.src].link_layer != LinkLayer::roce) return true;
      return now_.plan.queue_pairs >= was_.plan.queue_pairs &&
             runs_.measured_before.flow_label(pair) ==
                 runs_.measured_after.flow_label({new_of_old[pair.src], new_of_old[pair.dst]});
    });
  }

  [[nodiscard]] bool is_loaded_as_hard() const {
    const PlanSettings& was = was_.plan;
    const PlanSettings& now = now_.plan;
    return now.pattern == was.pattern && now.rails == was.rails && now.queue_pairs >= was.queue_pairs &&
           (now.bidirectional || !was.bidirectional) &&
           (now.background == was.background || was.background == Background::none) &&
           (runs_.before.info.flows_kept_apart || !runs_.after.info.flows_kept_apart) &&
           runs_.matching.changes.removed.empty() && runs_.after.end.state == RunState::complete;
  }

  // Without a soak, a run lasts as long as its pairs take.
  [[nodiscard]] bool lasts_as_long() const {
    if (now_.plan.soak_seconds == 0) return was_.plan.soak_seconds == 0 && measures_as_widely();
    return now_.plan.soak_seconds >= was_.plan.soak_seconds && runs_.after.end.state == RunState::complete;
  }

  // Where the old run had no counters, something else showed the fault.
  [[nodiscard]] bool reads_counters(const std::vector<EndpointId>& ports) const {
    for (EndpointId id = 0; id < runs_.matching.new_of_old.size(); ++id) {
      const EndpointId same = runs_.matching.new_of_old[id];
      if (runs_.measured_before.has_counters(id) && std::ranges::binary_search(ports, same) &&
          !runs_.measured_after.has_counters(same))
        return false;
    }
    return true;
  }

  // Routes that now go round a bad cable cross fewer cables.
  [[nodiscard]] bool sees_cables_as_well(FindingKind kind) const {
    const JudgedRun& before = runs_.before;
    const JudgedRun& after = runs_.after;
    const bool on_routes = kind == FindingKind::link || kind == FindingKind::network_switch;
    if (on_routes &&
        after.summary().coverage.switch_links_covered < before.summary().coverage.switch_links_covered)
      return false;
    return (!on_routes && kind != FindingKind::miscabled) || knows_the_switches(after) ||
           !knows_the_switches(before);
  }

  // Every sweep of real hosts starts with them; an import and a model have none.
  [[nodiscard]] bool runs_the_checks() const { return runs_.after.info.origin == runs_.before.info.origin; }

  [[nodiscard]] bool is_doubted(std::size_t old) const {
    const auto& [ports, pairs] = runs_.carried[old];
    if (pairs.empty())
      return std::ranges::any_of(ports, [&](EndpointId id) { return suspect_ports_.contains(id); });
    return std::ranges::any_of(pairs, [&](OrderedPair pair) { return doubted_pairs_.contains(pair); });
  }

  const Comparison& runs_;
  const Settings& was_;
  const Settings& now_;
  std::set<OrderedPair> doubted_pairs_;  // suspects, and those of the new findings
  std::set<EndpointId> suspect_ports_;
};

}  // namespace

std::optional<MissingProof> missing_proof(const Comparison& runs, std::size_t old_finding) {
  return RepairJudge(runs).missing_proof(old_finding);
}

}  // namespace fabscope::diff
