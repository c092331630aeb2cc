#pragma once

#include <cstdint>
#include <functional>

#include "fabscope/plan/round.hpp"

namespace fabscope {

struct RoundLoop {
  // Gets each result after the planner has absorbed it.
  std::function<void(RoundResult&)> store;
  // Optional. Gets the finished steps of a long round, which `store` then does not get again.
  std::function<void(RoundResult&)> store_interim;
  // Optional. Asked before each round; true ends the loop once the outstanding rounds are stored.
  std::function<bool()> should_pause;
  std::uint32_t next_index = 0;
};

// Numbers and runs the planner's rounds, two outstanding. A round without connections only carries the
// planner's own rows, and never reaches the runner. Returns false if it paused, and can then be called again.
bool run_rounds(Planner& planner, RoundRunner& runner, RoundLoop& loop);

}  // namespace fabscope
