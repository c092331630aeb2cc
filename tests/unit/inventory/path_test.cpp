#include "fabscope/inventory/path.hpp"

#include <gmock/gmock.h>

#include "fabscope/core/random.hpp"
#include "fixtures.hpp"

namespace fabscope::fixtures {
namespace {

using testing::HasSubstr;

std::string gids_of(const VerbsPath& path) {
  if (!path.outcome.ok()) return path.why;
  return fmt::format("{} {}={} {}={}", name_of(path.source_gid.type), path.source_gid.index,
                     format_address(path.source_gid.value), path.destination_gid.index,
                     format_address(path.destination_gid.value));
}

TEST(Subnets, ParseAndContain) {
  EXPECT_EQ(parse_subnet("10.1.2.3/15").text(), "10.0.0.0/15");
  EXPECT_EQ(parse_subnet("fd00::1/64").text(), "fd00::/64");
  EXPECT_TRUE(parse_subnet("10.1.0.0/16").contains(parse_subnet("10.1.9.9/32").value));
  EXPECT_FALSE(parse_subnet("::/0").contains(parse_subnet("10.1.9.9/32").value));
  for (const char* bad : {"", "10.1.0.0", "10.1.0.0/33", "10.1/16", "::/129", "::/-1", "::/"}) {
    EXPECT_THROW(parse_subnet(bad), InputError) << bad;
  }
}

TEST(RocePath, PrefersRoutableV2EvenAcrossSubnets) {
  Endpoint first = bare_roce_port(1, 0);
  Endpoint second = bare_roce_port(2, 0);
  add_address(first, "10.0.1.0/31");
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {})), "roce_v2 1=fe80::1:1 1=fe80::2:1");
  add_address(second, "192.168.0.2/24");
  add_address(second, "10.0.2.0/31");
  second.mtu_bytes = 1024;
  const VerbsPath path = choose_verbs_path(first, second, {});
  EXPECT_EQ(gids_of(path), "roce_v2 3=10.0.1.0 5=10.0.2.0");
  EXPECT_TRUE(path.global);
  EXPECT_EQ(path.mtu_bytes, 1024U);
  EXPECT_EQ(choose_verbs_path(first, second, {.mtu_bytes = 512}).mtu_bytes, 512U);
  std::erase_if(first.gids, [](const GidEntry& gid) { return gid.type == GidType::roce_v2; });
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {})), "roce_v1 2=10.0.1.0 4=10.0.2.0");
}

TEST(RocePath, FindsAVlanAtWhateverIndexEachEndHasIt) {
  Endpoint first = roce_port(1, 0);
  Endpoint second = roce_port(2, 0);
  add_address(first, "10.33.0.1/24", 3);
  add_address(second, "10.44.0.2/24", 4);
  add_address(second, "10.33.0.2/24", 3);
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {})), "roce_v2 3=10.1.0.1 3=10.1.0.2");
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {.vlan = 3})), "roce_v2 5=10.33.0.1 7=10.33.0.2");
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {.subnet = "10.33.0.0/16"})),
            "roce_v2 5=10.33.0.1 7=10.33.0.2");
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {.gid_index = 2})), "roce_v1 2=10.1.0.1 2=10.1.0.2");
  const VerbsPath lacking = choose_verbs_path(second, first, {.vlan = 4});
  EXPECT_EQ(lacking.outcome, failure(Status::no_address, Stage::address, Reason::no_gid, End::destination));
  EXPECT_EQ(lacking.why, "cn1/mlx5_0:1 has no GID that fits --vlan 4");
}

