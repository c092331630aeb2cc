#pragma once

#include <functional>
#include <string>

#include "fabscope/core/error.hpp"
#include "order_queue.hpp"

namespace fabscope::sweep {

// Starts MPI, runs `coordinate` on a thread of rank 0 while every rank carries out its orders, and ends the
// job with its status, which rank 0 alone returns. What it throws is printed once.
ExitStatus run_job(double rank_timeout_seconds, const std::function<ExitStatus(OrderQueue&)>& coordinate);

// The error's message; for a lack of memory or threads, with the limits to look at.
std::string explain(const std::exception& error);

// Moves the calling thread, and those it starts, off these CPUs if it has any other.
void keep_off_cpus(const std::vector<std::int32_t>& cpus);

}  // namespace fabscope::sweep
