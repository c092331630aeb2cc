#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "fabscope/verdict/analysis.hpp"

namespace fabscope::diff {

// The readings that could show a fault.
struct Demand {
  std::optional<Test> test;  // none: any
  bool latency = true;       // whether latency tests count, and bandwidth tests
  bool bandwidth = true;
  std::uint32_t least_size_bytes = 0;
  std::uint32_t most_size_bytes = UINT32_MAX;
  bool under_load = false;
  std::optional<Memory> memory;  // none: any
};

// What a run measured with success: for every port, and for the pairs asked for.
class Measured {
 public:
  // `port_of` gives the id of each of the run's endpoints among the `ports` of its verdict.
  Measured(const RunSource& run, const std::vector<EndpointId>& port_of, std::size_t ports,
           const std::vector<OrderedPair>& pairs);

  [[nodiscard]] bool has_any(EndpointId id) const { return sent_[id].meets({}) || received_[id].meets({}); }
  // Both ways, unless `direction` is tx or rx.
  [[nodiscard]] bool has(EndpointId id, Direction direction, const Demand& demand) const;
  [[nodiscard]] bool has(OrderedPair pair, const Demand& demand) const;
  // The port's best reading of the test, as sender or, for rx, as receiver; NaN if it has none.
  [[nodiscard]] double best(EndpointId id, Direction direction, Test test, Memory memory) const {
    return (direction == Direction::rx ? received_ : sent_)[id].best(test, memory);
  }
  [[nodiscard]] double best(OrderedPair pair, Test test, Memory memory) const {
    return pairs_.at(key_of(pair)).sizes.best(test, memory);
  }
  // Of the pair's sweep, whether or not it failed; 0 if it has none.
  [[nodiscard]] std::uint32_t flow_label(OrderedPair pair) const;
  // Whether its counters were read twice, so that a rise would show.
  [[nodiscard]] bool has_counters(EndpointId id) const { return counter_readings_[id] >= 2; }

 private:
  class Sizes {
   public:
    void add(const Measurement& row);
    [[nodiscard]] bool meets(const Demand& demand) const;
    [[nodiscard]] float best(Test test, Memory memory) const { return all_.at(index_of(test, memory)).best; }

   private:
    struct Range {
      std::uint32_t least_bytes = UINT32_MAX;
      std::uint32_t most_bytes = 0;
      float best = no_value;
    };
    static constexpr std::size_t tests = enum_names(Test{}).size();
    static std::size_t index_of(Test test, Memory memory) {
      return static_cast<std::size_t>(test) + (on_gpu(memory) ? tests : 0);
    }
    using ByTest = std::array<Range, 2 * tests>;  // from host memory, then from the GPU's
    ByTest all_;
    ByTest loaded_;
  };
  struct PairRecord {
    Sizes sizes;
    std::uint32_t flow_label = 0;
  };

  static std::uint64_t key_of(OrderedPair pair) { return std::uint64_t{pair.src} << 32 | pair.dst; }
  void add(const Measurement& row, OrderedPair pair);

  std::vector<Sizes> sent_;
  std::vector<Sizes> received_;
  std::unordered_map<std::uint64_t, PairRecord> pairs_;
  std::vector<std::uint32_t> counter_readings_;
};

}  // namespace fabscope::diff
