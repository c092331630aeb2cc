#include "evidence.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace fabscope::verdict {
namespace {

// How many of so many cells noise alone would lift by this much.
double lucky_readings(const Field& field, std::size_t cells, double lift) {
  double lifted = 0;
  double healthy = 1;
  for (const ClassLevel& level : field.classes) {
    lifted += level.swept.count_below(-lift);
    healthy += level.swept.count_below(field.cut);
  }
  const double expected = cells * lifted / healthy;
  return expected < 0.01 || field.is_small() ? 0 : std::ceil(expected + 3 * std::sqrt(expected));
}

}  // namespace

Ceiling ceiling_of(const Field& field, const Cells& cells, bool in_class) {
  Ceiling ceiling;
  std::vector<float> values;
  values.reserve(cells.size());
  for (const Cell cell : cells) {
    if (!field.has_swept(cell)) continue;
    const ClassLevel& level = field.level_of(cell);
    values.push_back(field.swept[cell] - (in_class ? level.offset : 0));
    ceiling.expected_good += in_class ? level.usual_share : level.full_share;
  }
  ceiling.cells = values.size();
  const double rank = std::max(0.0, (ceiling.expected_good - 1) / 2);
  ceiling.level = quantile_of(values, values.size() > 1 ? rank / (values.size() - 1) : 0);
  return ceiling;
}

bool has_alibi(const Field& field, const Cells& cells, double level, double effect, bool with_retests) {
  const double lift = std::max(2 * effect / 3, field.noisy ? 0 : 5 * field.noise);
  std::array<std::vector<float>, max_classes> by_class;
  std::size_t count = 0;
  std::size_t better = 0;
  for (const Cell cell : cells) {
    const float value = with_retests ? field.best(cell) : field.swept[cell] + field.alone_shift;
    if (field.live[cell] == 0 || !known(value)) continue;
    by_class[(*field.class_of)[cell]].push_back(value);
    ++count;
    better += value < level - lift ? 1 : 0;
  }
  if (better > 0 && better > lucky_readings(field, count, lift)) return true;
  return std::ranges::any_of(by_class, [&](const std::vector<float>& values) {
    if (values.empty()) return false;
    return level - median_of(values) > std::max(effect / 2, 4 * field.noise / std::sqrt(values.size()));
  });
}

double rarity_nats(const Field& field, const Cells& cells, double threshold, bool in_class) {
  std::array<double, max_classes> trials{};
  std::array<double, max_classes> hits{};
  for (const Cell cell : cells) {
    if (!field.has_swept(cell)) continue;
    trials[(*field.class_of)[cell]] += 1;
    hits[(*field.class_of)[cell]] +=
        (in_class ? field.swept_in_class(cell) : field.swept[cell]) < threshold ? 1 : 0;
  }
  double nats = 0;
  for (std::size_t index = 0; index < max_classes; ++index) {
    if (trials[index] == 0) continue;
    const ClassLevel& level = field.classes[index];
    const double others = level.swept.total() - trials[index];
    const double good = level.swept.count_below(threshold + (in_class ? level.offset : 0)) - hits[index];
    nats += shortfall_nats(hits[index], trials[index], (std::clamp(good, 0.0, others) + 0.5) / (others + 1));
  }
  return nats;
}

double beyond_noise(const Field& field, const Cells& own, std::size_t readings, bool alone) {
  if (field.metric == Metric::pass_or_fail) return 0;
  double noise = field.noise;
  double freedom = field.swept.size();
  if (field.is_small()) {
    // So few cells do not show a mode's width, and the cells in question must not vouch for themselves.
    std::vector<float> swept;
    std::vector<float> retested;
    for (Cell cell = 0; cell < field.swept.size(); ++cell) {
      if (std::ranges::find(own, cell) != own.end()) continue;
      if (field.has_swept(cell)) swept.push_back(std::abs(field.swept_in_class(cell)));
      if (field.has_alone(cell)) retested.push_back(std::abs(field.alone_in_class(cell)));
    }
    std::vector<float>& others = alone && !retested.empty() ? retested : swept;
    if (others.empty()) return INFINITY;
    // On a steady fabric the lowest third serves, so that a second fault does not hide the first.
    noise = field.noisy ? spread_of(others, 0) : quantile_of(others, 0.34) / 0.44;
    // Half the ports spoil three quarters of the cells.
    if (!field.noisy && others.size() >= 100) noise = std::min(noise, quantile_of(others, 0.12) / 0.15);
    freedom = std::max<double>(1, others.size() - 1 + (alone ? field.repeats : 0));
  }
  if (alone) noise = std::max(noise, field.repeat_noise);
  if (field.noisy) return (3.5 + 20 / freedom) * std::max(noise, 0.06);
  return (4 + 10 / freedom) * std::max(noise, 0.005) / std::sqrt(std::clamp<double>(readings, 1, 9));
}

bool is_whole_fraction(double level) {
  const double flows = std::round(std::exp(level));
  return flows >= 2 && flows <= 4 && std::abs(level - std::log(flows)) < 0.06;
}

bool look_like_collisions(const Domain& domain, const Field& field, const Cells& cells) {
  if (field.metric != Metric::bandwidth || field.series->swept_alone) return false;
  if (domain.layout.levels() == 0 && !domain.layout.may_hide_leaves) return false;
  std::vector<float> levels;
  for (const Cell cell : cells) {
    if (known(field.swept[cell])) levels.push_back(field.swept[cell]);
  }
  if (levels.empty() || !is_whole_fraction(median_of(levels))) return false;
  // Our own rounds are known to collide, and a retest can settle it.
  if (domain.context.info.origin != Origin::imported) return true;
  const std::vector<Swept>& swept = field.series->cells;
  if (swept.front().round == swept.back().round) return false;
  const auto way_of = [&](Cell cell, bool out) {
    const PairTable& pairs = domain.readings.pairs;
    return std::tuple(swept[cell].round, out,
                      domain.layout.group_of[0][out ? pairs.src[cell] : pairs.dst[cell]]);
  };
  std::map<std::tuple<std::uint32_t, bool, std::uint32_t>, std::size_t> slow_flows;
  for (Cell cell = 0; cell < swept.size(); ++cell) {
    if (!(field.swept[cell] > field.cut)) continue;
    for (const bool out : {true, false}) ++slow_flows[way_of(cell, out)];
  }
  const auto has_rival = [&](Cell cell) {
    return slow_flows[way_of(cell, true)] > 1 || slow_flows[way_of(cell, false)] > 1;
  };
  // The rival's own reading may be missing from the file.
  const double members = domain.readings.members.size();
  const double present = std::ranges::count_if(swept, [](const Swept& one) { return one.count > 0; }) /
                         (members * (members - 1));
  return std::ranges::count_if(cells, has_rival) >= 0.97 * std::max(0.3, present * present) * cells.size();
}

std::size_t distinct_pairs(const PairTable& pairs, const Cells& cells) {
  Cells keys;
  for (const Cell cell : cells) keys.push_back(std::min(cell, pairs.reverse(cell)));
  std::ranges::sort(keys);
  return std::unique(keys.begin(), keys.end()) - keys.begin();
}

Cells joined(const Cells& first, const Cells& second) {
  Cells both = first;
  both.insert(both.end(), second.begin(), second.end());
  return both;
}

}  // namespace fabscope::verdict
