#include "fabscope/diff/diff.hpp"

#include <algorithm>
#include <map>

#include "shifts.hpp"

namespace fabscope {
namespace {

using Names = std::set<std::string>;

// Reads a finding of the old run in the new run's terms.
class Translation {
 public:
  Translation(const RunInfo& old_run, const RunInfo& new_run, const diff::Matching& matching)
      : new_run_(new_run) {
    for (EndpointId id = 0; id < old_run.endpoints.size(); ++id) {
      const Endpoint& endpoint = old_run.endpoints[id];
      if (endpoint.rail == no_rail) continue;
      endpoints_[endpoint.name()] = matching.new_of_old[id];
      hosts_[endpoint.host].push_back(matching.new_of_old[id]);
    }
  }

  // The endpoints that a subject stands for, with no_endpoint for those that are gone.
  [[nodiscard]] std::vector<EndpointId> endpoints_of(const std::string& subject) const {
    if (const auto found = endpoints_.find(subject); found != endpoints_.end()) return {found->second};
    if (const auto found = hosts_.find(subject); found != hosts_.end()) return found->second;
    return {};
  }

  // A fault may follow its adapter to another name, or stay behind with the cable: the name is one of the
  // two.
  [[nodiscard]] std::string new_name(const std::string& subject) const {
    const std::vector<EndpointId> ids = endpoints_of(subject);
    if (ids.empty() || ids[0] == no_endpoint) return subject;
    const Endpoint& endpoint = new_run_.endpoints[ids[0]];
    return endpoints_.contains(subject) ? endpoint.name() : endpoint.host;
  }

