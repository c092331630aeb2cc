#include <algorithm>
#include <memory>

#include "fabscope/core/random.hpp"
#include "field.hpp"

// A pair's latency is its hop class's, plus an offset for each end and for each end's uplinks. What is
// expected is the sum for the best ports and leaves, with the small offsets that cables explain.
namespace fabscope::diagnosis {
namespace {

constexpr std::size_t fitted_cells_per_port = 48;  // of each class
constexpr int polishing_passes = 5;

// The middle of the best values that agree within `width`. One value alone sets no standard.
double best_cluster(std::vector<float> values, double width) {
  std::erase_if(values, [](float value) { return !known(value); });
  if (values.empty()) return 0;
  std::ranges::sort(values);
  if (values.size() <= 2) return values[0];
  // Among three, one slow pair and two slow ends look alike, and only the best pair tells.
  if (values.size() == 3) return (values[0] + values[1]) / 2;
  values.erase(std::ranges::upper_bound(values, values[1] + width), values.end());
  return median_of(std::move(values));
}

// Tukey's median polish.
class OffsetFit {
 public:
  OffsetFit(const Domain& domain, const std::vector<float>& latency_us)
      : pairs_(domain.readings.pairs),
        layout_(domain.layout),
        latency_us_(latency_us),
        of_port_(pairs_.from_member.size()),
        port_us(of_port_.size()),
        near_us(layout_.levels() == 0 ? 1 : layout_.groups(0).size(), no_value) {
    choose_cells();
    start_from_best_readings();
    for (int pass = 0; pass < polishing_passes; ++pass) {
      fit_classes();
      for (Member member = 0; member < of_port_.size(); ++member) {
        if (!of_port_[member].empty()) port_us[member] += median_residual(of_port_[member]);
      }
    }
    fit_classes();
  }

  [[nodiscard]] bool has_readings(Member member) const { return !of_port_[member].empty(); }
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] const Cells& cells_of(Member member) const { return of_port_[member]; }
  [[nodiscard]] float residual(Cell cell) const {
    const std::uint8_t hops = layout_.class_of[cell];
    const float base = hops == 0 ? near_us[layout_.leaf_of(pairs_.src[cell])] : class_us[hops];
    return latency_us_[cell] - (known(base) ? base : 0) - port_us[pairs_.src[cell]] -
           port_us[pairs_.dst[cell]];
  }

 private:
  void choose_cells() {
    std::array<std::size_t, max_classes> counts{};
    for (Cell cell = 0; cell < latency_us_.size(); ++cell) ++counts[layout_.class_of[cell]];
    const std::size_t wanted = fitted_cells_per_port * of_port_.size();
    for (Cell cell = 0; cell < latency_us_.size(); ++cell) {
      const std::size_t count = counts[layout_.class_of[cell]];
      if (!known(latency_us_[cell]) || (count > wanted && (mix_bits(cell) >> 32) * count >= wanted << 32))
        continue;
      cells_.push_back(cell);
      of_port_[pairs_.src[cell]].push_back(cell);
      of_port_[pairs_.dst[cell]].push_back(cell);
    }
  }

  // However many ports are slow, each has its best reading with a sound one.
  void start_from_best_readings() {
    std::array<float, max_classes> least;
    least.fill(INFINITY);
    for (const Cell cell : cells_)
      least[layout_.class_of[cell]] = std::min(least[layout_.class_of[cell]], latency_us_[cell]);
    for (Member member = 0; member < of_port_.size(); ++member) {
      float excess = of_port_[member].empty() ? 0 : INFINITY;
      for (const Cell cell : of_port_[member])
        excess = std::min(excess, latency_us_[cell] - least[layout_.class_of[cell]]);
      port_us[member] = excess;
    }
  }

