#include "fabscope/doctor/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/islands.hpp"
#include "problem_list.hpp"

namespace fabscope {
namespace {

using Island = std::vector<EndpointId>;

constexpr const char* mtu_seen =
    "small messages pass and full-size ones are lost: an MTU mismatch on the path.";
constexpr const char* mtu_advice =
    "Raise the MTU of the switch ports on the way to the hosts' (RoCE's 4096 needs 4200), or confirm it with "
    "--mtu 1024.";

bool small_passed(const Outcome& outcome) { return outcome.ok() || outcome.status == Status::mtu_mismatch; }

bool is_host_side(const Outcome& outcome) {
  return outcome.status == Status::no_address || outcome.status == Status::no_resources ||
         outcome.status == Status::wrong_adapter || outcome.status == Status::unsupported;
}

class ProbeJudge {
 public:
  ProbeJudge(const Rails& rails, const std::vector<ProbeResult>& results, Assessment& assessment)
      : rails_(rails), results_(results), assessment_(assessment), small_(rails), full_(rails) {
    for (const Finding& finding : assessment.findings)
      named_.insert(finding.subjects.begin(), finding.subjects.end());
    for (const ProbeResult& result : results) {
      probed_rails_.insert(port(result.pair.src).rail);
      if (result.outcome.ok()) full_.join(result.pair);
      if (small_passed(result.outcome)) {
        small_.join(result.pair);
        continue;
      }
      failures_.try_emplace(result.pair.src, result.outcome);
      failures_.try_emplace(result.pair.dst, result.outcome);
    }
  }

  void judge() {
    for (const std::int32_t rail : probed_rails_) {
      const auto islands = small_.of_rail(rail);
      if (islands.size() > 1) judge_reach(rail, islands);
      for (const Island& island : islands) judge_sizes(rail, island);
    }
    judge_pairs();
    problems_.write_into(assessment_);
  }

 private:
  [[nodiscard]] const Endpoint& port(EndpointId id) const { return rails_.endpoints[id]; }

  [[nodiscard]] std::string hosts_of(const Island& island) const {
    std::vector<std::string> hosts;
    for (const EndpointId id : island) hosts.push_back(port(id).host);
    return compress_hostlist(hosts);
  }

  [[nodiscard]] Outcome failure_of(EndpointId id) const {
    const auto found = failures_.find(id);
    return found == failures_.end() ? failure(Status::skipped, Stage::probe) : found->second;
  }

  // The host checks have already given the cause.
  [[nodiscard]] bool is_explained(EndpointId id) const {
    return is_host_side(failure_of(id)) &&
           (named_.contains(port(id).name()) || named_.contains(port(id).host));
  }

  void add(FindingKind kind, const Island& subjects, const Problem& problem) {
    std::vector<std::string> names;
    for (const EndpointId id : subjects) names.push_back(port(id).name());
    assessment_.findings.push_back(problem.finding_for(kind, std::move(names)));
  }

  [[nodiscard]] static Problem silence(const Outcome& outcome, std::string_view what, const char* advice) {
    const bool host_side = is_host_side(outcome);
    return {
        HostCheck::probe_no_answer, fmt::format("{}: {}.", what, describe(outcome)),
        host_side ? "Check the addresses, routes and limits of these hosts against a good host's." : advice,
        host_side ? Symptom::config : Symptom::dead};
  }

  void judge_reach(std::int32_t rail, const std::vector<Island>& islands) {
    std::vector<const Island*> groups;
    Island silent;
    for (const Island& island : islands) {
      if (island.size() > 1) groups.push_back(&island);
      if (island.size() == 1 && !is_explained(island.front())) silent.push_back(island.front());
    }
    if (groups.size() > 1) report_islands(rail, groups);
    if (groups.empty() && silent.size() > 1) {
      add(silent.size() == 2 ? FindingKind::pair : FindingKind::rail, silent,
          silence(failure_of(silent.front()), fmt::format("no two ports of rail {} reach each other", rail),
                  "Check their cables, the switches, and the VLAN or partition of the switch ports."));
    }
    if (groups.empty()) return;
    for (const EndpointId id : silent) {
      problems_.add(
          port(id),
          silence(failure_of(id),
                  "the port is up but reaches none of the peers tried, which reach each other",
                  "Check its cable and where it is plugged in, and the switch port's VLAN or partition."));
    }
  }

