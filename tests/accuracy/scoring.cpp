#include "scoring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/fabric/fabric_map.hpp"

namespace fabscope::accuracy {
namespace {

using model::FaultKind;
using model::PlantedFault;
using Subjects = std::set<std::string>;

Subjects set_of(const std::vector<std::string>& names) { return {names.begin(), names.end()}; }

Category category_of(FaultKind kind) {
  if (is_of_gpu(kind)) return Category::gpu_paths;
  if (kind == FaultKind::port_loss || kind == FaultKind::port_narrow_link) return Category::ports_and_hosts;
  const bool rest =
      kind == FaultKind::miscabled || kind == FaultKind::port_corrupt || kind >= FaultKind::host_starved;
  return rest ? Category::rest : Category::ports_and_hosts;
}

bool is_grave(const PlantedFault& planted) {
  const FindingKind kind = planted.expected.kind;
  return kind == FindingKind::port || kind == FindingKind::host || kind == FindingKind::link ||
         kind == FindingKind::gpu || planted.fault.kind == FaultKind::rail_slow ||
         planted.fault.kind == FaultKind::rail_dead;
}

// For each port, cable and switch, a hash of the working pairs that cross it. Two causes that the same pairs
// cross cannot be told apart by any measurement.
class Footprints {
 public:
  // A dead part also breaks the pairs whose acknowledgements cross it.
  Footprints(const model::FabricModel& model, const PlantedFault& planted) : fabric_(*model.fabric()) {
    const std::vector<Endpoint>& endpoints = model.info().endpoints;
    const bool either_way = planted.expected.symptom == Symptom::dead;
    find_dead_parts(model, planted);
    const FabricMap map(fabric_, endpoints);
    std::vector<std::uint64_t> sums(fabric_.cables.size() + fabric_.nodes.size());
    for (EndpointId src = 0; src < endpoints.size(); ++src) {
      for (EndpointId dst = 0; dst < endpoints.size(); ++dst) {
        Path there;
        Path back;
        if (endpoints[src].rail != endpoints[dst].rail || !map.trace(src, dst, there) ||
            !map.trace(dst, src, back))
          continue;
        if (crosses_dead_part(there) || crosses_dead_part(back)) continue;
        std::set<std::size_t> parts;
        add_parts(there, parts);
        if (either_way) add_parts(back, parts);
        for (const std::size_t part : parts) sums[part] += mix_bits(std::uint64_t{src} << 32 | dst);
      }
    }
    for (CableId cable = 0; cable < fabric_.cables.size(); ++cable)
      hashes_[set_of(fabric_.cable_subjects(cable))] = sums[cable];
    for (EndpointId id = 0; id < endpoints.size(); ++id)
      hashes_[{endpoints[id].name()}] = sums[cable_of(fabric_.port(map.adapter_port(id)).out)];
    for (NodeId node = 0; node < fabric_.nodes.size(); ++node) {
      hashes_[{fabric_.switch_subject(node)}] = sums[fabric_.cables.size() + node];
    }
  }

  [[nodiscard]] bool alike(const Subjects& one, const Subjects& other) const {
    return hashes_.contains(one) && hashes_.contains(other) && hashes_.at(one) == hashes_.at(other);
  }

 private:
  void find_dead_parts(const model::FabricModel& model, const PlantedFault& planted) {
    std::set<Subjects> dead;
    for (const PlantedFault& other : model.faults()) {
      if (&other != &planted && other.expected.symptom == Symptom::dead)
        dead.insert(set_of(other.expected.subjects));
    }
    for (CableId cable = 0; cable < fabric_.cables.size(); ++cable) {
      const FabricNode& lower = fabric_.nodes[fabric_.cables[cable].ends[0].node];
      dead_cables_.push_back(dead.contains(set_of(fabric_.cable_subjects(cable))) ||
                             dead.contains({lower.host}) ||
                             dead.contains({lower.host + '/' + lower.device + ":1"}));
    }
  }
  [[nodiscard]] bool crosses_dead_part(const Path& path) const {
    return std::any_of(path.begin(), path.end(), [&](LinkId link) { return dead_cables_[cable_of(link)]; });
  }
  void add_parts(const Path& path, std::set<std::size_t>& parts) const {
    for (const LinkId link : path)
      parts.insert({cable_of(link), fabric_.cables.size() + fabric_.target(link).node});
  }

