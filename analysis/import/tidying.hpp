#pragma once

#include <optional>

#include "fabscope/input/text_file.hpp"

// Each gives the file with the same lines in a plainer form, or nothing where it has no such trait.
namespace fabscope {

// "[1,0]<stdout>:" and "12: ", from mpirun and srun.
std::optional<TextFile> without_launcher_prefixes(const TextFile& file);
// A terminal's colours.
std::optional<TextFile> without_colours(const TextFile& file);
// Rows that start "0 (cn01)" under a header of ranks.
std::optional<TextFile> with_names_for_ranks(const TextFile& file);
// Tabs that only align the columns, a comma between two names before a blank, and remarks after '#'.
std::optional<TextFile> between_blanks(const TextFile& file);

}  // namespace fabscope
