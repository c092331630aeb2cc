#pragma once

#include <string>

namespace fabscope {

// As sha256sum prints it. Throws InputError.
std::string sha256_of_file(const std::string& path);

}  // namespace fabscope
