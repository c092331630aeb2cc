#include "fabscope/inventory/sysfs.hpp"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstdio>
#include <memory>

#include "fabscope/core/text.hpp"

namespace fabscope::sysfs {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(DIR* folder) const { closedir(folder); }
};

}  // namespace

std::string read_text(const std::string& path) {
  constexpr std::size_t max_bytes = 16U << 20;  // /etc/hosts of a large cluster is the largest
  const std::unique_ptr<std::FILE, Closer> file(std::fopen(path.c_str(), "re"));
  std::string text;
  std::array<char, 4096> block{};
  while (file && text.size() < max_bytes) {
    const std::size_t got = std::fread(block.data(), 1, block.size(), file.get());
    text.append(block.data(), got);
    if (got < block.size()) break;
  }
  return std::string(trim(text));
}

std::optional<std::uint64_t> read_unsigned(const std::string& path) {
  const std::string text = read_text(path);
  const bool hexadecimal = text.starts_with("0x");
  const char* end = text.data() + text.size();
  std::uint64_t value = 0;
  const auto result = std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, value, hexadecimal ? 16 : 10);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

double leading_number(const std::string& text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  // Callers convert to int, and a captured tree may hold anything.
  return std::abs(value) <= INT_MAX ? value : 0;
}

std::vector<std::string> list(const std::string& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, Closer> stream(opendir(folder.c_str()));
  while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string link_name(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
  if (length <= 0) return "";
  const std::string target(buffer.data(), static_cast<std::size_t>(length));
  return target.substr(target.rfind('/') + 1);
}

std::string uevent_value(const std::string& folder, const std::string& key) {
  for (const std::string& line : split(read_text(folder + "/uevent"), '\n')) {
    if (line.starts_with(key + '=')) return line.substr(key.size() + 1);
  }
  return "";
}

std::string driver_of(const std::string& device_folder) {
  const std::string linked = link_name(device_folder + "/driver");
  return linked.empty() ? uevent_value(device_folder, "DRIVER") : linked;
}

}  // namespace fabscope::sysfs
