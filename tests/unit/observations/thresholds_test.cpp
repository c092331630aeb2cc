#include "fabscope/observations/thresholds.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

namespace fabscope {
namespace {

TEST(Thresholds, TheManualHasTheTableOfTheCode) {
  std::string table = "| Name | Value | Why |\n|---|---|---|\n";
  for (const threshold::Entry& entry : threshold::all)
    table += fmt::format("| `{}` | {} {} | {}. |\n", entry.name, entry.value, entry.unit, entry.reason);
  std::ostringstream manual;
  manual << std::ifstream("docs/faults.md").rdbuf();
  EXPECT_TRUE(manual.str().ends_with(table)) << "docs/faults.md should end with:\n" << table;
}

}  // namespace
}  // namespace fabscope