TEST(RocePath, BetweenSubnetsPrefersLinksToARouterWhateverTheirVlan) {
  Endpoint first = bare_roce_port(1, 0);
  Endpoint second = bare_roce_port(2, 0);
  add_address(first, "192.168.1.1/24");
  add_address(first, "10.0.1.0/31", 101);
  add_address(second, "192.168.2.1/24");
  add_address(second, "10.0.2.0/31", 102);
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {})), "roce_v2 5=10.0.1.0 5=10.0.2.0");
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {.vlan = 0})), "roce_v2 3=192.168.1.1 3=192.168.2.1");
  add_address(second, "192.168.1.2/24");
  EXPECT_EQ(gids_of(choose_verbs_path(first, second, {})), "roce_v2 3=192.168.1.1 7=192.168.1.2");
}

TEST(RocePath, DoesNotDependOnWhichHostSortsFirst) {
  for (const int host : {1, 3}) {
    Endpoint both = bare_roce_port(host, 0);
    Endpoint tagged = bare_roce_port(2, 0);
    add_address(both, "192.168.1.1/24");
    add_address(both, "10.0.1.1/24", 101);
    add_address(tagged, "10.0.2.1/24", 102);
    EXPECT_EQ(gids_of(choose_verbs_path(both, tagged, {})), "roce_v2 5=10.0.1.1 3=10.0.2.1") << host;
  }
}

TEST(InfinibandPath, MatchesPartitionsByValueAndNeedsAFullMember) {
  Endpoint first = infiniband_port(1, 0);
  Endpoint second = infiniband_port(2, 0);
  first.pkeys = {0x7fff, 0, 0x8005, 0x0006};
  second.pkeys = {0x7fff, 0x8005, 0x8006};
  const auto indices = [&](std::int32_t pkey) {
    const VerbsPath path = choose_verbs_path(first, second, {.pkey = pkey});
    return path.outcome.ok() ? fmt::format("{} {}", path.source_pkey_index, path.destination_pkey_index)
                             : path.why;
  };
  EXPECT_EQ(indices(-1), "2 1");
  EXPECT_EQ(indices(0x8006), "3 2");
  EXPECT_THAT(indices(0xffff), HasSubstr("no P_Key 0xffff with a full member in common"));
}

TEST(InfinibandPath, SendsAGrhOnlyWhereNeeded) {
  const Endpoint first = infiniband_port(1, 0);
  Endpoint second = infiniband_port(2, 0);
  EXPECT_FALSE(choose_verbs_path(first, second, {}).global);
  EXPECT_TRUE(choose_verbs_path(first, second, {.gid_index = 0}).global);
  EXPECT_TRUE(choose_verbs_path(first, second, {.traffic_class = 96}).global);
  second.grh_required = true;
  EXPECT_TRUE(choose_verbs_path(first, second, {}).global);
  second.grh_required = false;
  second.gids[0].value[7] = 1;
  EXPECT_TRUE(choose_verbs_path(first, second, {}).global);
  EXPECT_EQ(choose_verbs_path(first, roce_port(2, 0), {}).outcome,
            failure(Status::no_address, Stage::address, Reason::link_layers_differ));
}

TEST(InfinibandPath, CrossesSubnetsByFlid) {
  const auto port_on = [](int host, int subnet, int flid) {
    Endpoint port = infiniband_port(host, 0);
    const auto gid = [&](int middle) {
      return parse_subnet(fmt::format("fec0:0:{:x}:{:x}::{:x}/64", middle, subnet, host)).value;
    };
    port.gids = {{.value = gid(0)}, {.index = 1, .value = gid(flid)}};
    return port;
  };
  const VerbsPath across = choose_verbs_path(port_on(2, 1, 0xa001), port_on(1, 2, 0xb001), {});
  EXPECT_EQ(gids_of(across), "infiniband 1=fec0:0:a001:1::2 1=fec0:0:b001:2::1");
  EXPECT_EQ(std::tie(across.global, across.destination_flid), std::tuple(true, 0xb001));
  EXPECT_FALSE(choose_verbs_path(port_on(1, 1, 0xa001), port_on(2, 1, 0xa002), {}).global);
  EXPECT_EQ(
      choose_verbs_path(port_on(1, 1, 0xa001), port_on(2, 1, 0xa002), {.gid_index = 1}).destination_flid, 0);
  EXPECT_EQ(choose_verbs_path(port_on(1, 1, 0), port_on(2, 2, 0), {}).destination_flid, 0);
}