  void fit_classes() {
    std::vector<Cells> by_term(max_classes + near_us.size());
    for (const Cell cell : cells_) {
      const std::uint8_t hops = layout_.class_of[cell];
      by_term[hops > 0 ? hops : max_classes + layout_.leaf_of(pairs_.src[cell])].push_back(cell);
    }
    for (std::size_t term = 0; term < by_term.size(); ++term) {
      if (by_term[term].empty()) continue;
      float& us = term < max_classes ? class_us[term] : near_us[term - max_classes];
      us = (known(us) ? us : 0) + median_residual(by_term[term]);
    }
  }

  [[nodiscard]] float median_residual(const Cells& cells) const {
    std::vector<float> residuals;
    residuals.reserve(cells.size());
    for (const Cell cell : cells) residuals.push_back(residual(cell));
    return median_of(std::move(residuals));
  }

  const PairTable& pairs_;
  const Layout& layout_;
  const std::vector<float>& latency_us_;
  Cells cells_;
  std::vector<Cells> of_port_;

 public:
  std::vector<float> port_us;
  std::vector<float> near_us;  // by leaf: what its own pairs have beyond their ends' offsets
  std::array<float, max_classes> class_us{};
};

// The fit, turned into what each port and each port's leaf has above the best.
struct Offsets {
  std::vector<float> port_us;
  std::vector<float> uplink_us;  // by member
  std::vector<bool> alone;       // on its leaf, so that the two cannot be told apart
  std::array<float, max_classes> class_us{};
};

Offsets offsets_of(const Layout& layout, const OffsetFit& fit, double port_width_us, double path_width_us) {
  const std::size_t members = fit.port_us.size();
  std::vector<std::vector<Member>> leaves(fit.near_us.size());
  for (Member member = 0; member < members; ++member) {
    if (!fit.has_readings(member)) continue;
    layout.leaf_of(member) == ungrouped ? leaves.push_back({member})
                                        : leaves[layout.leaf_of(member)].push_back(member);
  }
  const auto near_us = [&](std::size_t leaf) {
    return leaf < fit.near_us.size() ? fit.near_us[leaf] : no_value;
  };
  std::vector<float> own;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (const Member member : leaves[leaf]) own.push_back(fit.port_us[member] + near_us(leaf) / 2);
  }
  const double best_port_us = best_cluster(own, port_width_us);

  // Without a pair of its own, all that a leaf's best ports have is laid to its uplinks.
  std::vector<float> uplinks(leaves.size(), no_value);
  std::vector<float> of_real_leaves;
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    std::vector<float> ports;
    for (const Member member : leaves[leaf]) ports.push_back(fit.port_us[member]);
    uplinks[leaf] =
        known(near_us(leaf)) ? -near_us(leaf) / 2 : best_cluster(ports, port_width_us) - best_port_us;
    // A leaf whose own pairs seem slower than those that leave it has met a stall, and sets no standard.
    // Of two leaves, the fit knows only the sum.
    const bool stalled = leaves.size() > 2 && near_us(leaf) > std::ranges::max(fit.class_us) + path_width_us;
    if (ports.size() > 1 && !stalled) of_real_leaves.push_back(uplinks[leaf]);
  }
  const double best_uplink_us =
      best_cluster(of_real_leaves.empty() ? uplinks : of_real_leaves, path_width_us);

  Offsets offsets{std::vector<float>(members, no_value), std::vector<float>(members),
                  std::vector<bool>(members)};
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    for (const Member member : leaves[leaf]) {
      offsets.alone[member] = leaves[leaf].size() == 1;
      offsets.uplink_us[member] = offsets.alone[member] ? 0 : uplinks[leaf] - best_uplink_us;
      offsets.port_us[member] =
          fit.port_us[member] - best_port_us - best_uplink_us - offsets.uplink_us[member];
    }
  }
  for (std::size_t hops = 0; hops < max_classes; ++hops)
    offsets.class_us[hops] = 2 * best_port_us + (hops == 0 ? 0 : fit.class_us[hops] + 2 * best_uplink_us);
  return offsets;
}

