#include "fabscope/plan/sweep_planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>
#include <utility>

#include "agenda.hpp"
#include "fabscope/plan/calibration.hpp"
#include "gpu_paths.hpp"
#include "missed_probes.hpp"
#include "ports.hpp"
#include "probe_timeout.hpp"
#include "retry_round.hpp"
#include "stall_timeout.hpp"
#include "step_failures.hpp"
#include "steps.hpp"

// A pair's way through the planner:
//
//   agenda -> round with the short timeout -> rows
//                 | fails
//              put off -> retry round with the full timeout -> rows of the failure
//                             | passes
//                          agenda again, vouched -> round with the full timeout -> rows, whatever happens
//
// While flows keep stalling, steps get the short timeout too, and a pair that misses it goes the same way.
// Wherever one of its ends is set aside it is parked instead, until that end returns or the run closes.
namespace fabscope {
namespace plan {
namespace {

// Bounds the memory of a round in which every connection fails.
constexpr std::size_t most_failure_rows = 1U << 18;
// Until the schedule is through, retry rounds take at most a fifth of the time, and less while they set no
// port aside.
constexpr double rest_after_port_set_aside = 4;
constexpr double rest_after_none_set_aside = 10;
// In full timeouts: how long pairs that were put off wait when no port is suspect.
constexpr double longest_put_off = 15;
// In the timeouts that it costs: how often a port that is set aside gets a chance.
constexpr double probe_interval = 40;

// A pair is given up after this many, however often its port comes back.
constexpr std::uint8_t most_failures = 3;

class SweepPlanner final : public Planner {
 public:
  SweepPlanner(const RunInfo& run, const RoundRunner& clock, PlanOptions options)
      : run_(run),
        settings_(run.settings.plan),
        clock_(clock),
        grid_(run.endpoints),
        agenda_(run, grid_, std::move(options)),
        ports_(run.endpoints),
        gpu_paths_(run.endpoints.size()),
        missed_probes_(run),
        timeout_(run.settings.measure.timeout_seconds),
        most_connections_(
            std::max<std::size_t>(1024, most_failure_rows / (2 * rows_per_direction(settings_)))) {}

  std::optional<Round> next() override {
    // The first round goes alone, so that the second waits no longer than the fabric needs.
    if (retry_ || (!absorbed_any_ && !outstanding_.empty())) return std::nullopt;
    // In a soak of which every pair is parked, no round would let the time pass.
    const std::uint64_t idle_pass = agenda_.pass() + 2;
    while (agenda_.has_batch(agenda_.pass() < idle_pass ? now() : forever)) {
      if (retry_due()) {
        if (!outstanding_.empty()) return std::nullopt;
        if (std::optional<Round> round = next_retry(false)) return round;
      }
      if (std::optional<Round> round = measuring_round(agenda_.take())) return round;
    }
    if (!outstanding_.empty()) return std::nullopt;
    if (std::optional<Round> round = next_retry(true)) return round;
    return round_for_parked_rows();
  }

  void absorb(const Round& round, RoundResult& result) override {
    const Outstanding planned = std::move(outstanding_.front());
    outstanding_.pop_front();
    absorbed_any_ = true;
    if (retry_) {
      absorb_retry(round, result);
    } else if (round.connections.empty()) {
      add_parked_rows(planned.pairs, round, result);
    } else {
      gpu_paths_.learn(result.measurements);
      absorb_measuring(planned.pairs, round, result);
      for (const Measurement& row : planned.withheld)
        result.measurements.emplace_back(row).round = round.index;
    }

    for (const Pair& pair : std::exchange(ports_.released(), {})) agenda_.add_late(pair);
    if (planned.pass > announced_pass_) {
      announced_pass_ = planned.pass;
      ports_.events().push_back(
          {.kind = EventKind::soak_pass, .detail = fmt::format("pass {}", planned.pass + 1)});
    }
    for (Event& event : std::exchange(ports_.events(), {})) {
      event.round = round.index;
      event.seconds = now();
      result.events.push_back(std::move(event));
    }
  }

