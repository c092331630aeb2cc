#include "migration.hpp"

#include "fabscope/core/check_words.hpp"

namespace fabscope::store {

void migrate_description(RunInfo& run, const std::vector<Event>& events) {
  const auto disclosure = run.requested.find("disclose");
  const std::string disclosed = disclosure == run.requested.end() ? "" : disclosure->second;
  const bool had_routes =
      disclosed == "routes" || (run.requested.contains("routes") && disclosed != "topology");
  run.flows_kept_apart = had_routes && !is_load_pattern(run.settings.plan.pattern);
  const PlanSettings& plan = run.settings.plan;
  run.soaked_in_order =
      plan.soak_seconds > 0 && (plan.pattern == Pattern::all_pairs || plan.pattern == Pattern::pairs);

  for (const Event& event : events) {
    if (event.kind == EventKind::resumed) run.later_jobs.push_back({.first_round = event.round});
  }
  for (Finding& finding : run.checks.findings) {
    if (finding.evidence.find(misdirected_traffic_words) != std::string::npos)
      finding.check = misdirected_traffic_check;
  }
}

}  // namespace fabscope::store
