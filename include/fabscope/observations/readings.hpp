#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "fabscope/observations/context.hpp"
#include "fabscope/observations/pair_table.hpp"
#include "fabscope/observations/statistics.hpp"
#include "fabscope/observations/thresholds.hpp"
#include "fabscope/observations/traces.hpp"

namespace fabscope::observed {

// A pair's readings in the sweep, in microseconds or Gb/s.
struct Swept {
  float best = no_value;  // if its last readings were all well below its peak, of those alone
  float peak = no_value;
  float mean = no_value;
  float p99_us = no_value;       // the best
  std::uint32_t round = 0;       // of the best
  std::uint32_t flow_label = 0;  // likewise
  std::uint16_t count = 0;
  std::uint8_t below_peak = 0;  // so many last readings were
  bool stale : 1 = false;       // of an earlier job, and both ends have been screened since
  bool repeated : 1 = false;    // in Series::repeats, which is too slow to ask of every pair
};

// A reading of the retest.
struct Repeat {
  float value = no_value;
  float p99_us = no_value;
  std::uint32_t round = 0;
  std::uint32_t flow_label = 0;
  Load load = Load::quiet;
};

// Counts of messages.
struct Delivery {
  double sent = 0;
  double lost = 0;
};

struct Sender {
  Cell cell = no_cell;
  float gbps = 0;
};
// The flows to one target in one round.
using Incast = std::vector<Sender>;
std::vector<float> rates_of(const Incast& incast);

// One test at the size that is judged: the largest, or for latency the smallest.
struct Series {
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  std::vector<Swept> cells;
  std::size_t measured = 0;                               // cells with a reading that is not stale
  std::uint32_t most_readings = 0;                        // of one cell
  std::unordered_map<Cell, std::vector<Repeat>> repeats;  // with the sweep's settings
  std::vector<Measurement> variations;                    // alone, with other settings
  std::vector<Measurement> uplink_flows;
  bool swept_alone = true;     // the sweep itself ran one flow at a time
  std::vector<Sample> passes;  // of a soak
  // By round and target. A pair recurs among other senders, so its mean says nothing of a round.
  std::map<std::pair<std::uint32_t, Member>, Incast> incasts;
  Sample beside_background;
  // By cell; empty for reliable connections. Kept apart, since many small messages would dilute a loss.
  std::vector<Delivery> deliveries;
  std::vector<Delivery> deliveries_at_other_sizes;

  [[nodiscard]] std::span<const Repeat> repeats_of(Cell cell) const {
    return cells[cell].repeated ? repeats.at(cell) : std::span<const Repeat>();
  }
};

// The figures of one rail, test and size.
struct Tally {
  Sample values;
  Sample p99_us;
  Sample p999_us;
  std::uint64_t failed = 0;
};

struct TallyKey {
  std::int32_t rail = 0;
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  auto operator<=>(const TallyKey&) const = default;
};

// A pair's gravest failure.
struct Failure {
  Outcome outcome;
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  std::uint32_t flow_label = 0;
  std::uint32_t first_round = 0;
  std::uint32_t last_round = 0;
  bool had_worked = false;  // the same test had passed before
  bool retested = false;    // it failed in the retest
  bool recovered = false;   // the same test, size and label passed later
  bool other_label_passed = false;

  // It never got as far as a test, so it says the same of all.
  [[nodiscard]] bool of_connection() const { return outcome.stage < Stage::measure; }
};

// A pair did not answer in a round: it failed, or a test stood still for `seconds`.
struct Silence {
  Cell cell = no_cell;
  std::uint32_t round = 0;
  float seconds = 0;
  float value = no_value;  // of the test; 0 if it stood still whatever its rate
};

struct Unsupported {
  Outcome outcome;  // the first
  std::set<EndpointId> lacking;
};

struct CellState {
  float bytes = 0;  // delivered since the last --retest began
  std::uint32_t last_ok_round = 0;
  bool ok : 1 = false;
  bool skipped : 1 = false;
  bool unsupported : 1 = false;
  bool swept : 1 = false;
  bool retested : 1 = false;
  bool old : 1 = false;  // the last --retest has not measured it
};

// The rows of endpoints that are measured among each other: one rail, or all where pairs cross rails.
struct Readings {
  std::optional<std::int32_t> rail;
  std::vector<EndpointId> members;  // in rising order
  PairTable pairs;
  std::vector<CellState> states;
  std::vector<std::int64_t> last_ok_round;  // by member; -1 for none
  std::map<Cell, Failure> failures;
  std::vector<Silence> silences;
  std::vector<Series> series;
  std::map<TallyKey, Tally> tallies;
  std::map<Test, Unsupported> unsupported;
  TracedFlows traced;
  std::uint64_t unusable_rows = 0;  // marked ok, without a positive value

  [[nodiscard]] EndpointId src(Cell cell) const { return members[pairs.src[cell]]; }
  [[nodiscard]] EndpointId dst(Cell cell) const { return members[pairs.dst[cell]]; }
  [[nodiscard]] bool is_dense(std::size_t cells) const {
    return cells >= threshold::dense_share * members.size() * (members.size() - 1);
  }
  // It has not passed since. False for no_cell.
  [[nodiscard]] bool has_failed(Cell cell) const {
    const auto found = failures.find(cell);
    return found != failures.end() && !found->second.recovered;
  }
  [[nodiscard]] Member member_of(EndpointId id) const {
    return std::ranges::lower_bound(members, id) - members.begin();
  }
};

// Scans each test once. Empty if `rail` or `fabric` is given and a pair leaves it.
std::optional<Readings> read_rows(const Context& context, std::optional<std::int32_t> rail,
                                  std::optional<std::uint16_t> fabric = std::nullopt);

// Scans a series again, for the sweep's readings since the last --retest began, in the order of their rounds.
void scan_series(const Context& context, const Readings& readings, const Series& series,
                 const std::function<void(Cell, const Measurement&)>& visit);

}  // namespace fabscope::observed
