#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "../../../src/transport/buffer.hpp"

namespace fabscope::transport {

TEST(Payload, AFlippedBitAShiftAndAGapAllShow) {
  std::vector<std::uint8_t> bytes(8192);
  fill_payload(bytes);
  EXPECT_TRUE(is_payload(bytes));
  EXPECT_TRUE(is_payload(std::span(bytes).subspan(4096), 4096));
  EXPECT_FALSE(is_payload(std::span(bytes).subspan(4096)));
  EXPECT_EQ(std::ranges::count(bytes, 0), 0);
  bytes[5000] ^= 4;
  EXPECT_FALSE(is_payload(bytes));
}

}  // namespace fabscope::transport
