#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_subnet.hpp"
#include "unit/input/text_samples.hpp"

namespace fabscope::survey::fake {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using text_samples::refusal;

// The tree has 8 nodes and 8 cables.
class Surveying : public testing::Test {
 protected:
  Surveying() { subnet.add_tree(); }

  void take(const SurveyOptions& options = {}) { seen = survey_from(subnet, options); }

  [[nodiscard]] NodeId node(const std::string& name) const {
    return std::ranges::find(seen.fabric.nodes, name, &FabricNode::name) - seen.fabric.nodes.begin();
  }
  [[nodiscard]] SurveyedPort port(const std::string& name, std::uint32_t number) const {
    const auto listed = std::ranges::find(seen.ports, PortRef{node(name), number}, &SurveyedPort::at);
    return seen.ports.at(listed - seen.ports.begin());
  }
  [[nodiscard]] std::string rate(const std::string& name, std::uint32_t number) const {
    const Cable& cable = seen.fabric.cables.at(cable_of(seen.fabric.port({node(name), number}).out));
    return std::to_string(cable.lanes) + "x" + cable.speed;
  }
  [[nodiscard]] std::vector<std::string> unanswered() const {
    std::vector<std::string> ports;
    for (const SurveyedPort& listed : seen.ports) {
      if (listed.unanswered) ports.push_back(seen.fabric.describe(listed.at));
    }
    return ports;
  }
  void expect_whole_tree() const {
    EXPECT_EQ(seen.fabric.nodes.size(), 8);
    EXPECT_EQ(seen.fabric.cables.size(), 8);
    EXPECT_EQ(seen.cut_short, "");
    EXPECT_THAT(seen.mute_switches, IsEmpty());
    EXPECT_THAT(unanswered(), IsEmpty());
    for (const std::string name : {"leaf1", "leaf2", "spine1", "spine2"})
      EXPECT_EQ(seen.fabric.nodes.at(node(name)).forwarding.size(), 151) << name;
  }
  void set_speed(const std::string& name, int number, Speed active, Speed enabled) {
    Port& near = subnet[name].ports[number];
    for (Port* end : {&near, &subnet.nodes[near.peer].ports[near.peer_port]}) {
      end->active = active;
      end->enabled = enabled;
    }
  }

  Subnet subnet;
  Survey seen;
};

}  // namespace fabscope::survey::fake
