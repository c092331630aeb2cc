#include <algorithm>
#include <set>

#include "comparison.hpp"
#include "fabscope/observations/thresholds.hpp"

// Which findings of two runs are one fault.
namespace fabscope::diff {
namespace {

using Names = std::set<std::string>;

// A group or a rail keeps its identity when a few of its members come or go.
bool same_subjects(const Names& before, const std::vector<std::string>& after, FindingKind kind) {
  const auto common = static_cast<std::size_t>(
      std::ranges::count_if(after, [&](const std::string& name) { return before.contains(name); }));
  const std::size_t larger = std::max(before.size(), after.size());
  const bool is_set = kind == FindingKind::group || kind == FindingKind::rail;
  return common == larger || (is_set && 2 * common > larger);
}

bool names_a_cause(const Finding& after, const std::vector<Names>& spellings) {
  const auto is_spelt = [&](const std::vector<std::string>& cause) {
    return std::ranges::any_of(spellings,
                               [&](const Names& names) { return same_subjects(names, cause, after.kind); });
  };
  return after.candidates.empty() ? is_spelt(after.subjects)
                                  : std::ranges::any_of(after.candidates, is_spelt);
}

class FindingMatcher {
 public:
  FindingMatcher(const Comparison& runs, RunDiff& diff)
      : runs_(runs),
        old_(runs.before.findings),
        new_(runs.after.findings),
        diff_(diff),
        lasts_(old_.size()),
        is_known_(new_.size()) {
    for (const Finding& finding : old_) spellings_.push_back(spellings_of(finding));
  }

  std::vector<std::size_t> match() {
    pair_up(
        [&](std::size_t old, std::size_t next) { return same_symptom(old, next) && same_part(old, next); });
    pair_up([&](std::size_t old, std::size_t next) {
      return (old_[old].symptom == Symptom::dead || new_[next].symptom == Symptom::dead) &&
             same_part(old, next);
    });
    pair_up(
        [&](std::size_t old, std::size_t next) { return same_symptom(old, next) && same_pairs(old, next); });
    std::vector<std::size_t> gone;
    for (std::size_t old = 0; old < old_.size(); ++old) {
      for (std::size_t next = 0; next < new_.size(); ++next) {
        if (!is_known_[next] && is_what_remains(old, next)) link(old, next);
      }
      for (std::size_t next = 0; next < new_.size() && !lasts_[old]; ++next) {
        if (!covers(next, old)) continue;
        // The wider finding is judged on its own: it may be new.
        diff_.lasting.push_back({old_[old], new_[next]});
        lasts_[old] = true;
      }
      if (!lasts_[old]) gone.push_back(old);
    }
    for (std::size_t next = 0; next < new_.size(); ++next) {
      if (!is_known_[next]) diff_.introduced.push_back(new_[next]);
    }
    return gone;
  }

 private:
  [[nodiscard]] std::string new_name(const std::string& subject) const {
    const std::vector<EndpointId>& ids = runs_.before.names.ports_of(subject);
    const EndpointId id = ids.empty() ? no_endpoint : runs_.matching.new_of_old[ids[0]];
    if (id == no_endpoint) return subject;
    const Endpoint& endpoint = runs_.after.info.endpoints[id];
    return runs_.before.info.endpoints[ids[0]].name() == subject ? endpoint.name() : endpoint.host;
  }

  // The causes of an old finding, by their new names and by their old ones.
  [[nodiscard]] std::vector<Names> spellings_of(const Finding& finding) const {
    std::vector<Names> spellings;
    const auto add = [&](const std::vector<std::string>& cause) {
      Names& renamed = spellings.emplace_back();
      for (const std::string& subject : cause) renamed.insert(new_name(subject));
      const Names unchanged(cause.begin(), cause.end());
      if (unchanged != renamed) spellings.push_back(unchanged);
    };
    if (finding.candidates.empty()) add(finding.subjects);
    std::ranges::for_each(finding.candidates, add);
    return spellings;
  }

  void link(std::size_t old, std::size_t next) {
    const bool is_now_whole =
        new_[next].kind == FindingKind::port && runs_.before.analysis.scopes[old].pair_share < 1 &&
        std::ranges::none_of(runs_.after.footprints[next].ports,
                             [&](EndpointId id) { return runs_.measured_after.has_any(id); });
    const bool died =
        new_[next].symptom == Symptom::dead && (old_[old].symptom != Symptom::dead || is_now_whole);
    diff_.lasting.push_back({old_[old], new_[next], died || has_spread(old, next)});
    lasts_[old] = is_known_[next] = true;
  }

