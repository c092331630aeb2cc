#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "fabscope/core/run_source.hpp"

namespace fabscope {

// One CSV field that stays text in a spreadsheet: an apostrophe goes before what would begin a formula, and
// before an apostrophe, so that `import` can undo it.
std::string csv_text_field(std::string_view text);

// Gives `write` the header and one line for each measurement, whole lines at a time. Figures have the fewest
// digits that read back exactly.
void export_csv(const RunSource& run, const std::function<void(std::string_view lines)>& write);

}  // namespace fabscope
