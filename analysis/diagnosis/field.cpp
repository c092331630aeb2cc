#include "field.hpp"

#include <algorithm>
#include <set>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/observations/contract.hpp"

namespace fabscope::diagnosis {
namespace {

// Among fewer ports, two faults can leave no two sound pairs without a port in common.
constexpr std::size_t ports_for_independent_pairs = 8;
// One may meet a stall.
constexpr std::size_t control_pairs = 2;

// Levels are logarithms here, and smaller is better.
struct Top {
  double level = no_value;
  double noise = 0;
  Cells controls;
};

// The best level that other pairs reproduce: one with other ends, or any two. Where the hardware vouches for
// it, one pair will do.
template <class Counts>
Top top_of(const PairTable& pairs, const std::vector<float>& levels, bool one_will_do, Counts counts) {
  constexpr std::size_t cells_of_three_pairs = 5;
  Histogram histogram;
  Cells best;
  for (Cell cell = 0; cell < levels.size(); ++cell) {
    if (!known(levels[cell]) || !counts(cell)) continue;
    histogram.add(levels[cell]);
    if (best.size() == cells_of_three_pairs && levels[cell] >= levels[best.back()]) continue;
    best.insert(std::ranges::upper_bound(best, levels[cell], {}, [&](Cell one) { return levels[one]; }),
                cell);
    best.resize(std::min(best.size(), cells_of_three_pairs));
  }
  if (best.empty()) return {};
  const bool few = pairs.from_member.size() < ports_for_independent_pairs;
  float level = levels[best.front()];
  std::set<std::pair<Member, Member>> seen;
  for (const Cell cell : one_will_do || pairs.from_member.size() == 2 ? Cells{} : best) {
    seen.insert(std::minmax(pairs.src[cell], pairs.dst[cell]));
    level = levels[cell];
    if (few ? cell != best.front() : seen.size() == threshold::several_parts) break;
  }
  const auto is_other = [&](Member end) { return end != pairs.src[best[0]] && end != pairs.dst[best[0]]; };
  for (const Cell cell : best) {
    if (is_other(pairs.src[cell]) && is_other(pairs.dst[cell])) level = std::min(level, levels[cell]);
  }
  const double mode = histogram.mode_near(level);
  return {mode, histogram.spread_below(mode)};
}

// The standard deviation of one pair's readings alone.
double repeat_noise(const Series& series) {
  double squares = 0;
  double steps = 0;
  for (const auto& [cell, repeats] : series.repeats) {
    double last = no_value;
    for (const Repeat& repeat : repeats) {
      // Another label takes another path.
      if (repeat.load != Load::quiet || repeat.flow_label != repeats.front().flow_label) continue;
      if (known(last)) squares += std::pow(std::log(repeat.value / last), 2), ++steps;
      last = repeat.value;
    }
  }
  return steps > 0 ? std::sqrt(squares / steps / 2) : 0;
}

// Takes the field's levels from `expected`.
void fill_levels(const Domain& domain, const std::vector<float>& best, float window,
                 const std::function<double(Cell)>& standard, SpeedField& field) {
  const Series& series = *field.series;
  const float sign = is_latency(series.test) ? -1 : 1;
  field.level.assign(best.size(), no_value);
  field.poor_in_sweep.resize(best.size());
  for (Cell cell = 0; cell < best.size(); ++cell) {
    if (!known(best[cell])) continue;
    field.level[cell] = sign * std::log(static_cast<float>(standard(cell)) / best[cell]);
    field.poor_in_sweep[cell] = field.is_bad(cell);
  }
  std::vector<float> any_label = field.level;
  for (const auto& [cell, repeats] : series.repeats) {
    if (!known(best[cell])) continue;
    const Swept& swept = series.cells[cell];
    any_label[cell] += sign * std::log(best[cell] / best_reading(series, cell).any_label);
    field.poor_in_sweep[cell] = !swept.stale && sign * std::log(standard(cell) / swept.best) > field.cut;
  }
  level_ports(domain, any_label, window, field);
}

// Software is faster alone, and the best of many repeats is no standard. So the sweep sets it, as far as its
// best pairs bear it out beside the doubted ones: the CPUs may have had less to give by then.
Top noisy_top(const Domain& domain, const Series& series, const std::vector<float>& best, float unit) {
  const auto level_of = [&](float value) {
    return (is_latency(series.test) ? -1 : 1) * std::log(unit / value);
  };
  std::vector<float> levels(best.size(), no_value);
  Cells controls;
  for (Cell cell = 0; cell < best.size(); ++cell) {
    if (!known(best[cell]) || series.cells[cell].stale) continue;
    levels[cell] = level_of(series.cells[cell].best);
    controls.push_back(cell);
  }
  std::ranges::stable_sort(controls, {}, [&](Cell cell) { return levels[cell]; });
  controls.resize(std::min(controls.size(), control_pairs));
  double retested = no_value;
  for (const Cell cell : controls) {
    Sample own;
    for (const Repeat& repeat : series.repeats_of(cell)) own.add(level_of(repeat.value));
    retested = std::fmin(retested, own.median());
  }
  const double swept = top_of(domain.readings.pairs, levels, false, [](Cell) { return true; }).level;
  return {std::fmax(swept, retested), repeat_noise(series), std::move(controls)};
}

float first_known(const std::vector<float>& values) {
  const auto found = std::ranges::find_if(values, known);
  return found == values.end() ? 1 : *found;
}

// The most that each port can show: its own rate, or that of its fastest partner.
std::vector<float> reachable_gbps(const Domain& domain) {
  std::vector<float> rates;
  for (const EndpointId id : domain.readings.members) rates.push_back(domain.context.rates[id].gbps);
  std::vector<float> sorted = rates;
  std::erase(sorted, 0.0F);
  std::ranges::sort(sorted);
  if (sorted.size() < 2 || sorted.front() == sorted.back()) return {};
  for (float& gbps : rates) gbps = std::min(gbps, sorted[sorted.size() - 2]);
  return rates;
}

class BandwidthStandard {
 public:
  BandwidthStandard(const Domain& domain, const Series& series) : domain_(&domain) {
    const Context& context = domain.context;
    by_rate_ = fills_link(context, series);
    const bool large = series.size_bytes == 0 || series.size_bytes >= threshold::filling_message_bytes;
    for (const EndpointId id : domain.readings.members) {
      gbps_.push_back(context.rates[id].gbps);
      least_gbps_.push_back(large && !is_atomic(series.test)
                                ? observed::owed_gbps(context, id, context.terms(id).min_gbps)
                                : 0);
      by_rate_ = by_rate_ && (gbps_.back() > 0 || context.endpoint(id).state != PortState::active);
    }
    class_share_.fill(1);
  }

