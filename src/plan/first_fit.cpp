#include "fabscope/plan/first_fit.hpp"

#include <algorithm>
#include <bit>

namespace fabscope {

std::size_t FirstFit::place(std::span<const std::uint32_t> resources) {
  const std::size_t group = first_free(resources);
  take(resources, group);
  return group;
}

std::size_t FirstFit::first_free(std::span<const std::uint32_t> resources) const {
  for (std::size_t layer = 0; layer < used_.size(); ++layer) {
    const std::vector<std::uint64_t>& used = used_[layer];
    std::uint64_t taken = 0;
    for (const std::uint32_t resource : resources) taken |= resource < used.size() ? used[resource] : 0;
    if (const int group = std::countr_one(taken); group < 64) return layer * 64 + group;
  }
  return used_.size() * 64;
}

void FirstFit::take(std::span<const std::uint32_t> resources, std::size_t group) {
  if (group / 64 >= used_.size()) used_.resize(group / 64 + 1);
  std::vector<std::uint64_t>& used = used_[group / 64];
  for (const std::uint32_t resource : resources) {
    if (resource >= used.size()) used.resize(resource + 1);
    used[resource] |= std::uint64_t{1} << group % 64;
  }
}

}  // namespace fabscope
