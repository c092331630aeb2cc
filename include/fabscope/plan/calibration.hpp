#pragma once

#include <string>
#include <vector>

#include "fabscope/plan/round.hpp"

// What is found out before the first round. It changes how a run measures, never what is expected.
namespace fabscope {

// Sets Endpoint::fabric, by which rails reach each other among a few hosts. Returns a note that names the
// fabrics, or "" where there is one.
std::string find_fabrics(std::vector<Endpoint>& endpoints, RoundRunner& runner, double timeout_seconds);

// No round of the calibration begins if its steps would end later than this.
inline constexpr double most_calibration_seconds = 5;

// Sets Endpoint::turn from --turns and from the links that a host's ports share. It needs no traffic.
void plan_turns(RunInfo& run);
// After plan_turns(): on neighbouring hosts, finds how many queue pairs fill a link, and whether rails can
// run at once where the PCIe tree is hidden. Flags in `run.requested` outrank it, and software is left alone.
// With no runner, as in a dry run, it only says what it would try.
void calibrate(RunInfo& run, RoundRunner* runner);

// Splits each bandwidth step, so that ports of different turns do not run at once.
void take_turns(Round& round, const std::vector<Endpoint>& endpoints);

}  // namespace fabscope
