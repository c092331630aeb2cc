#include <algorithm>

#include "detectors.hpp"
#include "fabscope/core/capabilities.hpp"

namespace fabscope::diagnosis {
namespace {

template <class Items>
void move_to_end(Items& items, Items& more) {
  std::ranges::move(more, std::back_inserter(items));
}

void detect_strays(Inquiry& inquiry) {
  for (const Stray& stray : inquiry.domain.layout.strays) {
    Hypothesis hypothesis = port_hypothesis(inquiry.domain.readings.members[stray.member], Symptom::config,
                                            Basis::stray, {Clause::cabling});
    hypothesis.candidates.front().kind = FindingKind::miscabled;
    hypothesis.measured = stray.declared_us;
    hypothesis.expected = stray.measured_us;
    hypothesis.leaves = {stray.declared_leaf, stray.measured_leaf};
    inquiry.diagnosis.hypotheses.push_back(std::move(hypothesis));
  }
}

void list_leaves(Inquiry& inquiry) {
  const auto& [context, readings, layout] = inquiry.domain;
  for (const std::vector<Member>& members :
       layout.levels() > 0 ? layout.groups(0) : std::vector<std::vector<Member>>{}) {
    std::map<std::int32_t, Leaf> by_rail;
    for (const Member member : members) {
      const EndpointId id = readings.members[member];
      Leaf& leaf =
          by_rail.try_emplace(context.endpoint(id).rail, Leaf{context.endpoint(id).rail}).first->second;
      leaf.ports.push_back(id);
      if (!layout.inferred && !layout.off_route[member]) leaf.node = context.map->leaf(id);
    }
    for (auto& entry : by_rail) inquiry.diagnosis.leaves.push_back(std::move(entry.second));
  }
}

// A test that was asked for and has no reading proves nothing.
void owe_missing_tests(Inquiry& inquiry) {
  const Readings& readings = inquiry.domain.readings;
  for (const auto& [test, unsupported] : readings.unsupported) {
    if (std::ranges::count(readings.series, test, &Series::test) > 0) continue;
    // Host memory answers for a test that GPU memory cannot run.
    const Context& context = inquiry.domain.context;
    if (context.is_beside_host() && capabilities_of(context.info.settings.measure).polls_payload(test))
      continue;
    const Clause clause = is_latency(test) ? Clause::latency_ratio : Clause::fraction_of_peers;
    for (const Direction direction : {Direction::tx, Direction::rx})
      inquiry.diagnosis.proofs.push_back({{clause}, test, direction, {}, readings.members});
  }
}

}  // namespace

void Diagnosis::append(Diagnosis other) {
  move_to_end(hypotheses, other.hypotheses);
  move_to_end(proofs, other.proofs);
  move_to_end(host_controls, other.host_controls);
  move_to_end(doubts, other.doubts);
  unproven_cables.merge(other.unproven_cables);
  move_to_end(rechecks, other.rechecks);
  move_to_end(contention, other.contention);
  move_to_end(remedies, other.remedies);
  move_to_end(recovered, other.recovered);
  move_to_end(late_ports, other.late_ports);
  move_to_end(long_hops, other.long_hops);
  move_to_end(rail_levels, other.rail_levels);
  move_to_end(leaves, other.leaves);
  move_to_end(dead_cables, other.dead_cables);
  tracing.merge(other.tracing);
  if (!other.loads.test || other.loads.test != loads.test.value_or(*other.loads.test)) return;
  loads.test = other.loads.test;
  loads.size_bytes = other.loads.size_bytes;
  move_to_end(loads.ports, other.loads.ports);
  move_to_end(loads.uplink_flows, other.loads.uplink_flows);
  loads.spoilt.merge(other.loads.spoilt);
  loads.ports_unsettled = loads.ports_unsettled || other.loads.ports_unsettled;
  loads.dense = loads.dense && other.loads.dense;
  loads.collides = loads.collides || other.loads.collides;
  loads.may_hide_leaves = loads.may_hide_leaves || other.loads.may_hide_leaves;
  loads.sketchy = loads.sketchy || other.loads.sketchy;
}

Diagnosis diagnose_domain(const Domain& domain, const Counters& counters, bool for_retest) {
  Diagnosis diagnosis;
  Inquiry inquiry{domain,
                  counters,
                  for_retest,
                  diagnosis,
                  std::vector<bool>(domain.readings.members.size()),
                  std::vector<bool>(domain.readings.pairs.size())};
  list_leaves(inquiry);
  detect_strays(inquiry);
  detect_failures(inquiry);
  detect_outages(inquiry);
  watch_unsteady_links(inquiry);
  // Loopback pairs cross no fabric.
  if (!domain.context.info.loopback) {
    for (const Series& series : domain.readings.series) detect_speed(inquiry, series);
    owe_missing_tests(inquiry);
    if (!domain.context.is_beside_host() && survey_leaves(inquiry)) diagnosis.loads.ports_unsettled = true;
  }
  detect_attachments(inquiry);
  detect_losses(inquiry);
  detect_flow_control(inquiry);
  return diagnosis;
}

void diagnose_run(const Context& context, const Counters& counters, bool for_retest, Diagnosis& diagnosis) {
  detect_counters(context, counters, diagnosis);
  name_dead_cables_alike(diagnosis);
  detect_firmware(context, diagnosis);
  compare_rails(context, diagnosis);
  const std::set<std::uint32_t> starved = detect_starved_hosts(context, for_retest, diagnosis);
  if (!context.is_beside_host()) detect_thin_uplinks(context, starved, diagnosis);
}

}  // namespace fabscope::diagnosis
