#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fabscope {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
// Keeps empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// Orders digits by value: "cn2" comes before "cn10".
bool natural_less(std::string_view left, std::string_view right);
// "1 host", "3 hosts".
std::string counted(std::size_t count, std::string_view noun);
// Valid UTF-8 without control characters, safe on a terminal: other bytes become \xNN.
std::string printable(std::string_view text);
// One word for a POSIX shell.
std::string shell_quoted(std::string_view text);
// Now, as "2026-01-31T12:00:00Z".
std::string utc_now();
// Of such a time; NaN for any other text.
double seconds_since_1970(const std::string& utc);

}  // namespace fabscope
