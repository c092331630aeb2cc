#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "fabscope/diagnosis/diagnosis.hpp"

namespace fabscope::diagnosis {

using namespace observed;

// How bad each pair is in one respect. 0 is as expected, and NaN is no reading.
struct Field {
  const Series* series = nullptr;  // none for failures, of which one is proof enough
  std::vector<float> level;        // by cell: of its best reading with the sweep's flow label
  std::vector<bool> poor_in_sweep;
  std::vector<Cell> may_be_farther;              // bad for their inferred hops, but like the longest paths
  std::array<std::vector<float>, 2> port_level;  // sending and receiving, by member
  std::vector<float> port_gbps;                  // by member, where ports differ in rate; else empty
  std::vector<Cell> controls;                    // on software devices, the pairs that set the standard
  Cell unconfirmed_standard = no_cell;           // the fastest pair, while its reading may have been luck
  float cut = 0.5;                               // a cell beyond this is bad
  float port_cut = 0.5;
  float tolerance = 0.5;     // levels this close have one cause
  bool round_trip = false;   // a cell depends on the path back too
  bool may_collide = false;  // the sweep's readings are lower bounds
  bool noisy = false;

  [[nodiscard]] bool is_bad(Cell cell) const { return level[cell] > cut; }
  [[nodiscard]] bool is_doubted(Member member, int side) const { return port_level[side][member] > port_cut; }
  [[nodiscard]] bool is_cleared(Member member, int side) const {
    return port_level[side][member] <= port_cut;
  }
  [[nodiscard]] float gbps_of(const PairTable& pairs, Cell cell) const {
    return port_gbps.empty() ? 0 : std::min(port_gbps[pairs.src[cell]], port_gbps[pairs.dst[cell]]);
  }
  // A slower partner cannot show what a port can do.
  [[nodiscard]] bool keeps_up(Member partner, Member member) const {
    return port_gbps.empty() || port_gbps[partner] >= threshold::fraction_of_link * port_gbps[member];
  }
};

// A field of speeds, and the standard that it was measured against.
struct SpeedField : Field {
  std::function<double(Cell)> expected;  // in microseconds or Gb/s
  double best = no_value;                // what sound pairs reach at best, and as a rule
  double usual = no_value;
  double best_share_of_link = no_value;  // where the inventory says what a pair can do
  double fraction_of_link = no_value;    // the limit on that
  double reference_us = no_value;        // what latency ratios are taken to
  bool below_limits = false;             // even the best pairs are
  std::vector<bool> may_be_a_hop;        // by member
  std::vector<double> class_us;          // the standards of the hop classes that have pairs

  [[nodiscard]] bool is_late(Member member) const { return port_level[0][member] > port_cut / 2; }
};

// A reading this good clears the pair.
double limit_of_cell(const SpeedField& field, Cell cell);

// The best of a pair's readings, by `figure`: with the sweep's flow label, and with any.
struct Best {
  float own_label = no_value;
  float any_label = no_value;
};
using FigureOf = float (*)(float value, float p99_us);
inline float plain_figure(float value, float /*p99_us*/) { return value; }
Best best_reading(const Series& series, Cell cell, FigureOf figure = plain_figure);
// The same with the sweep's label, for every pair that crosses the fabric.
std::vector<float> best_readings(const Domain& domain, const Series& series, FigureOf figure = plain_figure);
std::uint32_t flow_label_of(const Series& series, Cell cell);

// Whether a sound port reaches its link's rate in this test.
bool fills_link(const Context& context, const Series& series);

// With `to_limits` false, a rail that is below its limits as a whole is held only to its own best pairs.
SpeedField bandwidth_field(const Domain& domain, const Series& series, bool to_limits);
SpeedField latency_field(const Domain& domain, const Series& series);
// On software devices, where latency is as noisy as bandwidth and shows no hops.
SpeedField noisy_latency_field(const Domain& domain, const Series& series);
// Sets each port's level to that of its best cells: the mean of those within `window` of the very best.
void level_ports(const Domain& domain, const std::vector<float>& levels, float window, Field& field);

}  // namespace fabscope::diagnosis
