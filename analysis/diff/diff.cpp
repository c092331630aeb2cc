#include "fabscope/diff/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "comparison.hpp"
#include "shifts.hpp"

namespace fabscope {
namespace {

// A job that gets most of the hosts lacks the rest because they are down; one this small was asked for.
constexpr double most_host_share_of_a_part = 0.5;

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
  const bool chose_hosts = after.settings.plan.pattern == Pattern::pairs ||
                           static_cast<double>(hosts.size()) <=
                               most_host_share_of_a_part * static_cast<double>(hosts_in(before).size());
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

RunDiff diff_runs(const RunSource& old_run, const Analysis& old_analysis, const RunSource& new_run,
                  const Analysis& new_analysis) {
  const diff::Comparison runs(old_run, old_analysis, new_run, new_analysis);
  diff::ComparedReadings readings = diff::compare_readings(old_run, new_run, runs.matching);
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
  diff::judge_repairs(runs, diff::match_findings(runs, result), result);
  return result;
}

}  // namespace fabscope
