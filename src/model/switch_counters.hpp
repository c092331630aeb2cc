#pragma once

#include <vector>

#include "fabscope/fabric/survey.hpp"
#include "hardware.hpp"

namespace fabscope::model {

// What passed over one direction of a cable.
struct LinkCounters {
  double bytes = 0;
  double damaged_packets = 0;
  double times_down = 0;
};

// What the switches would answer now. `links` is by link of the hardware's fabric.
Survey survey_of(const Hardware& hardware, const ModelSettings& settings, const Condition& now,
                 const std::vector<bool>& ports_down, const std::vector<LinkCounters>& links);

}  // namespace fabscope::model
