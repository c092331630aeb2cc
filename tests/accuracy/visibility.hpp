#pragma once

#include "scenario.hpp"

namespace fabscope::accuracy {

// False if some fault changes no measurement: a cable that no working pair crosses, uplinks that nobody
// needs, a slow pair that collisions slow as much.
bool every_fault_shows(const Scenario& scenario);

}  // namespace fabscope::accuracy
