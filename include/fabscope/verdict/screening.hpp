#pragma once

#include <string>

#include "fabscope/core/finding.hpp"

// What a job found before it measured, for AnalysisOptions::screening. Both throw InputError.
namespace fabscope {

// Lines of a host, blanks, and why it was left out. A reason that starts with "unreachable" makes it dead.
void add_excluded_hosts(const std::string& path, Assessment& screening);
// The output of `doctor --json`.
void add_doctor_output(const std::string& path, Assessment& screening);

}  // namespace fabscope
