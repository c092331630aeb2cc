#include "fabscope/observations/statistics.hpp"

#include <algorithm>
#include <numeric>

#include "fabscope/core/random.hpp"

namespace fabscope::observed {
namespace {

constexpr double deviations_per_mad = 1.4826;
constexpr std::size_t sample_capacity = 16384;
constexpr double bin_width = 0.004;
constexpr int bin_count = 5000;  // ratios up to e^10 either way

int bin_of(double value) {
  return static_cast<int>(std::clamp(value / bin_width + bin_count / 2.0 + 0.5, 0.0, bin_count - 1.0));
}
double centre_of_bin(int bin) { return (bin - bin_count / 2.0) * bin_width; }

double entropy_nats(double hits, double trials) {
  if (hits <= 0 || hits >= trials) return 0;
  return -hits * std::log(hits / trials) - (trials - hits) * std::log(1 - hits / trials);
}

}  // namespace

double quantile_of(std::vector<float>& values, double fraction) {
  if (values.empty()) return no_value;
  const auto rank = values.begin() + static_cast<std::ptrdiff_t>(fraction * (values.size() - 1) + 1e-9);
  std::nth_element(values.begin(), rank, values.end());
  return *rank;
}

double median_of(std::vector<float> values) {
  const double lower = quantile_of(values, 0.5);
  if (values.empty() || values.size() % 2 == 1) return lower;
  return (lower + *std::min_element(values.begin() + values.size() / 2, values.end())) / 2;
}

double upper_median_of(std::vector<float> values) {
  if (values.empty()) return no_value;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double spread_of(std::vector<float> values, double centre) {
  if (values.empty()) return 0;
  for (float& value : values) value = std::abs(value - centre);
  return deviations_per_mad * median_of(std::move(values));
}

double fairness_of(const std::vector<float>& rates) {
  const double total = std::accumulate(rates.begin(), rates.end(), 0.0);
  return total * total / (rates.size() * std::inner_product(rates.begin(), rates.end(), rates.begin(), 0.0));
}

double concentration_nats(double part_bad, double part_cells, double all_bad, double all_cells) {
  if (part_bad * all_cells <= all_bad * part_cells) return 0;
  return entropy_nats(all_bad, all_cells) - entropy_nats(part_bad, part_cells) -
         entropy_nats(all_bad - part_bad, all_cells - part_cells);
}

void Sample::add(float value) {
  if (!known(value)) return;
  if (count_ == 0 || value < min_) min_ = value;
  if (count_ == 0 || value > max_) max_ = value;
  if (++count_ <= sample_capacity) {
    kept_.push_back(value);
    return;
  }
  if (count_ < next_kept_) return;
  // Each value is kept with the chance capacity / count, by gaps of that mean length.
  const std::uint64_t bits = mix_bits(count_);
  kept_[bits % sample_capacity] = value;
  next_kept_ = count_ + 1 + (bits >> 32) % (2 * count_ / sample_capacity - 1);
}

double Sample::quantile(double fraction) const {
  std::vector<float> values = kept_;
  return fraction == 0.5 ? median_of(std::move(values)) : quantile_of(values, fraction);
}

Distribution Sample::distribution() const {
  return {count_, min_, quantile(0.05), quantile(0.25), median(), quantile(0.75), quantile(0.95), max_};
}

void Histogram::add(float value) {
  if (bins_.empty()) bins_.resize(bin_count);
  ++bins_[bin_of(value)];
}

double Histogram::count_below(double value) const {
  return bins_.empty() ? 0 : std::accumulate(bins_.begin(), bins_.begin() + bin_of(value), 0.0);
}

double Histogram::mode_near(double start) const {
  constexpr double kernel_width = 0.03;  // keeps levels apart that differ by the least effect that matters
  double mode = start;
  for (int step = 0; step < 200 && !bins_.empty(); ++step) {
    double weight = 0;
    double moment = 0;
    for (int bin = bin_of(mode - 3 * kernel_width); bin <= bin_of(mode + 3 * kernel_width); ++bin) {
      const double distance = (centre_of_bin(bin) - mode) / kernel_width;
      const double share = bins_[bin] * std::exp(-distance * distance / 2);
      weight += share;
      moment += share * centre_of_bin(bin);
    }
    if (weight <= 0 || std::abs(moment / weight - mode) < 2e-5) break;
    mode = moment / weight;
  }
  return mode;
}

double Histogram::spread_below(double mode) const {
  if (bins_.empty()) return 0;
  int bin = bin_of(mode);
  double seen = bins_[bin] / 2.0;
  const double half = (count_below(mode) + seen) / 2;
  while (seen < half && bin > 0) seen += bins_[--bin];
  return deviations_per_mad * std::max(mode - centre_of_bin(bin), bin_width / 2);
}

}  // namespace fabscope::observed
