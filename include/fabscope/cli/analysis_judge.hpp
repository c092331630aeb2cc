#pragma once

#include <memory>

#include "fabscope/campaign/judge.hpp"

namespace fabscope::cli {

// The retest and the verdict of analysis/, for a campaign.
std::shared_ptr<const Judge> analysis_judge();

}  // namespace fabscope::cli
