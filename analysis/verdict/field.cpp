#include "field.hpp"

#include <algorithm>
#include <map>

namespace fabscope::verdict {
namespace {

// The reasons for these are in docs/faults.md.
constexpr double least_bandwidth_share = 0.9;
constexpr double noisy_bandwidth_effect = 0.4;
constexpr double noisy_latency_effect = 1.1;
constexpr double noisy_spread = 0.12;
constexpr double least_latency_share = 0.15;
constexpr double short_fibre_us = 0.22;
constexpr double longest_hop_us = 0.31;  // a larger step between classes is mostly fibre itself
constexpr double long_fibre_us = 0.45;
constexpr double class_shortfall = 0.29;  // a quarter of the bandwidth

struct Top {
  double mode = no_value;
  double spread = 0;
};

// The best level that many sources reach. Contention and faults only ever lower bandwidth, so this is what a
// healthy pair does, even where most pairs do less.
class TopFinder {
 public:
  explicit TopFinder(std::size_t members) : best_(members, no_value) {}

  void add(Member source, float badness) {
    histogram_.add(badness);
    best_[source] = std::fmin(best_[source], badness);
  }

  [[nodiscard]] Top find() const {
    std::vector<float> bests;
    std::ranges::copy_if(best_, std::back_inserter(bests), known);
    if (bests.empty()) return {};
    const double mode = histogram_.mode_near(quantile_of(bests, 0.2));
    return {mode, histogram_.spread_below(mode)};
  }

 private:
  Histogram histogram_;
  std::vector<float> best_;
};

Field blank_field(const Domain& domain, Metric metric) {
  const std::vector<float> none(domain.readings.pairs.size(), no_value);
  return {.metric = metric,
          .class_of = &domain.layout.class_of,
          .swept = none,
          .alone = none,
          .alone_best = none,
          .live = std::vector<std::uint8_t>(none.size(), 1),
          .acquitted = std::vector<bool>(domain.readings.members.size())};
}

bool crosses_fabric(const Domain& domain, Cell cell) {
  const std::vector<std::uint32_t>& host_of = domain.context.host_of;
  return host_of[domain.readings.src(cell)] != host_of[domain.readings.dst(cell)];
}

float badness_of(const Domain& domain, const Field& field, Cell cell, double value) {
  if (field.metric == Metric::bandwidth) return std::log(field.reference * scale_gbps(domain, cell) / value);
  return std::log(std::max(0.02, 1 + (value - field.level_of(cell).reference) / field.reference));
}

void fill_swept(const Domain& domain, Field& field) {
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    const float value = field.series->cells[cell].value;
    if (known(value) && crosses_fabric(domain, cell))
      field.swept[cell] = badness_of(domain, field, cell, value);
  }
}

void refresh_shares(Field& field) {
  if (field.metric != Metric::bandwidth) return;
  for (ClassLevel& level : field.classes) {
    if (level.swept.total() <= 0) continue;
    level.full_share = level.swept.count_below(field.cut) / level.swept.total();
    level.usual_share = level.swept.count_below(level.offset + field.cut) / level.swept.total();
  }
}

void fill_histograms(Field& field) {
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (known(field.swept[cell])) field.classes[(*field.class_of)[cell]].swept.add(field.swept[cell]);
  }
  refresh_shares(field);
}

// Interference only ever makes a reading worse, so each flow label counts with its best one. A label that
// was read once, and not in the sweep, is too little to hold against a pair.
void add_retests(const Domain& domain, Field& field, Cell cell, const std::vector<Measurement>& rows,
                 std::vector<float>& steps) {
  std::map<std::uint32_t, std::vector<float>> by_label;
  for (const Measurement& row : rows)
    by_label[row.flow_label].push_back(badness_of(domain, field, cell, row.value()));
  for (const auto& [label, values] : by_label) {
    for (std::size_t next = 1; next < values.size(); ++next) steps.push_back(values[next] - values[next - 1]);
    const float best = std::ranges::min(values);
    field.alone_best[cell] = std::fmin(field.alone_best[cell], best);
    if (values.size() > 1 || label == field.series->cells[cell].flow_label) {
      field.alone[cell] = std::fmax(field.alone[cell], best);
    }
  }
  if (!known(field.alone[cell])) field.alone[cell] = field.alone_best[cell];
  ++field.retested;
}

