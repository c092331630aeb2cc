#pragma once

#include "fabscope/switches/view.hpp"

namespace fabscope::switches {

// Fills View::shortages, and adds the cables that they and the ports that are down show to be missing.
void find_shortages(View& view);

}  // namespace fabscope::switches
