#pragma once

#include <stdexcept>

namespace fabscope {

enum class ExitStatus : int { passed = 0, failed = 1, bad_input = 2, incomplete = 3 };

// Bad usage, bad input, or nothing to measure with. The message names the cause and ends the program with
// status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fabscope