TEST(IpPath, BlamesTheEndWithoutAnAddress) {
  EXPECT_EQ(format_address(choose_ip_path(roce_port(2, 0), roce_port(1, 0), {}).source.value), "10.1.0.2");
  EXPECT_EQ(choose_ip_path(bare_roce_port(2, 0), roce_port(1, 0), {}).outcome,
            failure(Status::no_address, Stage::address, Reason::no_ip_address, End::source));
  EXPECT_EQ(choose_ip_path(bare_roce_port(2, 0), bare_roce_port(1, 0), {}).outcome.end, End::unknown);
}

Endpoint random_port(int host, bool infiniband, Random& random) {
  Endpoint port = infiniband ? infiniband_port(host, 0) : bare_roce_port(host, 0);
  port.pkeys.clear();
  for (auto left = random.below(5); left > 0; --left) {
    const char* form = random.below(2) == 0 ? "10.{}.0.{}/24" : "fd00:{}::{}/64";
    add_address(port, fmt::format(fmt::runtime(form), random.below(3), random.below(9)),
                static_cast<int>(random.below(3)) - 1);
    port.pkeys.push_back(random.below(2) * 0x8000 + random.below(4));
  }
  random.shuffle(port.gids);
  return port;
}

TEST(Paths, BothEndsAlwaysAgree) {
  Random random(7);
  for (int trial = 0; trial < 1000; ++trial) {
    const Endpoint one = random_port(1, trial % 2 == 0, random);
    const Endpoint other = random_port(2, trial % 2 == 0, random);
    const AddressSettings settings{.vlan = trial % 5 == 0 ? 1 : -1};
    const VerbsPath out = choose_verbs_path(one, other, settings);
    const VerbsPath back = choose_verbs_path(other, one, settings);
    ASSERT_EQ(out.outcome, back.outcome.reversed());
    ASSERT_EQ(std::tie(out.source_gid.index, out.destination_gid.index, out.source_pkey_index, out.global),
              std::tie(back.destination_gid.index, back.source_gid.index, back.destination_pkey_index,
                       back.global));
    ASSERT_EQ(choose_ip_path(one, other, settings).source.value,
              choose_ip_path(other, one, settings).destination.value);
  }
}

TEST(Overrides, AreRefusedOnlyIfTheyCannotWorkAnywhere) {
  Cluster roce(2, 1, roce_port);
  add_address(roce.ports[1], "10.33.0.2/24", 3);
  const Cluster infiniband(2, 1, infiniband_port);
  const auto error = [](const Cluster& cluster, const AddressSettings& settings, Transport transport) {
    return input_error_of([&] { validate_address_settings(cluster.rails().endpoints, settings, transport); });
  };
  EXPECT_EQ(error(roce, {.vlan = 3}, Transport::verbs), "no error");
  EXPECT_EQ(error(infiniband, {.pkey = 0x7fff}, Transport::verbs), "no error");
  EXPECT_THAT(error(roce, {.vlan = 4}, Transport::cm),
              HasSubstr("no port has an IP address that fits --vlan 4"));
  EXPECT_THAT(error(roce, {.gid_index = 99}, Transport::verbs),
              HasSubstr("no port has a GID that fits --gid-index 99"));
  EXPECT_THAT(error(roce, {.gid_index = 1}, Transport::cm), HasSubstr("is for --transport verbs"));
  EXPECT_THAT(error(roce, {.pkey = 1}, Transport::verbs), HasSubstr("is for InfiniBand"));
  EXPECT_THAT(error(infiniband, {.vlan = 3}, Transport::verbs), HasSubstr("do not apply"));
  EXPECT_THAT(error(infiniband, {.pkey = 2}, Transport::verbs), HasSubstr("no port has a P_Key"));
}

}  // namespace
}  // namespace fabscope::fixtures