  [[nodiscard]] bool by_rate() const { return by_rate_; }
  [[nodiscard]] float rate_gbps(Cell cell) const { return of_slower_end(gbps_, cell); }
  [[nodiscard]] float least_gbps(Cell cell) const { return of_slower_end(least_gbps_, cell); }
  // What the best level is a share of.
  [[nodiscard]] float unit_gbps(Cell cell) const {
    return by_rate_ && rate_gbps(cell) > 0 ? rate_gbps(cell) : fixed_unit_gbps;
  }
  [[nodiscard]] double expected_gbps(Cell cell) const {
    const double gbps = share * unit_gbps(cell) * class_share_[domain_->layout.class_of[cell]];
    return rate_gbps(cell) > 0 ? std::min<double>(gbps, rate_gbps(cell)) : gbps;
  }

  // A longer path may cost a lone flow a little. If it costs much, that is a fault and not a class.
  void allow_for_distance(const std::vector<float>& levels, double top) {
    for (std::size_t hops = 1; hops < max_classes && domain_->layout.levels() > 0; ++hops) {
      const auto in_class = [&](Cell cell) { return domain_->layout.class_of[cell] == hops; };
      const double own = std::exp(top - top_of(domain_->readings.pairs, levels, false, in_class).level);
      if (own >= threshold::far_class_share) class_share_[hops] = std::min(1.0, own);
    }
  }

  double share = 1;
  float fixed_unit_gbps = 1;

 private:
  [[nodiscard]] float of_slower_end(const std::vector<float>& figures, Cell cell) const {
    return std::min(figures[domain_->readings.pairs.src[cell]], figures[domain_->readings.pairs.dst[cell]]);
  }