void fill_alone(const Domain& domain, Field& field) {
  std::vector<float> steps;
  for (const auto& [cell, rows] : field.series->retests) {
    if (crosses_fabric(domain, cell)) add_retests(domain, field, cell, rows, steps);
  }
  field.repeats = steps.size();
  // Among a few repeats, one passing disturbance would make a steady fabric look noisy, and hide its faults.
  constexpr std::size_t enough_repeats = 12;
  if (domain.context.software || steps.size() >= enough_repeats)
    field.repeat_noise = spread_of(steps, 0) / std::sqrt(2.0);
}

void shift_alone(Field& field, double shift) {
  field.alone_shift = known(shift) ? std::max(0.0, shift) : 0;
  for (const auto& retest : field.series->retests) {
    field.alone[retest.first] += field.alone_shift;
    field.alone_best[retest.first] += field.alone_shift;
  }
}

// By class, and last for all classes together.
std::vector<Top> tops_of(const Domain& domain, const std::vector<float>& badness) {
  std::vector<TopFinder> finders(max_classes + 1, TopFinder(domain.readings.members.size()));
  for (Cell cell = 0; cell < badness.size(); ++cell) {
    if (!known(badness[cell])) continue;
    finders[domain.layout.class_of[cell]].add(domain.readings.pairs.src[cell], badness[cell]);
    finders.back().add(domain.readings.pairs.src[cell], badness[cell]);
  }
  std::vector<Top> tops;
  for (const TopFinder& finder : finders) tops.push_back(finder.find());
  return tops;
}

void level_bandwidth(const Domain& domain, Field& field) {
  Sample shares;
  for (Cell cell = 0; cell < field.swept.size(); cell += 1 + field.swept.size() / 10007) {
    shares.add(field.series->cells[cell].value / scale_gbps(domain, cell));
  }
  field.reference = shares.count() > 0 ? shares.median() : 1;
  fill_swept(domain, field);
  const std::vector<Top> tops = tops_of(domain, field.swept);
  const double top = tops.back().mode;
  field.reference *= std::exp(-top);
  field.noise = tops.back().spread;
  for (float& badness : field.swept) badness -= top;
  fill_alone(domain, field);
  const std::vector<Top> alone_tops = tops_of(domain, field.alone_best);
  shift_alone(field, -alone_tops.back().mode);
  for (std::size_t index = 0; index < max_classes; ++index) {
    ClassLevel& level = field.classes[index];
    level.offset = known(tops[index].mode) ? std::max(0.0, tops[index].mode - top) : 0;
    const double alone = std::fmin(level.offset, alone_tops[index].mode + field.alone_shift);
    // A longer path may cost a lone flow a little. If it costs much, that is a fault and not a class.
    level.alone_offset = alone < class_shortfall ? std::max(0.0, alone) : 0;
    if (field.series->swept_alone && level.offset >= class_shortfall) level.offset = 0;
  }
}

