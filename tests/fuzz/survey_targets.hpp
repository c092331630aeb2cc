#pragma once

#include <string>

namespace fabscope {

// The bytes are the payloads of a subnet's replies, 64 at a time, in the order of the questions.
void fuzz_replies(const std::string& bytes);
void fuzz_m_keys(const std::string& bytes);

}  // namespace fabscope
