#include "cause.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "wording.hpp"

namespace fabscope::verdict {
namespace {

std::vector<EndpointId> endpoints_of(const Domain& domain, const Culprit& culprit) {
  std::vector<EndpointId> ids;
  for (const Member member : culprit.members) ids.push_back(domain.readings.members[member]);
  return ids;
}

// A cable that is bad one way is named from its sending end.
std::vector<std::string> cable_ends(const Fabric& fabric, const Culprit& cable, bool directed) {
  std::vector<std::string> ends = fabric.cable_subjects(cable.id);
  if (!directed || cable.direction == Direction::both) return ends;
  const PortRef sender = fabric.cables[cable.id].ends[cable.direction == Direction::tx ? 0 : 1];
  if (ends[0] != fmt::format("{}:{}", fabric.switch_subject(sender.node), sender.port))
    std::swap(ends[0], ends[1]);
  return ends;
}

std::vector<std::string> subjects_of(const Domain& domain, const Culprit& culprit, bool directed) {
  if (culprit.kind == FindingKind::link) return cable_ends(domain.context.map->fabric(), culprit, directed);
  if (culprit.kind == FindingKind::network_switch)
    return {domain.context.map->fabric().switch_subject(culprit.id)};
  return domain.context.names(endpoints_of(domain, culprit));
}

// Where the culprit is, in the names that the site uses.
std::string place_of(const Domain& domain, const Culprit& culprit) {
  if (!domain.context.map) return "";
  const FabricMap& map = *domain.context.map;
  const Fabric& fabric = map.fabric();
  if (culprit.kind == FindingKind::link) {
    const Cable& cable = fabric.cables[culprit.id];
    const std::string rate = cable.lanes > 0 ? fmt::format(" ({}x {})", cable.lanes, cable.speed) : "";
    return fmt::format("the cable from {} to {}{}", fabric.describe(cable.ends[0]),
                       fabric.describe(cable.ends[1]), rate);
  }
  if (culprit.kind == FindingKind::network_switch) return "the switch " + fabric.describe(culprit.id);
  if (culprit.kind != FindingKind::group) return "";
  const std::vector<EndpointId> ids = endpoints_of(domain, culprit);
  const NodeId leaf = map.leaf(ids.front());
  const bool one_leaf =
      leaf != no_node && std::ranges::all_of(ids, [&](EndpointId id) { return map.leaf(id) == leaf; });
  return one_leaf ? "the uplinks of " + fabric.describe(leaf) : "";
}

// Adaptive routing spreads a pair over all uplinks, so nothing says which of them it is.
std::vector<Culprit> culprits_of(const Domain& domain, const Blame& blame, bool retested) {
  const Culprit& first = blame.culprit();
  const bool capacity = blame.extent == Extent::always || blame.extent == Extent::some_pairs ||
                        (blame.extent == Extent::under_load && !retested);
  if (!domain.context.adaptive_routing() || !domain.context.has_routes() || !capacity ||
      first.uplinks.empty()) {
    return blame.culprits;
  }
  std::vector<Culprit> cables;
  for (const Culprit& group : blame.culprits) {
    for (const CableId cable : group.uplinks) cables.push_back({.kind = FindingKind::link, .id = cable});
  }
  return cables;
}

Direction direction_to_report(const Culprit& culprit, Symptom symptom) {
  const bool one_way = culprit.direction != Direction::both;
  if (symptom == Symptom::latency || (symptom != Symptom::slow && !one_way)) return Direction::none;
  if (symptom == Symptom::config || symptom == Symptom::flapping) return Direction::none;
  return culprit.kind == FindingKind::link && one_way ? Direction::tx : culprit.direction;
}

void list_pairs(const Domain& domain, const Cells& cells, FindingScope& scope) {
  for (std::size_t index = 0; index < cells.size(); index += 1 + (cells.size() - 1) / max_listed_pairs) {
    scope.pairs.push_back({domain.readings.src(cells[index]), domain.readings.dst(cells[index])});
  }
}

}  // namespace

void add_pairs(FindingScope& scope, const std::vector<OrderedPair>& pairs) {
  const std::size_t room = max_listed_pairs - std::min(max_listed_pairs, scope.pairs.size());
  scope.pairs.insert(scope.pairs.end(), pairs.begin(), pairs.begin() + std::min(room, pairs.size()));
}

Cause port_cause(const Context& context, EndpointId id, Symptom symptom, std::string evidence) {
  const Endpoint& port = context.endpoint(id);
  return {.finding = {.symptom = symptom,
                      .subjects = {port.name()},
                      .evidence = std::move(evidence),
                      .advice = advice_for(FindingKind::port, symptom)},
          .scope = {.endpoints = {id}, .hosts_at_fault = {port.host}}};
}

Cause host_cause(const std::string& host, Symptom symptom, std::string evidence, std::string advice) {
  return {
      .finding =
          {FindingKind::host, symptom, Direction::none, {host}, {}, std::move(evidence), std::move(advice)},
      .scope = {.hosts_at_fault = {host}}};
}

Cause whole_cause(const Context& context, std::optional<std::int32_t> rail, Symptom symptom,
                  std::string evidence) {
  Cause cause{.finding = {.kind = FindingKind::fabric, .symptom = symptom, .evidence = std::move(evidence)}};
  if (symptom == Symptom::slow) cause.finding.direction = Direction::both;
  if (rail && context.rails.size() > 1) {
    cause.finding.kind = FindingKind::rail;
    cause.finding.evidence = fmt::format("Rail {}: {}", *rail, cause.finding.evidence);
    cause.scope.endpoints = context.endpoints_on(*rail);
    cause.finding.subjects = context.names(cause.scope.endpoints);
  }
  cause.finding.advice = advice_for(cause.finding.kind, symptom);
  return cause;
}

Cause cause_of(const Domain& domain, const Blame& blame, Symptom symptom, std::string evidence) {
  const bool retested =
      std::ranges::any_of(blame.cells, [&](Cell cell) { return domain.readings.states[cell].retested; });
  const std::vector<Culprit> culprits = culprits_of(domain, blame, retested);
  const Culprit& first = culprits.front();
  Cause cause;
  if (first.kind == FindingKind::fabric) {
    cause = whole_cause(domain.context, domain.readings.rail, symptom, std::move(evidence));
    if (blame.extent != Extent::always)
      cause.finding.advice = advice_for(FindingKind::fabric, symptom, blame.extent);
  } else {
    cause.finding = {.kind = first.kind,
                     .symptom = symptom,
                     .direction = direction_to_report(first, symptom),
                     .evidence = std::move(evidence)};
    std::vector<std::string> places;
    for (const Culprit& culprit : culprits) {
      cause.finding.candidates.push_back(
          subjects_of(domain, culprit, cause.finding.direction == Direction::tx));
      if (direction_to_report(culprit, symptom) != cause.finding.direction)
        cause.finding.direction = Direction::none;
      if (std::string place = place_of(domain, culprit); !place.empty()) places.push_back(std::move(place));
      if (culprit.kind == FindingKind::pair) continue;
      const std::vector<EndpointId> ids = endpoints_of(domain, culprit);
      cause.scope.endpoints.insert(cause.scope.endpoints.end(), ids.begin(), ids.end());
    }
    if (!places.empty()) {
      cause.finding.evidence +=
          fmt::format(" {}: {}.", culprits.size() > 1 ? "Candidates" : "Common to them", some_of(places));
    }
    cause.finding.advice = advice_for(
        first.kind, symptom, retested || first.kind == FindingKind::group ? blame.extent : Extent::always);
    if (culprits.size() == 1) {
      cause.finding.subjects = std::move(cause.finding.candidates.front());
      cause.finding.candidates.clear();
    } else {
      cause.finding.advice = fmt::format(
          "The measurements cannot tell these {} causes apart; their error counters or a "
          "run with more hosts may. {}",
          culprits.size(), cause.finding.advice);
    }
  }
  if (first.kind == FindingKind::port && culprits.size() == 1) {
    cause.scope.hosts_at_fault = {domain.context.endpoint(cause.scope.endpoints.front()).host};
  } else {
    list_pairs(domain, blame.cells, cause.scope);
  }
  cause.level = blame.level;
  cause.extent = blame.extent;
  return cause;
}

}  // namespace fabscope::verdict
