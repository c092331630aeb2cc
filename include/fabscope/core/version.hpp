#pragma once

#include <string_view>

namespace fabscope {

std::string_view program_version();

}  // namespace fabscope
