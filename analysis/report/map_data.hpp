#pragma once

#include "fabscope/report/report.hpp"
#include "html.hpp"

namespace fabscope::report {

// What the page's script draws the heat maps from: a JSON element, and one element for each map's cells,
// which the browser unpacks only when it needs them.
Html map_data(const ReportInput& input);

}  // namespace fabscope::report
