#include "reports.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>

namespace fabscope::sweep {
namespace {

int weight_as_cause(const Outcome& outcome) {
  constexpr std::uint16_t flushed = 5;  // IBV_WC_WR_FLUSH_ERR
  const auto is = [&](CauseKind kind, auto code) {
    return outcome.cause == kind && outcome.code == static_cast<std::uint16_t>(code);
  };
  if (outcome.ok()) return 0;
  if (is(CauseKind::reason, Reason::peer_failed)) return 1;
  // These only follow a failure elsewhere.
  if (is(CauseKind::completion, flushed) || is(CauseKind::error_number, ECONNRESET)) return 2;
  if (outcome.status == Status::timeout) return 3;
  if (outcome.status == Status::port_down) return 6;
  return outcome.end == End::unknown ? 4 : 5;
}

}  // namespace

Outcome truer_outcome(Outcome one, Outcome other) {
  const int one_weight = weight_as_cause(one);
  const int other_weight = weight_as_cause(other);
  if (one_weight != other_weight) return one_weight > other_weight ? one : other;
  return other.stage < one.stage ? other : one;
}

RoundResult merge_reports(const Round& round, const std::vector<RankReport>& reports) {
  RoundResult result{.index = round.index,
                     .connections = std::vector<ConnectionResult>(round.connections.size())};
  std::vector<std::array<Outcome, 2>> broke_in_step(round.connections.size());
  std::vector<std::vector<const FlowReport*>> flows_by_step(round.steps.size());
  for (const RankReport& report : reports) {
    for (const ConnectionReport& said : report.connections) {
      ConnectionResult& connection = result.connections.at(said.connection);
      Outcome& outcome = said.failed_before_steps ? connection.outcome
                                                  : broke_in_step[said.connection].at(said.on_gpu ? 1 : 0);
      outcome = truer_outcome(outcome, said.outcome);
      connection.probe_seconds = std::max(connection.probe_seconds, said.setup_seconds);
    }
    for (const FlowReport& said : report.flows) flows_by_step.at(said.step).push_back(&said);
    result.events.insert(result.events.end(), report.events.begin(), report.events.end());
  }

  std::vector<std::size_t> row_of_flow(2 * round.connections.size());
  const StepRange interim = reports.empty() ? StepRange{} : reports.front().interim_steps;
  const std::size_t end_step = interim.empty() ? round.steps.size() : interim.end;
  for (std::size_t step = interim.first; step < end_step; ++step) {
    const std::size_t first_row = result.measurements.size();
    const auto runs = [&](const Flow& flow) {
      return !flow.background && result.connections[flow.connection].outcome.ok();
    };
    for (const Flow& flow : round.steps[step].flows) {
      if (!runs(flow)) continue;
      row_of_flow[2 * flow.connection + flow.reversed] = result.measurements.size();
      result.measurements.push_back(blank_row(round, round.steps[step], flow));
    }
    for (const FlowReport* said : flows_by_step[step]) {
      const std::size_t index = row_of_flow.at(2 * said->connection + said->reversed);
      if (index < first_row || !result.connections[said->connection].outcome.ok()) continue;
      Measurement& row = result.measurements.at(index);
      row.outcome = truer_outcome(row.outcome, said->outcome);
      row.latency = row.outcome.ok() ? said->latency : Latency{};
      row.transfer = row.outcome.ok() ? said->transfer : Transfer{};
    }
    for (const Flow& flow : round.steps[step].flows) {
      if (!runs(flow)) continue;
      Measurement& row = result.measurements[row_of_flow[2 * flow.connection + flow.reversed]];
      if (!row.outcome.ok() || !std::isnan(row.value())) continue;
      // A row without figures is never ok.
      const Outcome cause =
          truer_outcome(broke_in_step[flow.connection].at(on_gpu(row.memory) ? 1 : 0),
                        failure(Status::completion_error, Stage::measure, Reason::peer_failed));
      row.outcome = flow.reversed ? cause.reversed() : cause;
    }
  }
  return result;
}

}  // namespace fabscope::sweep
