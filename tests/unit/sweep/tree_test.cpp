#include <gtest/gtest.h>

#include <set>

#include "../../../src/sweep/replies.hpp"
#include "../../../src/sweep/round_slice.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::sweep {

TEST(RankTree, EveryRankHasOneParentAndFewLevels) {
  for (const int ranks : {1, 2, 17, 18, 300, 8192}) {
    std::size_t children = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const TreePlace place = place_in_tree(rank, ranks);
      children += place.children.size();
      for (const Subtree& child : place.children) ASSERT_EQ(place_in_tree(child.first, ranks).parent, rank);
    }
    EXPECT_EQ(children, ranks - 1U);
    int levels = 0;
    for (int rank = ranks - 1; rank != 0; rank = place_in_tree(rank, ranks).parent) ++levels;
    EXPECT_LE(levels, 4);
  }
}

TEST(Gatherer, MatchesAnswersInOrderHoweverSourcesOvertakeEachOther) {
  Gatherer gatherer(2);
  EXPECT_FALSE(gatherer.holds_any());
  EXPECT_FALSE(gatherer.add(1, join_bundles({bundle_of({}), bundle_of({2, 2})})));
  EXPECT_FALSE(gatherer.add(1, join_bundles({bundle_of({4}), bundle_of({})})));
  const auto answer_with = [&](std::uint8_t own) {
    return open_bundles(gatherer.add(0, bundle_of({own})).value_or(std::vector<Bundle>{}));
  };
  EXPECT_EQ(answer_with(1), (Replies{{1}, {}, {2, 2}}));
  EXPECT_TRUE(gatherer.holds_any());
  EXPECT_EQ(answer_with(3), (Replies{{3}, {4}, {}}));
  EXPECT_FALSE(gatherer.holds_any());
}

TEST(RoundSlice, EachSubtreeGetsExactlyItsConnectionsAndFlows) {
  constexpr int ranks = 100;
  Random random(1);
  std::vector<Endpoint> endpoints(300);
  for (Endpoint& endpoint : endpoints) endpoint.rank = static_cast<int>(random.below(ranks));
  Round round{.steps = {Step{}, Step{}}};
  for (std::uint32_t connection = 0; connection < 150; ++connection) {
    round.connections.push_back({2 * connection, 2 * connection + 1});
    round.steps[connection % 2].flows.push_back({connection, connection % 3 == 0, connection == 1});
  }
  const std::vector<Subtree> subtrees = Subtree{0, ranks}.children();
  const std::vector<RoundSlice> slices = split_slice(whole_slice(round), subtrees, endpoints);
  for (std::size_t part = 0; part < subtrees.size(); ++part) {
    std::set<std::uint32_t> expected;
    for (EndpointId id = 0; id < endpoints.size(); ++id) {
      if (subtrees[part].contains(endpoints[id].rank)) expected.insert(id / 2);
    }
    std::set<std::uint32_t> with_flows;
    for (const Step& step : slices[part].round.steps) {
      for (const Flow& flow : step.flows) {
        const std::uint32_t id = slices[part].connection_ids.at(flow.connection);
        EXPECT_EQ(slices[part].round.connections.at(flow.connection).first, 2 * id);
        EXPECT_EQ(flow.reversed, id % 3 == 0);
        with_flows.insert(id);
      }
    }
    EXPECT_EQ(with_flows, expected);
    EXPECT_EQ(slices[part].has_background, (std::vector<std::uint8_t>{0, 1}));
  }
}

}  // namespace fabscope::sweep
