#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

namespace fabscope::topology {

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : leader_(count) { std::iota(leader_.begin(), leader_.end(), 0); }

  std::uint32_t find(std::uint32_t item) {
    while (leader_[item] != item) item = leader_[item] = leader_[leader_[item]];
    return item;
  }
  // The leader of `into` leads both.
  void join(std::uint32_t item, std::uint32_t into) { leader_[find(item)] = find(into); }

 private:
  std::vector<std::uint32_t> leader_;
};

}  // namespace fabscope::topology
