#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(LostMessages, NameThePortOnWhichTheyGather) {
  const auto lose = [](const std::function<bool(Row)>& loses) {
    return with_loss(swept(12), fabscope::Test::write_bw, loses);
  };
  EXPECT_THAT(headlines(lose([](Row row) { return row.dst == 3 || row.src == 5; })),
              testing::UnorderedElementsAre("port h3/d0:1: errors (rx)", "port h5/d0:1: errors (tx)"));
  EXPECT_THAT(headlines(lose([](Row row) { return touches(row, 3) && touches(row, 5); })),
              ElementsAre("port one of [h3/d0:1 | h5/d0:1]: errors"));
  EXPECT_THAT(headlines(lose([](Row) { return true; })), ElementsAre("fabric: errors"));

  MemoryRun run = lose([](Row row) { return row.dst == 3; });
  run.run_info.endpoints[0].software = true;
  run.run_info.endpoints[0].link_layer = LinkLayer::roce;
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(analyze_run(run).runs[0].pattern_summary, ElementsAre(HasSubstr("176")));

  run.event_log = {{EventKind::resumed, no_endpoint, 12, 0, "retest"}};
  sweep(run, healthy, 12);
  EXPECT_THAT(analyze_run(run).runs[0].pattern_summary, IsEmpty());
}

TEST(LostMessages, CountAtSizesThatAreNotJudgedForSpeed) {
  MemoryRun run = cluster(12);
  run.run_info.settings.plan.sizes_bytes = {2, 1024, 65536};
  sweep(run);
  const Analysis analysis = analyze_run(
      with_loss(run, fabscope::Test::write_bw, [](Row row) { return row.dst == 3 && row.size_bytes == 2; }));
  ASSERT_THAT(headlines(analysis), ElementsAre("port h3/d0:1: errors (rx)"));
  EXPECT_NEAR(analysis.assessment.findings[0].measured, 16.0 / (2 * 64 + 16), 1e-6);
}

TEST(LostMessages, OfALatencyTestCountAgainstItsSamples) {
  const MemoryRun run = with_loss(swept(4), fabscope::Test::send_lat, [](Row) { return true; });
  EXPECT_THAT(analyze_run(run).runs[0].pattern_summary, ElementsAre(HasSubstr("192, 20% of those sent")));
}

}  // namespace
}  // namespace fabscope::scripted
