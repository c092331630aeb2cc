#include "harness.hpp"

#include <algorithm>

#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/plan/round_loop.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "fabscope/retest/retest.hpp"
#include "fabscope/verdict/analysis.hpp"
#include "time_marks.hpp"

namespace fabscope::accuracy {
namespace {

// As in the campaign.
constexpr double soak_readings = 24;
constexpr double least_reading_interval_seconds = 1;
constexpr double first_reading_seconds = 30;

RouteLookup route_lookup(const RunInfo& run, const AnalysisOptions& options) {
  if (!options.fabric || !options.fabric->follows_routes()) return {};
  const auto map = std::make_shared<const FabricMap>(*options.fabric, run.endpoints);
  return [map](EndpointId src, EndpointId dst, std::vector<std::uint32_t>& links) {
    Path path;
    if (map->trace(src, dst, path) && path.size > 2)
      links.insert(links.end(), path.begin() + 1, path.end() - 1);
  };
}

// Runs planners' rounds into a run in memory.
class Recorder {
 public:
  Recorder(model::FabricModel& fabric, const Limits& limits, MemoryRun& run)
      : fabric_(fabric), limits_(limits), run_(run) {}

  // Returns false if the limits stopped it.
  bool run(Planner& planner, double soak_seconds = 0) {
    loop_.should_pause = [this, soak_seconds] { return must_stop() || counters_due(soak_seconds); };
    loop_.store = [this, soak_seconds, marks = TimeMarks()](RoundResult& result) mutable {
      if (soak_seconds > 0) {
        if (auto mark = marks.note(result.index, fabric_.elapsed_seconds())) result.events.push_back(*mark);
      }
      store(result);
    };
    read_counters();
    while (true) {
      const bool finished = run_rounds(planner, fabric_, loop_);
      read_counters();
      if (finished) return true;
      if (must_stop()) break;
    }
    run_.run_end = {RunState::stopped, "it was cut short"};
    return false;
  }

 private:
  [[nodiscard]] bool must_stop() const {
    return limits_.most_rounds && loop_.next_index >= *limits_.most_rounds;
  }

  [[nodiscard]] bool counters_due(double soak_seconds) const {
    const double interval_seconds =
        soak_seconds > 0 ? std::max(least_reading_interval_seconds, soak_seconds / soak_readings)
                         : std::max(first_reading_seconds, counted_seconds_ / 4);
    return counted_round_ != loop_.next_index &&
           fabric_.elapsed_seconds() >= counted_seconds_ + interval_seconds;
  }

  void read_counters() {
    if (counted_round_ == loop_.next_index) return;
    counted_seconds_ = fabric_.elapsed_seconds();
    for (CounterSnapshot& snapshot : fabric_.read_counters()) {
      snapshot.round = loop_.next_index;
      snapshot.seconds = counted_seconds_;
      snapshot.baseline = !counted_round_;
      run_.snapshots.push_back(std::move(snapshot));
    }
    counted_round_ = loop_.next_index;
  }

  void store(RoundResult& result) {
    for (Measurement& row : result.measurements) {
      if (run_.info().endpoints[row.src].link_layer != LinkLayer::roce) row.flow_label = 0;
    }
    run_.rows.insert(run_.rows.end(), result.measurements.begin(), result.measurements.end());
    run_.event_log.insert(run_.event_log.end(), result.events.begin(), result.events.end());
  }

  model::FabricModel& fabric_;
  const Limits& limits_;
  MemoryRun& run_;
  RoundLoop loop_;
  std::optional<std::uint32_t> counted_round_;
  double counted_seconds_ = 0;
};

}  // namespace

MemoryRun measure(model::FabricModel& fabric, const AnalysisOptions& options, const Limits& limits) {
  MemoryRun run;
  run.run_info = fabric.info();
  const PlanSettings& plan = run.info().settings.plan;
  const RouteLookup route = route_lookup(run.info(), options);
  run.run_info.flows_kept_apart = route && !is_load_pattern(plan.pattern);

  Recorder recorder(fabric, limits, run);
  const auto map = route ? std::make_shared<const FabricMap>(*options.fabric, run.info().endpoints) : nullptr;
  bool going = recorder.run(*make_sweep_planner(run.info(), fabric, {.route = route, .routed_fabric = map}),
                            plan.soak_seconds);
  const double swept_seconds = fabric.elapsed_seconds();
  for (unsigned wave = 0; going && limits.retest; ++wave) {
    const std::unique_ptr<Planner> planner =
        plan_retest(run, options, wave, fabric.elapsed_seconds() - swept_seconds);
    going = planner && recorder.run(*planner);
  }
  return run;
}

Judgement judge(std::span<const MemoryRun> runs, const AnalysisOptions& options) {
  std::vector<NamedRun> named;
  for (const MemoryRun& run : runs) named.push_back({"run " + std::to_string(named.size() + 1), &run});
  Analysis analysis = analyze_runs(named, options);
  return {std::move(analysis.assessment), std::move(analysis.good_hosts)};
}

RunDiff compare(const MemoryRun& before, const MemoryRun& after, const AnalysisOptions& options) {
  return diff_runs(before, analyze_run(before, options), after, analyze_run(after, options));
}

}  // namespace fabscope::accuracy
