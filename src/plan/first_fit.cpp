#include "fabscope/plan/first_fit.hpp"

#include <algorithm>
#include <bit>

namespace fabscope {

std::size_t FirstFit::place(std::span<const std::uint32_t> resources) {
  for (std::size_t layer = 0;; ++layer) {
    if (layer == used_.size()) used_.emplace_back();
    std::vector<std::uint64_t>& used = used_[layer];
    std::uint64_t taken = 0;
    for (const std::uint32_t resource : resources) {
      if (resource >= used.size()) used.resize(resource + 1);
      taken |= used[resource];
    }
    const int group = std::countr_one(taken);
    if (group == 64) continue;
    for (const std::uint32_t resource : resources) used[resource] |= std::uint64_t{1} << group;
    return layer * 64 + group;
  }
}

}  // namespace fabscope
