#pragma once

#include "paths.hpp"

namespace fabscope::model {

// Adds the events and the time of tracing each connection both ways. Routers do not time their queues.
void trace_round(const Wiring& wiring, const std::vector<double>& link_gbps, Paths& paths, const Round& round,
                 RoundResult& result);

}  // namespace fabscope::model
