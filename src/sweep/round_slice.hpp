#pragma once

#include <vector>

#include "fabscope/plan/round.hpp"
#include "orders.hpp"
#include "subtree.hpp"

namespace fabscope::sweep {

// The connections of a round that touch some ranks, with their flows.
struct RoundSlice {
  Round round;
  std::vector<std::uint32_t> connection_ids;  // each connection's index in the whole round
  // For each step, whether it has background flows anywhere.
  std::vector<std::uint8_t> has_background;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("round", self.round);
    visit("connection_ids", self.connection_ids);
    visit("has_background", self.has_background);
  }
};

RoundSlice whole_slice(Round round);
// One slice for each subtree, which must be in order of rank. Every slice keeps every step, for its barrier.
std::vector<RoundSlice> split_slice(const RoundSlice& slice, const std::vector<Subtree>& subtrees,
                                    const std::vector<Endpoint>& endpoints);
// The orders that the head of `ranks` makes of their slice. Its own is cut down too, so that it need not
// search the whole round while all others wait for it.
OrderParts round_orders(const RoundSlice& slice, Subtree ranks, const std::vector<Endpoint>& endpoints);

}  // namespace fabscope::sweep
