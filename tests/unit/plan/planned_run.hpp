#pragma once

#include <gtest/gtest.h>

#include <utility>

#include "fabscope/plan/round_loop.hpp"
#include "fabscope/plan/sweep_planner.hpp"
#include "scripted_runner.hpp"

namespace fabscope::scripted {

// What a sweep left for each pair, in its first test.
class Outcomes {
 public:
  Outcomes(const RunInfo& run, ScriptedRunner& runner, PlanOptions options = {})
      : run_(run), cells_(run.endpoints.size() * run.endpoints.size()) {
    RoundLoop loop;
    loop.store = [this](RoundResult& result) {
      rows += result.measurements.size();
      for (const Measurement& row : result.measurements) {
        if (row.test != run_.settings.plan.tests[0]) continue;
        Cell& cell = cells_[row.src * run_.endpoints.size() + row.dst];
        ++cell.rows;
        cell.last = row.outcome;
      }
      events.insert(events.end(), result.events.begin(), result.events.end());
    };
    const auto planner = make_sweep_planner(run, runner, std::move(options));
    EXPECT_TRUE(run_rounds(*planner, runner, loop));
    EXPECT_EQ(planner->rounds_left(), 0U);
  }

  struct Cell {
    Outcome last;
    std::uint16_t rows = 0;
  };
  [[nodiscard]] const Cell& at(EndpointId src, EndpointId dst) const {
    return cells_[src * run_.endpoints.size() + dst];
  }

  [[nodiscard]] std::vector<EndpointId> ports_with(EventKind kind) const {
    std::vector<EndpointId> ports;
    for (const Event& event : events) {
      if (event.kind == kind) ports.push_back(event.endpoint);
    }
    std::sort(ports.begin(), ports.end());
    return ports;
  }

  // How many ordered pairs of one rail `holds` is false for.
  template <class Holds>
  [[nodiscard]] std::size_t pairs_against(Holds holds) const {
    std::size_t count = 0;
    const Endpoint* ports = run_.endpoints.data();
    const std::size_t size = run_.endpoints.size();
    for (EndpointId src = 0; src < size; ++src) {
      for (EndpointId dst = 0; dst < size; ++dst) {
        if (src != dst && ports[src].rail == ports[dst].rail && !holds(src, dst, at(src, dst))) ++count;
      }
    }
    return count;
  }

  // Every pair has a row, and its last one is ok exactly where the script lets it be.
  [[nodiscard]] std::size_t pairs_unlike(const ScriptedRunner::Script& script) const {
    return pairs_against([&script](EndpointId src, EndpointId dst, const Cell& cell) {
      return cell.rows > 0 && cell.last.ok() == (!script || script(src, dst).ok());
    });
  }

  std::size_t rows = 0;
  std::vector<Event> events;

 private:
  const RunInfo& run_;
  std::vector<Cell> cells_;
};

// The rounds of a sweep over a healthy fabric.
inline std::vector<Round> rounds_of(const RunInfo& run, PlanOptions options = {}) {
  std::vector<Round> rounds;
  ScriptedRunner runner(run);
  runner.on_round = [&rounds](const Round& round) { rounds.push_back(round); };
  const Outcomes outcomes(run, runner, std::move(options));
  return rounds;
}

}  // namespace fabscope::scripted
