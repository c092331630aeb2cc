#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fabscope/core/measurement.hpp"

namespace fabscope {

// A set of ordered pairs. A source's few destinations are a sorted list, and its many a bit each.
class PairSet {
 public:
  explicit PairSet(std::size_t endpoints = 0) : rows_(endpoints) {}

  void insert(EndpointId src, EndpointId dst);
  void erase(EndpointId src, EndpointId dst);
  [[nodiscard]] bool contains(EndpointId src, EndpointId dst) const;
  // Removes the pairs from `src` and returns their destinations, in order.
  std::vector<EndpointId> take(EndpointId src);

 private:
  struct Row {
    std::vector<EndpointId> listed;
    std::vector<std::uint64_t> bits;
  };
  std::vector<Row> rows_;
};

}  // namespace fabscope
