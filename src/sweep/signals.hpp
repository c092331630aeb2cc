#pragma once

namespace fabscope::sweep {

// From here on SIGUSR1, SIGTERM and SIGINT are only noted, and a closed pipe is an error like any other.
void catch_signals();
// SIGUSR1: stop after the current round.
bool stop_signalled();
// "SIGTERM" or "SIGINT" once one came, else null.
const char* termination_signal();

}  // namespace fabscope::sweep
