#pragma once

#include <string>

#include "rank_tree.hpp"

namespace fabscope::sweep {

// Every rank's main loop. Returns the job's exit status once it is told to finish.
int serve_orders(RankTree& tree, const std::string& mpi_version);

}  // namespace fabscope::sweep
