#include <gmock/gmock.h>

#include <map>
#include <set>
#include <span>

#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/inventory/discovery.hpp"
#include "fixtures.hpp"

namespace fabscope::fixtures {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A host's devices by rail: "mlx5_0 mlx5_1? -mlx5_2", where ? is missing and - is excluded.
std::string layout(const Rails& rails, const std::string& host) {
  std::vector<std::string> words;
  for (const Endpoint& port : rails.endpoints) {
    EXPECT_EQ(port.rail == no_rail, !port.excluded_because.empty()) << port.name();
    if (port.host != host) continue;
    words.push_back((port.rail == no_rail ? "-" : "") + port.device +
                    (port.state == PortState::missing ? "?" : ""));
  }
  return join(words, " ");
}

RailOptions mapped(const std::string& text) { return {.map = load_rail_map(text)}; }

TEST(Rails, FollowThePciPositionWhateverTheNames) {
  Cluster cluster(3, 2, infiniband_port);
  std::swap(cluster.ports[2].device, cluster.ports[3].device);
  const Rails rails = cluster.rails();
  EXPECT_EQ(layout(rails, "cn1"), "mlx5_0 mlx5_1");
  EXPECT_EQ(layout(rails, "cn2"), "mlx5_1 mlx5_0");
  EXPECT_THAT(rails.notes, IsEmpty());
}

TEST(Rails, KeepTheirOrderWhenBusNumbersShift) {
  Cluster cluster(3, 3, infiniband_port);
  for (int slot = 0; slot < 3; ++slot)
    cluster.ports[slot].pci_address = infiniband_port(1, slot + 1).pci_address;
  EXPECT_EQ(layout(cluster.rails(), "cn1"), "mlx5_0 mlx5_1 mlx5_2");
}

TEST(Rails, NeedNoSubnetPerRail) {
  for (const char* form : {"10.0.{1}.{0}/16", "10.{1}.{0}.0/31", "10.{1}.{2}.{0}/24"}) {
    const Cluster cluster(4, 2, [&](int host, int slot) {
      Endpoint port = bare_roce_port(host, slot);
      add_address(port, fmt::format(fmt::runtime(form), host, slot, host / 2));
      return port;
    });
    const Rails rails = cluster.rails();
    EXPECT_EQ(rails.count, 2) << form;
    EXPECT_EQ(layout(rails, "cn4"), "mlx5_0 mlx5_1") << form;
  }
}

TEST(Rails, FollowTheSubnetWhereSlotsAreCabledTheOtherWayRound) {
  Cluster cluster(3, 2, roce_port);
  std::swap(cluster.ports[0].addresses, cluster.ports[1].addresses);
  const Rails rails = cluster.rails();
  EXPECT_EQ(layout(rails, "cn1"), "mlx5_1 mlx5_0");
  EXPECT_THAT(rails.notes, ElementsAre(HasSubstr("cn1: ports were given their rails by subnet")));
}

TEST(Rails, AMissingPortKeepsItsRailThoughAnotherTookItsName) {
  Cluster cluster(4, 3, infiniband_port);
  cluster.remove("cn1/mlx5_1");
  cluster.at("cn1/mlx5_2:1").device = "mlx5_1";
  cluster.remove("cn2/mlx5_0");
  cluster.hosts.emplace_back("empty");
  const Rails rails = cluster.rails();
  EXPECT_EQ(layout(rails, "cn1"), "mlx5_0 missing-rail1? mlx5_1");
  EXPECT_EQ(layout(rails, "cn2"), "mlx5_0? mlx5_1 mlx5_2");
  EXPECT_EQ(layout(rails, "empty"), "mlx5_0? mlx5_1? mlx5_2?");
}

TEST(Rails, ExtraPortsOfAFewHostsAreNotMissingOnTheOthers) {
  Cluster cluster(5, 1, infiniband_port);
  for (const auto& [host, slot] : {std::pair(1, 1), {2, 1}, {1, 2}})
    cluster.ports.push_back(infiniband_port(host, slot));
  const Rails rails = cluster.rails();
  EXPECT_EQ(layout(rails, "cn1"), "mlx5_0 mlx5_1 -mlx5_2");
  EXPECT_EQ(layout(rails, "cn3"), "mlx5_0");
}

TEST(Rails, StorageAndManagementAdaptersAreExcluded) {
  Cluster cluster(2, 4, [](int host, int slot) {
    return slot == 0 ? roce_port(host, slot) : infiniband_port(host, slot);
  });
  cluster.change("mlx5_2",
                 [](Endpoint& port) { std::tie(port.board_id, port.rate_gbps) = std::tuple("other", 200); });
  EXPECT_EQ(layout(cluster.rails(), "cn2"), "mlx5_1 mlx5_3 -mlx5_0 -mlx5_2");

  Cluster ethernet(2, 2, roce_port);
  ethernet.change("mlx5_0", [](Endpoint& port) { port.management = true; });
  EXPECT_EQ(ethernet.rails().count, 2) << "a rail may have the default route";
  ethernet.change("mlx5_0", [](Endpoint& port) { port.board_id = "other"; });
  EXPECT_EQ(layout(ethernet.rails(), "cn1"), "mlx5_1 -mlx5_0");
}

TEST(Rails, ASpareIsExcludedButARailThatIsBrokenEverywhereIsNot) {
  const auto rails_after = [](Endpoint (*make)(int, int), const std::function<void(Endpoint&)>& edit) {
    Cluster cluster(3, 2, make);
    cluster.change("mlx5_1", edit);
    return cluster.rails().count;
  };
  EXPECT_EQ(rails_after(infiniband_port, take_down), 1);
  EXPECT_EQ(rails_after(bare_roce_port, take_down), 1);
  EXPECT_EQ(rails_after(roce_port, take_down), 2) << "it has an address";
  EXPECT_EQ(rails_after(infiniband_port, [](Endpoint& port) { port.state = PortState::init; }), 2);
  EXPECT_EQ(rails_after(infiniband_port, [](Endpoint& port) { port.rate_gbps = 100; }), 2);
  EXPECT_EQ(rails_after(infiniband_port,
                        [](Endpoint& port) {
                          if (port.host != "cn2") take_down(port);
                        }),
            2);
}

TEST(Rails, AFabricThatIsOffDoesNotYieldToTheServiceNetwork) {
  for (const auto make : {infiniband_port, bare_roce_port}) {
    Cluster cluster(3, 2, make);
    for (Endpoint& port : cluster.ports) take_down(port);
    for (int host = 1; host <= 3; ++host) {
      Endpoint& service = cluster.ports.emplace_back(roce_port(host, 5));
      std::tie(service.board_id, service.rate_gbps, service.management) = std::tuple("other", 25, true);
    }
    EXPECT_EQ(layout(cluster.rails(), "cn1"), "mlx5_0 mlx5_1 -mlx5_5");
  }
}

TEST(Rails, OnOneHostOnlyTheSecondPortOfACardIsASpare) {
  Cluster cluster(1, 3, infiniband_port);
  take_down(cluster.ports[1]);
  take_down(cluster.ports[2]);
  cluster.ports[1].pci_address = "0000:10:00.1";
  EXPECT_EQ(layout(cluster.rails(), "cn1"), "mlx5_0 mlx5_2 -mlx5_1");
}

TEST(Rails, APortSetToTheWrongLinkLayerKeepsItsRail) {
  Cluster cluster(3, 2, infiniband_port);
  cluster.at("cn2/mlx5_0:1") = roce_port(2, 0);
  EXPECT_EQ(layout(cluster.rails(), "cn2"), "mlx5_0 mlx5_1");
}

TEST(Rails, TcpTakesTheBestKindOfInterfaceThatMostHostsHave) {
  Cluster cluster(3, 4, [](int host, int slot) {
    Endpoint port{.host = fmt::format("cn{}", host), .link_layer = LinkLayer::tcp, .management = slot == 1};
    port.interface = port.device = std::array{"lo", "eth0", "eth1", "docker0"}.at(slot);
    if (slot == 3) port.driver = virtual_interface_driver;
    return port;
  });
  EXPECT_EQ(layout(cluster.rails(), "cn1"), "eth1 -docker0 -eth0 -lo");
  EXPECT_EQ(layout(cluster.rails({.devices = {"lo"}}), "cn1"), "lo -docker0 -eth0 -eth1");
  cluster.remove("cn2/eth1");
  EXPECT_EQ(layout(cluster.rails(), "cn2"), "eth1? -docker0 -eth0 -lo");
  cluster.remove("cn1/eth1");
  cluster.remove("cn3/eth1");
  EXPECT_EQ(layout(cluster.rails(), "cn1"), "eth0 -docker0 -lo");
}

TEST(Rails, DeviceNamesChoosePortsAndOverruleExclusion) {
  Cluster cluster(2, 3, infiniband_port);
  cluster.change("mlx5_2", take_down);
  EXPECT_EQ(layout(cluster.rails({.devices = parse_device_list("mlx5_0, mlx5_2:1")}), "cn2"),
            "mlx5_0 mlx5_2 -mlx5_1");
  EXPECT_EQ(input_error_of([&] { (void)cluster.rails({.devices = {"mlx5_0:2"}}); }),
            "--device: no host has a port 'mlx5_0:2'; the ports are mlx5_0:1, mlx5_1:1, mlx5_2:1");
  EXPECT_THROW(parse_device_list("mlx5_0,,mlx5_1"), InputError);
}

TEST(Rails, AVirtualFunctionCountsOnlyIfNamedOrWithoutItsPhysicalFunction) {
  const Tree tree;
  const auto add_function = [&](const std::string& device, const std::string& address) {
    tree.add_active_port(device, "InfiniBand", "400 Gb/sec (4X NDR)");
    tree.link("class/infiniband/" + device + "/device", "devices/" + address);
  };
  const auto found = [&](const RailOptions& options) {
    return layout(find_rails(read_sysfs_ports("cn1", tree.root()), {"cn1"}, options), "cn1");
  };
  add_function("mlx5_2", "0000:10:00.2");
  tree.link("devices/0000:10:00.2/physfn", "devices/0000:10:00.0");
  EXPECT_EQ(found({}), "mlx5_2");
  add_function("mlx5_0", "0000:10:00.0");
  add_function("mlx5_1", "0000:11:00.0");
  EXPECT_EQ(found({}), "mlx5_0 mlx5_1 -mlx5_2");
  EXPECT_EQ(found({.devices = {"mlx5_2"}}), "mlx5_2 -mlx5_0 -mlx5_1");
  EXPECT_EQ(found(mapped("mlx5_2=0")), "mlx5_2 -mlx5_0 -mlx5_1");
  EXPECT_EQ(found(mapped("cn1/mlx5_2=1")), "mlx5_0 mlx5_2 -mlx5_1");
}

TEST(RailMap, ReplacesOrAmendsWhatWasFound) {
  const Cluster cluster(3, 3, infiniband_port);
  const Rails whole =
      cluster.rails(mapped("cn[2,3]/mlx5_0=5, cn[2,3]/mlx5_2=1\nmlx5_2=5 # last\nmlx5_0:1 = 1"));
  EXPECT_EQ(layout(whole, "cn1"), "mlx5_0 mlx5_2 -mlx5_1");
  EXPECT_EQ(layout(whole, "cn3"), "mlx5_2 mlx5_0 -mlx5_1");
  const Rails amended = cluster.rails(mapped("cn2/mlx5_0=1,cn2/mlx5_1=0,cn3/mlx5_2=none"));
  EXPECT_EQ(layout(amended, "cn2"), "mlx5_1 mlx5_0 mlx5_2");
  EXPECT_EQ(layout(amended, "cn3"), "mlx5_0 mlx5_1 -mlx5_2");
}

TEST(RailMap, NoneWaivesAPortThatAHostLacks) {
  Cluster cluster(4, 2, infiniband_port);
  cluster.remove("cn3/mlx5_1");
  cluster.remove("cn4/mlx5_1");
  for (const char* map :
       {"cn3/mlx5_1=none", "cn3/0000:11:00.0=none", "mlx5_0=3,mlx5_1=7,cn3/mlx5_1:1=none"}) {
    const Rails rails = cluster.rails(mapped(map));
    EXPECT_EQ(layout(rails, "cn1"), "mlx5_0 mlx5_1") << map;
    EXPECT_EQ(layout(rails, "cn3"), "mlx5_0") << map;
    EXPECT_EQ(layout(rails, "cn4"), "mlx5_0 mlx5_1?") << map;
  }
}

TEST(RailMap, AWaiverServesAnyPartOfTheCluster) {
  const RailOptions site = mapped("mlx5_0=0,mlx5_1=1,cn[1-2]/mlx5_1=none");
  const Rails small = Cluster(2, 1, infiniband_port).rails(site);
  EXPECT_EQ(layout(small, "cn1"), "mlx5_0");
  EXPECT_THAT(small.notes, ElementsAre(HasSubstr("'mlx5_1', which no host of this job has")));

  Cluster mixed(3, 2, infiniband_port);
  mixed.remove("cn1/");
  mixed.hosts.erase(mixed.hosts.begin());
  mixed.remove("cn2/mlx5_1");
  EXPECT_EQ(layout(mixed.rails(site), "cn3"), "mlx5_0 -mlx5_1") << "it has no partner";
}

TEST(RailMap, ReadsASpreadsheetsFile) {
  const Tree tree;
  tree.write("", {{"map.csv", "\xef\xbb\xbfPort;Rail\r\n\"mlx5_1\";0\r\n;\r\nmlx5_0;1\r"}});
  EXPECT_EQ(layout(Cluster(2, 2, infiniband_port).rails(mapped(tree.root() + "/map.csv")), "cn1"),
            "mlx5_1 mlx5_0");
}

TEST(RailMap, NamesTheMistake) {
  const auto error = [](const std::string& text) {
    return input_error_of([&] { (void)Cluster(2, 2, infiniband_port).rails(mapped(text)); });
  };
  EXPECT_THAT(error("mlx5_0=0\nmlx5_1=x"), HasSubstr("line 2"));
  EXPECT_THAT(error("mlx5_0=0,mlx5_1=0"), HasSubstr("puts both cn1/mlx5_0:1 and cn1/mlx5_1:1 on rail 0"));
  EXPECT_THAT(error("mlx5_0=0,mlx5_0=1"), HasSubstr("already has another rail"));
  EXPECT_THAT(error("mlx5_9=0"), HasSubstr("no host has a port 'mlx5_9'"));
  EXPECT_THAT(error("cn1/mlx5_9=0"), HasSubstr("no host has a port 'mlx5_9'"));
  EXPECT_THAT(error("absent.map"), HasSubstr("absent.map"));
}

// Separate fabrics that look alike: ports answer if they are cabled to the same one.
struct Planes {
  Planes(int hosts, int slots) : rails(Cluster(hosts, slots, infiniband_port).rails()) {
    for (const Endpoint& port : rails.endpoints) plane.push_back(port.rail);
  }

