#include <random>

#include "surveying.hpp"

namespace fabscope::survey::fake {
namespace {

TEST_F(Surveying, RepeatsWhatIsLostOrBusy) {
  std::mt19937 random(1);
  subnet.tamper = [&](Mad& mad) {
    if (random() % 20 == 0) mad[5] = 1;
    return random() % 10 != 0;
  };
  take();
  expect_whole_tree();
}

TEST_F(Surveying, GoesAroundACableThatLosesEverything) {
  // Once leaf2 has been found through spine1.
  subnet.tamper = [&](Mad& mad) {
    if (mad[17] == 0x12) subnet["spine1"].ports[2].drops = true;
    return true;
  };
  take();
  expect_whole_tree();
}

TEST_F(Surveying, NamesThePortsThatLeadToAMuteSwitch) {
  subnet["spine1"].answers_left = 0;
  take();
  EXPECT_THAT(unanswered(), ElementsAre("leaf1 port 5", "leaf2 port 5"));
  EXPECT_LT(subnet.clock_seconds, 6);
  EXPECT_EQ(seen.fabric.cables.size(), 6);
  EXPECT_THAT(seen.mute_switches, IsEmpty());
  EXPECT_EQ(seen.cut_short, "");
}

TEST_F(Surveying, ASwitchThatFallsSilentAtAnyMomentIsTheOnlyOneBlamed) {
  take();
  const int all_answers = INT32_MAX - subnet["spine1"].answers_left;
  constexpr int for_cabling_and_table = 2 + 1 + 5 + 1 + 3;
  for (int answers = 1; answers < all_answers; ++answers) {
    SCOPED_TRACE(answers);
    subnet["spine1"].answers_left = answers;
    take();
    const NodeId spine = seen.fabric.peer({node("leaf1"), 5}).node;
    EXPECT_EQ(seen.mute_switches,
              answers < for_cabling_and_table ? std::vector{spine} : std::vector<NodeId>{});
    EXPECT_EQ(seen.fabric.nodes[spine].forwarding.empty(), answers < for_cabling_and_table);
    EXPECT_THAT(unanswered(), testing::IsSubsetOf({"leaf2 port 5"}));
    EXPECT_EQ(seen.fabric.count(NodeKind::adapter), 4);
    EXPECT_EQ(seen.fabric.nodes.at(node("leaf2")).forwarding.size(), 151);
  }
}

TEST_F(Surveying, WaitsForManyMuteNodesAtOnce) {
  subnet = {};
  subnet.add_tree(200);
  for (Node& each : subnet.nodes) {
    if (each.name.starts_with("spine") && each.name != "spine200") each.answers_left = 0;
  }
  take();
  EXPECT_EQ(unanswered().size(), 2 * 199);
  // 16 at a time, at 5 s each, they would take two minutes.
  EXPECT_LT(subnet.clock_seconds, 30);
}

TEST_F(Surveying, KeepsToItsWindowAndItsPace) {
  subnet = {};
  subnet.add_tree(100);
  take();
  EXPECT_EQ(subnet.most_replies_under_way[Service::subnet], 16);
  EXPECT_EQ(subnet.most_replies_under_way[Service::performance], 64);
  subnet.latency_seconds = subnet.clock_seconds = 0;
  subnet.sent.clear();
  take();
  constexpr double first_bursts_seconds = 2 * 0.0025;  // one for each service
  EXPECT_LE(subnet.sent.size(), 200'000 * (subnet.clock_seconds + first_bursts_seconds));
}

TEST_F(Surveying, StopsAtItsDeadlineAndBlamesNobody) {
  take();
  const double whole_seconds = subnet.clock_seconds;
  for (int tenths = 1; tenths < 10; ++tenths) {
    subnet.clock_seconds = 0;
    const double deadline = whole_seconds * tenths / 10;
    take({.deadline_seconds = deadline});
    EXPECT_THAT(seen.cut_short, HasSubstr("deadline"));
    EXPECT_LE(subnet.clock_seconds, deadline + 2e-3);
    EXPECT_THAT(unanswered(), IsEmpty());
    EXPECT_THAT(seen.mute_switches, IsEmpty());
    for (const FabricNode& each : seen.fabric.nodes)
      EXPECT_THAT(each.forwarding, Not(testing::Contains(no_route))) << "half a table";
  }
}

TEST_F(Surveying, SaysWhenTwoNodesHaveOneGuid) {
  subnet["cn4 mlx5_0"].guid = subnet["cn2 mlx5_0"].guid;
  take();
  EXPECT_THAT(seen.cut_short, HasSubstr("leaf2 port 2 leads to port 1 of the node 0x0000000000004000"));
  EXPECT_THAT(unanswered(), IsEmpty());
}

TEST_F(Surveying, ALoopbackPlugIsNoCable) {
  subnet.link(0, 3, 0, 3);
  take();
  expect_whole_tree();
}

TEST_F(Surveying, SaysWhenAChainIsLongerThanADirectedRoute) {
  for (int hop = 0, last = 0; hop < 70; ++hop) {
    const int next = subnet.add("link" + std::to_string(hop), 4);
    subnet.link(std::exchange(last, next), 3, next, 1);
  }
  take();
  EXPECT_THAT(seen.cut_short, HasSubstr("63 hops"));
}

TEST_F(Surveying, TakesNoReplyForAnotherQuestions) {
  // Method, class, attribute, modifier and transaction.
  for (const std::size_t byte : {3, 1, 17, 23, 12}) {
    int replies = 0;
    subnet.tamper = [&](Mad& mad) {
      if (mad[1] != 0x81 || ++replies % 7 != 0) return true;
      mad[byte] ^= 0x40;
      std::fill(mad.begin() + 64, mad.begin() + 128, 1);
      return true;
    };
    take();
    expect_whole_tree();
  }
}

TEST_F(Surveying, SurvivesGarbage) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    subnet.tamper = [&](Mad& mad) {
      // The fake itself takes only ports and LIDs that it has.
      const bool is_node_info = mad[17] == 0x11;
      const std::size_t byte = 64 + random() % 64;
      if (mad[17] != 0x12 && !(is_node_info && (byte == 67 || byte == 100)) && byte != 80 && byte != 81)
        mad[byte] = random();
      return true;
    };
    try {
      take({.deadline_seconds = 20});
    } catch (const InputError&) {
      continue;
    }
    for (const SurveyedPort& listed : seen.ports)
      ASSERT_LT(listed.at.port, seen.fabric.nodes.at(listed.at.node).ports.size());
  }
}

}  // namespace
}  // namespace fabscope::survey::fake
