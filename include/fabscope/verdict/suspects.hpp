#pragma once

#include <cstdint>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/verdict/options.hpp"

namespace fabscope {

// One flow that the retest should measure.
struct Recheck {
  EndpointId src = 0;
  EndpointId dst = 0;
  Test test = Test::write_bw;
  std::uint32_t size_bytes = 0;
  std::uint32_t flow_label = 0;  // the sweep's; 0 for a pair that it did not measure
  float limit = no_value;        // a reading worse than this is measured again
  bool control = false;          // a good pair, repeated to show how much readings vary
  // What it must not share with another flow of its step: hosts, links, and the ways in and out of groups.
  std::vector<std::uint64_t> needs;
};

// What a sweep leaves open, most telling first.
struct Suspects {
  std::vector<Recheck> failed;
  std::vector<Recheck> slow;
  // For each rail that is slow as a whole: near pairs with no endpoint in common.
  std::vector<std::vector<Recheck>> slow_rails;
  std::size_t rails = 0;
  bool noisy = false;  // software moves the data, so any two flows disturb each other
};

Suspects find_suspects(const RunSource& run, const AnalysisOptions& options);

}  // namespace fabscope
