#pragma once

#include <vector>

#include "fabscope/plan/round.hpp"

namespace fabscope::sweep {

// What one end says of a connection. Connection::first counts as the source.
struct ConnectionReport {
  std::uint32_t connection = 0;
  Outcome outcome;
  bool failed_before_steps = false;
  float setup_seconds = 0;
  bool on_gpu = false;  // the flows from GPU memory have queue pairs of their own
};

struct FlowReport {
  std::uint32_t connection = 0;
  std::uint32_t step = 0;
  bool reversed = false;
  Outcome outcome;
  Latency latency;
  Transfer transfer;
};

// Where a rank's time in a round went.
struct RoundTimes {
  float connecting_seconds = 0;  // closing the last round's connections, opening, connecting and probing
  float exchanging_seconds = 0;
  float whole_seconds = 0;
};

// From `first` up to, but not including, `end`.
struct StepRange {
  std::uint32_t first = 0;
  std::uint32_t end = 0;

  [[nodiscard]] bool empty() const { return first == end; }
};

struct RankReport {
  StepRange interim_steps;  // empty in the report on the whole round
  std::vector<ConnectionReport> connections;
  std::vector<FlowReport> flows;
  std::vector<Event> events;
  RoundTimes times;
  std::vector<float> step_seconds;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("interim_steps", self.interim_steps);
    visit("connections", self.connections);
    visit("flows", self.flows);
    visit("events", self.events);
    visit("times", self.times);
    visit("step_seconds", self.step_seconds);
  }
};

// Of two reports of one failure, the one nearer to its cause.
Outcome truer_outcome(Outcome one, Outcome other);

// Joins both ends' reports into one result for each connection and one row for each flow of the steps
// reported.
RoundResult merge_reports(const Round& round, const std::vector<RankReport>& reports);

}  // namespace fabscope::sweep
