#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace fabscope::sweep {

// The ranks from `first`, which heads them, up to `end`. Ranges keep a host's ranks together.
struct Subtree {
  int first = 0;
  int end = 0;

  [[nodiscard]] bool contains(int rank) const { return rank >= first && rank < end; }

  // Four levels reach 69,905 ranks, and one rank can still serve its children in about 100 us.
  static constexpr int fan_out = 16;

  [[nodiscard]] std::vector<Subtree> children() const {
    const std::int64_t below = end - first - 1;
    const std::int64_t count = std::min<std::int64_t>(below, fan_out);
    std::vector<Subtree> parts;
    for (std::int64_t part = 0; part < count; ++part) {
      parts.push_back({first + 1 + static_cast<int>(below * part / count),
                       first + 1 + static_cast<int>(below * (part + 1) / count)});
    }
    return parts;
  }
};

struct TreePlace {
  int parent = -1;
  Subtree own;
  std::vector<Subtree> children;
};

inline TreePlace place_in_tree(int rank, int ranks) {
  TreePlace place{.own = {0, ranks}, .children = Subtree{0, ranks}.children()};
  for (int head = 0; head != rank;) {
    const Subtree mine =
        *std::ranges::find_if(place.children, [rank](Subtree part) { return part.contains(rank); });
    place = {head, mine, mine.children()};
    head = mine.first;
  }
  return place;
}

}  // namespace fabscope::sweep
