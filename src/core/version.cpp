#include "fabscope/core/version.hpp"

namespace fabscope {

std::string_view program_version() { return FABSCOPE_VERSION; }

}  // namespace fabscope