  bool confirm() {
    return confirm_rails(rails, [&](const std::vector<ProbePair>& pairs) {
      ++calls;
      probes += pairs.size();
      std::vector<std::size_t> loads(plane.size());
      std::vector<bool> answers;
      for (const auto& [src, dst] : pairs) {
        EXPECT_LE(std::max(++loads[src], ++loads[dst]), max_probes_per_endpoint);
        answers.push_back(plane[src] != dead && plane[src] == plane[dst]);
      }
      return answers;
    });
  }

  [[nodiscard]] bool each_rail_is_one_plane() const {
    std::set<std::pair<int, int>> combinations;
    for (std::size_t id = 0; id < plane.size(); ++id) {
      if (plane[id] != dead) combinations.emplace(rails.endpoints[id].rail, plane[id]);
    }
    return std::ssize(combinations) == rails.count;
  }

  static constexpr int dead = -1;
  Rails rails;
  std::vector<int> plane;
  int calls = 0;
  std::size_t probes = 0;
};

TEST(ConfirmRails, AsksOnceWhenAllIsWellOrOnePortIsDead) {
  for (const int hosts : {2, 3, 50}) {
    for (const int plane : {1, Planes::dead}) {
      Planes fabric(hosts, 2);
      fabric.plane[1] = plane;
      EXPECT_FALSE(fabric.confirm());
      EXPECT_EQ(fabric.calls, 1);
    }
  }
}

TEST(ConfirmRails, MovesSwappedPortsAndNamesTheirHost) {
  Planes fabric(1024, 8);
  std::swap(fabric.plane[2], fabric.plane[5]);
  fabric.plane[100] = Planes::dead;
  EXPECT_TRUE(fabric.confirm());
  EXPECT_TRUE(fabric.each_rail_is_one_plane());
  EXPECT_THAT(fabric.rails.notes, ElementsAre(testing::StartsWith("cn1: ")));
  EXPECT_LT(fabric.probes, 8192U + 100);
}

TEST(ConfirmRails, SortsOutHostsThatAreEachCabledAtRandom) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const int hosts = 2 + static_cast<int>(random.below(30));
    const int slots = 2 + static_cast<int>(random.below(3));
    Planes fabric(hosts, slots);
    for (int host = 0; host < hosts; ++host) {
      std::span own(&fabric.plane[host * slots], slots);
      random.shuffle(own);
    }
    fabric.confirm();
    EXPECT_TRUE(fabric.each_rail_is_one_plane()) << "seed " << seed;
    EXPECT_LE(fabric.calls, 3);
  }
}

}  // namespace
}  // namespace fabscope::fixtures
