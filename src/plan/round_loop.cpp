#include "fabscope/plan/round_loop.hpp"

#include <deque>

namespace fabscope {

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
      if (!round->links.empty()) runner.submit(*round);
      outstanding.push_back(std::move(*round));
    }
    if (outstanding.empty()) return !paused;

    const Round& round = outstanding.front();
    RoundResult result = round.links.empty() ? RoundResult{.index = round.index} : runner.collect();
    planner.absorb(round, result);
    outstanding.pop_front();
    loop.store(result);
  }
}

}  // namespace fabscope
