#include "fabscope/plan/round_loop.hpp"

#include <deque>

namespace fabscope {
namespace {

// Returns how many rows it stored.
std::ptrdiff_t store_interims(const Round& round, const Planner& planner, RoundRunner& runner,
                              RoundLoop& loop) {
  if (round.connections.empty() || !loop.store_interim) return 0;
  std::ptrdiff_t rows = 0;
  while (std::optional<RoundResult> interim = runner.collect_interim()) {
    planner.sift(round, *interim);
    rows += std::ssize(interim->measurements);
    loop.store_interim(*interim);
  }
  return rows;
}

}  // namespace

bool run_rounds(Planner& planner, RoundRunner& runner, RoundLoop& loop) {
  constexpr std::size_t most_outstanding = 2;
  std::deque<Round> outstanding;
  bool paused = false;
  while (true) {
    while (!paused && outstanding.size() < most_outstanding) {
      paused = loop.should_pause && loop.should_pause();
      std::optional<Round> round = paused ? std::nullopt : planner.next();
      if (!round) break;
      round->index = loop.next_index++;
      if (!round->connections.empty()) runner.submit(*round);
      outstanding.push_back(std::move(*round));
    }
    if (outstanding.empty()) return !paused;

    const Round& round = outstanding.front();
    const std::ptrdiff_t stored_rows = store_interims(round, planner, runner, loop);
    RoundResult result = round.connections.empty() ? RoundResult{.index = round.index} : runner.collect();
    planner.absorb(round, result);
    outstanding.pop_front();
    result.measurements.erase(result.measurements.begin(), result.measurements.begin() + stored_rows);
    loop.store(result);
  }
}

}  // namespace fabscope
