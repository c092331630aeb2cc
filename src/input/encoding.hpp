#pragma once

#include <string>
#include <string_view>

namespace fabscope {

// Refuses archives, spreadsheets and result files by their first bytes, with advice.
void refuse_binary_formats(std::string_view file, std::string_view head);
bool looks_like_utf16(std::string_view head);
std::string utf16_to_utf8(std::string_view file, std::string_view bytes);
// Makes line ends '\n' and no-break spaces plain, drops byte order marks, and reads bytes that are not UTF-8
// as Windows-1252. Refuses NUL bytes.
std::string normalize_text(std::string_view file, std::string bytes);

}  // namespace fabscope