  void sift(const Round& round, RoundResult& interim) const override {
    if (retry_) return interim.measurements.clear();
    drop_hasty_stalls(round, interim);
    drop_rows_without_load(outstanding_.front().pairs.size(), round, interim);
  }

  [[nodiscard]] std::uint64_t rounds_left() const override {
    return agenda_.batches_left(now()) + outstanding_.size() + (put_off_.empty() && stalled_.empty() ? 0 : 1);
  }

 private:
  static constexpr double forever = 1e300;

  struct Outstanding {
    Batch pairs;
    std::uint64_t pass = 0;
    std::vector<Measurement> withheld;
  };
  // Ports that are set aside get one chance in each epoch, all at about the same time.
  struct Epoch {
    std::uint32_t number = 0;
    double began_seconds = 0;
  };

  [[nodiscard]] double now() const { return clock_.elapsed_seconds(); }

  void advance_epoch(Trouble trouble, double cost_seconds) {
    Epoch& epoch = epochs_[static_cast<std::size_t>(trouble)];
    if (now() - epoch.began_seconds >= probe_interval * cost_seconds) epoch = {epoch.number + 1, now()};
  }

  // A port that is set aside is probed by letting one of its pairs run after all.
  bool may_run(const Pair& pair) {
    if (!ports_.any_aside(pair)) return true;
    if (pair.vouched || ports_[pair.first].missing || ports_[pair.second].missing) return false;
    bool due = false;
    for (const EndpointId id : {pair.first, pair.second}) {
      Port& port = ports_[id];
      const std::uint32_t epoch = epochs_[static_cast<std::size_t>(port.trouble)].number;
      if (port.aside && std::exchange(port.probed_epoch, epoch) != epoch) due = true;
    }
    return due;
  }

  std::optional<Round> measuring_round(Batch batch) {
    advance_epoch(Trouble::silent, timeout_.short_seconds());
    advance_epoch(Trouble::stalling, timeout_.full_seconds());
    std::erase_if(batch, [this](const Pair& pair) {
      if (may_run(pair)) return false;
      ports_.park(pair);
      return true;
    });
    if (batch.empty()) return std::nullopt;

    Round round = round_of_connections(batch, settings_, agenda_.seed());
    round.probe_timeout_seconds = batch.front().vouched ? timeout_.full_seconds() : timeout_.short_seconds();
    if (!batch.front().vouched && stall_timeout_.is_short())
      round.stall_timeout_seconds = timeout_.short_seconds();
    add_steps(round, batch, settings_);
    take_turns(round, run_.endpoints);
    if (settings_.background != Background::none) {
      add_background(round, idle_endpoints(batch), run_.settings, agenda_.seed() + mix_bits(++draws_));
    }
    outstanding_.push_back({std::move(batch), agenda_.pass(), gpu_paths_.withhold(round)});
    return round;
  }

  [[nodiscard]] std::vector<std::vector<EndpointId>> idle_endpoints(const Batch& batch) const {
    std::vector<bool> busy(ports_.size());
    for (const Pair& pair : batch) busy[pair.first] = busy[pair.second] = true;
    std::vector<std::vector<EndpointId>> idle(grid_.rails());
    for (std::uint32_t rail = 0; rail < grid_.rails(); ++rail) {
      for (const EndpointId id : grid_.members(rail)) {
        if (!busy[id] && !ports_[id].aside) idle[rail].push_back(id);
      }
    }
    return idle;
  }

