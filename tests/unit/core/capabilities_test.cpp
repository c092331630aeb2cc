#include "fabscope/core/capabilities.hpp"

#include <gtest/gtest.h>

#include <set>

namespace fabscope {
namespace {

std::set<fabscope::Test> tests_carried(const Capabilities& can) {
  std::set<fabscope::Test> tests;
  for (std::size_t code = 0; code < enum_names(fabscope::Test{}).size(); ++code) {
    if (const auto test = static_cast<fabscope::Test>(code); can.carries(test)) tests.insert(test);
  }
  return tests;
}

TEST(Capabilities, EachTransportCarriesTheOperationsThatItHas) {
  using enum fabscope::Test;
  EXPECT_EQ(tests_carried(capabilities_of(Transport::verbs)).size(), 8);
  EXPECT_EQ(tests_carried(capabilities_of(Transport::cm)).size(), 8);
  EXPECT_EQ(tests_carried(capabilities_of(Transport::verbs, QpType::uc)),
            (std::set{send_lat, send_bw, write_lat, write_bw}));
  EXPECT_EQ(tests_carried(capabilities_of(Transport::verbs, QpType::ud)), (std::set{send_lat, send_bw}));
  EXPECT_EQ(tests_carried(capabilities_of(Transport::tcp)), (std::set{send_lat, send_bw}));
}

}  // namespace
}  // namespace fabscope
