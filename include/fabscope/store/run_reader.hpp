#pragma once

#include <filesystem>
#include <memory>

#include "fabscope/core/run_source.hpp"

namespace fabscope {

// Opens a result file and replays the journal beside it. Throws InputError for a missing, truncated, foreign
// or newer file.
std::unique_ptr<RunSource> open_run(const std::filesystem::path& path);

}  // namespace fabscope
