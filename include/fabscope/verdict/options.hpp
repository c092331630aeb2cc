#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fabscope/core/finding.hpp"
#include "fabscope/verdict/waivers.hpp"

namespace fabscope {

struct CablingPlan;
struct Fabric;
struct Spec;
struct Survey;

// What the user knows beside the measurements. Each may be null.
struct AnalysisOptions {
  std::shared_ptr<const Spec> spec;
  std::shared_ptr<const Fabric> fabric;   // what the surveys saw; without any, --topology and --routes
  std::shared_ptr<const Fabric> planned;  // --topology, beside surveys
  std::vector<std::shared_ptr<const Survey>> surveys;  // the earliest first
  std::shared_ptr<const CablingPlan> cabling;
  Assessment screening;  // what was found before the run: --excluded and --doctor
  std::vector<Waiver> waivers;
  std::vector<std::string> judged_hosts;  // the runs' other hosts are only their partners; empty: all
  bool lists_switches = false;
  unsigned rails_at_once = 1;  // each takes a thread, and the memory of a rail's pairs
};

}  // namespace fabscope
