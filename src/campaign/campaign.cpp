#include "fabscope/campaign/campaign.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <exception>
#include <filesystem>

#include "earlier_run.hpp"
#include "fabscope/core/assessment_output.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/fabric/survey.hpp"
#include "fabscope/spec/spec.hpp"
#include "fabscope/store/run_reader.hpp"
#include "measuring.hpp"
#include "plan_text.hpp"

namespace fabscope {
namespace {

WriteMode write_mode_of(const CampaignOptions& options) {
  const std::string earlier = earlier_run_path(options);
  std::error_code absent;
  if (!earlier.empty() && std::filesystem::equivalent(earlier, options.output_path, absent))
    return WriteMode::resume;
  return options.force ? WriteMode::overwrite : WriteMode::create;
}

// Null without routes, and under adaptive routing, where the tables do not say where a flow goes.
std::shared_ptr<const FabricMap> routed_fabric(const RunInfo& run, const RunInputs& inputs,
                                               const Fabric* fabric) {
  if (fabric == nullptr || !fabric->follows_routes()) return nullptr;
  if (inputs.spec && parse_spec(*inputs.spec).routing == Routing::adaptive) return nullptr;
  return std::make_shared<const FabricMap>(*fabric, run.endpoints);
}

RouteLookup route_lookup(const std::shared_ptr<const FabricMap>& map) {
  return [map](EndpointId src, EndpointId dst, std::vector<std::uint32_t>& links) {
    Path path;
    if (map->trace(src, dst, path) && path.size > 2)
      links.insert(links.end(), path.begin() + 1, path.end() - 1);
  };
}

// The flows of a port that the topology lacks may cross any link.
bool places_every_port(const FabricMap& map, const RunInfo& run) {
  for (EndpointId id = 0; id < run.endpoints.size(); ++id) {
    const Endpoint& port = run.endpoints[id];
    if (port.rail != no_rail && port.state == PortState::active && !map.adapter_port(id).known())
      return false;
  }
  return true;
}

void copy_results(const RunSource& from, RunWriter& to) {
  for (const Test test : from.tests()) {
    from.scan({.test = test},
              [&to](std::span<const Measurement> rows) { to.append(std::vector(rows.begin(), rows.end())); });
  }
  to.append(from.events());
  constexpr std::size_t snapshots_at_once = 1024;
  std::vector<CounterSnapshot> snapshots;
  from.scan_counters([&](const CounterSnapshot& snapshot) {
    snapshots.push_back(snapshot);
    if (snapshots.size() == snapshots_at_once) to.append(std::exchange(snapshots, {}));
  });
  to.append(std::move(snapshots));
}

// Calls the hook once: when told to, or when an exception passes.
class MeasuringOver {
 public:
  explicit MeasuringOver(std::function<void()> hook) : hook_(std::move(hook)) {}
  ~MeasuringOver() { now(); }
  MeasuringOver(const MeasuringOver&) = delete;
  MeasuringOver& operator=(const MeasuringOver&) = delete;

  void now() {
    if (const std::function<void()> hook = std::exchange(hook_, {})) hook();
  }

 private:
  std::function<void()> hook_;
};

}  // namespace

std::string earlier_run_path(const CampaignOptions& options) {
  std::error_code absent;
  return options.resume && std::filesystem::exists(options.output_path, absent) ? options.output_path
                                                                                : options.retest_path;
}

void check_output(const CampaignOptions& options) {
  RunWriter::check_path(options.output_path, write_mode_of(options));
}

struct Campaign::State {
  CampaignOptions options;
  WriteMode mode = WriteMode::create;
  MergedRun merged;
  std::shared_ptr<const Fabric> fabric;  // that the plan's routes refer to
  RemainingWork work;
  bool continues = false;
  bool earlier_was_complete = false;
  std::string earlier_loss;  // of an unfinished run whose journal is missing or damaged
  std::unique_ptr<RunWriter> writer;
  double writing_seconds = 0;
  std::optional<Judgement> judgement;
  std::exception_ptr judge_failure;

