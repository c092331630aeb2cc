#pragma once

#include <string>
#include <vector>

#include "harness.hpp"

namespace fabscope::accuracy {

// One modelled fabric, the sweeps that are run on it, and what their analysis is told.
struct Scenario {
  model::ModelSettings model;
  // Each has a clock of its own. Faults that are limited in time strike in the last.
  std::vector<Settings> stages{Settings{}};
  bool topology_given = false;
  bool routes_given = false;
  bool surveyed = false;  // of one stage only

  [[nodiscard]] model::ModelSettings model_in(std::size_t stage) const;
  // As it is in the last stage, with every fault.
  [[nodiscard]] model::FabricModel fabric() const { return {model, stages.back()}; }
  [[nodiscard]] AnalysisOptions options() const;
  [[nodiscard]] MemoryRun measure_stage(std::size_t stage, const Limits& limits = {}) const;
  [[nodiscard]] std::vector<MemoryRun> measure_all() const;
  [[nodiscard]] Judgement judge_all() const;
  // The `fabscope` commands that do the same, a line each.
  [[nodiscard]] std::string commands() const;
};

}  // namespace fabscope::accuracy
