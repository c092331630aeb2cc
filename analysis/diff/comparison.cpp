#include "comparison.hpp"

#include <algorithm>
#include <numeric>

namespace fabscope::diff {
namespace {

template <class Item>
void sort_unique(std::vector<Item>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

std::vector<EndpointId> ports_named_by(const Finding& finding, const PortNames& names) {
  std::vector<EndpointId> ports;
  const auto add = [&](const std::vector<std::string>& subjects) {
    for (const std::string& subject : subjects)
      std::ranges::copy(names.ports_of(subject), std::back_inserter(ports));
  };
  add(finding.subjects);
  for (const std::vector<std::string>& candidate : finding.candidates) add(candidate);
  return ports;
}

Footprint footprint_of(const Finding& finding, const FindingScope& scope, const PortNames& names) {
  const std::vector<EndpointId> named = ports_named_by(finding, names);
  Footprint footprint{scope.endpoints, scope.pairs};
  if (finding.kind != FindingKind::pair) {
    footprint.ports.insert(footprint.ports.end(), named.begin(), named.end());
  } else if (scope.pairs.empty() && named.size() == 2) {
    footprint.pairs = {{named[0], named[1]}};
  }
  // A port's own fault shows with any partner.
  if (finding.kind == FindingKind::port || finding.kind == FindingKind::host ||
      finding.kind == FindingKind::gpu)
    footprint.pairs.clear();
  sort_unique(footprint.ports);
  sort_unique(footprint.pairs);
  return footprint;
}

Matching match_or_refuse(const RunInfo& old_run, const RunInfo& new_run) {
  Matching matching = match_endpoints(old_run, new_run);
  if (matching.changes.matched == 0)
    throw InputError("the two runs have no endpoint in common, by GUID or by name");
  return matching;
}

// A fault may follow its adapter to another name, or stay behind with the cable, so both places count. A host
// that the old run lacked has ports in the new one only.
std::vector<Footprint> carry_over(const JudgedRun& before, const JudgedRun& after, const Matching& matching) {
  std::vector<Footprint> carried = before.footprints;
  for (std::size_t index = 0; index < carried.size(); ++index) {
    auto& [ports, pairs] = carried[index];
    for (EndpointId& id : ports) id = matching.new_of_old[id];
    for (OrderedPair& pair : pairs) pair = {matching.new_of_old[pair.src], matching.new_of_old[pair.dst]};
    if (before.findings[index].kind != FindingKind::pair)
      std::ranges::copy(ports_named_by(before.findings[index], after.names), std::back_inserter(ports));
    sort_unique(ports);
    sort_unique(pairs);
  }
  return carried;
}

std::vector<OrderedPair> pairs_in(const std::vector<Footprint>& footprints) {
  std::vector<OrderedPair> pairs;
  for (const Footprint& footprint : footprints) std::ranges::copy(footprint.pairs, std::back_inserter(pairs));
  return pairs;
}

RunInfo with_all_ports(const RunOfVerdict& run) {
  RunInfo info = run.source.info();
  if (run.analysis.runs.size() > 1) info.endpoints = run.analysis.ports;
  return info;
}

std::vector<EndpointId> ids_of(const RunOfVerdict& run) {
  if (run.index > 0) return run.analysis.runs[run.index].port_of;
  std::vector<EndpointId> ids(run.source.info().endpoints.size());
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

}  // namespace

PortNames::PortNames(const RunInfo& run) {
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& endpoint = run.endpoints[id];
    if (endpoint.rail == no_rail) continue;
    ports_[endpoint.host].push_back(id);
    ports_[endpoint.name()] = {id};
  }
}

const std::vector<EndpointId>& PortNames::ports_of(const std::string& name) const {
  static const std::vector<EndpointId> none;
  const auto found = ports_.find(name);
  return found == ports_.end() ? none : found->second;
}

JudgedRun::JudgedRun(const RunOfVerdict& run)
    : index(run.index),
      info(with_all_ports(run)),
      port_of(ids_of(run)),
      end(run.source.end()),
      analysis(run.analysis),
      findings(analysis.assessment.findings),
      names(info) {
  for (std::size_t at = 0; at < findings.size(); ++at)
    footprints.push_back(footprint_of(findings[at], analysis.scopes.at(at), names));
}

Comparison::Comparison(const RunOfVerdict& old_run, const RunOfVerdict& new_run)
    : before(old_run),
      after(new_run),
      matching(match_or_refuse(before.info, after.info)),
      carried(carry_over(before, after, matching)),
      measured_before(old_run.source, before.port_of, before.info.endpoints.size(),
                      pairs_in(before.footprints)),
      measured_after(new_run.source, after.port_of, after.info.endpoints.size(), pairs_in(carried)) {}

bool Comparison::is_proven(EndpointId new_id) const {
  return std::ranges::binary_search(after.analysis.proven_endpoints, new_id);
}

}  // namespace fabscope::diff
