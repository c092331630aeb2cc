#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "layout.hpp"

namespace fabscope::verdict {

struct Domain {
  const Context& context;
  const Readings& readings;
  const Layout& layout;
};

enum class Metric : std::uint8_t { pass_or_fail, bandwidth, latency };

struct ClassLevel {
  Histogram swept;          // of the live cells
  double reference = 0;     // latency: the median
  double offset = 0;        // bandwidth: how far the best readings of the class lie below the best of all
  double alone_offset = 0;  // the same for retests
  double full_share = 1;    // of the cells, those that reach the best of all
  double usual_share = 1;   // those that reach the best of the class

  // Even its best readings are low, as under oversubscription: a low one proves little.
  [[nodiscard]] bool crowded() const { return offset > 0.15; }
};

// How bad each cell is, as the logarithm of a ratio to what a healthy pair reaches: 0 is healthy, 0.69 is
// half the bandwidth or twice the latency, and NaN is no reading. A failed cell is 1.
struct Field {
  Metric metric = Metric::pass_or_fail;
  const Series* series = nullptr;
  const std::vector<std::uint8_t>* class_of = nullptr;
  std::vector<float> swept;
  std::vector<float> alone;        // the best retest of the pair's worst flow label
  std::vector<float> alone_best;   // the best retest of any label
  std::vector<std::uint8_t> live;  // no cause explains it yet
  std::vector<bool> acquitted;     // by member: its bad cells are not the port's own fault
  std::array<ClassLevel, max_classes> classes;

  // The best level of bandwidth, as a share of the nominal rate where that is known; or the median latency.
  double reference = no_value;
  double alone_shift = 0;  // how much better than `reference` healthy pairs are alone
  double noise = 0;        // of one reading
  double repeat_noise = 0;
  std::size_t repeats = 0;
  std::size_t retested = 0;
  bool noisy = false;  // readings swing, so only a gross difference counts

  // The least differences that matter.
  double port_effect = 0.5;
  double network_effect = 0.5;
  double cut = 0.5;  // for a single reading

  [[nodiscard]] const ClassLevel& level_of(Cell cell) const { return classes[(*class_of)[cell]]; }
  [[nodiscard]] bool has_swept(Cell cell) const { return live[cell] != 0 && known(swept[cell]); }
  [[nodiscard]] bool has_alone(Cell cell) const { return live[cell] != 0 && known(alone[cell]); }
  [[nodiscard]] float swept_in_class(Cell cell) const { return swept[cell] - level_of(cell).offset; }
  [[nodiscard]] float alone_in_class(Cell cell) const { return alone[cell] - level_of(cell).alone_offset; }
  // The least that the path is proven to do, on the scale of `alone`.
  [[nodiscard]] float best(Cell cell) const { return std::fmin(swept[cell] + alone_shift, alone_best[cell]); }
  [[nodiscard]] bool is_small() const { return swept.size() <= 250; }

  // A cause explains these cells.
  void retire(const Cells& cells);
};

Field make_speed_field(const Domain& domain, const Series& series);
// From 1 for a bad cell, 0 for a good one and NaN.
Field make_pass_or_fail_field(const Domain& domain, std::vector<float> outcomes);

// The unit of a bandwidth field's reference for this pair, in Gb/s.
double scale_gbps(const Domain& domain, Cell cell);
// The reading, in microseconds or Gb/s, that is this bad for this cell.
double reading_at(const Domain& domain, const Field& field, Cell cell, double badness, bool alone = false);

}  // namespace fabscope::verdict
