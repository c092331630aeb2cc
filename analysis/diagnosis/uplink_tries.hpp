#pragma once

#include <set>
#include <vector>

#include "detectors.hpp"

namespace fabscope::diagnosis {

// What the retest's experiment on uplinks measured of one leaf, in Gb/s of payload.
struct Carried {
  double gbps = 0;                     // in the best round
  double comparable_gbps = no_figure;  // in the best of those that can be set against other leaves'
  // What it shows of other leaves: the best and the median of those in which its hosts' other rails sent
  // most.
  double standard_gbps = no_figure;
  double repeated_gbps = no_figure;
  double offered_gbps = 0;  // the most that the senders and receivers of any round could have moved
  double room_gbps = 0;     // the most that a round's receivers could have taken
  std::size_t senders = 0;
  std::size_t receivers = 0;
  std::size_t rounds = 0;
};

// By leaf.
std::vector<Carried> add_up_tries(const Context& context, const std::set<std::uint32_t>& starved,
                                  const Diagnosis& diagnosis);

// By endpoint: what a port reaches alone, or 0 unless it is sound.
std::vector<double> sound_gbps_of(const Context& context, const Loads& loads);

inline bool is_hashed(const Context& context, const Leaf& leaf) {
  return context.endpoint(leaf.ports.front()).link_layer != LinkLayer::infiniband;
}

struct UplinkPlan {
  bool wanted = false;     // the retest should measure the leaf, or again
  bool thin = false;       // by the count of its uplinks
  bool weak = false;       // as measured so far
  bool ample = false;      // it carried no less than the usual leaf
  std::size_t rounds = 0;  // so far
};
void recheck_uplinks(const Context& context, const std::vector<UplinkPlan>& plans, Diagnosis& diagnosis);

}  // namespace fabscope::diagnosis
