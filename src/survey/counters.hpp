#pragma once

#include <vector>

#include "chart.hpp"
#include "window.hpp"

namespace fabscope::survey {

// Reads the counters of what one walk found. These packets go by LID, so a broken route hides them. False at
// the deadline.
bool read_counters(Chart& chart, Window& window, const std::vector<PortRef>& addresses);

}  // namespace fabscope::survey