  const Fabric& fabric_;
  std::vector<bool> dead_cables_;
  std::map<Subjects, std::uint64_t> hashes_;
};

// A fault without a direction affects both. Damaged packets are counted where they arrive.
bool right_direction(const Finding& found, const PlantedFault& planted) {
  const Direction expected = planted.expected.direction;
  if (found.direction == expected) return true;
  if (planted.fault.kind == FaultKind::port_errors && found.direction == Direction::rx) return true;
  return expected == Direction::none && found.direction == Direction::both;
}

// What died and came back has flapped.
bool right_symptom(const Finding& found, const PlantedFault& planted) {
  const bool came_back = planted.expected.symptom == Symptom::dead && planted.fault.scope.for_seconds;
  return found.symptom == planted.expected.symptom || (came_back && found.symptom == Symptom::flapping);
}

bool has_two_hosts(const model::FabricModel& model) {
  Subjects hosts;
  for (const Endpoint& endpoint : model.info().endpoints) hosts.insert(endpoint.host);
  return hosts.size() == 2;
}

// Two cables of a switch that joins only two others carry the same bytes.
bool are_in_series(const Finding& found, const Fabric& fabric) {
  for (NodeId node = 0; node < fabric.nodes.size() && found.candidates.size() == 2; ++node) {
    std::set<Subjects> cables;
    for (const FabricPort& port : fabric.nodes[node].ports) {
      if (port.out != no_link) cables.insert(set_of(fabric.cable_subjects(cable_of(port.out))));
    }
    if (cables == std::set{set_of(found.candidates[0]), set_of(found.candidates[1])}) return true;
  }
  return false;
}

// A dead port has no latency, so nothing measured says which leaf it is on.
Subjects living(const std::vector<std::string>& names, const model::FabricModel& model) {
  Subjects ports = set_of(names);
  for (const PlantedFault& planted : model.faults()) {
    if (planted.expected.symptom != Symptom::dead) continue;
    for (const std::string& dead : planted.expected.subjects)
      std::erase_if(ports,
                    [&](const std::string& port) { return port == dead || port.starts_with(dead + '/'); });
  }
  return ports;
}

// A false finding of a kind that is neither's own counts against every category that the fabric has.
std::set<Category> categories_charged(const Finding& finding, const std::vector<PlantedFault>& faults) {
  if (finding.kind == FindingKind::gpu) return {Category::gpu_paths};
  std::set<Category> present;
  for (const PlantedFault& planted : faults) {
    present.insert(category_of(planted.fault.kind));
    if (planted.expected.subjects == finding.subjects) return {category_of(planted.fault.kind)};
  }
  if (finding.kind == FindingKind::port || finding.kind == FindingKind::host)
    return {Category::ports_and_hosts};
  const bool of_switches = finding.kind == FindingKind::link || finding.kind == FindingKind::network_switch ||
                           finding.kind == FindingKind::group;
  return of_switches || present.empty() ? std::set{Category::rest} : present;
}

std::vector<std::string> score_findings(const model::FabricModel& fabric, std::vector<Finding> unmatched,
                                        Score& score) {
  std::vector<std::string> lines;
  for (const PlantedFault& planted : fabric.faults()) {
    const auto hit =
        std::ranges::find_if(unmatched, [&](const Finding& found) { return is_hit(found, planted, fabric); });
    for (Tally* tally : {&score[category_of(planted.fault.kind)], &score.by_kind[planted.fault.kind]}) {
      ++(hit == unmatched.end() ? tally->misses : tally->hits);
      if (hit != unmatched.end() && !hit->candidates.empty()) ++tally->hits_by_candidates;
    }
    if (hit == unmatched.end()) {
      lines.push_back(fmt::format("missed {}: {}", fault_text(planted.fault), headline(planted.expected)));
    } else {
      unmatched.erase(hit);
    }
  }
  for (const Finding& finding : unmatched) {
    for (const Category category : categories_charged(finding, fabric.faults()))
      ++score[category].false_findings;
    lines.push_back(fmt::format("false {}. {}", headline(finding), finding.evidence));
  }
  return lines;
}

void explain_verdict(const Judgement& judgement, std::vector<std::string>& lines) {
  const Assessment& assessment = judgement.assessment;
  for (const Criterion& criterion : assessment.criteria) {
    if (criterion.result == CriterionResult::met) continue;
    lines.push_back(fmt::format("{} {}: {:.4g} against {:.4g} {}. {}", name_of(criterion.result),
                                criterion.name, criterion.measured, criterion.limit, criterion.unit,
                                criterion.remedy));
  }
  if (assessment.suspects.empty()) return;
  const Suspect& first = assessment.suspects.front();
  lines.push_back(fmt::format("{} suspects, such as {} to {} in {}", assessment.suspects.size(), first.src,
                              first.dst, first.test));
}

double share_right(std::size_t right, std::size_t wrong) {
  return wrong == 0 ? 1 : static_cast<double>(right) / static_cast<double>(right + wrong);
}

void add_to(Tally& sum, const Tally& more) {
  sum.hits += more.hits;
  sum.hits_by_candidates += more.hits_by_candidates;
  sum.misses += more.misses;
  sum.false_findings += more.false_findings;
}

void add_to(Verdicts& sum, const Verdicts& more) {
  std::ranges::transform(sum.counts, more.counts, sum.counts.begin(), std::plus());
}

}  // namespace

double Tally::precision() const { return share_right(hits, false_findings); }
double Tally::recall() const { return share_right(hits, misses); }
std::size_t Verdicts::total() const { return std::reduce(counts.begin(), counts.end()); }

void Score::add(const Score& more) {
  for (std::size_t index = 0; index < tallies.size(); ++index)
    add_to(tallies.at(index), more.tallies.at(index));
  for (const auto& [kind, tally] : more.by_kind) add_to(by_kind[kind], tally);
  add_to(sound, more.sound);
  add_to(grave, more.grave);
  add_to(other, more.other);
  flawless += more.flawless;
}

bool is_hit(const Finding& found, const PlantedFault& planted, const model::FabricModel& model) {
  const Finding& expected = planted.expected;
  // A switch can be a candidate beside its cables.
  const bool among_cables = found.kind == FindingKind::link && expected.kind == FindingKind::network_switch &&
                            !found.candidates.empty();
  if ((found.kind != expected.kind && !among_cables) || !right_symptom(found, planted)) return false;
  const Subjects truth = set_of(expected.subjects);
  if (found.candidates.empty()) {
    if (!right_direction(found, planted)) return false;
    if (found.kind == FindingKind::group)
      return living(found.subjects, model) == living(expected.subjects, model);
    return expected.direction == Direction::tx ? found.subjects == expected.subjects
                                               : set_of(found.subjects) == truth;
  }
  if (std::ranges::find(found.candidates, truth, set_of) == found.candidates.end()) return false;
  // Either end will do, and what one sends the other receives.
  if (has_two_hosts(model)) return found.candidates.size() <= 2;
  // An outage can hold up one round from its beginning to its end, and then only one pair has met it.
  if (expected.symptom == Symptom::dead && planted.fault.scope.for_seconds)
    return found.candidates.size() <= 2;
  if (!right_direction(found, planted)) return false;
  if (!model.fabric()->has_routes() && expected.kind == FindingKind::link)
    return are_in_series(found, *model.fabric());
  const Footprints footprints(model, planted);
  return std::ranges::all_of(found.candidates,
                             [&](const auto& cause) { return footprints.alike(set_of(cause), truth); });
}

std::vector<std::string> score_judgement(const model::FabricModel& fabric, const Judgement& judgement,
                                         Score& score) {
  const Verdict verdict = judgement.assessment.verdict;
  const bool sound = fabric.faults().empty();
  Verdicts& verdicts = sound                                            ? score.sound
                       : std::ranges::any_of(fabric.faults(), is_grave) ? score.grave
                                                                        : score.other;
  ++verdicts.counts.at(static_cast<std::size_t>(verdict));

  std::vector<std::string> lines = score_findings(fabric, judgement.assessment.findings, score);
  if (verdict != (sound ? Verdict::pass : Verdict::fail)) {
    lines.insert(lines.begin(), fmt::format("the verdict is {}", name_of(verdict)));
    explain_verdict(judgement, lines);
  }
  if (lines.empty()) ++score.flawless;
  return lines;
}

}  // namespace fabscope::accuracy
