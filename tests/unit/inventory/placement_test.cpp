#include "fabscope/inventory/placement.hpp"

#include <gmock/gmock.h>

#include "fixtures.hpp"

namespace fabscope::fixtures {
namespace {

using testing::HasSubstr;

// Two sockets of four cores; CPU n + 8 is the second thread of CPU n. Returns "rank:cpu" for each port, with
// a * where it is shared, and then the warning.
std::string placed(const std::vector<int>& numa_nodes,
                   const std::vector<std::vector<std::int32_t>>& bindings) {
  CpuLayout machine{.numa_distances = {{10, 21}, {21, 10}}};
  for (int cpu = 0; cpu < 16; ++cpu) {
    machine.numa_node_of_cpu.push_back(cpu % 8 / 4);
    machine.core_of_cpu.push_back(cpu % 8);
  }
  std::vector<Endpoint> ports;
  for (const int node : numa_nodes) ports.push_back({.rail = 0, .numa_node = node});
  std::vector<Endpoint*> pointers;
  for (Endpoint& port : ports) pointers.push_back(&port);
  std::vector<RankCpus> ranks;
  for (const auto& cpus : bindings) ranks.push_back({static_cast<std::int32_t>(ranks.size()), cpus});
  const std::string warning = place_ports(pointers, ranks, machine);
  std::string text;
  for (const Endpoint& port : ports)
    text += fmt::format("{}:{}{} ", port.rank, port.cpu, port.shares_cpu ? "*" : "");
  return text + warning;
}

const std::vector<std::int32_t> every_cpu{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

TEST(Placement, GivesEachPortItsOwnCoreNextToItsAdapter) {
  EXPECT_EQ(placed({1, 0, 1, 0}, {every_cpu}), "0:4 0:1 0:5 0:2 ");
  EXPECT_EQ(placed({0, 0}, {{1, 9, 10}}), "0:1 0:10 ");
  EXPECT_EQ(placed({0, 0, 1}, {every_cpu, every_cpu, every_cpu}), "0:1 1:2 2:4 ");
}

TEST(Placement, GivesPortsToTheNearestRank) {
  EXPECT_EQ(placed({1, 1, 0, 0}, {{0, 1, 2, 3}, {4, 5, 6, 7}}), "1:4 1:5 0:1 0:2 ");
  EXPECT_EQ(placed({1, 0}, {{0}, {1}, {4}, {5}}), "2:4 0:0 ");
}

TEST(Placement, LeavesARankIdleRatherThanCrossSockets) {
  EXPECT_EQ(placed({1, 1}, {{0, 1, 2, 3}, {4, 5, 6, 7}}), "1:4 1:5 ");
}

TEST(Placement, WarnsWithTheLaunchersFlags) {
  EXPECT_THAT(placed({0, 0, 1}, {{0, 1}}),
              testing::AllOf(HasSubstr("3 ports share 2 CPUs"), HasSubstr("mpirun --bind-to none"),
                             HasSubstr("srun --cpus-per-task=3")));
  EXPECT_THAT(placed({0, 1}, {{0}}), testing::StartsWith("0:0* 0:0* "));
  EXPECT_THAT(placed({1, 0}, {{0, 1}}),
              testing::StartsWith("0:0 0:1 1 of 2 ports are driven from another NUMA node"));
}

TEST(Placement, TwoThreadsOfACoreAreNotEnoughForTwoPorts) {
  EXPECT_THAT(placed({0, 0}, {{1, 9}}),
              testing::AllOf(testing::StartsWith("0:1 0:9 2 ports share the hardware threads of 1 core"),
                             HasSubstr("--cpus-per-task=4")));
  EXPECT_THAT(placed({0, 0, 0}, {{1, 9}}), HasSubstr("--cpus-per-task=6"));
  EXPECT_EQ(placed({0, 0}, {{1, 9, 2, 10}}), "0:1 0:2 ");
}

TEST(Placement, CopesWithAnUnknownMachine) {
  EXPECT_EQ(placed({-1, 7}, {{40, 41}}), "0:40 0:41 ");
  EXPECT_EQ(placed({0, 0}, {{}, {}}), "0:-1 1:-1 ");
}

TEST(Binding, PinsOnlyTheCallingThread) {
  const auto allowed = allowed_cpus();
  ASSERT_FALSE(allowed.empty());
  EXPECT_GT(std::ssize(read_cpu_layout().core_of_cpu), allowed.back());
  std::thread([&] {
    EXPECT_TRUE(pin_this_thread(allowed.back()));
    EXPECT_EQ(sched_getcpu(), allowed.back());
    EXPECT_EQ(allowed_cpus().size(), 1U);
  }).join();
  EXPECT_EQ(allowed_cpus(), allowed);
  EXPECT_FALSE(pin_this_thread(-1));
}

}  // namespace
}  // namespace fabscope::fixtures
