#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Reading sysfs and procfs, where any file may be absent or refuse to be read.
namespace fabscope::sysfs {

// Trimmed; "" if unreadable.
std::string read_text(const std::string& path);
// A whole file that is one number: decimal, or hexadecimal after "0x".
std::optional<std::uint64_t> read_unsigned(const std::string& path);
// The number that a text starts with, as in "16.0 GT/s PCIe"; 0 if there is none.
double leading_number(const std::string& text);
// The names in a folder, in natural order.
std::vector<std::string> list(const std::string& folder);
bool exists(const std::string& path);
// The last part of a symbolic link's target.
std::string link_name(const std::string& path);
// KEY's value in a folder's `uevent`.
std::string uevent_value(const std::string& folder, const std::string& key);
// The driver that is bound to a device's folder.
std::string driver_of(const std::string& device_folder);

}  // namespace fabscope::sysfs