// A class that only lone hosts use has whatever latency they have. Beyond any hop, that is their ports'.
void limit_hops_of_lone_hosts(const Domain& domain, const Cells& cells, Offsets& offsets) {
  std::array<bool, max_classes> between_others{};
  std::vector<std::size_t> nearest(offsets.alone.size(), max_classes);
  for (const Cell cell : cells) {
    const std::size_t hops = domain.layout.class_of[cell];
    const std::array ends{domain.readings.pairs.src[cell], domain.readings.pairs.dst[cell]};
    if (!offsets.alone[ends[0]] && !offsets.alone[ends[1]]) between_others[hops] = true;
    for (const Member end : ends) nearest[end] = std::min(nearest[end], hops);
  }
  float nearer_us = no_value;
  for (std::size_t hops = 0; hops < max_classes; ++hops) {
    float& class_us = offsets.class_us[hops];
    if (between_others[hops]) nearer_us = class_us;
    if (!is_beyond_any_hop(nearer_us, class_us)) continue;
    for (Member member = 0; member < nearest.size(); ++member) {
      if (offsets.alone[member] && nearest[member] == hops) offsets.port_us[member] += class_us - nearer_us;
    }
    class_us = nearer_us;
  }
}

// Large messages take longer over slower links.
std::function<float(Cell)> wire_time_us(const Domain& domain, const Series& series) {
  return [&domain, bits = series.size_bytes * 8e-3F](Cell cell) {
    const std::vector<PortRate>& rates = domain.context.rates;
    const float gbps = std::min(rates[domain.readings.src(cell)].gbps, rates[domain.readings.dst(cell)].gbps);
    return gbps > 0 ? bits / gbps : 0;
  };
}

// Among few ports the fastest pair is the standard, so it counts with the best latency that it has had twice.
// That takes a third reading, since either of two may have met a stall. Returns the pair if it lacks one.
Cell discount_luck(const PairTable& pairs, const Series& series, std::vector<float>& latency_us) {
  Cell fastest = no_cell;
  for (Cell cell = 0; cell < latency_us.size(); ++cell) {
    if (known(latency_us[cell]) && (fastest == no_cell || latency_us[cell] < latency_us[fastest]))
      fastest = cell;
  }
  if (fastest == no_cell) return no_cell;
  std::vector<float> own_us;
  if (series.cells[fastest].count > 0) own_us.push_back(series.cells[fastest].best);
  for (const Repeat& repeat : series.repeats_of(fastest)) own_us.push_back(repeat.value);
  if (own_us.size() < threshold::confirming_rounds) return fastest;
  std::ranges::sort(own_us);
  const float twice_us = latency_us[fastest] + own_us[1] - own_us[0];
  for (const Cell cell : {fastest, pairs.reverse(fastest)}) {
    if (cell != no_cell && latency_us[cell] < twice_us) latency_us[cell] = twice_us;
  }
  return no_cell;
}

// Two slow ports are twice as slow together, whereas two hosts on another leaf are not.
void mark_possible_hops(const Domain& domain, const Offsets& offsets, SpeedField& field) {
  const PairTable& pairs = domain.readings.pairs;
  // Among few ports, scatter can pass for leaves.
  const bool leaves_unseen =
      domain.layout.inferred &&
      (field.class_us.size() < 2 || std::ranges::max(field.class_us) < field.best + threshold::least_hop_us);
  field.may_be_a_hop.resize(offsets.port_us.size());
  std::vector<Member> cleared;
  for (Member member = 0; member < offsets.port_us.size(); ++member) {
    const float level = field.port_level[0][member];
    if (!field.is_doubted(member, 0) || level > field.cut) continue;
    const bool adds_up = std::ranges::any_of(pairs.from_member[member], [&](Cell cell) {
      const float other = field.port_level[0][pairs.dst[cell]];
      return field.is_doubted(pairs.dst[cell], 0) && other <= field.cut &&
             field.level[cell] > std::max(level, other) + std::min(level, other) / 2;
    });
    const bool has_leaf_mate = std::ranges::any_of(pairs.from_member[member], [&](Cell cell) {
      return field.is_late(pairs.dst[cell]) && field.level[cell] < field.port_cut / 2;
    });
    if (leaves_unseen && !adds_up && has_leaf_mate)
      cleared.push_back(member);
    else
      field.may_be_a_hop[member] = offsets.alone[member] || (leaves_unseen && !adds_up);
  }
  for (const Member member : cleared) field.port_level[0][member] = field.port_level[1][member] = 0;
}

