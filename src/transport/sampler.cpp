#include "sampler.hpp"

namespace fabscope::transport {

double Sampler::ranked(std::uint64_t rank) const {
  std::size_t bucket = bucket_of(min_);
  for (std::uint64_t seen = buckets_[bucket]; seen < rank; seen += buckets_[bucket]) ++bucket;
  const std::size_t shift = std::max<std::size_t>(bucket >> precision_bits, 1) - 1;
  const Ticks lowest = (bucket - (shift << precision_bits)) << shift;
  return static_cast<double>(std::clamp(lowest + (Ticks{1} << shift) / 2, min_, max_));
}

Latency Sampler::summary(double scale) const {
  if (count_ == 0) return {};
  const auto microseconds = [scale](double ticks) {
    return static_cast<float>(ticks * scale * 1e6 / ticks_per_second());
  };
  return {.min_us = microseconds(static_cast<double>(min_)),
          .median_us = microseconds((ranked((count_ + 1) / 2) + ranked(count_ / 2 + 1)) / 2),
          .mean_us = microseconds(static_cast<double>(sum_) / static_cast<double>(count_)),
          .p99_us = microseconds(ranked(count_ - count_ / 100)),
          .p999_us = microseconds(ranked(count_ - count_ / 1000)),
          .max_us = microseconds(static_cast<double>(max_)),
          .samples = static_cast<std::uint32_t>(std::min<std::uint64_t>(count_, UINT32_MAX))};
}

}  // namespace fabscope::transport
