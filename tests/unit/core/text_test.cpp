#include "fabscope/core/text.hpp"

#include <gtest/gtest.h>

namespace fabscope {

TEST(Text, DigitsOrderByValue) {
  EXPECT_TRUE(natural_less("cn2", "cn10"));
  EXPECT_FALSE(natural_less("cn10", "cn2"));
  EXPECT_TRUE(natural_less("cn", "cn1"));
  EXPECT_NE(natural_less("cn02", "cn2"), natural_less("cn2", "cn02"));
}

TEST(Text, PrintableEscapesControlsAndBrokenBytes) {
  EXPECT_EQ(printable("n\xc5\x93ud\x1b[2J\n\xff\xc2\x9b"), "n\xc5\x93ud\\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

TEST(Text, ShellWordsStayOneWord) {
  EXPECT_EQ(shell_quoted("cn1/mlx5_0:1"), "cn1/mlx5_0:1");
  EXPECT_EQ(shell_quoted("it's $(x)"), "'it'\\''s $(x)'");
  EXPECT_EQ(shell_quoted(""), "''");
}

}  // namespace fabscope
