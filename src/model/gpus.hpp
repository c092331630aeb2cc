#pragma once

#include "hardware.hpp"

namespace fabscope::model {

// Gives each port of a plain tree a GPU on its own PCIe switch, if the plan or a fault needs one, and
// registers the memory of those that the plan measures. Throws InputError for a captured host without GPUs.
void fit_gpus(const ModelSettings& settings, const PlanSettings& plan, std::vector<Endpoint>& endpoints);

// What the way to its GPU carries, as payload; 0 if nothing limits it.
double gpu_path_gbps(const Endpoint& port);

// Why a flow from GPU memory gives no reading, or ok.
Outcome gpu_flow_outcome(const Measurement& row, const Condition& now, const MeasureSettings& measure);

}  // namespace fabscope::model
