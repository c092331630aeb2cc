#pragma once

#include <cstdint>
#include <vector>

#include "fabscope/inventory/rails.hpp"

namespace fabscope {

// Which active ports of each rail are known to reach each other, and the few pairs that find it out.
class Islands {
 public:
  explicit Islands(const Rails& rails);

  // Each port and the next on its rail.
  [[nodiscard]] std::vector<ProbePair> ring_pairs() const;
  // Pairs between the islands of a rail, a few for each island. Another `attempt` gives other pairs.
  [[nodiscard]] std::vector<ProbePair> bridging_pairs(std::uint64_t attempt) const;
  void join(const ProbePair& pair);

  // Largest first.
  [[nodiscard]] std::vector<std::vector<EndpointId>> of_rail(std::int32_t rail) const;
  [[nodiscard]] std::size_t size_of(EndpointId id) const { return sizes_[root_of(id)]; }
  [[nodiscard]] bool joined(EndpointId first, EndpointId second) const {
    return root_of(first) == root_of(second);
  }
  // Whether some rail is anything but one island of most ports and single ports beside it.
  [[nodiscard]] bool has_split_groups() const;

 private:
  [[nodiscard]] EndpointId root_of(EndpointId id) const;

  std::vector<std::vector<EndpointId>> members_;  // by rail
  std::vector<EndpointId> parents_;
  std::vector<std::size_t> sizes_;
};

}  // namespace fabscope
