#include "findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "gpu_findings.hpp"
#include "switch_study.hpp"
#include "wording.hpp"

namespace fabscope::verdict {
namespace {

constexpr std::size_t most_sentences = 4;

std::vector<std::string> subjects_of(const Dossier& dossier, const Component& component, bool directed) {
  const Cluster& cluster = dossier.cluster;
  if (directed && component.direction == Direction::rx && !component.addresses.empty())
    return {component.addresses.rbegin(), component.addresses.rend()};
  if (component.kind == FindingKind::fabric || !component.addresses.empty()) return component.addresses;
  if (component.kind == FindingKind::host) return {cluster.ports[component.ports.front()].host};
  if (component.kind == FindingKind::network_switch) return {cluster.fabric->switch_subject(component.id)};
  std::vector<std::string> names;
  for (const EndpointId id : component.ports) names.push_back(cluster.ports[id].name());
  // A pair that is bad both ways has no first end.
  if (component.kind != FindingKind::pair || !directed) std::ranges::sort(names, natural_less);
  if (component.kind != FindingKind::link) return names;
  // A cable that is bad one way is named from its sending end.
  names = cluster.fabric->cable_subjects(component.id);
  const PortRef sender =
      cluster.fabric->cables[component.id].ends[component.direction == Direction::rx ? 1 : 0];
  if (directed && names[0] != fmt::format("{}:{}", cluster.fabric->switch_subject(sender.node), sender.port))
    std::swap(names[0], names[1]);
  return names;
}

// In the names that the site uses; empty where the subjects are those.
std::string place_of(const Dossier& dossier, const Hypothesis& lead, const Component& component) {
  const Fabric* fabric = dossier.cluster.fabric;
  if (!component.addresses.empty()) {
    if (lead.seen_at.empty()) return "";
    return (component.kind == FindingKind::link ? "at " : "behind ") +
           port_words(dossier, lead.seen_at.front());
  }
  if (lead.basis == Basis::uplinks_lacking && component.kind == FindingKind::group)
    return "under " + fabric->describe(lead.seen_at.front().node);
  if (component.kind == FindingKind::network_switch) return fabric->describe(component.id);
  if (component.kind != FindingKind::link) return "";
  const Cable& cable = fabric->cables[component.id];
  return fmt::format("{} - {}", port_words(dossier, cable.ends[0]), port_words(dossier, cable.ends[1]));
}

std::string context_words(const Dossier& dossier, const Hypothesis& lead) {
  const Component& component = lead.component();
  if (lead.candidates.size() > 1 || lead.basis == Basis::uplinks_lacking) return "";
  if (component.kind == FindingKind::rail && dossier.studies.front()->context.has_traffic())
    return fmt::format("Rail {}: ", dossier.cluster.ports[component.ports.front()].rail);
  if (component.kind != FindingKind::group) return "";
  const auto leaf = std::ranges::find_if(dossier.cluster.leaves, [&](const Leaf& one) {
    return one.node != no_node && std::ranges::count(one.ports, component.ports.front()) > 0;
  });
  if (leaf == dossier.cluster.leaves.end()) return "";
  const bool is_more = std::ranges::any_of(dossier.cluster.leaves, [&](const Leaf& other) {
    return other.node != leaf->node && std::ranges::count(component.ports, other.ports.front()) > 0;
  });
  return is_more ? "" : fmt::format("The uplinks of {}: ", dossier.cluster.fabric->describe(leaf->node));
}

std::string unit_of(const Hypothesis& lead) {
  if (!known(lead.measured)) return "";
  switch (lead.basis) {
    case Basis::counter:
    case Basis::switch_counter:
    case Basis::uplinks_lacking:
      return "count";
    case Basis::cable_share:
      return "bytes";
    case Basis::switch_ber:
    case Basis::discards:
    case Basis::pause_storm:
    case Basis::priority:
    case Basis::lost_packets:
    case Basis::lost_messages:
    case Basis::routing:
    case Basis::incast_intake:
    case Basis::incast_fairness:
    case Basis::incast_sender:
      return "ratio";
    default:
      if (lead.breaches.front().clause == Clause::tail_ratio) return "ratio";
      return lead.symptom == Symptom::latency || lead.basis == Basis::stray ? "us" : "Gb/s";
  }
}

Direction direction_to_report(const Hypothesis& lead) {
  const FindingKind kind = lead.component().kind;
  const bool has_ends = kind == FindingKind::link || kind == FindingKind::pair;
  if (has_ends && lead.direction == Direction::rx) return Direction::tx;
  const bool has_no_sides = kind == FindingKind::rail || kind == FindingKind::fabric ||
                            (kind == FindingKind::network_switch && lead.component().ports.empty());
  if (has_no_sides) return lead.symptom == Symptom::slow ? Direction::both : Direction::none;
  return lead.direction;
}

void set_scope(const Dossier& dossier, const Cause& cause, Entry& entry) {
  const Hypothesis& lead = cause.lead;
  const FindingKind kind = lead.component().kind;
  FindingScope& scope = entry.scope;
  scope = {.test = lead.test,
           .size_bytes = lead.size_bytes,
           .under_load = lead.extent == Extent::under_load && lead.basis != Basis::uplinks_counted &&
                         lead.basis != Basis::uplinks_lacking,
           .for_a_while = lead.extent == Extent::for_a_while,
           .of_switches = std::ranges::any_of(cause.support, is_of_switches, &Hypothesis::basis),
           .run = lead.run};
  if (lead.extent == Extent::some_pairs && lead.out_of > 0 && kind != FindingKind::pair)
    scope.pair_share = static_cast<double>(lead.count) / static_cast<double>(lead.out_of);
  for (const Hypothesis& one : cause.support) {
    const double ratio = one.measured / one.expected;
    if (!std::isfinite(ratio) || (one.symptom != Symptom::slow && one.symptom != Symptom::latency)) continue;
    double& worst = scope.severities.try_emplace(one.symptom, ratio).first->second;
    worst = one.symptom == Symptom::slow ? std::min(worst, ratio) : std::max(worst, ratio);
  }
  std::vector<EndpointId> ports;
  for (const Component& component : lead.candidates)
    ports.insert(ports.end(), component.ports.begin(), component.ports.end());
  if (kind != FindingKind::pair && kind != FindingKind::fabric) scope.endpoints = ports;
  const auto is_on_first_host = [&](EndpointId id) {
    return dossier.cluster.host_of[id] == dossier.cluster.host_of[ports.front()];
  };
  const bool of_hosts = (kind == FindingKind::gpu && std::ranges::all_of(ports, is_on_first_host)) ||
                        kind == FindingKind::port || kind == FindingKind::host ||
                        kind == FindingKind::miscabled;
  const bool is_sure = of_hosts && lead.candidates.size() == 1 && lead.extent != Extent::some_pairs;
  if (is_sure) {
    // A survey may know an adapter only by its GUID.
    const Endpoint& port = dossier.cluster.ports[ports.front()];
    if (port.host != format_guid(port.node_guid)) scope.hosts_at_fault = {port.host};
  }
  std::set<OrderedPair> pairs;
  for (const Hypothesis& one : cause.support) {
    for (std::size_t index = 0; !is_sure && index < one.pairs.size() && pairs.size() < max_listed_pairs;
         ++index)
      pairs.insert(one.pairs[index]);
  }
  scope.pairs.assign(pairs.begin(), pairs.end());
  // Ports behind a bad cable or thin uplinks are sound; those that reach nothing beyond their leaf are of no
  // use.
  const bool of_each_port = std::ranges::any_of(cause.support, [&](const Hypothesis& one) {
    const FindingKind own = one.component().kind;
    if (own == FindingKind::port || own == FindingKind::host || own == FindingKind::gpu ||
        one.basis == Basis::rails_at_once)
      return true;
    if (is_of_switches(one.basis) && one.symptom == Symptom::slow) return false;
    return own == FindingKind::group ? one.extent == Extent::always && one.basis == Basis::failures
                                     : own != FindingKind::pair && one.extent == Extent::always;
  });
  if (of_hosts || of_each_port) entry.spoilt = ports;
}

}  // namespace

Entry entry_of(const Dossier& dossier, const Cause& cause) {
  const Hypothesis& lead = cause.lead;
  Entry entry{.finding = {lead.component().kind, lead.symptom, direction_to_report(lead)},
              .measured = true,
              .self_evident = lead.self_evident,
              .some_pairs = lead.extent == Extent::some_pairs,
              .parts = lead.candidates};
  Finding& finding = entry.finding;
  std::vector<std::string> places;
  for (const Component& component : lead.candidates) {
    finding.candidates.push_back(subjects_of(dossier, component, finding.direction == Direction::tx));
    if (std::string place = place_of(dossier, lead, component); !place.empty())
      places.push_back(std::move(place));
  }
  std::ranges::sort(finding.candidates);
  finding.place = places.size() > 1 ? "one of [" + join(places, " | ") + "]" : join(places, "");
  if (finding.candidates.size() == 1) finding.subjects = std::exchange(finding.candidates, {}).front();

  // One sentence for each way in which it was seen.
  std::set<std::tuple<Basis, std::optional<Test>, Clause, std::string, Direction, Memory>> told;
  std::vector<std::string> sentences;
  for (const Hypothesis& one : cause.support) {
    entry.breaches.insert(entry.breaches.end(), one.breaches.begin(), one.breaches.end());
    const Direction way = one.basis == Basis::lost_packets ? one.direction : Direction::none;
    if (sentences.size() < most_sentences &&
        told.emplace(one.basis, one.test, one.breaches.front().clause, one.detail, way, one.memory).second)
      sentences.push_back((is_of_switches(one.basis) ? "" : dossier.prefix(one.run)) +
                          evidence_of(dossier, one));
  }
  finding.evidence = context_words(dossier, lead) + join(sentences, " ");
  const EndpointId port = lead.component().ports.empty() ? 0 : lead.component().ports.front();
  const Bottleneck bottleneck = dossier.cluster.ports.empty()
                                    ? Bottleneck::link
                                    : dossier.context_of[port]->rates[dossier.id_in_run[port]].bottleneck;
  finding.advice = advice_for(lead, bottleneck) + cable_advice(dossier, cause);
  if (on_gpu(lead.memory)) add_gpu_words(dossier, cause, finding);
  finding.measured = lead.measured;
  finding.expected = lead.expected;
  finding.unit = unit_of(lead);
  finding = identified(std::move(finding));
  set_scope(dossier, cause, entry);
  return entry;
}

}  // namespace fabscope::verdict