  const Domain* domain_;
  bool by_rate_ = false;
  std::vector<float> gbps_;
  std::vector<float> least_gbps_;
  std::array<float, max_classes> class_share_{};
};

}  // namespace

double limit_of_cell(const SpeedField& field, Cell cell) {
  if (!is_latency(field.series->test)) return field.expected(cell) * std::exp(-field.cut);
  return field.noisy ? field.expected(cell) * std::exp(field.cut) : field.expected(cell) + field.cut;
}

std::uint32_t flow_label_of(const Series& series, Cell cell) {
  const Swept& swept = series.cells[cell];
  if (swept.count > 0 && !swept.stale) return swept.flow_label;
  return series.repeats_of(cell).empty() ? 0 : series.repeats_of(cell).front().flow_label;
}

Best best_reading(const Series& series, Cell cell, FigureOf figure) {
  const auto better = [&](float one, float other) {
    return is_latency(series.test) ? std::fmin(one, other) : std::fmax(one, other);
  };
  const Swept& swept = series.cells[cell];
  const float in_sweep = swept.stale ? no_value : figure(swept.best, swept.p99_us);
  Best best{in_sweep, in_sweep};
  if (series.repeats_of(cell).empty()) return best;
  const std::uint32_t label = flow_label_of(series, cell);
  for (const Repeat& repeat : series.repeats_of(cell)) {
    const float value = figure(repeat.value, repeat.p99_us);
    best.any_label = better(best.any_label, value);
    if (repeat.flow_label == label || label == 0) best.own_label = better(best.own_label, value);
  }
  return best;
}

std::vector<float> best_readings(const Domain& domain, const Series& series, FigureOf figure) {
  std::vector<float> best(series.cells.size());
  for (Cell cell = 0; cell < best.size(); ++cell) {
    const Swept& swept = series.cells[cell];
    best[cell] = swept.stale ? no_value : figure(swept.best, swept.p99_us);
  }
  for (const auto& [cell, repeats] : series.repeats)
    best[cell] = best_reading(series, cell, figure).own_label;
  const std::vector<std::uint32_t>& host_of = domain.context.host_of;
  for (Cell cell = 0; cell < best.size(); ++cell) {
    if (host_of[domain.readings.src(cell)] == host_of[domain.readings.dst(cell)]) best[cell] = no_value;
  }
  return best;
}

bool fills_link(const Context& context, const Series& series) {
  const MeasureSettings& measure = context.info.settings.measure;
  return !is_latency(series.test) && !is_atomic(series.test) && !context.software && !context.imported() &&
         series.size_bytes >= threshold::filling_message_bytes &&
         measure.send_depth >= threshold::filling_send_depth && !capabilities_of(measure).datagrams;
}

void level_ports(const Domain& domain, const std::vector<float>& levels, float window, Field& field) {
  const PairTable& pairs = domain.readings.pairs;
  const std::size_t members = pairs.from_member.size();
  for (const int side : {0, 1}) {
    const auto for_telling_cells = [&](auto visit) {
      for (Cell cell = 0; cell < levels.size(); ++cell) {
        const Member member = pairs.end(cell, side);
        if (known(levels[cell]) && field.keeps_up(pairs.end(cell, 1 - side), member))
          visit(member, levels[cell]);
      }
    };
    std::vector<float> best(members, INFINITY);
    for_telling_cells([&](Member member, float level) { best[member] = std::min(best[member], level); });
    std::vector<float> sums(members);
    std::vector<float> counts(members);
    for_telling_cells([&](Member member, float level) {
      if (level <= best[member] + window) sums[member] += level, ++counts[member];
    });
    field.port_level[side].resize(members);
    for (Member member = 0; member < members; ++member)
      field.port_level[side][member] = counts[member] > 0 ? sums[member] / counts[member] : no_value;
  }
}

SpeedField bandwidth_field(const Domain& domain, const Series& series, bool to_limits) {
  const Context& context = domain.context;
  const std::vector<float> best = best_readings(domain, series);
  BandwidthStandard standard(domain, series);
  standard.fixed_unit_gbps = first_known(best);
  std::vector<float> levels(best.size());
  for (Cell cell = 0; cell < best.size(); ++cell)
    levels[cell] = std::log(standard.unit_gbps(cell) / best[cell]);
  const Top top = context.software
                      ? noisy_top(domain, series, best, standard.fixed_unit_gbps)
                      : top_of(domain.readings.pairs, levels, standard.by_rate(), [](Cell) { return true; });
  standard.share = std::exp(-top.level);
  if (!standard.by_rate() && !context.software) standard.allow_for_distance(levels, top.level);

  SpeedField field;
  field.series = &series;
  field.controls = top.controls;
  field.may_collide = !series.swept_alone;
  field.noisy = context.software || top.noise > threshold::noisy_spread;
  if (!is_atomic(series.test)) field.port_gbps = reachable_gbps(domain);
  const double asked =
      -std::log(context.spec.bandwidth.min_fraction_of_peers.value_or(threshold::fraction_of_peers));
  const double scatter = threshold::noise_deviations * top.noise;
  field.port_cut =
      field.noisy ? std::max({asked, -std::log(threshold::noisy_bandwidth_share), scatter}) : asked;
  field.cut = std::max<double>(field.port_cut, scatter);
  field.tolerance = std::max<double>(field.cut, -std::log(threshold::fraction_of_peers));

  // Each limit is turned into the standard of which it would be the cut.
  double least_share = 0;
  bool meets_least_gbps = false;
  Sample expected;
  for (Cell cell = 0; cell < best.size(); cell += 1 + best.size() / 10007) {
    if (!known(best[cell])) continue;
    expected.add(standard.expected_gbps(cell));
    meets_least_gbps = meets_least_gbps || standard.expected_gbps(cell) >= standard.least_gbps(cell);
  }
  field.best = expected.quantile(1);
  field.usual = expected.median();
  if (standard.by_rate()) {
    field.best_share_of_link = std::min(1.0, standard.share);
    // A far GPU lowers the limit only where the whole rail is built so.
    float usable_share = 0;
    for (const EndpointId id : domain.readings.members)
      usable_share = std::max(usable_share, context.rates[id].usable_share);
    field.fraction_of_link =
        context.spec.bandwidth.min_fraction_of_link.value_or(threshold::fraction_of_link * usable_share) *
        (context.plan().bidirectional ? threshold::both_ways_share : 1);
    const double margin = std::log(field.best_share_of_link / field.fraction_of_link);
    field.below_limits = margin < 0;
    if (margin >= 0) field.port_cut = std::min<double>(field.port_cut, margin);
    if (margin < 0 && to_limits) least_share = field.fraction_of_link;
  }
  field.below_limits = field.below_limits || (expected.count() > 0 && !meets_least_gbps);
  const bool to_least_gbps = to_limits || !field.below_limits;
  const double headroom = std::exp(field.cut);
  if (least_share > 0) field.port_cut = field.cut;
  field.expected = [standard, rate_alone = field.below_limits && to_limits && standard.by_rate()](Cell cell) {
    return rate_alone ? standard.rate_gbps(cell) : standard.expected_gbps(cell);
  };
  const double port_headroom = std::exp(field.port_cut);
  fill_levels(
      domain, best, field.noisy ? 0 : scatter,
      [&](Cell cell) {
        return std::max({standard.expected_gbps(cell), headroom * least_share * standard.rate_gbps(cell),
                         to_least_gbps
                             ? (field.below_limits ? headroom : port_headroom) * standard.least_gbps(cell)
                             : 0});
      },
      field);
  return field;
}

SpeedField noisy_latency_field(const Domain& domain, const Series& series) {
  const std::vector<float> best = best_readings(domain, series);
  const float unit_us = first_known(best);
  const Top top = noisy_top(domain, series, best, unit_us);
  SpeedField field;
  field.series = &series;
  field.controls = top.controls;
  field.round_trip = true;
  field.may_collide = true;
  field.noisy = true;
  field.best = field.usual = field.reference_us = unit_us * std::exp(top.level);
  field.expected = [us = field.best](Cell) { return us; };
  const double ratio =
      std::max(threshold::noisy_latency_ratio, domain.context.spec.latency.max_ratio_to_peers.value_or(0));
  field.cut = field.port_cut = field.tolerance =
      std::max(std::log(ratio), threshold::noise_deviations * top.noise);
  fill_levels(domain, best, 0, field.expected, field);
  return field;
}

}  // namespace fabscope::diagnosis
