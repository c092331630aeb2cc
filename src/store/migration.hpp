#pragma once

#include <vector>

#include "fabscope/core/run.hpp"

namespace fabscope::store {

// For a file without the attribute `flows_kept_apart`: works out what later files state.
void migrate_description(RunInfo& run, const std::vector<Event>& events);

}  // namespace fabscope::store
