#pragma once

#include <string>
#include <vector>

#include "fabscope/diagnosis/diagnosis.hpp"

namespace fabscope::verdict {

// "a, b, c and 4 more"
std::string some_of(std::vector<std::string> items, std::size_t shown = 6);
// "write_bw at 64 KiB"
std::string test_words(Test test, std::uint32_t size_bytes);
// "rail 0, write_bw at 64 KiB"
std::string scope_words(const observed::Domain& domain, const observed::Series& series);
std::string scope_words(const observed::Domain& domain, const std::string& test);
std::string reading_words(Test test, double value);
std::string percent(double share);

std::string advice_for(const diagnosis::Hypothesis& lead, observed::Bottleneck bottleneck);

}  // namespace fabscope::verdict
