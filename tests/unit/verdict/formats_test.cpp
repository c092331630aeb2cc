#include <gmock/gmock.h>

#include "fabscope/verdict/formats.hpp"
#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::HasSubstr;

TEST(Formats, NamesStayText) {
  MemoryRun run = swept(4, 1, dead(2));
  run.run_info.endpoints[2].host = "a<b>&\"c\n[1-9]";
  const Analysis analysis = analyze_run(run);
  EXPECT_EQ(drain_commands(analysis), "# not a Slurm node name: a<b>&\"c\\x0a[1-9]\n");
  EXPECT_THAT(junit_xml(analysis.assessment), HasSubstr("a&lt;b&gt;&amp;&quot;c\\x0a"));
}

}  // namespace
}  // namespace fabscope::scripted
