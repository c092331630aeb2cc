#pragma once

namespace fabscope::sweep {

// Open MPI's mpirun waits a quarter of an hour for the daemon of a host that lost power, after every rank has
// gone. If it started this process and outlives it by 10 s, it gets the SIGTERM that ends that wait.
void end_launcher_if_it_lingers();

}  // namespace fabscope::sweep
