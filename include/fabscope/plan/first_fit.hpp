#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace fabscope {

// Gives each item the lowest group in which no earlier item uses any of its resources.
class FirstFit {
 public:
  std::size_t place(std::span<const std::uint32_t> resources);

  // The two halves of place().
  [[nodiscard]] std::size_t first_free(std::span<const std::uint32_t> resources) const;
  void take(std::span<const std::uint32_t> resources, std::size_t group);

 private:
  std::vector<std::vector<std::uint64_t>> used_;  // by 64 groups and resource, a bit for each group
};

}  // namespace fabscope
