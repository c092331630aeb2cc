#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>

#include "fabscope/core/finding.hpp"
#include "fabscope/core/host_check.hpp"
#include "fabscope/core/outcome.hpp"
#include "fabscope/core/run.hpp"

namespace fabscope {
namespace {

TEST(Troubleshooting, HasARowForEveryStatusFindingCheckAndEnding) {
  std::stringstream file;
  file << std::ifstream("docs/troubleshooting.md").rdbuf();
  const std::string page = file.str();
  const auto expect_rows = [&](const auto& names) {
    for (const char* name : names)
      EXPECT_NE(page.find(std::string("\n| `") + name + "` |"), std::string::npos) << name;
  };
  expect_rows(enum_names(Status{}));
  expect_rows(enum_names(FindingKind{}));
  expect_rows(enum_names(Symptom{}));
  expect_rows(enum_names(RunState{}));
  expect_rows(enum_names(HostCheck{}));
}

}  // namespace
}  // namespace fabscope