void level_latency(const Domain& domain, Field& field) {
  const Layout& layout = domain.layout;
  std::array<Sample, max_classes> by_class;
  Sample all;
  for (Cell cell = 0; cell < field.swept.size(); ++cell) {
    if (!crosses_fabric(domain, cell)) continue;
    by_class[layout.class_of[cell]].add(field.series->cells[cell].value);
    all.add(field.series->cells[cell].value);
  }
  // One fault among four or fewer peers touches half of the pairs or more, and would move the median.
  const auto usual = [](const Sample& sample, std::size_t peers) {
    return sample.quantile(peers <= 4 ? 0.25 : 0.5);
  };
  field.reference = usual(all, domain.readings.members.size());
  for (std::size_t index = 0; index < max_classes; ++index) {
    const bool between_groups = index > 0 && index <= layout.levels();
    field.classes[index].reference = usual(
        by_class[index], between_groups ? layout.groups(index - 1).size() : domain.readings.members.size());
  }
  // Endpoints without a place are few, and often the faulty ones: hold them to the longest paths.
  if (by_class[layout.levels()].count() > 0) {
    field.classes[layout.unplaced_class()].reference = field.classes[layout.levels()].reference;
  }
  fill_swept(domain, field);
  Histogram histogram;
  for (const float badness : field.swept) {
    if (known(badness)) histogram.add(badness);
  }
  field.noise = histogram.spread_below(0);
  fill_alone(domain, field);
  Sample alone;
  for (const auto& retest : field.series->retests) alone.add(field.alone_best[retest.first]);
  shift_alone(field, domain.context.software ? -alone.quantile(0.25) : 0);
}

void set_bandwidth_effects(const Spec& spec, Field& field) {
  const double asked = -std::log(spec.bandwidth.min_fraction_of_peers.value_or(least_bandwidth_share));
  field.port_effect = std::max(asked, field.noisy ? noisy_bandwidth_effect : 0.005);
  field.network_effect = field.port_effect;
}

void set_latency_effects(const Domain& domain, Field& field) {
  const double step_us =
      domain.layout.levels() > 0 ? field.classes[1].reference - field.classes[0].reference : 0;
  const double fibre_us = std::max(short_fibre_us, step_us <= longest_hop_us ? 1.12 * step_us : 0);
  field.port_effect = std::log1p(std::max(least_latency_share, fibre_us / field.reference));
  field.network_effect = std::log1p(std::max(least_latency_share, long_fibre_us / field.reference));
  if (const auto ratio = domain.context.spec.latency.max_ratio_to_peers) {
    field.port_effect = field.network_effect = std::max(0.005, std::log(*ratio));
  }
  if (!field.noisy) return;
  field.port_effect = field.network_effect = std::max(field.port_effect, noisy_latency_effect);
}

}  // namespace

void Field::retire(const Cells& cells) {
  for (const Cell cell : cells) {
    if (has_swept(cell)) classes[(*class_of)[cell]].swept.add(swept[cell], -1);
    live[cell] = 0;
  }
  refresh_shares(*this);
}

double scale_gbps(const Domain& domain, Cell cell) {
  const std::vector<float>& nominal = domain.context.nominal_gbps;
  const float from = nominal[domain.readings.src(cell)];
  const float to = nominal[domain.readings.dst(cell)];
  return from > 0 && to > 0 ? std::min(from, to) : 1;
}

double reading_at(const Domain& domain, const Field& field, Cell cell, double badness, bool alone) {
  if (alone) badness -= field.alone_shift;
  if (field.metric == Metric::bandwidth)
    return field.reference * scale_gbps(domain, cell) * std::exp(-badness);
  return field.level_of(cell).reference + field.reference * std::expm1(badness);
}

Field make_speed_field(const Domain& domain, const Series& series) {
  const bool latency = is_latency(series.test);
  Field field = blank_field(domain, latency ? Metric::latency : Metric::bandwidth);
  field.series = &series;
  latency ? level_latency(domain, field) : level_bandwidth(domain, field);
  field.noisy = domain.context.software || std::max(field.noise, field.repeat_noise) > noisy_spread;
  latency ? set_latency_effects(domain, field) : set_bandwidth_effects(domain.context.spec, field);
  field.cut = std::max(field.network_effect, 4 * field.noise);
  fill_histograms(field);
  return field;
}

Field make_pass_or_fail_field(const Domain& domain, std::vector<float> outcomes) {
  Field field = blank_field(domain, Metric::pass_or_fail);
  field.swept = std::move(outcomes);
  fill_histograms(field);
  return field;
}

}  // namespace fabscope::verdict
