#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "fabscope/core/run_source.hpp"

namespace fabscope {

// The newest. Only a run with GPU memory needs it, whose rows an older reader would take for the host's.
inline constexpr std::uint32_t format_version = 2;
inline constexpr std::uint32_t host_memory_format_version = 1;
inline constexpr std::size_t max_stored_endpoints = 262144;
inline constexpr std::int32_t max_stored_rails = 4096;

// Opens a result file and replays the journal beside it. Throws InputError for a missing, truncated, foreign
// or newer file, and so do its scans for damaged rows. Any number of threads may read at once.
std::unique_ptr<RunSource> open_run(const std::filesystem::path& path);

}  // namespace fabscope