// Hosts on spines and rings of switches fit no tree, so an inferred one makes some pairs seem nearer than
// they are. The fit may then have missed the longest paths, which the upper quartile still shows.
void mark_farther_pairs(const std::vector<float>& latency_us, const Cells& fitted, SpeedField& field) {
  float longest_us = 0;
  for (Cell cell = 0; cell < latency_us.size(); ++cell)
    longest_us = std::fmax(longest_us, latency_us[cell] - field.level[cell]);
  std::vector<float> sound_us;
  for (const Cell cell : fitted) {
    if (!field.is_bad(cell)) sound_us.push_back(latency_us[cell]);
  }
  if (!sound_us.empty()) longest_us = std::fmax(longest_us, quantile_of(sound_us, 0.75));
  for (Cell cell = 0; cell < latency_us.size(); ++cell) {
    if (field.is_bad(cell) && latency_us[cell] <= longest_us + field.port_cut)
      field.may_be_farther.push_back(cell);
  }
}

// The fit follows the majority. If many pairs are several times faster than it says, they are the standard.
bool hold_to_fastest_pairs(const Domain& domain, const std::vector<float>& latency_us, SpeedField& field) {
  Sample fastest;
  for (Cell cell = 0; cell < latency_us.size(); ++cell) {
    if (threshold::noisy_latency_ratio * latency_us[cell] < latency_us[cell] - field.level[cell])
      fastest.add(latency_us[cell]);
  }
  if (fastest.count() <
      std::max(2 * threshold::several_parts, threshold::disturbed_share * field.series->measured))
    return false;
  field.best = field.usual = field.reference_us = fastest.median();
  field.class_us = {field.best};
  field.cut = field.port_cut = field.tolerance = (threshold::noisy_latency_ratio - 1) * field.best;
  field.expected = [us = field.best](Cell) { return us; };
  for (Cell cell = 0; cell < latency_us.size(); ++cell) {
    field.level[cell] = latency_us[cell] - field.best;
    field.poor_in_sweep[cell] = field.is_bad(cell);
  }
  level_ports(domain, field.level, 0, field);
  return true;
}

}  // namespace

