#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The parsers throw InputError, quoting the text.
namespace fabscope {

inline constexpr std::uint32_t max_message_bytes = 1U << 30;

// Decimal, or hexadecimal after "0x".
std::uint64_t parse_integer(std::string_view text, std::uint64_t least, std::uint64_t most);
double parse_number(std::string_view text, double least, double most);
// "64K", "8MiB": K is 1,024.
std::uint64_t parse_bytes(std::string_view text);
// "64K", a list "2,64K", or "2:8M", which doubles from one end to the other. Sorted, without repeats.
std::vector<std::uint32_t> parse_message_sizes(std::string_view text);
// "20ms", "2s", "15m", "2h". A bare number is seconds.
double parse_seconds(std::string_view text);

std::string format_bytes(std::uint64_t bytes);  // "64 KiB"
std::string format_seconds(double seconds);     // "20 ms", "3 min 20 s"
std::string format_gbps(double gbps);           // "391 Gb/s", "39.5 Mb/s"
std::string format_microseconds(double us);     // "1.23 us"
std::string format_guid(std::uint64_t guid);    // "0x" and 16 hex digits

}  // namespace fabscope
