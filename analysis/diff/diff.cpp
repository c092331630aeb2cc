#include "fabscope/diff/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "comparison.hpp"
#include "fabscope/core/hostlist.hpp"
#include "shifts.hpp"

namespace fabscope {
namespace {

std::set<std::string> hosts_in(const RunInfo& run) {
  std::set<std::string> hosts;
  for (const Endpoint& endpoint : run.endpoints) {
    if (endpoint.state != PortState::missing) hosts.insert(endpoint.host);
  }
  return hosts;
}

bool chooses_other_ports(const RunInfo& before, const RunInfo& after) {
  return std::ranges::any_of(std::array{"device", "rail-map"}, [&](const char* flag) {
    return after.requested.contains(flag) &&
           (!before.requested.contains(flag) || before.requested.at(flag) != after.requested.at(flag));
  });
}

void list_unmeasured_ports(const diff::Comparison& runs, EndpointChanges& changes) {
  const RunInfo& before = runs.before.info;
  const RunInfo& after = runs.after.info;
  const std::set<std::string> hosts = hosts_in(after);
  const bool chose_hosts =
      after.settings.plan.pattern == Pattern::pairs || is_chosen_part(hosts.size(), hosts_in(before).size());
  const bool chose_ports = chooses_other_ports(before, after);
  std::set<std::string> hosts_still_there = hosts;  // under whatever name
  for (const EndpointChanges::Move& move : changes.moved)
    hosts_still_there.insert(move.old_name.substr(0, move.old_name.find('/')));
  for (EndpointId id = 0; id < before.endpoints.size(); ++id) {
    const EndpointId same = runs.matching.new_of_old[id];
    if (!runs.measured_before.has_any(id)) continue;
    const Endpoint& port = before.endpoints[id];
    if (same == no_endpoint) {
      const bool by_choice = hosts_still_there.contains(port.host) ? chose_ports : chose_hosts;
      (by_choice ? changes.not_compared : changes.lost).push_back(port.name());
    } else if (!runs.measured_after.has_any(same)) {
      const bool is_up = after.endpoints[same].state == PortState::active;
      (is_up ? changes.not_compared : changes.lost).push_back(port.name());
    }
  }
}

std::vector<std::string> setting_notes(const Settings& before, const Settings& after) {
  std::vector<std::string> notes;
  const auto note_if = [&](bool differ, const std::string& what) {
    if (differ) notes.push_back("The runs differ in " + what + ", which can itself shift the readings.");
  };
  note_if(before.plan.pattern != after.plan.pattern, "pattern");
  note_if(before.plan.measures_gpu() != after.plan.measures_gpu(), "whether GPU memory was measured");
  note_if(before.plan.queue_pairs != after.plan.queue_pairs, "queue pairs");
  note_if(before.plan.bidirectional != after.plan.bidirectional, "--bidirectional");
  note_if(before.measure.transport != after.measure.transport, "transport");
  note_if(before.measure.connection != after.measure.connection, "connection type");
  note_if(before.address.mtu_bytes != after.address.mtu_bytes, "MTU");
  return notes;
}

// Any run of the old verdict beside any of the new, each read only when it is needed.
class Comparisons {
 public:
  Comparisons(const std::vector<NamedRun>& old_runs, const Analysis& old_analysis,
              const std::vector<NamedRun>& new_runs, const Analysis& new_analysis)
      : old_runs_(old_runs), new_runs_(new_runs), old_analysis_(old_analysis), new_analysis_(new_analysis) {}

  const diff::Comparison& of(std::size_t old, std::size_t next) {
    return made_
        .try_emplace({old, next}, diff::RunOfVerdict{*old_runs_[old].source, old_analysis_, old},
                     diff::RunOfVerdict{*new_runs_[next].source, new_analysis_, next})
        .first->second;
  }

  // The same stage of the other job; the first runs stand for each other whatever their names.
  [[nodiscard]] std::optional<std::size_t> counterpart(std::size_t old) const {
    if (old == 0) return 0;
    const auto same = std::ranges::find(new_runs_, old_runs_[old].name, &NamedRun::name);
    return same == new_runs_.end() ? std::nullopt : std::optional<std::size_t>(same - new_runs_.begin());
  }

  // One new run that would have shown the finding again is enough.
  std::optional<MissingProof> missing_proof(std::size_t finding) {
    const std::size_t old = old_analysis_.scopes[finding].run;
    const std::optional<MissingProof> missing = missing_in(old, counterpart(old).value_or(0), finding);
    for (std::size_t next = 0; missing && next < new_runs_.size(); ++next) {
      if (!missing_in(old, next, finding)) return std::nullopt;
    }
    return missing;
  }

