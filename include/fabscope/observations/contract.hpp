#pragma once

#include <optional>

#include "fabscope/observations/context.hpp"

namespace fabscope::observed {

// A spec's bandwidth is that of a whole bond, or of a split card's cable, and a flow uses one member or half.
// This is the part that such a flow owes; all of it where the whole could not carry it. 0 without a figure.
double owed_gbps(const Context& context, EndpointId id, std::optional<double> spec_gbps);

}  // namespace fabscope::observed
