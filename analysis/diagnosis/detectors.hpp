#pragma once

#include <set>

#include "localize.hpp"

// Each detector reads observations and appends to a diagnosis. None reads or changes what another concluded,
// beyond leaving out the pairs that are explained.
namespace fabscope::diagnosis {

struct Inquiry {
  const Domain& domain;
  const Counters& counters;
  bool for_retest = false;
  Diagnosis& diagnosis;
  std::vector<bool> link_trouble;  // by member: it is down or went down, so its pairs say nothing more
  std::vector<bool> on_bad_path;   // by cell: a cable, a switch or a path spoils it
};

// Of one domain:
void detect_failures(Inquiry& inquiry);
void detect_outages(Inquiry& inquiry);
void watch_unsteady_links(Inquiry& inquiry);
void detect_speed(Inquiry& inquiry, const Series& series);
void detect_latency_limits(Inquiry& inquiry, const SpeedField& speed, const Localization& found);
void detect_collapses(Inquiry& inquiry, const SpeedField& field, const Localization& found);
void detect_uneven_repeats(Inquiry& inquiry, const SpeedField& field);
void detect_incast(Inquiry& inquiry, const SpeedField& field);
void detect_losses(Inquiry& inquiry);
// Discards, pause storms, and traffic on another priority than the lossless one.
void detect_flow_control(Inquiry& inquiry);
void observe_load(Inquiry& inquiry, const SpeedField& field, const Evidence& evidence,
                  const Localization& found);
void detect_attachments(Inquiry& inquiry);
// Under Pattern::cover: asks for pairs over each routed link that has no good reading, or lists them as
// doubts.
void prove_routed_cables(Inquiry& inquiry, const SpeedField& field, const Localization& found);

// On routed RoCE: puts the cables that traces show in place of the vaguer blames that they explain, and asks
// for the traces and trials that would show them.
Localization trace_slow_paths(Inquiry& inquiry, const SpeedField& field, Localization found);
Localization trace_dead_paths(Inquiry& inquiry, Localization found);

// Lists the bad cells that are neither explained nor contention, and asks for what would settle them.
void add_doubts(Inquiry& inquiry, const Field& field, const Evidence& evidence, const Localization& found,
                const std::function<double(Cell)>& limit);
// Asks for the latencies that would show the leaves, where their uplinks matter. False if there are none to
// ask for.
bool survey_leaves(Inquiry& inquiry);
void recheck_field(Inquiry& inquiry, const Field& field, const Evidence& evidence, const Localization& found);
Recheck recheck_of(const Domain& domain, const Series& series, Member src, Member dst);
// Working partners on other hosts, nearest first: those of its leaf, then those with the nearest names.
std::vector<Member> partners_for(const Domain& domain, Member member, std::size_t most,
                                 const std::function<bool(Member)>& suits);

// Of the whole run:
void detect_counters(const Context& context, const Counters& counters, Diagnosis& diagnosis);
void detect_firmware(const Context& context, Diagnosis& diagnosis);
// A leaf may carry several rails, and its dead cable has one name.
void name_dead_cables_alike(Diagnosis& diagnosis);
void compare_rails(const Context& context, Diagnosis& diagnosis);
// Returns the hosts whose rails are not shown to run at once.
std::set<std::uint32_t> detect_starved_hosts(const Context& context, bool for_retest, Diagnosis& diagnosis);
void detect_thin_uplinks(const Context& context, const std::set<std::uint32_t>& starved,
                         Diagnosis& diagnosis);

// The key of a host in Recheck::needs.
inline std::uint64_t host_need(const Context& context, EndpointId id) { return context.host_of[id]; }

inline Hypothesis port_hypothesis(EndpointId id, Symptom symptom, Basis basis, Figure breach) {
  return {
      .candidates = {{.ports = {id}}}, .symptom = symptom, .basis = basis, .breaches = {std::move(breach)}};
}

}  // namespace fabscope::diagnosis
