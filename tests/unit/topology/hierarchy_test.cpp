#include "fabscope/topology/hierarchy.hpp"

#include <gmock/gmock.h>

#include <limits>

#include "synthetic_rail.hpp"

namespace fabscope {
namespace {

using Sizes = std::vector<std::uint32_t>;
using Levels = std::vector<EndpointGroups>;

Hierarchy infer(const SyntheticRail::Drawn& drawn) { return infer_hierarchy(drawn.endpoints, drawn.samples); }

Levels levels_of(const SyntheticRail::Drawn& drawn) {
  Levels levels;
  for (const Level& level : infer(drawn).levels) levels.push_back(level.groups());
  return levels;
}

void expect_leaves(const SyntheticRail& rail, std::uint64_t seeds = 2) {
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const SyntheticRail::Drawn drawn = rail.draw(seed);
    EXPECT_EQ(levels_of(drawn), Levels{drawn.leaves}) << "seed " << seed;
  }
}

TEST(Hierarchy, FindsLeavesUnderNoiseAndOffsets) {
  expect_leaves({.leaf_sizes = Sizes(4, 16)}, 3);
  expect_leaves({.leaf_sizes = Sizes(18, 8)}, 1);
}

TEST(Hierarchy, FindsLeavesOfUnlikeSizes) {
  expect_leaves({.leaf_sizes = {24, 13, 6, 1}});
  expect_leaves({.leaf_sizes = {50, 4}, .noise_us = 0.015});
}

TEST(Hierarchy, FindsLeavesAmongAHandfulOfHosts) {
  expect_leaves({.leaf_sizes = {2, 2}, .step_us = 0.2, .noise_us = 0.005});
  expect_leaves({.leaf_sizes = {3, 3}, .step_us = 0.2, .noise_us = 0.01});
}

TEST(Hierarchy, FindsLeavesOfTwo) {
  expect_leaves({.leaf_sizes = Sizes(16, 2), .step_us = 0.2, .noise_us = 0.02});
}

TEST(Hierarchy, AHostAloneOnItsLeafIsAGroupOfOne) {
  for (const Sizes& sizes : {Sizes{8, 1}, {8, 1, 1}, {4, 2, 1, 1}, {2, 1, 1, 1, 1, 1, 1}}) {
    expect_leaves({.leaf_sizes = sizes, .step_us = 0.3, .noise_us = 0.01, .offset_us = 0.01}, 5);
  }
}

TEST(Hierarchy, APortLaterThanAHopIsNotAloneOnALeaf) {
  SyntheticRail::Drawn drawn = SyntheticRail{.leaf_sizes = {9}, .noise_us = 0.01, .offset_us = 0.01}.draw(1);
  for (LatencySample& sample : drawn.samples) sample.latency_us += sample.a == 4 || sample.b == 4 ? 1.F : 0.F;
  EXPECT_EQ(levels_of(drawn), Levels{});
}

TEST(Hierarchy, AnOffsetThatALeafSharesIsALevelIfNoCableExplainsIt) {
  const auto with_far_leaf = [](float extra_us) {
    SyntheticRail::Drawn drawn =
        SyntheticRail{.leaf_sizes = {3, 4, 5, 6}, .step_us = 0.3, .noise_us = 0.01}.draw(1);
    const auto is_far = [&](std::uint32_t at) { return std::ranges::count(drawn.leaves[0], at) > 0; };
    for (LatencySample& sample : drawn.samples) {
      if (is_far(sample.a) != is_far(sample.b)) sample.latency_us += extra_us;
    }
    return drawn;
  };
  const SyntheticRail::Drawn long_cables = with_far_leaf(0.4F);
  EXPECT_EQ(levels_of(long_cables), Levels{long_cables.leaves});
  const SyntheticRail::Drawn far = with_far_leaf(0.8F);
  EndpointGroups pods{far.leaves[0], {}};
  for (std::uint32_t at = 0; at < far.endpoints; ++at) {
    if (std::ranges::count(pods[0], at) == 0) pods[1].push_back(at);
  }
  EXPECT_EQ(levels_of(far), (Levels{far.leaves, pods}));
}

TEST(Hierarchy, FindsTheLeavesOfIslandsThatNoReadingJoins) {
  const SyntheticRail rail{.leaf_sizes = {5, 6, 7}, .step_us = 0.3, .noise_us = 0.01};
  SyntheticRail::Drawn both = rail.draw(1);
  const SyntheticRail::Drawn second = rail.draw(2);
  const auto first = static_cast<std::uint32_t>(both.endpoints);
  for (const auto& [a, b, us] : second.samples) both.samples.push_back({first + a, first + b, us});
  for (std::vector<std::uint32_t> leaf : second.leaves) {
    for (std::uint32_t& endpoint : leaf) endpoint += first;
    both.leaves.push_back(leaf);
  }
  both.endpoints += second.endpoints;
  EXPECT_EQ(levels_of(both), Levels{both.leaves});
}

TEST(Hierarchy, FindsTheTiersOfALargeRail) {
  const SyntheticRail::Drawn drawn = SyntheticRail{.leaf_sizes = Sizes(18, 16), .leaves_per_pod = 6}.draw(1);
  EXPECT_EQ(levels_of(drawn), (Levels{drawn.leaves, drawn.pods}));
}

TEST(Hierarchy, UplinksOfUnlikeLengthAreNoLevel) {
  expect_leaves({.leaf_sizes = Sizes(8, 8), .step_us = 0.2, .noise_us = 0.02, .uplink_us = 0.3});
}

TEST(Hierarchy, SurvivesAsymmetryOutliersAndHoles) {
  expect_leaves({.leaf_sizes = Sizes(4, 16),
                 .noise_us = 0.02,
                 .one_way_us = 0.1,
                 .outlier_share = 0.05,
                 .measured_share = 0.7});
}

TEST(Hierarchy, TakesTheNumberOfLevelsFromTheData) {
  const SyntheticRail::Drawn drawn = SyntheticRail{.leaf_sizes = Sizes(6, 10), .leaves_per_pod = 2}.draw(1);
  EXPECT_EQ(levels_of(drawn), (Levels{drawn.leaves, drawn.pods}));
  const SyntheticRail::Drawn exact =
      SyntheticRail{.leaf_sizes = Sizes(4, 4), .leaves_per_pod = 2, .noise_us = 0, .offset_us = 0}.draw(1);
  EXPECT_EQ(levels_of(exact), (Levels{exact.leaves, exact.pods}));
}

TEST(Hierarchy, FindsNoLevelsOnOneSwitch) {
  for (const std::uint32_t hosts : {1, 2, 3, 4, 6, 9, 16, 48}) {
    const SyntheticRail rail{.leaf_sizes = {hosts}, .one_way_us = 0.05, .outlier_share = 0.02};
    for (std::uint64_t seed = 1; seed <= 3; ++seed) EXPECT_EQ(levels_of(rail.draw(seed)), Levels{}) << hosts;
  }
}

TEST(Hierarchy, MeasuresStepNoiseAndOffsets) {
  const SyntheticRail::Drawn drawn = SyntheticRail{.leaf_sizes = Sizes(4, 16), .noise_us = 0.01}.draw(1);
  const Hierarchy hierarchy = infer(drawn);
  ASSERT_EQ(hierarchy.classes.size(), 2U);
  EXPECT_NEAR(hierarchy.levels[0].step_us, 0.1, 0.003);
  EXPECT_GT(hierarchy.levels[0].agreement, 0.999);
  EXPECT_EQ(hierarchy.classes[0].pairs, 4U * 120);
  EXPECT_NEAR(hierarchy.classes[1].noise_us, 0.01, 0.001);
  for (const LatencySample& sample : drawn.samples) {
    const double hop_us = hierarchy.hop_class(sample.a, sample.b) == 0 ? 0 : hierarchy.levels[0].step_us;
    const double ports_us = hierarchy.offset_us[sample.a] + hierarchy.offset_us[sample.b];
    ASSERT_NEAR(hierarchy.classes[0].latency_us + hop_us + ports_us, sample.latency_us, 0.05);
    ASSERT_NEAR(hierarchy.offset_us[sample.a] - hierarchy.offset_us[sample.b],
                drawn.offsets_us[sample.a] - drawn.offsets_us[sample.b], 0.012);
  }
}

TEST(Hierarchy, ASlowPortKeepsItsLeafAndADeadOneHasNone) {
  SyntheticRail::Drawn drawn = SyntheticRail{.leaf_sizes = Sizes(4, 12)}.draw(1);
  for (LatencySample& sample : drawn.samples) {
    if (sample.a == 5 || sample.b == 5) sample.latency_us += 50;
    if (sample.a == 47 || sample.b == 47) sample.latency_us = std::numeric_limits<float>::quiet_NaN();
  }
  for (std::vector<std::uint32_t>& leaf : drawn.leaves) std::erase(leaf, 47);
  const Hierarchy hierarchy = infer(drawn);
  ASSERT_EQ(hierarchy.levels.size(), 1U);
  EXPECT_EQ(hierarchy.levels[0].groups(), drawn.leaves);
  EXPECT_FALSE(hierarchy.placed(47));
  EXPECT_NEAR(hierarchy.offset_us[5], 50, 0.2);
}

TEST(Hierarchy, ASampleNeverPutsAnEndpointOnTheWrongLeaf) {
  const SyntheticRail::Drawn drawn =
      SyntheticRail{.leaf_sizes = Sizes(8, 24), .step_us = 0.2, .noise_us = 0.01, .measured_share = 0.15}
          .draw(1);
  const Levels levels = levels_of(drawn);
  ASSERT_EQ(levels.size(), 1U);
  std::size_t placed = 0;
  for (const std::vector<std::uint32_t>& group : levels[0]) {
    EXPECT_THAT(drawn.leaves, testing::Contains(testing::Truly([&](const std::vector<std::uint32_t>& leaf) {
                  return std::ranges::includes(leaf, group);
                })));
    placed += group.size();
  }
  EXPECT_GT(placed, 170U);
  EXPECT_LE(levels[0].size(), 10U);
}

TEST(Hierarchy, IgnoresUnusableSamples) {
  const std::vector<LatencySample> samples{{0, 0, 1}, {0, 1, -1}, {0, 1, 0}, {0, 9, 1}, {1, 2, HUGE_VALF}};
  const Hierarchy hierarchy = infer_hierarchy(3, samples);
  EXPECT_TRUE(hierarchy.levels.empty());
  EXPECT_EQ(hierarchy.classes.at(0).pairs, 0U);
  EXPECT_EQ(infer_hierarchy(0, {}).classes.size(), 1U);
}

}  // namespace
}  // namespace fabscope
