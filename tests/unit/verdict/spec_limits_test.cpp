#include <gmock/gmock.h>

#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Spec, EachLimitIsEnforced) {
  const MemoryRun run = swept(8, 1, bandwidth_times([](Row row) { return row.dst == 3 ? 0.965 : 1; }));
  EXPECT_THAT(headlines(run), IsEmpty());
  EXPECT_THAT(headlines(run, with({.hosts = {"h1", "H2.site.example", "h9"}})), ElementsAre("host h9: dead"));
  EXPECT_EQ(headlines(run, with({.ports_per_host = 2})).size(), 8U);
  EXPECT_THAT(headlines(run, with({.bandwidth = {.min_gbps = 385}})), ElementsAre("port h3/d0:1: slow (rx)"));
  EXPECT_THAT(headlines(run, with({.bandwidth = {.min_fraction_of_peers = 0.98}})),
              ElementsAre("port h3/d0:1: slow (rx)"));
  EXPECT_THAT(headlines(run, with({.bandwidth = {.min_fraction_of_link = 0.999}})),
              ElementsAre("fabric: slow (both)"));
  EXPECT_THAT(headlines(run, with({.latency = {.max_us = 1}})), ElementsAre("fabric: latency"));
  EXPECT_THAT(headlines(run, with({.tail = {.max_p99_us = 1.4}})), ElementsAre("fabric: latency"));
  EXPECT_THAT(headlines(run, with({.tail = {.max_ratio_to_median = 1.5}})), IsEmpty());
  EXPECT_EQ(verdict_of(run, with({.service_level = 3})), Verdict::incomplete);
}

}  // namespace
}  // namespace fabscope::scripted
