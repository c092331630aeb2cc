#include "measured.hpp"

#include <algorithm>
#include <cmath>

namespace fabscope::diff {

void Measured::Sizes::add(const Measurement& row) {
  const auto widen = [&](ByTest& ranges) {
    Range& range = ranges.at(index_of(row.test, row.memory));
    const auto value = static_cast<float>(row.value());
    range = {std::min(range.least_bytes, row.size_bytes), std::max(range.most_bytes, row.size_bytes),
             is_latency(row.test) ? std::fmin(range.best, value) : std::fmax(range.best, value)};
  };
  widen(all_);
  if (row.load != Load::quiet) widen(loaded_);
}

bool Measured::Sizes::meets(const Demand& demand) const {
  const ByTest& ranges = demand.under_load ? loaded_ : all_;
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    const auto test = static_cast<Test>(index % tests);
    if (demand.memory && index != index_of(test, *demand.memory)) continue;
    const auto [least_bytes, most_bytes, best] = ranges[index];
    const bool counts = demand.test        ? test == demand.test
                        : is_latency(test) ? demand.latency
                                           : demand.bandwidth;
    if (counts && least_bytes <= most_bytes && most_bytes >= demand.least_size_bytes &&
        least_bytes <= demand.most_size_bytes)
      return true;
  }
  return false;
}

Measured::Measured(const RunSource& run, const std::vector<EndpointId>& port_of, std::size_t ports,
                   const std::vector<OrderedPair>& pairs)
    : sent_(ports), received_(sent_), counter_readings_(sent_.size()) {
  for (const OrderedPair pair : pairs) pairs_.try_emplace(key_of(pair));
  for (const Test test : run.tests()) {
    run.scan({.test = test, .every_statistic = false}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        add(row, {port_of[row.src], port_of[row.dst]});
        if (is_ping_pong(test)) add(row, {port_of[row.dst], port_of[row.src]});
      }
    });
  }
  run.scan_counters([&](const CounterSnapshot& snapshot) {
    const auto is_read = [](const Counter& counter) { return counter.state == CounterState::ok; };
    if (std::ranges::any_of(snapshot.counters, is_read))
      ++counter_readings_.at(port_of.at(snapshot.endpoint));
  });
}

void Measured::add(const Measurement& row, OrderedPair pair) {
  const auto listed = pairs_.find(key_of(pair));
  if (listed != pairs_.end() && row.phase == Phase::sweep) listed->second.flow_label = row.flow_label;
  // A flow among many that load a leaf says nothing of its own pair.
  if (!row.outcome.ok() || !(row.value() > 0) || row.load == Load::uplinks) return;
  sent_[pair.src].add(row);
  received_[pair.dst].add(row);
  if (listed != pairs_.end()) listed->second.sizes.add(row);
}

bool Measured::has(EndpointId id, Direction direction, const Demand& demand) const {
  return (direction == Direction::rx || sent_[id].meets(demand)) &&
         (direction == Direction::tx || received_[id].meets(demand));
}

bool Measured::has(OrderedPair pair, const Demand& demand) const {
  return pairs_.at(key_of(pair)).sizes.meets(demand);
}

std::uint32_t Measured::flow_label(OrderedPair pair) const { return pairs_.at(key_of(pair)).flow_label; }

}  // namespace fabscope::diff