  void absorb_measuring(const Batch& pairs, const Round& round, RoundResult& result) {
    timeout_.learn(result.connections);
    drop_rows_without_load(pairs.size(), round, result);
    const auto failures = step_failures(result.measurements);
    std::unordered_map<std::uint64_t, std::uint16_t> stalled_rows;
    for (const Measurement& row : result.measurements) {
      if (stalls_its_pair(row)) ++stalled_rows[unordered_key(row.src, row.dst)];
    }
    drop_hasty_stalls(round, result);
    bool any_stalled = false;
    // Failures first: a port with several connections is cleared by any one that passes.
    for (std::size_t connection = 0; connection < pairs.size(); ++connection) {
      if (!result.connections[connection].outcome.ok()) {
        absorb_failed_connection(pairs[connection], connection, round, result);
      } else if (const Outcome outcome = step_outcome(failures, pairs[connection]); !outcome.ok()) {
        any_stalled = any_stalled || (is_stall(outcome) && !ports_.any_aside(pairs[connection]));
        absorb_failed_step(pairs[connection], outcome, round,
                           stalled_rows[unordered_key(pairs[connection].first, pairs[connection].second)]);
      }
    }
    stall_timeout_.note_round(any_stalled);
    for (std::size_t connection = 0; connection < pairs.size(); ++connection) {
      if (!result.connections[connection].outcome.ok()) continue;
      ports_.note_success(pairs[connection], Trouble::silent);
      missed_probes_.note_answer(pairs[connection], result.events);
      if (!is_stall(step_outcome(failures, pairs[connection])))
        ports_.note_success(pairs[connection], Trouble::stalling);
    }
  }

  void absorb_failed_connection(const Pair& pair, std::size_t connection, const Round& round,
                                RoundResult& result) {
    const Outcome& outcome = result.connections[connection].outcome;
    const bool unsupported = outcome.status == Status::unsupported;
    if (ports_.any_aside(pair) && !unsupported) return ports_.park(pair);
    if (!unsupported) ports_.note_failure(pair, outcome, Trouble::silent);
    if (unsupported || pair.vouched) {
      add_failure_rows(pair, outcome, settings_, round.index, round.connections[connection].flow_label,
                       result.measurements);
    } else {
      missed_probes_.note_miss(pair, round.index, now());
      put_off_.push_back(pair);
    }
  }

  void absorb_failed_step(const Pair& pair, const Outcome& outcome, const Round& round,
                          std::uint16_t stalled_rows) {
    if (is_stall(outcome) && !ports_.any_aside(pair)) ports_.note_failure(pair, outcome, Trouble::stalling);
    if (is_stall(outcome) && round.stall_timeout_seconds > 0) {
      stalled_.emplace_back(pair).dropped_rows = stalled_rows;
    } else if (pair.failures == 0) {
      put_off_.push_back({pair.first, pair.second, pair.both_ways, false, 1});
    }
  }

  // On a rail where no background connection came up, the latency was not taken under load.
  void drop_rows_without_load(std::size_t first_background_connection, const Round& round,
                              RoundResult& result) const {
    if (settings_.background == Background::none) return;
    std::vector<bool> loaded(grid_.rails());
    for (std::size_t connection = first_background_connection; connection < round.connections.size();
         ++connection) {
      if (result.connections[connection].outcome.ok())
        loaded[grid_.rail_of(round.connections[connection].first)] = true;
    }
    std::erase_if(result.measurements, [&](const Measurement& row) {
      return row.load == Load::background && row.outcome.ok() && !loaded[grid_.rail_of(row.src)];
    });
  }

  [[nodiscard]] bool retries_due(Trouble trouble) const {
    const Batch& waiting = trouble == Trouble::silent ? put_off_ : stalled_;
    const double since_seconds = retried_seconds_[static_cast<std::size_t>(trouble)];
    return waiting.size() >= most_connections_ ||
           (!waiting.empty() && now() >= since_seconds + longest_put_off * timeout_.full_seconds());
  }