  // By as much as ends a waiver. Shares of another part, or of the pairs of another pattern, do not compare.
  [[nodiscard]] bool has_spread(std::size_t old, std::size_t next) const {
    return same_symptom(old, next) && same_part(old, next) &&
           runs_.before.info.settings.plan.pattern == runs_.after.info.settings.plan.pattern &&
           runs_.after.analysis.scopes[next].pair_share >
               runs_.before.analysis.scopes[old].pair_share + threshold::waiver_margin;
  }

  template <class AreOne>
  void pair_up(AreOne are_one) {
    for (std::size_t old = 0; old < old_.size(); ++old) {
      for (std::size_t next = 0; next < new_.size() && !lasts_[old]; ++next) {
        if (!is_known_[next] && are_one(old, next)) link(old, next);
      }
    }
  }

  // What a check saw in one run may be measured in the other, but two checks see two faults.
  [[nodiscard]] bool same_symptom(std::size_t old, std::size_t next) const {
    const Finding& before = old_[old];
    const Finding& after = new_[next];
    return before.symptom == after.symptom &&
           (before.check == after.check || before.check.empty() || after.check.empty());
  }

  [[nodiscard]] bool same_part(std::size_t old, std::size_t next) const {
    return old_[old].kind == new_[next].kind && names_a_cause(new_[next], spellings_[old]);
  }

  // A bad cable is a `link` where the routes are known, and a `group` where they are not.
  [[nodiscard]] bool same_pairs(std::size_t old, std::size_t next) const {
    const std::vector<OrderedPair>& before = runs_.carried[old].pairs;
    const std::vector<OrderedPair>& after = runs_.after.footprints[next].pairs;
    std::vector<OrderedPair> common;
    std::ranges::set_intersection(before, after, std::back_inserter(common));
    return 2 * common.size() > std::max(before.size(), after.size());
  }

  // One port of a host or rail that was bad as a whole. A port that had readings then was not dead.
  [[nodiscard]] bool is_what_remains(std::size_t old, std::size_t next) const {
    const std::vector<EndpointId>& ports = runs_.after.footprints[next].ports;
    const bool was_whole = old_[old].kind == FindingKind::host || old_[old].kind == FindingKind::rail;
    const bool of_gpus = old_[old].kind == FindingKind::gpu && new_[next].kind == FindingKind::gpu;
    if ((!of_gpus && (!was_whole || new_[next].kind != FindingKind::port)) || !same_symptom(old, next) ||
        ports.empty())
      return false;
    const auto had_readings = [&](EndpointId id) {
      return std::ranges::binary_search(ports, runs_.matching.new_of_old[id]) &&
             runs_.measured_before.has_any(id);
    };
    return std::ranges::includes(runs_.carried[old].ports, ports) &&
           (of_gpus || old_[old].symptom != Symptom::dead ||
            std::ranges::none_of(runs_.before.footprints[old].ports, had_readings));
  }

  // Whether the old fault may be hidden in the new one.
  [[nodiscard]] bool covers(std::size_t next, std::size_t old) const {
    const Finding& wide = new_[next];
    const auto& [ports, pairs] = runs_.carried[old];
    const bool masks = wide.symptom == old_[old].symptom || wide.symptom == Symptom::dead;
    if (wide.kind == FindingKind::gpu && old_[old].kind != FindingKind::gpu) return false;
    if (wide.kind == FindingKind::fabric) return masks;
    const Footprint& area = runs_.after.footprints[next];
    const auto is_inside = [&](EndpointId id) {
      return std::ranges::binary_search(area.ports, id) && (masks || !runs_.is_proven(id));
    };
    if (!ports.empty()) {
      return old_[old].candidates.empty() ? std::ranges::all_of(ports, is_inside)
                                          : std::ranges::any_of(ports, is_inside);
    }
    const auto inside = std::ranges::count_if(pairs, [&](OrderedPair pair) {
      return is_inside(pair.src) || is_inside(pair.dst) || std::ranges::binary_search(area.pairs, pair);
    });
    return 2 * static_cast<std::size_t>(inside) > pairs.size();
  }

  const Comparison& runs_;
  const std::vector<Finding>& old_;
  const std::vector<Finding>& new_;
  RunDiff& diff_;
  std::vector<std::vector<Names>> spellings_;  // by old finding
  std::vector<bool> lasts_;                    // by old finding
  std::vector<bool> is_known_;                 // by new finding
};

}  // namespace

std::vector<std::size_t> match_findings(const Comparison& runs, RunDiff& diff) {
  return FindingMatcher(runs, diff).match();
}

}  // namespace fabscope::diff
