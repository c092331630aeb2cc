#include "../../../src/transport/sampler.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace fabscope::transport {
namespace {

double in_microseconds(double ticks) { return ticks * 1e6 / ticks_per_second(); }

// Warm-up gaps are huge, so that any that were kept would show.
Sampler warmed_up(const Bounds& bounds, Ticks& now) {
  Sampler sampler(bounds);
  for (std::uint32_t stamp = 0; stamp <= Sampler::warm_up_exchanges; ++stamp)
    sampler.stamp(now += 1'000'000'000);
  return sampler;
}

}  // namespace

TEST(Sampler, QuantilesAreWithinATenthOfAPercent) {
  for (const Ticks unit : {1, 7, 12345}) {
    Ticks now = 0;
    Sampler sampler = warmed_up({}, now);
    for (Ticks gap = 1; gap <= 2000; ++gap) sampler.stamp(now += gap * unit);
    const Latency latency = sampler.summary(0.5);
    const double half_unit_us = in_microseconds(static_cast<double>(unit) / 2);
    EXPECT_EQ(latency.samples, 2000U);
    EXPECT_NEAR(latency.min_us / half_unit_us, 1, 1e-5);
    EXPECT_NEAR(latency.max_us / half_unit_us, 2000, 1e-2);
    EXPECT_NEAR(latency.mean_us / half_unit_us, 1000.5, 1e-2);
    EXPECT_NEAR(latency.median_us / half_unit_us, 1000.5, 1.01);
    EXPECT_NEAR(latency.p99_us / half_unit_us, 1980, 2);
    EXPECT_NEAR(latency.p999_us / half_unit_us, 1998, 2);
  }
}

TEST(Sampler, ASlowLinkStillGetsItsLeastSamples) {
  Ticks now = 0;
  Sampler sampler = warmed_up({.duration = 10}, now);
  std::uint64_t stamps = 0;
  for (; !sampler.full(); ++stamps) sampler.stamp(now += 1000);
  EXPECT_EQ(stamps, least_timed_messages);
}

TEST(Sampler, NoSamplesGiveNoFigures) { EXPECT_TRUE(std::isnan(Sampler({}).summary(1).median_us)); }

TEST(Bounds, AFlagGivenAloneIsTheOnlyBound) {
  EXPECT_EQ(Bounds::of({}, fabscope::Test::send_lat).most, default_latency_samples);
  EXPECT_EQ(Bounds::of({}, fabscope::Test::write_bw).duration, to_ticks(default_duration_seconds));
  EXPECT_EQ(Bounds::of({.duration_seconds = 1}, fabscope::Test::send_lat).most, UINT64_MAX);
  const Bounds counted = Bounds::of({.iterations = 5}, fabscope::Test::write_bw);
  EXPECT_EQ(counted.duration, UINT64_MAX);
  EXPECT_EQ(counted.least, 5U);
}

}  // namespace fabscope::transport