  void report_islands(std::int32_t rail, const std::vector<const Island*>& groups) {
    std::vector<std::string> lists;
    for (const Island* group : groups) lists.push_back(hosts_of(*group));
    const Problem problem{HostCheck::probe_islands,
                          fmt::format("rail {} falls into {} islands that cannot reach each other: {}.", rail,
                                      groups.size(), join(lists, "; ")),
                          "Check the uplinks of these hosts' switches, and that both sides share the "
                          "VLAN, partition or routes.",
                          Symptom::dead};
    // Between equals, neither is the one that is cut off.
    const bool has_mainland = groups[0]->size() > groups[1]->size();
    Island subjects;
    for (std::size_t group = has_mainland ? 1 : 0; group < groups.size(); ++group) {
      subjects.insert(subjects.end(), groups[group]->begin(), groups[group]->end());
    }
    add(has_mainland ? FindingKind::group : FindingKind::rail, subjects, problem);
  }

  // Within what small messages join, the parts that full-size ones cannot leave.
  void judge_sizes(std::int32_t rail, const Island& island) {
    if (full_.size_of(island.front()) == island.size()) return;
    auto parts = full_.of_rail(rail);
    std::erase_if(parts, [&](const Island& part) { return !small_.joined(part.front(), island.front()); });
    if (parts[0].size() == parts[1].size()) {
      add(island.size() == 2 ? FindingKind::pair : FindingKind::rail, island,
          {HostCheck::probe_mtu, fmt::format("on rail {}, {}", rail, mtu_seen), mtu_advice});
      return;
    }
    for (std::size_t part = 1; part < parts.size(); ++part) {
      if (parts[part].size() == 1) {
        problems_.add(port(parts[part].front()), {HostCheck::probe_mtu, mtu_seen, mtu_advice});
      } else {
        add(FindingKind::group, parts[part],
            {HostCheck::probe_mtu, fmt::format("between these and the rest of rail {}, {}", rail, mtu_seen),
             mtu_advice});
      }
    }
  }

  // Both ends work with other partners, so the fault lies between them.
  void judge_pairs() {
    for (const auto& [pair, outcome] : results_) {
      if (outcome.ok() || !full_.joined(pair.src, pair.dst)) continue;
      const std::string what =
          fmt::format("this pair of rail {} fails, though each end reaches others", port(pair.src).rail);
      add(FindingKind::pair, {pair.src, pair.dst},
          outcome.status == Status::mtu_mismatch
              ? Problem{HostCheck::probe_mtu, fmt::format("{}: {}", what, mtu_seen), mtu_advice}
              : silence(outcome, what,
                        "A link between switches is the likely cause; `fabscope sweep` narrows it down."));
    }
  }

  const Rails& rails_;
  const std::vector<ProbeResult>& results_;
  Assessment& assessment_;
  Islands small_;
  Islands full_;
  std::set<std::int32_t> probed_rails_;
  std::map<EndpointId, Outcome> failures_;  // the first of each port
  std::set<std::string> named_;
  ProblemList problems_;
};

}  // namespace

std::vector<ProbePair> probe_pairs(const Rails& rails, const std::vector<ProbeResult>& results,
                                   unsigned pass) {
  constexpr unsigned most_passes = 3;
  Islands islands(rails);
  if (pass == 0) return islands.ring_pairs();
  if (pass >= most_passes) return {};
  std::set<std::pair<EndpointId, EndpointId>> tried;
  for (const ProbeResult& result : results) {
    tried.insert(std::minmax(result.pair.src, result.pair.dst));
    if (result.outcome.ok()) islands.join(result.pair);
  }
  std::vector<ProbePair> pairs = islands.bridging_pairs(pass);
  std::erase_if(pairs,
                [&](const ProbePair& pair) { return tried.contains(std::minmax(pair.src, pair.dst)); });
  return pairs;
}

void add_probe_findings(const Rails& rails, const std::vector<ProbeResult>& results, Assessment& assessment) {
  ProbeJudge(rails, results, assessment).judge();
}

}  // namespace fabscope