  void take_up(const std::string& path, const RunInfo& found) {
    const std::unique_ptr<RunSource> earlier = open_run(path);
    merged = merge_runs(earlier->info(), found, !options.retest_path.empty());
    RunInputs stored = read_run_inputs(path);
    if (!options.retest_path.empty() && !options.take_survey &&
        std::ranges::any_of(stored.surveys, [](const auto& survey) { return survey->baseline; }))
      throw InputError("the earlier run read the switches, and only a survey can clear them; add --survey");
    RunInputs kept = inputs_still_true(std::move(stored), found, !options.retest_path.empty());
    // A survey that stands for the topology is given anew; the earlier job's own go on counting.
    const auto own = std::ranges::find_if(kept.surveys, [](const auto& survey) { return survey->baseline; });
    if (!options.inputs.surveys.empty())
      options.inputs.surveys.insert(options.inputs.surveys.end(), own, kept.surveys.end());
    options.inputs.fill_from(kept);
    work = remaining_work(*earlier, merged, options);
    merged.run.later_jobs.push_back({found.started_utc, work.first_round});
    continues = true;
    earlier_was_complete = earlier->end().state == RunState::complete;
    if (earlier->end().state == RunState::unfinished && !earlier->end().reason.empty())
      earlier_loss = fmt::format("{}: {}.", path, earlier->end().reason);
  }

  void open_with_a_survey() {
    Surveys& surveys = options.inputs.surveys;
    if (options.take_survey) surveys.push_back(options.take_survey(true));
    fabric = options.inputs.known_fabric();
    if (topology_of(surveys) && !shows_a_port_of(*fabric, merged.run.endpoints))
      throw InputError("the survey is of another fabric: it shares no GUID with the ports of this job");
  }

  // The results are worth keeping without it, and the verdict says what is lacking.
  void close_with_a_survey(Progress& progress) {
    if (!options.take_survey) return;
    try {
      writer->add_survey(options.inputs.surveys.emplace_back(options.take_survey(false)));
    } catch (const InputError& error) {
      progress.say(fmt::format("The closing survey failed: {}", error.what()));
    }
  }

  void plan_by_routes() {
    RunInfo& run = merged.run;
    const std::shared_ptr<const FabricMap> map = routed_fabric(run, options.inputs, fabric.get());
    if (map) work.plan.route = route_lookup(map);
    work.plan.routed_fabric = map;
    if (options.prefers_cover && !continues && can_cover(run, work.plan))
      run.settings.plan.pattern = Pattern::cover;
    // It must hold for the earlier jobs' rows too.
    run.flows_kept_apart = (!continues || run.flows_kept_apart) && map &&
                           !is_load_pattern(run.settings.plan.pattern) && places_every_port(*map, run);
  }

  [[nodiscard]] std::vector<Event> opening_events() const {
    if (!continues) return {};
    std::vector<Event> events{{.kind = EventKind::resumed, .detail = options.resume ? "resume" : "retest"}};
    events.insert(events.end(), merged.replaced.begin(), merged.replaced.end());
    for (Event& event : events) event.round = work.first_round;
    return events;
  }

  void measure(Measuring& measuring, RoundRunner& runner) const {
    measuring.store(opening_events());
    measuring.run(*make_sweep_planner(merged.run, runner, work.plan), Phase::sweep);

    const bool nothing_new =
        options.resume && earlier_was_complete && measuring.next_round() == work.first_round;
    if (options.retest_suspects && !nothing_new) retest(measuring, runner);
  }

  void retest(Measuring& measuring, const RoundRunner& runner) const {
    const double began_seconds = runner.elapsed_seconds();
    for (unsigned wave = 0; measuring.stop_reason().empty(); ++wave) {
      measuring.guarded([this] { writer->checkpoint(); });
      if (!measuring.write_error().empty()) return;
      // Other threads' arenas keep what the roster and a slow disk once took, where the analysis cannot use
      // it.
      malloc_trim(0);
      const std::unique_ptr<RunSource> so_far = open_run(options.output_path);
      const std::unique_ptr<Planner> planner =
          options.judge->plan_retest(*so_far, options.inputs, wave, runner.elapsed_seconds() - began_seconds);
      if (!planner) return;
      measuring.run(*planner, Phase::retest);
    }
  }

  // The file is compacted even if the judge fails, whose error waits for verdict().
  void finish(const RunEnd& end) {
    writer->finish(end, [this](const RunSource& run) -> std::optional<Assessment> {
      try {
        return judgement.emplace(options.judge->judge(run, options.inputs)).assessment;
      } catch (const std::exception&) {
        judge_failure = std::current_exception();
        return std::nullopt;
      }
    });
  }

  [[nodiscard]] std::string how_to_go_on() const {
    if (std::error_code absent; !std::filesystem::exists(options.output_path, absent))
      return fmt::format("{} was deleted, and no result is kept.", options.output_path);
    return fmt::format("The results so far are in {}; the same command with --resume{} measures the rest.",
                       options.output_path, options.retest_path.empty() ? "" : " in place of --retest");
  }

