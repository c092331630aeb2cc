#include "fabscope/core/hostlist.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "fabscope/core/error.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

std::string expanded(const std::string& hostlist) {
  try {
    return join(expand_hostlist(hostlist), " ");
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Hostlist, ExpandsRangesListsAndSeveralGroups) {
  EXPECT_EQ(expanded("cn[008-010,7],login"), "cn008 cn009 cn010 cn7 login");
  EXPECT_EQ(expanded("r[1-2]n[9-10]-ib"), "r1n9-ib r1n10-ib r2n9-ib r2n10-ib");
  EXPECT_EQ(expanded(" a, b\nc[1, 3] ,"), "a b c1 c3");
  EXPECT_EQ(expanded(""), "");
}

TEST(Hostlist, NamesWhatIsWrong) {
  using testing::HasSubstr;
  EXPECT_THAT(expanded("cn[1-2"), HasSubstr("without its ']'"));
  EXPECT_THAT(expanded("cn1]"), HasSubstr("without its '['"));
  EXPECT_THAT(expanded("cn[1[2]]"), HasSubstr("nests"));
  EXPECT_THAT(expanded("cn[5-2]"), HasSubstr("backwards"));
  EXPECT_THAT(expanded("cn[a-c]"), HasSubstr("'a-c'"));
  EXPECT_THAT(expanded("cn[]"), HasSubstr("where a number"));
}

TEST(Hostlist, RefusesBeyondItsLimitsWithoutExpanding) {
  for (const char* huge :
       {"n[0-999999999999999999]", "n[0-262144]", "a[1-999]b[1-999]c[1-999]", "a[1-200000],b[1-200000]"}) {
    EXPECT_THAT(expanded(huge), testing::HasSubstr("limit of 262144 hosts"));
  }
  EXPECT_THAT(expanded(std::string(255, 'n') + "[1-2]"), testing::HasSubstr("limit of 255 bytes"));
  EXPECT_EQ(expand_hostlist("n[1-65536]").size(), 65536U);
}

TEST(Hostlist, Compresses) {
  EXPECT_EQ(compress_hostlist({"cn003", "cn001", "cn002", "cn002", "cn017", "login", "gpu9", "gpu10"}),
            "cn[001-003,017],gpu[9-10],login");
  EXPECT_EQ(compress_hostlist({"n", "n1"}), "n,n1");
  EXPECT_EQ(compress_hostlist({}), "");
}

TEST(Hostlist, ExpandsWhatItCompressed) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::set<std::string> hosts;
    for (int host = 0; host < 40; ++host) {
      hosts.insert(std::string(random.below(2), 'n') + std::string(random.below(3), '0') +
                   std::to_string(random.below(13)) + std::string(random.below(8) / 7, 'x'));
    }
    const std::vector<std::string> back = expand_hostlist(compress_hostlist({hosts.begin(), hosts.end()}));
    ASSERT_EQ(std::multiset(back.begin(), back.end()), std::multiset(hosts.begin(), hosts.end()));
  }
}

}  // namespace
}  // namespace fabscope
