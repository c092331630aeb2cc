#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace fabscope {

// One reading between two endpoints, numbered from 0. Either direction, both, and repeats may be given.
struct LatencySample {
  std::uint32_t a = 0;
  std::uint32_t b = 0;
  float latency_us = 0;
};

// The group of an endpoint whose readings do not say where it is, or that has none.
inline constexpr std::uint32_t no_group = UINT32_MAX;

// One tier of switches: a partition of the endpoints, nested in the next level's. An endpoint that is alone
// on its leaf, or hangs on a spine, is a group of one.
struct Level {
  std::vector<std::uint32_t> group_of;  // by endpoint; groups are numbered in the order of their first member
  std::uint32_t group_count = 0;
  double step_us = 0;    // what leaving a group costs, the endpoints' offsets aside
  double agreement = 0;  // the share of pairs that lie on their own side of the step's middle

  [[nodiscard]] std::vector<std::vector<std::uint32_t>> groups() const;
};

// The pairs that first meet at one level.
struct HopClass {
  double latency_us = 0;  // the median, as measured
  double noise_us = 0;    // a robust standard deviation, with the endpoints' offsets taken out
  std::size_t pairs = 0;  // unordered
};

struct Hierarchy {
  std::vector<Level> levels;      // finest first; empty where the data shows no structure
  std::vector<HopClass> classes;  // one more than levels: the last holds the pairs that share no group
  std::vector<double> offset_us;  // by endpoint, with a median of 0; 0 for an endpoint without readings

  // The finest level at which the two share a group, or levels.size().
  [[nodiscard]] std::size_t hop_class(std::uint32_t a, std::uint32_t b) const {
    for (std::size_t level = 0; level < levels.size(); ++level) {
      const std::vector<std::uint32_t>& group_of = levels[level].group_of;
      if (group_of[a] == group_of[b] && group_of[a] != no_group) return level;
    }
    return levels.size();
  }
  // False if a level could not place the endpoint, so that hop_class() may be too high for its pairs.
  [[nodiscard]] bool placed(std::uint32_t endpoint) const {
    return levels.empty() || levels.front().group_of[endpoint] != no_group;
  }
};

// Infers one rail's switch hierarchy from latency alone, in time and memory about linear in the samples.
// The endpoints' numbering does not matter. Samples that are not positive and finite, or that join an
// endpoint to itself, are ignored.
Hierarchy infer_hierarchy(std::size_t endpoint_count, std::vector<LatencySample> samples);

}  // namespace fabscope