SpeedField latency_field(const Domain& domain, const Series& series) {
  const PairTable& pairs = domain.readings.pairs;
  std::vector<float> latency_us = best_readings(domain, series);
  const bool large = series.size_bytes > threshold::small_message_bytes;
  const std::function<float(Cell)> wire_us = large ? wire_time_us(domain, series) : [](Cell) { return 0.0F; };
  for (Cell cell = 0; cell < latency_us.size() && large; ++cell) latency_us[cell] -= wire_us(cell);
  const Cell unconfirmed_standard = discount_luck(pairs, series, latency_us);
  const OffsetFit fit(domain, latency_us);

  std::vector<float> residuals;
  Sample readings;
  for (const Cell cell : fit.cells()) residuals.push_back(fit.residual(cell)), readings.add(latency_us[cell]);
  const double scatter_us = std::min(threshold::noise_deviations * spread_of(residuals, 0),
                                     (threshold::noisy_latency_ratio - 1) * readings.quantile(0.25));
  const float fastest_us = std::fmax(0, readings.distribution().min);
  const double least_us = threshold::latency_excess * fastest_us;
  const auto offsets = std::make_shared<Offsets>(
      offsets_of(domain.layout, fit, 0.75 * std::max(threshold::port_latency_us, least_us),
                 0.75 * std::max(threshold::path_latency_us, least_us)));
  limit_hops_of_lone_hosts(domain, fit.cells(), *offsets);

  SpeedField field;
  field.series = &series;
  field.round_trip = true;
  field.unconfirmed_standard = unconfirmed_standard;
  std::array<std::size_t, max_classes> in_class{};
  for (Cell cell = 0; cell < latency_us.size(); ++cell)
    in_class[domain.layout.class_of[cell]] += known(latency_us[cell]) ? 1 : 0;
  field.usual = offsets->class_us[std::ranges::max_element(in_class) - in_class.begin()];
  for (std::size_t hops = 0; hops < max_classes; ++hops) {
    if (in_class[hops] > 0) field.class_us.push_back(offsets->class_us[hops]);
  }
  if (!field.class_us.empty()) field.best = std::ranges::min(field.class_us);
  field.reference_us = field.usual + (fit.cells().empty() ? 0 : wire_us(fit.cells().front()));
  const std::optional<double> ratio = domain.context.spec.latency.max_ratio_to_peers;
  const double excess_us = (ratio ? *ratio - 1 : threshold::latency_excess) * field.reference_us;
  const double cells_per_port =
      std::max(1.0, static_cast<double>(fit.cells().size()) / offsets->port_us.size());
  field.port_cut =
      std::max({excess_us, ratio ? 0 : threshold::port_latency_us, scatter_us / std::sqrt(cells_per_port)});
  field.cut = std::max({excess_us, ratio ? 0 : threshold::path_latency_us, scatter_us});
  if (domain.layout.sketchy) {
    // Unseen hops can double a pair's latency, and with it that of a port whose few partners were all far.
    const Context& context = domain.context;
    field.cut = std::max<float>(field.cut, readings.median());
    const bool well_sampled = context.finished() && context.plan().pattern == Pattern::sample &&
                              cells_per_port >= threshold::sampled_partners;
    if (!well_sampled) field.port_cut = field.cut;
  }
  field.tolerance = std::max<float>(field.cut, threshold::path_latency_us);

  // An offset within the limits is expected of its pairs.
  const auto allowed = [&](float us, float cut) {
    return us > cut || !known(us) ? 0 : std::max(us, -field.port_cut / 2);
  };
  std::array<std::vector<float>, 2> allowed_us;  // within a leaf, and beyond
  for (Member member = 0; member < offsets->port_us.size(); ++member) {
    allowed_us[0].push_back(allowed(offsets->port_us[member], field.port_cut));
    allowed_us[1].push_back(allowed_us[0].back() + allowed(offsets->uplink_us[member], field.cut));
  }
  // Among few ports one stalled pair bends the fit, so nothing better is expected than some pair has shown.
  const auto expected = [&domain, offsets, allowed_us, fastest_us](Cell cell) {
    const std::uint8_t hops = domain.layout.class_of[cell];
    const std::vector<float>& ends = allowed_us[hops == 0 ? 0 : 1];
    return std::max(fastest_us, offsets->class_us[hops] + ends[domain.readings.pairs.src[cell]] +
                                    ends[domain.readings.pairs.dst[cell]]);
  };
  field.expected = [expected, wire_us](Cell cell) { return expected(cell) + wire_us(cell); };
  field.level.resize(pairs.size());
  field.poor_in_sweep.resize(pairs.size());
  for (Cell cell = 0; cell < pairs.size(); ++cell) {
    field.level[cell] = latency_us[cell] - expected(cell);
    field.poor_in_sweep[cell] = field.is_bad(cell);
  }

  if (hold_to_fastest_pairs(domain, latency_us, field)) return field;

  // A port is only as slow as its better readings show.
  std::vector<float> port_level = offsets->port_us;
  for (Member member = 0; member < port_level.size(); ++member) {
    if (!(port_level[member] > field.port_cut)) continue;
    std::vector<float> levels;
    for (const Cell cell : fit.cells_of(member)) levels.push_back(field.level[cell]);
    port_level[member] = std::min<double>(port_level[member], quantile_of(levels, 0.25) + field.port_cut / 4);
  }
  field.port_level = {port_level, port_level};
  mark_possible_hops(domain, *offsets, field);
  if (domain.layout.inferred) mark_farther_pairs(latency_us, fit.cells(), field);
  return field;
}

}  // namespace fabscope::diagnosis
