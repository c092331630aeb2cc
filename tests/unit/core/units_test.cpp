#include "fabscope/core/units.hpp"

#include <gtest/gtest.h>

#include "fabscope/core/error.hpp"

namespace fabscope {

TEST(Units, SizesCountInPowersOfTwo) {
  EXPECT_EQ(parse_bytes("64K"), 65536U);
  EXPECT_EQ(parse_bytes("1.5 MiB"), 1572864U);
  EXPECT_EQ(parse_message_sizes("3:20,6"), (std::vector<std::uint32_t>{3, 6, 12, 20}));
  EXPECT_EQ(parse_message_sizes("2:8M").size(), 23U);
}

TEST(Units, BadSizesAreRefused) {
  for (const char* text : {"", "0", "-1", "1.5", "2G", "64Q", "8M:2", "1:2:4", "2:", "nan", "inf", "1e400"}) {
    EXPECT_THROW(parse_message_sizes(text), InputError) << text;
  }
}

TEST(Units, TimesTakeAUnit) {
  EXPECT_DOUBLE_EQ(parse_seconds("20ms"), 0.02);
  EXPECT_DOUBLE_EQ(parse_seconds("2h"), 7200);
  EXPECT_DOUBLE_EQ(parse_seconds("3"), 3);
  for (const char* text : {"", "0s", "-2s", "ms", "2 weeks", "1e30"}) {
    EXPECT_THROW(parse_seconds(text), InputError) << text;
  }
}

TEST(Units, IntegersStayInRange) {
  EXPECT_EQ(parse_integer("0x7fff", 0, 0xffff), 0x7fffU);
  for (const char* text : {"16", "-1", "1.0", "", "3x"}) EXPECT_THROW(parse_integer(text, 0, 15), InputError);
}

TEST(Units, FiguresKeepThreeDigits) {
  EXPECT_EQ(format_gbps(0.03954), "39.5 Mb/s");
  EXPECT_EQ(format_gbps(391.2), "391 Gb/s");
  EXPECT_EQ(format_bytes(65536), "64 KiB");
  EXPECT_EQ(format_seconds(200), "3 min 20 s");
}

}  // namespace fabscope
