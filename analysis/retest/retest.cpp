#include "fabscope/retest/retest.hpp"

#include <algorithm>
#include <set>

#include "fabscope/plan/calibration.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "fabscope/verdict/analysis.hpp"
#include "rounds.hpp"
#include "watch.hpp"

namespace fabscope {
namespace retest {
namespace {

using diagnosis::LabelledFlow;
using diagnosis::Recheck;

constexpr unsigned most_waves = 10;
// Tracing begins only when bad pairs are confirmed, so it may go on alone for so many more.
constexpr unsigned more_waves_for_tracing = 6;
// In all, and of that for one wave, so that what it finds can still be confirmed.
constexpr double most_seconds = 300;
constexpr double most_seconds_of_a_wave = 120;
constexpr std::size_t most_rounds_with_failures = 3;  // of a wave; each may have cost a timeout

class Wave final : public Planner {
 public:
  Wave(std::deque<Round> rounds, double seconds) : queue_(std::move(rounds)), seconds_left_(seconds) {}

  std::optional<Round> next() override {
    if (queue_.empty()) return std::nullopt;
    Round round = std::move(queue_.front());
    queue_.pop_front();
    return round;
  }

  void absorb(const Round& round, RoundResult& result) override {
    add_rows_of_failed_connections(round, result);
    sift(round, result);
    seconds_left_ -= result.seconds;
    const auto failed = [](const Measurement& row) {
      return !row.outcome.ok() && row.outcome.status != Status::unsupported;
    };
    rounds_with_failures_ += std::ranges::any_of(result.measurements, failed) ? 1 : 0;
    // The last round may be that of the failures, which is worth its one timeout.
    if ((seconds_left_ < 0 || rounds_with_failures_ >= most_rounds_with_failures) && !queue_.empty())
      queue_.erase(queue_.begin(), queue_.end() - 1);
  }

  // A flow that ran beside a tracer was not measured alone.
  void sift(const Round& round, RoundResult& interim) const override {
    if (round.traces) interim.measurements.clear();
  }

  [[nodiscard]] std::uint64_t rounds_left() const override { return queue_.size(); }

 private:
  static void add_rows_of_failed_connections(const Round& round, RoundResult& result) {
    for (const Step& step : round.steps) {
      for (const Flow& flow : step.flows) {
        const Outcome& outcome = result.connections[flow.connection].outcome;
        if (outcome.ok()) continue;
        result.measurements.push_back(blank_row(round, step, flow));
        result.measurements.back().outcome = flow.reversed ? outcome.reversed() : outcome;
      }
    }
  }

  std::deque<Round> queue_;
  double seconds_left_;
  std::size_t rounds_with_failures_ = 0;
};

// A port that is still set aside has just had the full timeout in the sweep's last retry round.
void shorten_waits(const RunSource& run, Round& round) {
  std::set<EndpointId> aside;
  for (const Event& event : run.events()) {
    if (event.kind == EventKind::set_aside) aside.insert(event.endpoint);
    if (event.kind == EventKind::reinstated) aside.erase(event.endpoint);
    if (event.kind == EventKind::resumed) aside.clear();
  }
  if (std::ranges::all_of(round.connections, [&](const Connection& connection) {
        return aside.contains(connection.first) || aside.contains(connection.second);
      }))
    round.probe_timeout_seconds /= 4;
}

}  // namespace
}  // namespace retest

std::unique_ptr<Planner> plan_retest(const RunSource& run, const AnalysisOptions& options, unsigned wave,
                                     double spent_seconds) {
  using namespace retest;
  if (wave >= most_waves + more_waves_for_tracing || spent_seconds >= most_seconds) return nullptr;
  const RunInfo& info = run.info();
  std::vector<Recheck> rechecks = wanted_rechecks(run, options);
  const auto is_missing = [&](EndpointId id) { return info.endpoints[id].state == PortState::missing; };
  for (Recheck& recheck : rechecks) {
    std::erase_if(recheck.flows,
                  [&](const LabelledFlow& flow) { return is_missing(flow.src) || is_missing(flow.dst); });
    // Flows that load a host or a leaf together hash anew with each try.
    const std::uint64_t seed = info.settings.plan.seed + (recheck.flows.size() > 1 ? wave : 0);
    for (LabelledFlow& flow : recheck.flows) {
      if (flow.flow_label == 0) flow.flow_label = flow_label_of(seed, flow.src, flow.dst);
    }
  }
  // First, so that a port that is down between two flaps is not retested as dead.
  if (auto watch = wave == 0 ? plan_watch(run, rechecks, most_seconds_of_a_wave) : nullptr) return watch;
  std::erase_if(rechecks, [&](const Recheck& recheck) {
    return recheck.flows.empty() || recheck.purpose == Recheck::Purpose::watch ||
           (wave >= most_waves && !recheck.is_of_tracing());
  });
  if (rechecks.empty()) return nullptr;
  const bool software = std::ranges::any_of(
      info.endpoints, [](const Endpoint& port) { return port.rail != no_rail && port.runs_in_kernel(); });
  std::deque<Round> rounds = rounds_of(std::move(rechecks), info.settings, software);
  for (Round& round : rounds) take_turns(round, info.endpoints);
  shorten_waits(run, rounds.back());
  return std::make_unique<Wave>(std::move(rounds),
                                std::min(most_seconds_of_a_wave, most_seconds - spent_seconds));
}

}  // namespace fabscope
