#include "fabscope/core/units.hpp"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

struct Quantity {
  double number = NAN;
  std::string unit;
};

Quantity split_quantity(std::string_view text) {
  text = trim(text);
  Quantity quantity;
  const auto [rest, error] =
      std::from_chars(text.data(), text.data() + text.size(), quantity.number, std::chars_format::general);
  if (error != std::errc{} || !std::isfinite(quantity.number)) return {};
  quantity.unit = lower_case(trim(text.substr(rest - text.data())));
  return quantity;
}

std::uint32_t parse_message_size(std::string_view text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes == 0 || bytes > max_message_bytes) {
    throw InputError(fmt::format("'{}' is not a message size from 1 byte to 1G", text));
  }
  return static_cast<std::uint32_t>(bytes);
}

std::string three_digits(double value) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f}", value, size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

}  // namespace

std::uint64_t parse_integer(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::string_view digits = trim(text);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  if (hexadecimal) digits.remove_prefix(2);
  std::uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [rest, error] = std::from_chars(digits.data(), end, value, hexadecimal ? 16 : 10);
  if (error != std::errc{} || rest != end || value < least || value > most) {
    throw InputError(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return value;
}

double parse_number(std::string_view text, double least, double most) {
  const Quantity quantity = split_quantity(text);
  if (!quantity.unit.empty() || !(quantity.number >= least && quantity.number <= most)) {
    throw InputError(fmt::format("'{}' is not a number from {} to {}", text, least, most));
  }
  return quantity.number;
}

std::uint64_t parse_bytes(std::string_view text) {
  const auto [number, unit] = split_quantity(text);
  double scale = unit.empty() || unit == "b" ? 1 : NAN;
  double power = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    power *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") scale = power;
  }
  const double bytes = number * scale;
  if (!(bytes >= 0 && bytes < 0x1p53) || bytes != std::floor(bytes)) {
    throw InputError(fmt::format("'{}' is not a size; write it like 512, 64K or 8M", text));
  }
  return static_cast<std::uint64_t>(bytes);
}

std::vector<std::uint32_t> parse_message_sizes(std::string_view text) {
  std::set<std::uint32_t> sizes;
  for (const std::string& item : split(text, ',')) {
    const std::vector<std::string> ends = split(item, ':');
    const std::uint32_t first = parse_message_size(ends.front());
    const std::uint32_t last = parse_message_size(ends.back());
    if (ends.size() > 2 || first > last) {
      throw InputError(fmt::format("'{}' is not a range of sizes; write it like 2:8M, smaller first", item));
    }
    for (std::uint32_t size = first; size < last; size *= 2) sizes.insert(size);
    sizes.insert(last);
  }
  return {sizes.begin(), sizes.end()};
}

double parse_seconds(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, double>, 8> scales{
      {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
  constexpr double year_seconds = 366 * 86400.0;
  const auto [number, unit] = split_quantity(text);
  for (const auto& [name, scale] : scales) {
    if (unit == name && number > 0 && number * scale <= year_seconds) return number * scale;
  }
  throw InputError(
      fmt::format("'{}' is not a time above zero and under a year; write it like 20ms, 2s or 1h", text));
}

std::string format_bytes(std::uint64_t bytes) {
  static constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{} {}", value == std::floor(value) ? fmt::format("{:.0f}", value) : three_digits(value),
                     units[unit]);
}

std::string format_seconds(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 59.5) return fmt::format("{:.2g} s", seconds);
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

std::string format_gbps(double gbps) {
  return std::abs(gbps) < 1 ? three_digits(gbps * 1e3) + " Mb/s" : three_digits(gbps) + " Gb/s";
}

std::string format_microseconds(double us) { return three_digits(us) + " us"; }

std::string format_guid(std::uint64_t guid) { return fmt::format("0x{:016x}", guid); }

}  // namespace fabscope
