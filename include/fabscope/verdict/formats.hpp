#pragma once

#include <string>

#include "fabscope/verdict/analysis.hpp"

namespace fabscope {

// One `scontrol update` line for each host at fault, quoted for a shell, and comments for what names no host.
std::string drain_commands(const Analysis& analysis);
// The hostlist of the other hosts that were measured.
std::string good_hosts_text(const Analysis& analysis);
// A failed test case for each finding, an error for an incomplete run, else one case that passed.
std::string junit_xml(const Assessment& assessment);

}  // namespace fabscope
