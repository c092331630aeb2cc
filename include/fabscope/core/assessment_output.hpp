#pragma once

#include <string>

#include "fabscope/core/error.hpp"
#include "fabscope/core/finding.hpp"

namespace fabscope {

// "fabscope: MESSAGE" on standard error, made safe for a terminal.
void print_error(std::string_view message);

ExitStatus exit_status_of(Verdict verdict);
// "port cn7/mlx5_1:1 slow (rx)"
std::string headline(const Finding& finding);
// The verdict, the numbered findings and the notes, for a terminal.
std::string assessment_text(const Assessment& assessment);
std::string assessment_json(const Assessment& assessment);

}  // namespace fabscope
