#pragma once

#include <memory>

#include "fabscope/core/finding.hpp"

namespace fabscope {

struct CablingPlan;
struct Fabric;
struct Spec;

// What the user knows beside the measurements. Each may be null.
struct AnalysisOptions {
  std::shared_ptr<const Spec> spec;
  std::shared_ptr<const Fabric> fabric;  // --topology, with --routes where it has_routes()
  std::shared_ptr<const CablingPlan> cabling;
  Assessment screening;        // what was found before the run: --excluded and --doctor
  unsigned rails_at_once = 1;  // each takes a thread, and the memory of a rail's pairs
};

}  // namespace fabscope
