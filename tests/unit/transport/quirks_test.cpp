#include "../../../src/transport/quirks.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace fabscope::transport {

TEST(Quirks, OnlyKnownProvidersHaveTheirCompletionQueuesReused) {
  EXPECT_TRUE(provider_quirks(0x02c9, 4129).cleans_completion_queues);     // ConnectX-7
  EXPECT_FALSE(provider_quirks(0x1077, 0x8070).cleans_completion_queues);  // qedr
  EXPECT_EQ(provider_quirks(0x02c9, 4103).most_mtu_bytes, 2048U);
  EXPECT_GE(provider_quirks(0x02c9, 4115).most_mtu_bytes, 4096U);
}

TEST(Quirks, RelaxedOrderingIsJudgedByTheRootPortAboveTheAdapter) {
  namespace fs = std::filesystem;
  std::string top = testing::TempDir() + "fabscope-quirks-XXXXXX";
  ASSERT_NE(mkdtemp(top.data()), nullptr);
  const fs::path root_port = fs::path(top) / "pci0000:00" / "0000:00:02.0";
  fs::create_directories(root_port / "0000:01:00.0" / "0000:02:00.0");
  fs::create_directory_symlink(root_port / "0000:01:00.0" / "0000:02:00.0", top + "/adapter");
  std::ofstream(root_port / "vendor") << "0x8086\n";
  std::ofstream(root_port / "device") << "0x6f04\n";  // Broadwell
  EXPECT_TRUE(root_port_mishandles_relaxed_ordering(top + "/adapter"));
  std::ofstream(root_port / "device") << "0x2030\n";  // Skylake
  EXPECT_FALSE(root_port_mishandles_relaxed_ordering(top + "/adapter"));
  EXPECT_FALSE(root_port_mishandles_relaxed_ordering(top + "/absent"));
  fs::remove_all(top);
}

}  // namespace fabscope::transport
