#pragma once

#include <string>
#include <vector>

#include "fabscope/verdict/analysis.hpp"

// A waiver accepts a fault as it was when the waiver was first used. The waivers file need not say how that
// was, so a file beside it does.
namespace fabscope::cli {

// What a verdict accepted of this finding, or else what it found. Without figures if it has neither.
Waiver as_known_to(const Analysis& analysis, const std::vector<Waiver>& its_waivers, const std::string& id);
// Takes over what the waiver does not say itself.
void inherit(const Waiver& known, Waiver& waiver);

// Beside the file that links lead to. Empty for a pipe.
std::string accepted_figures_path(const std::string& waivers_path);
// Empty if there is no record. Throws InputError for a damaged one.
std::vector<Waiver> read_accepted_figures(const std::string& waivers_path);
// Adds the findings that the analysis waived. Throws InputError.
void record_accepted_figures(const std::string& waivers_path, const Analysis& analysis,
                             const std::vector<Waiver>& waivers);

}  // namespace fabscope::cli
