// How often tracing names the cable on modelled ECMP fabrics, and whether it names one for other faults.
//   tracing_bench FIRST_SEED COUNT MOST_HOSTS [--gate]
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "fabrics.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/model/addresses.hpp"

namespace fabscope::accuracy {
namespace {

using model::FaultKind;

constexpr std::array planted_kinds{FaultKind::cable_slow,  FaultKind::cable_dead, FaultKind::cable_slow,
                                   FaultKind::cable_dead,  FaultKind::cable_slow, FaultKind::cable_dead,
                                   FaultKind::flow_label,  FaultKind::pair_slow,  FaultKind::pair_dead,
                                   FaultKind::switch_slow, FaultKind::switch_dead};
constexpr double least_gated_recall = 0.85;

struct CableTally {
  std::size_t fabrics = 0;
  std::size_t unseen = 0;  // no flow of the sweep met the fault
  std::size_t named = 0;
  std::size_t among_candidates = 0;
  std::size_t false_cables = 0;
  std::size_t other_findings = 0;  // beside the right cable
};

Scenario draw_routed_fabric(std::uint64_t seed, std::uint32_t most_hosts) {
  for (Random random(seed);;) {
    Scenario scenario =
        draw_fabric(random, seed, {.least_hosts = 8, .most_hosts = most_hosts, .rough = seed % 2 == 1});
    const model::TreeShape& shape = scenario.model.shape;
    if (shape.levels < 2 || full_leaves(shape) < 2 || shape.spine_hosts > 0) continue;
    scenario.model.routing = model::Routing::ecmp;
    scenario.routes_given = false;
    scenario.model.faults = {
        {.kind = planted_kinds.at(seed % planted_kinds.size()), .severity = 0.2 + 0.6 * random.uniform()}};
    return scenario;
  }
}

// A slow cable must have its own addresses, and a dead one those of its two routers. Every cable of a faulty
// switch is faulty.
bool is_planted(const std::vector<std::string>& subjects, const model::FabricModel& model) {
  const auto& [fault, expected] = model.faults().front();
  const Fabric& fabric = *model.fabric();
  if (fault.kind == FaultKind::cable_slow) return std::ranges::is_permutation(subjects, expected.subjects);
  if (fault.kind == FaultKind::cable_dead)
    return model::routers_at(fabric, subjects) == model::routers_at(fabric, expected.subjects);
  for (CableId cable = 0; cable < fabric.cables.size() && expected.kind == FindingKind::network_switch;
       ++cable) {
    for (const PortRef end : fabric.cables[cable].ends) {
      if (fabric.is_switch(end.node) && fabric.switch_subject(end.node) == expected.subjects.front() &&
          std::ranges::is_permutation(subjects, model::cable_addresses(fabric, cable)))
        return true;
    }
  }
  return false;
}

void score_tracing(std::uint64_t seed, std::uint32_t most_hosts, std::map<std::string, CableTally>& tallies) {
  const Scenario scenario = draw_routed_fabric(seed, most_hosts);
  const model::FabricModel model = scenario.fabric();
  const auto& [fault, expected] = model.faults().front();
  const Assessment assessment = judge(scenario.measure_all(), scenario.options()).assessment;
  const Symptom symptom = expected.symptom;
  CableTally own{1};
  for (const Finding& finding : assessment.findings) {
    const auto is_right = [&](const std::vector<std::string>& subjects) {
      return finding.symptom == symptom && is_planted(subjects, model);
    };
    if (finding.kind != FindingKind::link)
      ++own.other_findings;
    else if (own.named == 0 && finding.candidates.empty() && is_right(finding.subjects))
      ++own.named;
    else
      ++(std::ranges::any_of(finding.candidates, is_right) ? own.among_candidates : own.false_cables);
  }
  const bool of_cable = expected.kind == FindingKind::link;
  const bool found = own.named + own.among_candidates > 0;
  if (own.false_cables > 0 ||
      (of_cable &&
       (!found || own.other_findings > 0 ||
        (own.named == 0 && scenario.model.shape.hosts > 2 * scenario.model.shape.hosts_per_leaf)))) {
    fmt::print("seed {}: {}\n{}", seed, headline(expected), scenario.commands());
    for (const Finding& finding : assessment.findings) fmt::print("  {:.150}\n", headline(finding));
  }
  CableTally& tally = tallies[fmt::format("{}, {} tiers", name_of(fault.kind), scenario.model.shape.levels)];
  ++tally.fabrics;
  tally.unseen += assessment.findings.empty() ? 1 : 0;
  tally.named += own.named;
  tally.among_candidates += own.among_candidates;
  tally.false_cables += own.false_cables;
  tally.other_findings += found ? own.other_findings : 0;
}

}  // namespace
}  // namespace fabscope::accuracy

int main(int count, char** words) {
  using namespace fabscope::accuracy;
  const std::vector<std::string> args(words + 1, words + count);
  if (args.size() < 3)
    return fmt::print(stderr, "usage: tracing_bench FIRST_SEED COUNT MOST_HOSTS [--gate]\n"), 2;
  std::map<std::string, CableTally> tallies;
  for (std::uint64_t index = 0; index < std::stoull(args[1]); ++index)
    score_tracing(std::stoull(args[0]) + index, std::stoul(args[2]), tallies);
  fmt::print("{:24} fabrics  no finding  named  candidates  false cables  other findings\n", "");
  bool passes = true;
  for (const auto& [name, one] : tallies) {
    fmt::print("{:24} {:7} {:11} {:6} {:11} {:13} {:15}\n", name, one.fabrics, one.unseen, one.named,
               one.among_candidates, one.false_cables, one.other_findings);
    const bool gated = name.starts_with("cable") && name.ends_with("2 tiers");
    passes = passes && one.false_cables == 0 &&
             (!gated || one.named + one.among_candidates >= least_gated_recall * (one.fabrics - one.unseen));
  }
  return passes || args.size() == 3 ? 0 : 1;
}
