#include "fabscope/inventory/ethernet.hpp"

#include <gmock/gmock.h>
#include <linux/capability.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>

#include "fabscope/inventory/counters.hpp"
#include "fabscope/inventory/netlink.hpp"
#include "fabscope/inventory/path.hpp"
#include "fixtures.hpp"

namespace fabscope::fixtures {
namespace {

std::vector<std::string> counter_lines(const std::vector<Counter>& counters) {
  std::vector<std::string> lines;
  for (const Counter& counter : counters)
    lines.push_back(fmt::format(
        "{} {}", counter.name, counter.state == CounterState::ok ? std::to_string(counter.value) : "unread"));
  return lines;
}

// A VLAN on a bond of eth1 and eth2.
void add_vlan_on_bond(const Tree& tree) {
  tree.link("class/net/bond0.7/lower_bond0", "class/net/bond0");
  tree.write("class/net/bond0/statistics", {{"rx_crc_errors", "3"}});
  for (const std::string number : {"1", "2"}) {
    tree.link("class/net/bond0/lower_eth" + number, "class/net/eth" + number);
    tree.link("class/net/eth" + number + "/device", "devices/function" + number);
    tree.write("class/net/eth" + number + "/statistics", {{"rx_crc_errors", number}, {"rx_bytes", "99"}});
  }
}

// Of this thread and those that it starts.
void drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
}

TEST(EthernetCounters, ARocePortHasThoseOfEachMemberOfItsBond) {
  const Tree tree;
  add_vlan_on_bond(tree);
  tree.write("class/infiniband/mlx5_0/ports/1/hw_counters", {{"out_of_sequence", "4"}});
  Endpoint port = roce_port(1, 0);
  port.interface = "bond0.7";
  EXPECT_THAT(counter_lines(read_counters(port, tree.root())),
              testing::ElementsAre("eth1/rx_crc_errors 1", "eth2/rx_crc_errors 2", "out_of_sequence 4"));
  port.interface = "eth2";
  EXPECT_THAT(counter_lines(read_counters(port, tree.root())),
              testing::ElementsAre("out_of_sequence 4", "rx_crc_errors 2"));
  port.link_layer = LinkLayer::infiniband;
  EXPECT_THAT(counter_lines(read_counters(port, tree.root())), testing::ElementsAre("out_of_sequence 4"));
}

TEST(EthernetCounters, OnlyThoseOfTheFabricAreKeptAndARefusalIsRecorded) {
  const Tree tree;
  add_vlan_on_bond(tree);
  const auto ethtool = [](const std::string& interface) -> DriverStatistics {
    if (interface == "eth2") return std::nullopt;
    return std::vector<Counter>{{"rx17_bytes", 1},     {"rx_crc_errors_phy", 2}, {"rx_corrected_bits_phy", 3},
                                {"rx_prio5_pause", 4}, {"rx_prio5_discards", 5}, {"tx_prio5_bytes", 6},
                                {"tx_prio8_bytes", 7}};
  };
  EXPECT_THAT(
      counter_lines(read_ethernet_counters("bond0", tree.root(), ethtool, 600)),
      testing::ElementsAre("eth1/rx_crc_errors 1", "eth1/rx_crc_errors_phy 2", "eth1/rx_corrected_bits_phy 3",
                           "eth1/rx_prio5_pause 4", "eth1/rx_prio5_discards 5", "eth1/tx_prio5_bytes 6",
                           "eth2/rx_crc_errors 2", "eth2/ethtool unread"));
}

TEST(EthernetCounters, ADriverThatHangsIsLeftBehind) {
  const Tree tree;
  add_vlan_on_bond(tree);
  std::promise<void> release;
  const auto hangs = [released = release.get_future().share()](const std::string&) {
    released.wait();
    return DriverStatistics(std::in_place);
  };
  EXPECT_THAT(counter_lines(read_ethernet_counters("eth1", tree.root(), hangs, 0.01)),
              testing::ElementsAre("rx_crc_errors 1", "ethtool unread"));
  release.set_value();
}

TEST(EthernetCounters, TheKernelAnswersWithoutPrivilege) {
  const bool ran = in_own_network("ip link add name eth1 type veth peer name eth2; ip link set eth1 up", [] {
    drop_capabilities();
    const DriverStatistics statistics = read_ethtool_statistics("eth1");
    ASSERT_TRUE(statistics.has_value());
    EXPECT_THAT(counter_lines(statistics.value_or(std::vector<Counter>{})),
                testing::IsSupersetOf({fmt::format("peer_ifindex {}", if_nametoindex("eth2")),
                                       std::string("rx_queue_0_drops 0")}));
    EXPECT_THAT(read_ethtool_statistics("lo"), testing::Optional(testing::IsEmpty()));
    EXPECT_FALSE(read_ethtool_statistics("absent0").has_value());
    EXPECT_THAT(read_ethernet_counters("eth1", "/none", read_ethtool_statistics, 600), testing::IsEmpty())
        << "a software interface has nothing that could become a finding";

    EXPECT_FALSE(read_dcb("eth1").has_value());
    const auto error_for = [](const auto& name) {
      return RouteNetlink()
          .ask(RTM_GETDCB, bytes_of(dcbmsg{.cmd = DCB_CMD_IEEE_GET}), {{DCB_ATTR_IFNAME, bytes_of(name)}})
          .error_number;
    };
    EXPECT_EQ(error_for("eth1"), EOPNOTSUPP);
    EXPECT_THAT(error_for("absent0"), testing::AnyOf(ENODEV, EOPNOTSUPP)) << "the latter without DCB";
  });
  if (!ran) GTEST_SKIP() << "needs root and iproute2 to make a network namespace";
}

using NetlinkBytes = std::vector<std::byte>;

NetlinkBytes joined_bytes(std::initializer_list<std::span<const std::byte>> parts) {
  NetlinkBytes all;
  for (const auto part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

NetlinkBytes attribute_of(std::uint16_t type, std::span<const std::byte> value) {
  return joined_bytes(
      {bytes_of(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), type}), value});
}

TEST(Dcb, GivesPfcTrustAndTheDscpMap) {
  const auto app = [](std::uint8_t selector, std::uint8_t priority, std::uint16_t protocol) {
    return attribute_of(DCB_ATTR_IEEE_APP, bytes_of(dcb_app{selector, priority, protocol}));
  };
  const auto reply = [](const NetlinkBytes& table) {
    const NetlinkBytes ieee =
        joined_bytes({attribute_of(DCB_ATTR_IEEE_PFC, bytes_of(ieee_pfc{.pfc_cap = 8, .pfc_en = 0x20})),
                      attribute_of(DCB_ATTR_IEEE_APP_TABLE, table)});
    return joined_bytes({bytes_of(dcbmsg{}), attribute_of(DCB_ATTR_IFNAME, bytes_of("et1")),
                         attribute_of(DCB_ATTR_IEEE | NLA_F_NESTED, ieee)});
  };
  const NetlinkBytes by_port = app(IEEE_8021QAZ_APP_SEL_DGRAM, 3, 4791);
  const NetlinkBytes whole = reply(
      joined_bytes({by_port, app(IEEE_8021QAZ_APP_SEL_DSCP, 5, 40), app(IEEE_8021QAZ_APP_SEL_DSCP, 5, 64)}));
  const DcbSettings dscp = parse_dcb("et1", whole).value_or(DcbSettings{});
  EXPECT_EQ(dscp.pfc_priorities, 0x20);
  ASSERT_EQ(dscp.priority_of_dscp.size(), 64U);
  EXPECT_EQ(dscp.priority_of_dscp[40], 5);
  EXPECT_EQ(dscp.priority_of_dscp[26], -1);
  EXPECT_THAT(parse_dcb("et1", reply(by_port)),
              testing::Optional(testing::Property(&DcbSettings::trusts_dscp, false)));
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(parse_dcb("et1", std::span(whole).first(size)).has_value()) << size;
}

TEST(TrafficClass, TheHostsOwnLeavesInfiniBandAlone) {
  const AddressSettings settings{.traffic_class = 106, .traffic_class_source = ClassSource::nccl};
  EXPECT_FALSE(choose_verbs_path(infiniband_port(1, 0), infiniband_port(2, 0), settings).global);
}

}  // namespace
}  // namespace fabscope::fixtures