  [[nodiscard]] bool retry_due() const {
    if (std::max(put_off_.size(), stalled_.size()) >= most_connections_) return true;
    if (now() < next_retry_seconds_) return false;
    return ports_.any_suspect(Trouble::silent) || ports_.any_suspect(Trouble::stalling) ||
           retries_due(Trouble::silent) || retries_due(Trouble::stalling);
  }

  std::optional<Round> next_retry(bool closing) {
    for (const Trouble trouble : {Trouble::stalling, Trouble::silent}) {
      if (std::optional<Round> round = retry_round(trouble, closing)) return round;
    }
    return std::nullopt;
  }

  std::optional<Round> retry_round(Trouble trouble, bool closing) {
    const std::uint32_t connections_per_endpoint =
        std::max(RetryRound::least_connections_per_endpoint,
                 timeout_.connections_in_full_timeout() / settings_.queue_pairs);
    RetryRound retry(trouble, closing, {most_connections_, connections_per_endpoint}, grid_,
                     settings_.seed + mix_bits(++draws_));
    retry.add_suspects(ports_.suspects(trouble, closing), ports_);
    if (trouble == Trouble::silent || closing || retries_due(trouble)) {
      Batch& waiting = trouble == Trouble::silent ? put_off_ : stalled_;
      park_where_aside(waiting);
      retry.add_pairs(waiting);
      retried_seconds_[static_cast<std::size_t>(trouble)] = now();
    }
    if (trouble == Trouble::silent) retry.add_distant_partners(ports_);
    if (retry.connections().empty()) return std::nullopt;

    Round round = round_of_connections(retry.connections(), settings_, agenda_.seed());
    round.probe_timeout_seconds = timeout_.full_seconds();
    if (trouble == Trouble::stalling) add_steps(round, retry.connections(), settings_);
    std::erase_if(round.steps, [](const Step& step) { return on_gpu(step.memory); });
    retry_.emplace(std::move(retry));
    retry_began_seconds_ = now();
    outstanding_.emplace_back();
    return round;
  }

  void park_where_aside(Batch& pairs) {
    std::erase_if(pairs, [this](const Pair& pair) {
      if (ports_.any_aside(pair)) ports_.park(pair);
      return ports_.any_aside(pair);
    });
  }

  void absorb_retry(const Round& round, RoundResult& result) {
    const RetryRound retry = std::move(*retry_);
    retry_.reset();

    // A retry round's flows share their ports, so their figures say nothing.
    std::vector<Measurement> rows = std::exchange(result.measurements, {});
    const auto failures = step_failures(rows);
    std::vector<Outcome> outcomes;
    for (std::size_t connection = 0; connection < round.connections.size(); ++connection) {
      const Outcome& probed = result.connections[connection].outcome;
      outcomes.push_back(probed.ok() ? step_outcome(failures, retry.connections()[connection]) : probed);
    }
    const double rest =
        retry.update_ports(outcomes, ports_) ? rest_after_port_set_aside : rest_after_none_set_aside;
    next_retry_seconds_ = now() + rest * (now() - retry_began_seconds_);

    std::size_t passed = 0;
    std::set<std::pair<EndpointId, EndpointId>> failed_in_steps;
    for (auto [pair, connection] : retry.retried()) {
      const Outcome outcome = round.connections[connection].first == pair.first
                                  ? outcomes[connection]
                                  : outcomes[connection].reversed();
      if (outcome.ok()) {
        ++passed;
        if (pair.failures == 0 && retry.trouble() == Trouble::silent) ports_.note_late_answer(pair);
        // The silence went on into the retry, whose own connections do not explain so long a wait.
        if (result.connections[connection].probe_seconds >
            retry.most_connections_of(pair) * timeout_.short_seconds())
          missed_probes_.note_miss(pair, round.index, now());
        missed_probes_.note_answer(pair, result.events);
        pair.vouched = true;
        agenda_.add_late(pair);
        continue;
      }
      missed_probes_.forget(pair);
      if (result.connections[connection].outcome.ok()) {
        failed_in_steps.emplace(pair.first, pair.second);
        if (pair.both_ways) failed_in_steps.emplace(pair.second, pair.first);
      } else {
        add_failure_rows(pair, outcome, settings_, round.index, round.connections[connection].flow_label,
                         result.measurements);
      }
      if (++pair.failures < most_failures && ports_.any_aside(pair)) ports_.park(pair);
    }
    // These say in which test the pair fails.
    std::erase_if(rows, [&](const Measurement& row) {
      return row.outcome.ok() || !failed_in_steps.contains({row.src, row.dst});
    });
    result.measurements.insert(result.measurements.end(), rows.begin(), rows.end());
    requeue_owed(retry, rows);
    if (retry.trouble() == Trouble::stalling)
      stall_timeout_.note_retries(passed, retry.retried().size() - passed);
  }

