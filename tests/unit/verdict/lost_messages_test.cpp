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
  EXPECT_THAT(headlines(lose([](Row row) { return touches(row, 3) && touches(row, 5); })), IsEmpty());
  EXPECT_THAT(headlines(lose([](Row) { return true; })), IsEmpty());

  MemoryRun run = lose([](Row row) { return row.dst == 3; });
  run.run_info.endpoints[0].software = true;
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(analyze_run(run).pattern_summary, ElementsAre(HasSubstr("gather on h3/d0:1 (176)")));

  run.event_log = {{EventKind::resumed, no_endpoint, 12, 0, "retest"}};
  sweep(run, healthy, 12);
  EXPECT_THAT(analyze_run(run).pattern_summary, IsEmpty());
}

TEST(LostMessages, OfALatencyTestCountAgainstItsSamples) {
  const MemoryRun run = with_loss(swept(4), fabscope::Test::send_lat, [](Row) { return true; });
  EXPECT_THAT(analyze_run(run).pattern_summary, ElementsAre(HasSubstr("192, 20% of those sent")));
}

}  // namespace
}  // namespace fabscope::scripted
