#pragma once

#include <array>
#include <cstdint>

#include "fabscope/core/enum_names.hpp"

namespace fabscope {

// Where a payload lives. A plan may say `gpu`, for whichever vendor's is there; a row says which it was.
enum class Memory : std::uint8_t { host, cuda, rocm, gpu };
constexpr auto enum_names(Memory /*unused*/) { return std::array{"host", "cuda", "rocm", "gpu"}; }
constexpr bool on_gpu(Memory memory) { return memory != Memory::host; }
// To follow a test's name.
constexpr const char* memory_words(Memory memory) { return on_gpu(memory) ? " from GPU memory" : ""; }

}  // namespace fabscope
