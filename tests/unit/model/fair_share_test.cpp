#include "fabscope/model/fair_share.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "fabscope/core/random.hpp"

namespace fabscope::model {
namespace {

TEST(FairShare, GivesWhatOneStreamCannotUseToTheOthers) {
  FairShare sharing;
  sharing.add_stream(100, std::vector<Usage>{{0}, {1}});
  sharing.add_stream(100, std::vector<Usage>{{0}});
  sharing.add_stream(100, std::vector<Usage>{{1}});
  sharing.add_stream(1, std::vector<Usage>{{1}});
  EXPECT_THAT(sharing.solve({20, 7, 5}), testing::ElementsAre(3, 17, 3, 1));
  EXPECT_DOUBLE_EQ(sharing.utilization(0), 1);
  EXPECT_DOUBLE_EQ(sharing.utilization(2), 0);
}

// The definition of max-min fairness: each stream is at its limit, or the fastest on some full resource.
TEST(FairShare, EveryStreamHasABottleneck) {
  Random random(1);
  FairShare sharing;
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<double> capacities(12);
    for (double& capacity : capacities) capacity = 10 + 90 * random.uniform();
    std::vector<std::vector<Usage>> streams(20);
    std::vector<double> limits;
    sharing.clear();
    for (std::vector<Usage>& usages : streams) {
      for (std::uint32_t resource = random.below(4); resource < 12; resource += 1 + random.below(8)) {
        usages.push_back({resource, random.below(2) == 0 ? 1.F : 0.25F});
      }
      sharing.add_stream(limits.emplace_back(5 + 40 * random.uniform()), usages);
    }
    const std::vector<double>& rates = sharing.solve(capacities);

    std::vector<double> load(12);
    std::vector<double> fastest(12);
    for (std::size_t stream = 0; stream < streams.size(); ++stream) {
      for (const Usage& usage : streams[stream]) {
        load[usage.resource] += usage.share * rates[stream];
        fastest[usage.resource] = std::max(fastest[usage.resource], rates[stream]);
      }
    }
    for (std::size_t resource = 0; resource < 12; ++resource)
      EXPECT_LE(load[resource], capacities[resource] + 1e-6);
    for (std::size_t stream = 0; stream < streams.size(); ++stream) {
      const auto holds_it_back = [&](const Usage& usage) {
        return load[usage.resource] > capacities[usage.resource] - 1e-6 &&
               rates[stream] > fastest[usage.resource] - 1e-6;
      };
      EXPECT_TRUE(rates[stream] == limits[stream] || std::ranges::any_of(streams[stream], holds_it_back));
    }
  }
}

}  // namespace
}  // namespace fabscope::model
