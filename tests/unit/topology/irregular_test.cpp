#include <gmock/gmock.h>

#include "irregular_rail.hpp"

namespace fabscope {
namespace {

constexpr std::uint64_t irregular_trees = 60;

std::vector<EndpointGroups> groups_by_level(const Hierarchy& hierarchy) {
  std::vector<EndpointGroups> levels;
  for (const Level& level : hierarchy.levels) levels.push_back(level.groups());
  return levels;
}

std::vector<std::uint64_t> seeds_with_any_error(const IrregularRail& rail) {
  std::vector<std::uint64_t> seeds;
  for (std::uint64_t seed = 1; seed <= irregular_trees; ++seed) {
    const IrregularRail::Drawn drawn = rail.draw(seed);
    if (groups_by_level(infer_hierarchy(drawn.endpoints, drawn.samples)) != drawn.levels)
      seeds.push_back(seed);
  }
  return seeds;
}

TEST(IrregularTrees, AreFoundExactly) {
  EXPECT_THAT(seeds_with_any_error({}), testing::IsEmpty());
  EXPECT_THAT(seeds_with_any_error({.noise_us = 0, .offset_us = 0}), testing::IsEmpty());
}

TEST(IrregularTrees, SlowPortsChangeNothing) {
  EXPECT_THAT(seeds_with_any_error({.slow_share = 0.33}), testing::IsEmpty());
  EXPECT_THAT(seeds_with_any_error({.slow_share = 0.8}), testing::IsEmpty());
}

// A small tree that is noisy or lacks pairs may not have enough left to tell.
TEST(IrregularTrees, NearlyAllSurviveHolesOutliersAndNoise) {
  const auto few = testing::SizeIs(testing::Le(irregular_trees / 15));
  EXPECT_THAT(seeds_with_any_error({.slow_share = 0.05, .missing_share = 0.15, .outlier_share = 0.02}), few);
  EXPECT_THAT(seeds_with_any_error({.noise_us = 0.025, .offset_us = 0.05}), few);
  EXPECT_THAT(seeds_with_any_error({.slow_share = 0.33, .slow_noise = 3}), few);
}

// The noise is too much to find these trees, so any dependence on the order would show.
TEST(IrregularTrees, TheOrderOfHostsAndReadingsDoesNotMatter) {
  for (std::uint64_t seed = 1; seed <= irregular_trees / 3; ++seed) {
    IrregularRail::Drawn drawn = IrregularRail{.noise_us = 0.1, .missing_share = 0.2}.draw(seed);
    const Hierarchy before = infer_hierarchy(drawn.endpoints, drawn.samples);

    Random random(seed);
    std::vector<std::uint32_t> renamed(drawn.endpoints);
    std::iota(renamed.begin(), renamed.end(), 0);
    random.shuffle(renamed);
    random.shuffle(drawn.samples);
    for (LatencySample& sample : drawn.samples)
      sample = {renamed[sample.b], renamed[sample.a], sample.latency_us};
    const Hierarchy after = infer_hierarchy(drawn.endpoints, drawn.samples);

    ASSERT_EQ(after.levels.size(), before.levels.size()) << "seed " << seed;
    for (std::uint32_t a = 0; a < drawn.endpoints; ++a) {
      ASSERT_EQ(after.offset_us[renamed[a]], before.offset_us[a]) << "seed " << seed;
      for (std::uint32_t b = 0; b <= a; ++b) {
        ASSERT_EQ(after.hop_class(renamed[a], renamed[b]), before.hop_class(a, b)) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace fabscope
