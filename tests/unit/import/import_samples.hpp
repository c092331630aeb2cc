#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "fabscope/core/text.hpp"
#include "fabscope/import/import.hpp"
#include "unit/input/text_samples.hpp"

namespace fabscope::text_samples {

using testing::HasSubstr;

inline ImportOptions in_unit(const std::string& unit) { return {.unit = parse_value_unit(unit)}; }

// "a>b 1.5, b>a timeout", sorted; or the error.
inline std::string imported(const std::string& bytes, const ImportOptions& options = {}) {
  try {
    const MemoryRun run = import_results(text(bytes), options).run;
    std::vector<std::string> rows;
    for (const Measurement& row : run.rows) {
      rows.push_back(fmt::format(
          "{}>{} {}", run.run_info.endpoints[row.src].name(), run.run_info.endpoints[row.dst].name(),
          row.outcome.ok() ? fmt::format("{:.6g}", row.value()) : std::string(name_of(row.outcome.status))));
    }
    std::sort(rows.begin(), rows.end());
    return join(rows, ", ");
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace fabscope::text_samples
