#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace fabscope {

// Where a file gives one device for a pair's two ends, devices are rails if most pairs have several.
// Otherwise hosts only differ in what they call their adapter.
class DeviceCensus {
 public:
  void see(std::string_view src, std::string_view dst, std::string_view device) {
    if (device.empty()) return;
    const std::hash<std::string_view> hash;
    Pair& pair = pairs_.try_emplace(31 * hash(src) + hash(dst), Pair{hash(device)}).first->second;
    if (pair.first_device != hash(device) && !std::exchange(pair.has_several, true)) ++with_several_;
  }

  [[nodiscard]] bool shows_rails() const { return 2 * with_several_ > pairs_.size(); }

 private:
  struct Pair {
    std::size_t first_device = 0;
    bool has_several = false;
  };

  std::unordered_map<std::size_t, Pair> pairs_;  // by the hash of its ends
  std::size_t with_several_ = 0;
};

}  // namespace fabscope
