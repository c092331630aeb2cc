#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "fabscope/core/measurement.hpp"
#include "fabscope/core/run.hpp"

namespace fabscope {

// It serves both directions. Two endpoints have at most one connection in a round.
struct Connection {
  EndpointId first = 0;
  EndpointId second = 0;
  std::uint32_t flow_label = 0;  // 20 bits, not 0; used on RoCE
};

inline constexpr std::uint32_t max_connections_per_endpoint = 256;

struct Flow {
  std::uint32_t connection = 0;  // index into Round::connections
  bool reversed = false;         // data flows from second to first
  // Runs the step's background_test until the step's other flows are done, and yields no row.
  bool background = false;
};

// Flows that run at once, with a barrier before and after. With both directions of a connection in one step,
// a ping-pong test times both in one exchange, and any other test runs both ways at once.
struct Step {
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  Load load = Load::concurrent;
  std::vector<Flow> flows;
  Test background_test = Test::write_bw;
  std::uint32_t background_size_bytes = 65536;
  Memory memory = Memory::host;  // of the flows that yield rows

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("test", self.test);
    visit("size_bytes", self.size_bytes);
    visit("load", self.load);
    visit("flows", self.flows);
    visit("background_test", self.background_test);
    visit("background_size_bytes", self.background_size_bytes);
    visit("memory", self.memory);
  }
};

// Every connection is set up and probed with a small and a full-size message; then the steps run on the
// connections that passed. A connection that no flow uses is only a probe.
struct Round {
  std::uint32_t index = 0;
  Phase phase = Phase::sweep;
  std::uint16_t queue_pairs = 1;
  double probe_timeout_seconds = 2;  // for connecting and probing
  double stall_timeout_seconds = 0;  // for a step without progress; 0: --timeout
  std::vector<Connection> connections;
  std::vector<Step> steps;
  // Instead of connecting, each end traces its way to the other, which yields events.
  bool traces = false;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("index", self.index);
    visit("phase", self.phase);
    visit("queue_pairs", self.queue_pairs);
    visit("probe_timeout_seconds", self.probe_timeout_seconds);
    visit("stall_timeout_seconds", self.stall_timeout_seconds);
    visit("connections", self.connections);
    visit("steps", self.steps);
    visit("traces", self.traces);
  }
};

struct ConnectionResult {
  Outcome outcome;          // Connection::first counts as the source
  float probe_seconds = 0;  // connecting and probing
};

struct RoundResult {
  std::uint32_t index = 0;
  double seconds = 0;
  std::vector<ConnectionResult> connections;  // one for each of Round::connections
  // One row for each flow whose connection passed, in no order. What a failed connection means is the
  // planner's to say.
  std::vector<Measurement> measurements;
  std::vector<Event> events;
};

// Runs rounds on a real fabric or on a model.
class RoundRunner {
 public:
  virtual ~RoundRunner() = default;
  // Two rounds may be outstanding, so that one starts while the results of the other travel.
  virtual void submit(const Round& round) = 0;
  // While the oldest outstanding round goes on for long: the results of its next finished steps. None once it
  // has ended. collect() gives their rows again, first, but not their events.
  virtual std::optional<RoundResult> collect_interim() { return std::nullopt; }
  // The results of the oldest outstanding round.
  virtual RoundResult collect() = 0;
  // Every endpoint's counters now. No round may be outstanding.
  virtual std::vector<CounterSnapshot> read_counters() = 0;
  // Since the runner began, by its own clock: a model's time is modelled.
  [[nodiscard]] virtual double elapsed_seconds() const = 0;
};

// Yields each round from the results so far.
class Planner {
 public:
  virtual ~Planner() = default;
  // No round means: none until outstanding results are absorbed or, with none outstanding, finished.
  // The caller numbers the round.
  virtual std::optional<Round> next() = 0;
  // Sees each result in order before it is stored. It adds the rows that failed connections and skipped pairs
  // deserve, and its own events.
  virtual void absorb(const Round& round, RoundResult& result) = 0;
  // Removes from interim results the rows that absorb() will remove. It keeps the others first, and in order.
  virtual void sift(const Round& /*round*/, RoundResult& /*interim*/) const {}
  // An estimate, for the progress bar.
  [[nodiscard]] virtual std::uint64_t rounds_left() const = 0;
};

// The row that a flow yields, without outcome or figures.
inline Measurement blank_row(const Round& round, const Step& step, const Flow& flow) {
  const Connection& connection = round.connections[flow.connection];
  return {.src = flow.reversed ? connection.second : connection.first,
          .dst = flow.reversed ? connection.first : connection.second,
          .round = round.index,
          .size_bytes = step.size_bytes,
          .flow_label = connection.flow_label,
          .queue_pairs = round.queue_pairs,
          .test = step.test,
          .phase = round.phase,
          .load = step.load,
          .memory = step.memory};
}

}  // namespace fabscope