  // A pair that stalls later in its retry than it first did lacks rows for the steps between.
  void requeue_owed(const RetryRound& retry, const std::vector<Measurement>& failed_rows) {
    std::unordered_map<std::uint64_t, std::size_t> given;
    for (const Measurement& row : failed_rows) ++given[unordered_key(row.src, row.dst)];
    for (const auto& [pair, connection] : retry.retried()) {
      const std::uint64_t key = unordered_key(pair.first, pair.second);
      if (given[key] > 0 && given[key] < pair.dropped_rows)
        agenda_.add_late({pair.first, pair.second, pair.both_ways, true, 1});
    }
  }

  std::optional<Round> round_for_parked_rows() {
    Batch pairs;
    for (; next_to_close_ < ports_.size() && pairs.size() < most_connections_; ++next_to_close_) {
      for (const Pair& pair : ports_.take_unmeasured(next_to_close_)) pairs.push_back(pair);
    }
    if (pairs.empty()) return std::nullopt;
    outstanding_.push_back({std::move(pairs)});
    return Round{};
  }

  void add_parked_rows(const Batch& pairs, const Round& round, RoundResult& result) const {
    for (const Pair& pair : pairs) {
      if (run_.endpoints[pair.first].has_left() || run_.endpoints[pair.second].has_left()) continue;
      const bool first_is_aside = ports_[pair.first].aside;
      Outcome outcome = ports_[first_is_aside ? pair.first : pair.second].cause;
      // What a port says of itself holds for all its pairs.
      if (outcome.end != End::source)
        outcome = failure(Status::skipped, Stage::none, Reason::none, End::source);
      add_failure_rows(pair, first_is_aside ? outcome : outcome.reversed(), settings_, round.index, 0,
                       result.measurements);
    }
  }

  const RunInfo& run_;
  const PlanSettings& settings_;
  const RoundRunner& clock_;
  EndpointGrid grid_;
  Agenda agenda_;
  Ports ports_;
  GpuPaths gpu_paths_;
  MissedProbes missed_probes_;
  ProbeTimeout timeout_;
  StallTimeout stall_timeout_;
  std::size_t most_connections_;

  std::deque<Outstanding> outstanding_;
  bool absorbed_any_ = false;
  std::uint64_t announced_pass_ = 0;
  std::uint64_t draws_ = 0;
  std::array<Epoch, 2> epochs_;  // by Trouble
  EndpointId next_to_close_ = 0;

  Batch put_off_;
  Batch stalled_;                    // missed the short timeout in a step
  std::optional<RetryRound> retry_;  // runs alone
  double retry_began_seconds_ = 0;
  double next_retry_seconds_ = 0;
  std::array<double, 2> retried_seconds_{};  // by Trouble
};

}  // namespace
}  // namespace plan

std::unique_ptr<Planner> make_sweep_planner(const RunInfo& run, const RoundRunner& clock,
                                            PlanOptions options) {
  return std::make_unique<plan::SweepPlanner>(run, clock, std::move(options));
}

}  // namespace fabscope
