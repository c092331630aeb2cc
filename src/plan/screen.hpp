#pragma once

#include <vector>

#include "batch.hpp"

namespace fabscope::plan {

// The few batches in which every port meets several partners, if `options` asks for them. Their pairs are
// taken out of `options.wanted`, so that none is measured twice.
std::vector<Batch> take_screen(const RunInfo& run, const EndpointGrid& grid, PlanOptions& options);

}  // namespace fabscope::plan
