#include "scoring.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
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
  if (kind == FaultKind::host_starved || kind == FaultKind::missing_uplinks) return Category::under_load;
  if (kind == FaultKind::cable_slow || kind == FaultKind::cable_dead) return Category::cables;
  const bool rare =
      kind == FaultKind::miscabled || kind == FaultKind::port_corrupt || kind > FaultKind::host_starved;
  return rare ? Category::other : Category::ports_and_hosts;
}

// For each cable and switch, a hash of the working pairs that cross it. Two causes that the same pairs cross
// cannot be told apart by any measurement.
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

// A fault without a direction affects both. The errors that the model plants are all on receiving.
bool right_direction(const Finding& found, const Finding& expected) {
  if (found.direction == expected.direction) return true;
  if (expected.symptom == Symptom::errors && found.direction == Direction::rx) return true;
  return expected.direction == Direction::none && found.direction == Direction::both;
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

bool is_hit(const Finding& found, const PlantedFault& planted, const model::FabricModel& model) {
  const Finding& expected = planted.expected;
  if (found.kind != expected.kind || found.symptom != expected.symptom || !right_direction(found, expected))
    return false;
  if (found.kind == FindingKind::group && found.candidates.empty())
    return living(found.subjects, model) == living(expected.subjects, model);
  if (found.candidates.empty()) {
    return expected.direction == Direction::tx ? found.subjects == expected.subjects
                                               : set_of(found.subjects) == set_of(expected.subjects);
  }
  const Subjects truth = set_of(expected.subjects);
  if (std::ranges::find(found.candidates, truth, set_of) == found.candidates.end()) return false;
  const Footprints footprints(model, planted);
  return std::ranges::all_of(found.candidates,
                             [&](const auto& cause) { return footprints.alike(set_of(cause), truth); });
}

// A false finding of a kind that no category expects counts against every category that the fabric has.
std::set<Category> categories_charged(const Finding& finding, const std::vector<PlantedFault>& faults) {
  std::set<Category> present;
  for (const PlantedFault& planted : faults) {
    present.insert(category_of(planted.fault.kind));
    if (planted.expected.subjects == finding.subjects) return {category_of(planted.fault.kind)};
  }
  if (present.empty() || present.contains(Category::other)) return {Category::other};
  if (finding.kind == FindingKind::port || finding.kind == FindingKind::host)
    return {Category::ports_and_hosts};
  if (finding.kind == FindingKind::link || finding.kind == FindingKind::network_switch)
    return {Category::cables};
  if (finding.kind == FindingKind::group) return {Category::under_load};
  return present;
}

}  // namespace

std::vector<std::string> score_findings(const model::FabricModel& fabric,
                                        const std::vector<Finding>& findings, Score& score) {
  std::vector<std::string> lines;
  std::vector<Finding> unmatched = findings;
  for (const PlantedFault& planted : fabric.faults()) {
    Tally& tally = score[category_of(planted.fault.kind)];
    const auto hit =
        std::ranges::find_if(unmatched, [&](const Finding& found) { return is_hit(found, planted, fabric); });
    if (hit == unmatched.end()) {
      ++tally.misses;
      lines.push_back(fmt::format("missed {}@{}={:g}: {}", name_of(planted.fault.kind), planted.fault.target,
                                  planted.fault.severity.value_or(0), headline(planted.expected)));
      continue;
    }
    ++tally.hits;
    if (!hit->candidates.empty()) ++tally.hits_by_candidates;
    unmatched.erase(hit);
  }
  for (const Finding& finding : unmatched) {
    for (const Category category : categories_charged(finding, fabric.faults()))
      ++score[category].false_findings;
    lines.push_back(fmt::format("false {}. {}", headline(finding), finding.evidence));
  }
  return lines;
}

}  // namespace fabscope::accuracy
