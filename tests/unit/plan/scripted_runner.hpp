#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "fabscope/plan/round.hpp"

namespace fabscope::scripted {

// Endpoint `host * rails + rail` is cnHOST/mlx5_RAIL:1.
inline RunInfo cluster(std::uint32_t hosts, std::uint32_t rails) {
  RunInfo run;
  run.origin = Origin::modelled;
  for (std::uint32_t id = 0; id < hosts * rails; ++id) {
    Endpoint& port = run.endpoints.emplace_back();
    port.host = "cn" + std::to_string(id / rails);
    port.device = "mlx5_" + std::to_string(id % rails);
    port.guid = 0x1000 + id;
    port.rail = static_cast<std::int32_t>(id % rails);
    port.link_layer = LinkLayer::infiniband;
    port.rate_gbps = 400;
    port.mtu_bytes = 4096;
  }
  return run;
}

// A fabric that does what a test's script says, on a modelled clock. A healthy default round takes 50 ms.
// It throws on any round that breaks the contract of plan/round.hpp.
class ScriptedRunner : public RoundRunner {
 public:
  using Script = std::function<Outcome(EndpointId, EndpointId)>;
  static constexpr Outcome timed_out{Status::timeout, Stage::probe};
  static constexpr Outcome stalled{Status::timeout, Stage::measure};

  explicit ScriptedRunner(const RunInfo& run) : run_(run) {}

  Script probe;  // each is optional
  Script step;
  std::optional<Test> stepped_test;  // the only one that `step` applies to
  std::function<double()> probe_seconds;
  std::function<double(EndpointId, EndpointId)> gbps;
  std::function<void(const Round&)> on_round;
  std::function<void(std::uint32_t round)> on_collected;
  std::function<void()> before_step;  // with it, every step but a round's last is an interim result
  double now_seconds = 0;
  std::size_t rounds = 0;
  std::size_t most_outstanding = 0;

  // Fails every connection of these ports, without a word.
  static Script cut(std::vector<EndpointId> ports, Outcome outcome = timed_out) {
    return [ports = std::move(ports), outcome](EndpointId one, EndpointId other) {
      for (const EndpointId port : ports) {
        if (port == one || port == other) return outcome;
      }
      return Outcome{};
    };
  }

  void submit(const Round& round) override {
    check(round);
    if (on_round) on_round(round);
    queue_.push_back(round);
    most_outstanding = std::max(most_outstanding, queue_.size());
    ++rounds;
  }

  std::optional<RoundResult> collect_interim() override {
    if (!before_step) return std::nullopt;
    before_step();
    if (steps_run_ + 1 >= queue_.at(0).steps.size()) return std::nullopt;
    const std::ptrdiff_t earlier_rows = std::ssize(result_.measurements);
    run_steps_up_to(steps_run_ + 1);
    RoundResult interim = result_;
    interim.measurements.erase(interim.measurements.begin(), interim.measurements.begin() + earlier_rows);
    return interim;
  }

  RoundResult collect() override {
    run_steps_up_to(queue_.at(0).steps.size());
    queue_.pop_front();
    steps_run_ = 0;
    now_seconds += result_.seconds;
    if (on_collected) on_collected(result_.index);
    return std::exchange(result_, {});
  }

  std::vector<CounterSnapshot> read_counters() override {
    require(queue_.empty(), "counters read during a round");
    std::vector<CounterSnapshot> snapshots;
    for (EndpointId id = 0; id < run_.endpoints.size(); ++id) {
      if (usable(id)) snapshots.push_back({.endpoint = id, .counters = {{"symbol_error", 0}}});
    }
    return snapshots;
  }

  [[nodiscard]] double elapsed_seconds() const override { return now_seconds; }

 private:
  static void require(bool holds, const char* what) {
    if (!holds) throw std::logic_error(what);
  }

  [[nodiscard]] bool usable(EndpointId id) const {
    return run_.endpoints[id].rail != no_rail && run_.endpoints[id].state != PortState::missing;
  }

  void run_steps_up_to(std::size_t end) {
    const Round& round = queue_.at(0);
    if (steps_run_ == 0) {
      result_.index = round.index;
      for (const Connection& connection : round.connections) {
        result_.connections.push_back(connect(connection, round.probe_timeout_seconds));
        result_.seconds = std::max<double>(result_.seconds, result_.connections.back().probe_seconds);
      }
      failures_.assign(round.connections.size(), {});
    }
    for (; steps_run_ < end; ++steps_run_)
      result_.seconds += run_step(round, round.steps[steps_run_], failures_, result_);
  }

  void check(const Round& round) const {
    require(queue_.size() < 2, "three rounds outstanding");
    require(!round.connections.empty(), "a round without connections");
    std::vector<std::uint32_t> counts(run_.endpoints.size());
    bool matching = true;
    for (const Connection& connection : round.connections) {
      require(connection.first != connection.second && usable(connection.first) && usable(connection.second),
              "a connection to nowhere");
      require(connection.flow_label > 0 && connection.flow_label + round.queue_pairs <= 1U << 20,
              "a bad flow label");
      const std::uint32_t most = std::max(++counts[connection.first], ++counts[connection.second]);
      require(most <= max_connections_per_endpoint, "too many connections");
      matching = matching && most == 1;
    }
    if (matching) return;
    std::vector<std::uint64_t> keys;
    for (const Connection& connection : round.connections) {
      keys.push_back(std::uint64_t{std::min(connection.first, connection.second)} << 32 |
                     std::max(connection.first, connection.second));
    }
    std::sort(keys.begin(), keys.end());
    require(std::adjacent_find(keys.begin(), keys.end()) == keys.end(),
            "two connections between two endpoints");
  }

  [[nodiscard]] ConnectionResult connect(const Connection& connection, double timeout_seconds) const {
    const double seconds = probe_seconds ? probe_seconds() : 0.003;
    Outcome outcome = probe ? probe(connection.first, connection.second) : Outcome{};
    if (outcome.ok() && seconds > timeout_seconds) outcome = timed_out;
    return {outcome, static_cast<float>(outcome.status == Status::timeout ? timeout_seconds : seconds)};
  }

  double run_step(const Round& round, const Step& each, std::vector<Outcome>& failures,
                  RoundResult& result) const {
    double seconds = is_latency(each.test) ? 0.007 : 0.02;
    for (const Flow& flow : each.flows) {
      if (flow.background || !result.connections[flow.connection].outcome.ok()) continue;
      Measurement& row = result.measurements.emplace_back(blank_row(round, each, flow));
      Outcome& failure = failures[flow.connection];
      if (step && failure.ok()) {
        if (each.test == stepped_test.value_or(each.test)) failure = step(row.src, row.dst);
        if (failure.status == Status::timeout)
          seconds = round.stall_timeout_seconds > 0 ? round.stall_timeout_seconds
                                                    : run_.settings.measure.timeout_seconds;
      }
      row.outcome = failure;
      if (!failure.ok()) continue;
      if (is_latency(each.test)) {
        row.latency = {1.0F, 1.1F, 1.1F, 1.3F, 1.4F, 1.5F, 1000};
      } else {
        const auto bytes = static_cast<std::uint64_t>((gbps ? gbps(row.src, row.dst) : 390) * 0.02e9 / 8);
        row.transfer = {bytes, bytes / each.size_bytes, 0, 0.02F};
      }
    }
    return seconds;
  }

  const RunInfo& run_;
  std::deque<Round> queue_;
  RoundResult result_;  // these three are of the oldest round
  std::vector<Outcome> failures_;
  std::size_t steps_run_ = 0;
};

}  // namespace fabscope::scripted
