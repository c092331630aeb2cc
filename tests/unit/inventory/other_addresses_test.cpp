#include <gmock/gmock.h>

#include "fabscope/inventory/path.hpp"
#include "fixtures.hpp"

namespace fabscope::fixtures {
namespace {

// Each port prefers 10.1.0.0/16 or 10.2.0.0/16, then has 10.9.0.0/16 on a VLAN, then its link-local address.
struct AddressedFabric {
  Rails rails = Cluster(20, 2, [](int host, int slot) {
                  Endpoint port = roce_port(host, slot);
                  add_address(port, fmt::format("10.9.{}.{}/16", slot, host), 7);
                  return port;
                }).rails();
  std::vector<Endpoint> announced = rails.endpoints;
  const std::vector<Endpoint> opened = rails.endpoints;
  int probes = 0;

  // As a rank sees it: its own port as it was opened, and its peer as last announced.
  [[nodiscard]] std::string address_used(const ProbePair& pair) const {
    const VerbsPath path = choose_verbs_path(opened[pair.src], announced[pair.dst], {});
    EXPECT_EQ(path.source_gid.value,
              choose_verbs_path(opened[pair.dst], announced[pair.src], {}).destination_gid.value);
    return format_address(path.source_gid.value);
  }

  void settle(const std::function<bool(const std::string&)>& reaches, const Settings& settings = {}) {
    const auto probe = [&](const std::vector<ProbePair>& pairs) {
      ++probes;
      std::vector<bool> answers;
      for (const ProbePair& pair : pairs) answers.push_back(reaches(address_used(pair)));
      return answers;
    };
    find_working_addresses(rails, settings, probe, [&] { announced = rails.endpoints; });
  }
};

TEST(OtherAddresses, AreUsedOnlyOnTheRailThatNeedsThem) {
  AddressedFabric fabric;
  fabric.settle([](const std::string& address) { return !address.starts_with("10.2."); });
  EXPECT_EQ(fabric.address_used({0, 2}), "10.1.0.1");
  EXPECT_EQ(fabric.address_used({1, 3}), "10.9.1.1");
  EXPECT_THAT(fabric.rails.notes,
              testing::ElementsAre(testing::ContainsRegex("rail 1 .*10.9.1.1.* in place of 10.2.0.1")));
}

TEST(OtherAddresses, AreTriedInOrderOfPreference) {
  AddressedFabric fabric;
  fabric.settle([](const std::string& address) { return address.starts_with("fe80"); });
  EXPECT_EQ(fabric.address_used({0, 2}), "fe80::1:1");
}

TEST(OtherAddresses, ExcuseNoSinglePort) {
  AddressedFabric fabric;
  fabric.settle([](const std::string& address) { return address != "10.1.0.1"; });
  EXPECT_EQ(fabric.address_used({0, 2}), "10.1.0.1");
  EXPECT_EQ(fabric.probes, 1);
}

TEST(OtherAddresses, LeaveADeadRailOnItsPreferredOnes) {
  AddressedFabric fabric;
  fabric.settle([](const std::string& /*address*/) { return false; });
  EXPECT_EQ(fabric.address_used({0, 2}), "10.1.0.1");
  EXPECT_THAT(fabric.rails.notes, testing::IsEmpty());
}

TEST(OtherAddresses, AreNotTriedAgainstAFlag) {
  AddressedFabric fabric;
  fabric.settle([](const std::string& /*address*/) { return false; }, {.address = {.vlan = 0}});
  EXPECT_EQ(fabric.probes, 0);
}

}  // namespace
}  // namespace fabscope::fixtures