 private:
  const RunInfo& new_run_;
  std::map<std::string, EndpointId> endpoints_;
  std::map<std::string, std::vector<EndpointId>> hosts_;
};

std::vector<std::vector<std::string>> causes_of(const Finding& finding) {
  return finding.candidates.empty() ? std::vector<std::vector<std::string>>{finding.subjects}
                                    : finding.candidates;
}

// A group or a rail keeps its identity when a few of its members come or go.
bool same_subjects(const Names& before, const std::vector<std::string>& after, FindingKind kind) {
  const auto common = static_cast<std::size_t>(
      std::ranges::count_if(after, [&](const std::string& name) { return before.contains(name); }));
  const std::size_t larger = std::max(before.size(), after.size());
  const bool is_set = kind == FindingKind::group || kind == FindingKind::rail;
  return common == larger || (is_set && 2 * common > larger);
}

// The causes of an old finding, by their new names and by their old ones.
std::vector<Names> spellings_of(const Finding& finding, const Translation& translation) {
  std::vector<Names> spellings;
  for (const std::vector<std::string>& cause : causes_of(finding)) {
    Names& renamed = spellings.emplace_back();
    for (const std::string& subject : cause) renamed.insert(translation.new_name(subject));
    const Names unchanged(cause.begin(), cause.end());
    if (unchanged != renamed) spellings.push_back(unchanged);
  }
  return spellings;
}

bool names_a_cause(const Finding& after, const std::vector<Names>& spellings) {
  const auto is_spelt = [&](const std::vector<std::string>& cause) {
    return std::ranges::any_of(spellings,
                               [&](const Names& names) { return same_subjects(names, cause, after.kind); });
  };
  return after.candidates.empty() ? is_spelt(after.subjects)
                                  : std::ranges::any_of(after.candidates, is_spelt);
}

// Pairs each old finding with a new one, if it has one; findings with the same symptom choose first.
std::vector<const Finding*> find_successors(const Assessment& before, const Assessment& after,
                                            const Translation& translation) {
  std::vector<const Finding*> successors(before.findings.size());
  std::vector<bool> taken(after.findings.size());
  for (const bool same_symptom : {true, false}) {
    for (std::size_t old = 0; old < before.findings.size(); ++old) {
      const Finding& finding = before.findings[old];
      const std::vector<Names> spellings = spellings_of(finding, translation);
      for (std::size_t next = 0; next < after.findings.size() && successors[old] == nullptr; ++next) {
        const Finding& other = after.findings[next];
        const bool dead_once = finding.symptom == Symptom::dead || other.symptom == Symptom::dead;
        const bool alike = same_symptom ? finding.symptom == other.symptom : dead_once;
        if (taken[next] || !alike || finding.kind != other.kind || !names_a_cause(other, spellings)) continue;
        successors[old] = &other;
        taken[next] = true;
      }
    }
  }
  return successors;
}

std::optional<std::pair<EndpointId, EndpointId>> pair_of(const Finding& finding,
                                                         const Translation& translation) {
  if (finding.kind != FindingKind::pair || finding.subjects.size() != 2) return std::nullopt;
  const std::vector<EndpointId> first = translation.endpoints_of(finding.subjects[0]);
  const std::vector<EndpointId> second = translation.endpoints_of(finding.subjects[1]);
  if (first.size() != 1 || second.size() != 1) return std::nullopt;
  return std::minmax(first[0], second[0]);
}

bool was_looked_for(const Finding& finding, const Translation& translation, const diff::Seen& seen,
                    const RunSource& run) {
  if (finding.symptom == Symptom::corrupt && !run.info().settings.measure.verify) return false;
  if (const auto pair = pair_of(finding, translation); pair && seen.unseen_pairs.contains(*pair))
    return false;
  const auto measured = [&](EndpointId id) {
    if (id == no_endpoint) return false;
    return (finding.symptom != Symptom::latency && seen.bandwidth[id]) ||
           (finding.symptom != Symptom::slow && seen.latency[id]);
  };
  std::vector<EndpointId> ids;
  for (const std::vector<std::string>& cause : causes_of(finding)) {
    for (const std::string& subject : cause)
      std::ranges::copy(translation.endpoints_of(subject), std::back_inserter(ids));
  }
  const auto seen_count = static_cast<std::size_t>(std::ranges::count_if(ids, measured));
  if (!ids.empty()) return ids.size() <= 2 ? seen_count == ids.size() : 2 * seen_count > ids.size();
  // A cable, a switch, the fabric or a missing host: only a whole run clears it.
  for (EndpointId id = 0; id < seen.latency.size(); ++id) {
    if (measured(id)) return run.end().state == RunState::complete;
  }
  return false;
}

std::vector<std::string> setting_notes(const Settings& before, const Settings& after) {
  std::vector<std::string> notes;
  const auto note_if = [&](bool differ, const std::string& what) {
    if (differ) notes.push_back("The runs differ in " + what + ", which can itself shift the readings.");
  };
  note_if(before.plan.pattern != after.plan.pattern, "pattern");
  note_if(before.plan.queue_pairs != after.plan.queue_pairs, "queue pairs");
  note_if(before.plan.bidirectional != after.plan.bidirectional, "--bidirectional");
  note_if(before.measure.transport != after.measure.transport, "transport");
  note_if(before.measure.connection != after.measure.connection, "connection type");
  note_if(before.address.mtu_bytes != after.address.mtu_bytes, "MTU");
  return notes;
}

}  // namespace

bool RunDiff::regressed() const {
  return !introduced.empty() || std::ranges::any_of(lasting, &LastingFinding::worse) ||
         std::ranges::any_of(shifts, &Shift::worse);
}

ExitStatus RunDiff::exit_status() const {
  if (regressed()) return ExitStatus::failed;
  return new_verdict == Verdict::incomplete ? ExitStatus::incomplete : ExitStatus::passed;
}

RunDiff diff_runs(const RunSource& old_run, const Assessment& old_assessment, const RunSource& new_run,
                  const Assessment& new_assessment) {
  const diff::Matching matching = diff::match_endpoints(old_run.info(), new_run.info());
  if (matching.changes.matched == 0)
    throw InputError("the two runs have no endpoint in common, by GUID or by name");
  const Translation translation(old_run.info(), new_run.info(), matching);
  diff::Seen seen;
  for (const Finding& finding : old_assessment.findings) {
    if (const auto pair = pair_of(finding, translation)) seen.unseen_pairs.insert(*pair);
  }
  diff::Comparison comparison = diff::compare_readings(old_run, new_run, matching, seen);

  RunDiff result{.old_verdict = old_assessment.verdict,
                 .new_verdict = new_assessment.verdict,
                 .old_labels = labels_of(old_run.info()),
                 .new_labels = labels_of(new_run.info()),
                 .endpoints = matching.changes,
                 .shifts = std::move(comparison.shifts),
                 .notes = setting_notes(old_run.info().settings, new_run.info().settings)};
  if (comparison.common_readings == 0) {
    result.notes.emplace_back(
        "No pair has a reading of the same test and size in both runs: only findings are compared.");
  }
  const std::vector<const Finding*> successors = find_successors(old_assessment, new_assessment, translation);
  for (std::size_t old = 0; old < successors.size(); ++old) {
    const Finding& finding = old_assessment.findings[old];
    if (const Finding* after = successors[old]) {
      result.lasting.push_back(
          {finding, *after, after->symptom == Symptom::dead && finding.symptom != Symptom::dead});
    } else {
      (was_looked_for(finding, translation, seen, new_run) ? result.fixed : result.unverified)
          .push_back(finding);
    }
  }
  const std::set<const Finding*> lasting(successors.begin(), successors.end());
  for (const Finding& finding : new_assessment.findings) {
    if (!lasting.contains(&finding)) result.introduced.push_back(finding);
  }
  return result;
}

}  // namespace fabscope