  // Under a load pattern a pair's reading depends on the other flows, so later stages of those are passed
  // over.
  diff::ComparedReadings compare_readings() {
    diff::ComparedReadings all;
    std::set<std::tuple<std::string, std::int32_t, Direction, Test, std::uint32_t, Memory>> seen;
    for (std::size_t old = 0; old < old_runs_.size(); ++old) {
      const RunSource& before = *old_runs_[old].source;
      const std::optional<std::size_t> next = counterpart(old);
      if (!next || (old > 0 && is_load_pattern(before.info().settings.plan.pattern))) continue;
      const RunSource& after = *new_runs_[*next].source;
      const diff::ComparedReadings own =
          diff::compare_readings(before, after, diff::match_endpoints(before.info(), after.info()));
      all.common_readings += own.common_readings;
      std::ranges::copy_if(own.shifts, std::back_inserter(all.shifts), [&](const Shift& shift) {
        return seen
            .emplace(shift.endpoint, shift.rail, shift.direction, shift.test, shift.size_bytes, shift.memory)
            .second;
      });
    }
    std::stable_partition(all.shifts.begin(), all.shifts.end(),
                          [](const Shift& shift) { return shift.worse; });
    return all;
  }

 private:
  // What only a later stage showed may take that stage's load to show.
  std::optional<MissingProof> missing_in(std::size_t old, std::size_t next, std::size_t finding) {
    const PlanSettings& was = old_runs_[old].source->info().settings.plan;
    const PlanSettings& now = new_runs_[next].source->info().settings.plan;
    if (old > 0 && is_load_pattern(was.pattern) && now.pattern != was.pattern) return MissingProof::load;
    if (old > 0 && now.soak_seconds < was.soak_seconds) return MissingProof::soak;
    return diff::missing_proof(of(old, next), finding);
  }

  const std::vector<NamedRun>& old_runs_;
  const std::vector<NamedRun>& new_runs_;
  const Analysis& old_analysis_;
  const Analysis& new_analysis_;
  std::map<std::pair<std::size_t, std::size_t>, diff::Comparison> made_;
};

}  // namespace

bool RunDiff::regressed() const {
  return !introduced.empty() || !endpoints.lost.empty() ||
         std::ranges::any_of(lasting, &LastingFinding::worse) || std::ranges::any_of(shifts, &Shift::worse);
}

bool RunDiff::is_partial() const {
  return !endpoints.not_compared.empty() || !unverified.empty() || common_readings == 0;
}

ExitStatus RunDiff::exit_status() const {
  if (regressed()) return ExitStatus::failed;
  return new_verdict == Verdict::incomplete ? ExitStatus::incomplete : ExitStatus::passed;
}

RunDiff diff_runs(const std::vector<NamedRun>& old_runs, const Analysis& old_analysis,
                  const std::vector<NamedRun>& new_runs, const Analysis& new_analysis) {
  Comparisons stages(old_runs, old_analysis, new_runs, new_analysis);
  const diff::Comparison& runs = stages.of(0, 0);
  const RunSource& old_run = *old_runs.front().source;
  const RunSource& new_run = *new_runs.front().source;
  diff::ComparedReadings readings = stages.compare_readings();
  RunDiff result{.old_verdict = old_analysis.assessment.verdict,
                 .new_verdict = new_analysis.assessment.verdict,
                 .old_labels = labels_of(old_run.info()),
                 .new_labels = labels_of(new_run.info()),
                 .endpoints = runs.matching.changes,
                 .shifts = std::move(readings.shifts),
                 .common_readings = readings.common_readings,
                 .notes = setting_notes(old_run.info().settings, new_run.info().settings)};
  if (readings.common_readings == 0) {
    result.notes.emplace_back(
        "No pair has a reading of the same test and size in both runs: only findings are compared.");
  }
  for (const auto& [which, run] : {std::pair("old", &old_run.info()), {"new", &new_run.info()}}) {
    if (run->later_jobs.empty()) continue;
    const std::string& latest_utc = run->later_jobs.back().started_utc;
    result.notes.push_back(
        fmt::format("The {} run was taken up again{}; what was not measured then dates from {}.", which,
                    latest_utc.empty() ? "" : " at " + latest_utc, run->started_utc));
  }
  list_unmeasured_ports(runs, result.endpoints);
  for (const std::size_t gone : diff::match_findings(runs, result)) {
    const std::optional<MissingProof> missing = stages.missing_proof(gone);
    const Finding& finding = runs.before.findings[gone];
    missing ? result.unverified.push_back({finding, *missing}) : result.fixed.push_back(finding);
  }
  return result;
}

}  // namespace fabscope