  // After a failed write, it is of what reached the disk.
  const Judgement& verdict() {
    if (judge_failure) std::rethrow_exception(judge_failure);
    if (!judgement) judgement = options.judge->judge(*open_run(options.output_path), options.inputs);
    return *judgement;
  }

  ExitStatus print_verdict(std::FILE* results) {
    const std::string text = fmt::format("{}\nResults: {}\n", verdict().text, printable(options.output_path));
    std::fputs(text.c_str(), results);
    std::fflush(results);
    return exit_status_of(verdict().assessment.verdict);
  }
};

Campaign::Campaign(RunInfo found, CampaignOptions options) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.options = std::move(options);
  state.mode = write_mode_of(state.options);
  if (const std::string path = earlier_run_path(state.options); !path.empty()) {
    state.take_up(path, found);
  } else {
    for (EndpointId id = 0; id < found.endpoints.size(); ++id) state.merged.ids_of_found.push_back(id);
    state.merged.run = std::move(found);
  }
  state.open_with_a_survey();
  state.plan_by_routes();
  check_plan(info(), state.work.plan);
}

Campaign::~Campaign() = default;

const RunInfo& Campaign::info() const { return state_->merged.run; }

const std::vector<EndpointId>& Campaign::ids_of_found() const { return state_->merged.ids_of_found; }

std::string Campaign::dry_run_text() const {
  return plan_text(info(), state_->work.plan, state_->options.most_soak_rows);
}

double Campaign::writing_seconds() const { return state_->writing_seconds; }

void Campaign::open() {
  State& state = *state_;
  if (state.writer) return;
  state.writer =
      std::make_unique<RunWriter>(state.options.output_path, info(), state.mode, state.options.inputs);
  if (state.continues && state.mode != WriteMode::resume)
    copy_results(*open_run(state.options.retest_path), *state.writer);
}

ExitStatus Campaign::run(RoundRunner& runner, const CampaignHooks& hooks) {
  MeasuringOver measuring_over(hooks.measuring_over);
  open();
  State& state = *state_;
  const CampaignOptions& options = state.options;
  Progress progress(hooks.progress);
  if (options.resume && !state.continues)
    progress.say(fmt::format("{} does not exist yet: starting a new run.", options.output_path));
  if (!state.earlier_loss.empty()) progress.say(state.earlier_loss);
  progress.say(fmt::format("{} {}",
                           !state.continues ? "Measuring"
                           : options.resume ? "Resuming"
                                            : "Retesting",
                           plan_headline(info())));
  for (const std::string& sentence : info().calibration) progress.say(printable(sentence));

  Measuring measuring(
      info(), runner, *state.writer, progress,
      {hooks.stop_reason, options.time_limit_seconds, options.most_soak_rows, state.work.plan.soaked_seconds},
      state.work.first_round, std::move(state.work.stored));
  RunEnd end{.state = RunState::complete};
  bool hurry = false;
  try {
    state.measure(measuring, runner);
    if (!measuring.stop_reason().empty()) end = {RunState::stopped, measuring.stop_reason()};
  } catch (const RunInterrupted& interruption) {
    end = {RunState::stopped, interruption.what()};
    hurry = interruption.time_left == RunInterrupted::TimeLeft::one_second;
    std::vector<Event> events = interruption.events;
    for (Event& event : events) event.round = measuring.next_round();
    measuring.store(std::move(events));
  }
  progress.erase_bar();
  state.writing_seconds = state.writer->writing_seconds();
  if (hurry) measuring.guarded([&] { state.writer->close_quickly(end); });
  if (!hurry) state.close_with_a_survey(progress);
  measuring_over.now();
  if (!hurry) measuring.guarded([&] { state.finish(end); });
  state.writer.reset();

  if (!measuring.write_error().empty()) {
    progress.say(fmt::format("Stopped, since the results cannot be written: {}. {}", measuring.write_error(),
                             state.how_to_go_on()));
    try {
      if (!hurry && state.verdict().assessment.verdict == Verdict::fail)
        return state.print_verdict(hooks.results);
    } catch (const InputError&) {
      return ExitStatus::incomplete;  // the file is gone too
    }
    return ExitStatus::incomplete;
  }
  if (end.state == RunState::stopped)
    progress.say(fmt::format("Stopped: {}. {}", end.reason, state.how_to_go_on()));
  return hurry ? ExitStatus::incomplete : state.print_verdict(hooks.results);
}

}  // namespace fabscope
