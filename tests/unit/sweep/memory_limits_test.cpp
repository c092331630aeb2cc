#include "../../../src/sweep/memory_limits.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "../../../src/sweep/rank_messages.hpp"
#include "fabscope/core/error.hpp"

namespace fabscope::sweep {

TEST(MemoryLimits, TheLowestControlGroupCounts) {
  std::string root = testing::TempDir() + "fabscope-memory-XXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  const auto put = [&root](const std::string& name, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << text;
  };
  put("/proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  put("/proc/self/cgroup", "0::/job/step\n");
  put("/sys/fs/cgroup/job/memory.max", "5000\n");
  put("/sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(read_memory_limits(root).machine_bytes, 8000U << 10);
  EXPECT_EQ(read_memory_limits(root).job_bytes, 5000U);
  put("/proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n");
  put("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4000\n");
  EXPECT_EQ(read_memory_limits(root).job_bytes, 4000U);
  std::filesystem::remove_all(root);
}

TEST(MemoryLimits, OnlyTheHostsThatLackMemoryAreNamed) {
  const std::vector<Introduction> ranks{{.host = "small", .memory = {.job_bytes = 1U << 30}},
                                        {.host = "large"}};
  const std::vector<Endpoint> ports{{.rail = 0, .rank = 0}, {.rail = 0, .rank = 1}};
  Settings settings;
  EXPECT_NO_THROW(require_memory(ranks, ports, settings));
  settings.plan.queue_pairs = 256;
  settings.measure.send_depth = 16384;
  EXPECT_THAT([&] { require_memory(ranks, ports, settings); },
              testing::ThrowsMessage<InputError>(testing::StartsWith("small: this sweep needs about 4")));
}

}  // namespace fabscope::sweep
