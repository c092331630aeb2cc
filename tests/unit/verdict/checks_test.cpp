#include <gmock/gmock.h>

#include "fabscope/core/check_words.hpp"
#include "scenarios.hpp"

namespace fabscope::scripted {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Checks, OneCauseIsNamedOnce) {
  MemoryRun run = swept(5, 1, dead(2));
  run.run_info.endpoints[2].state = PortState::down;
  run.run_info.checks.findings = {
      {.subjects = {"h2/d0:1"}, .evidence = "no link", .advice = "plug it in"},
      {.symptom = Symptom::config, .subjects = {"h4/d0:1"}, .evidence = "old firmware"}};
  const Analysis analysis = analyze_run(run);
  EXPECT_THAT(headlines(analysis), ElementsAre("port h2/d0:1: dead", "port h4/d0:1: config"));
  EXPECT_THAT(analysis.assessment.findings[0].evidence, HasSubstr("no link"));
}

TEST(Checks, TrafficSentToTheWrongAdapterBlamesNoCable) {
  MemoryRun run = swept(6, 1, dead(2));
  run.run_info.checks.findings = {
      {.symptom = Symptom::config, .subjects = {"h2/d0:1"}, .check = misdirected_traffic_check}};
  EXPECT_THAT(headlines(run), ElementsAre("port h2/d0:1: config"));
  run.run_info.checks.findings[0].subjects = {"h4/d0:1"};
  EXPECT_THAT(headlines(run), ElementsAre("port h2/d0:1: dead", "port h4/d0:1: config"));
}

TEST(Checks, ASharedSubnetDoesNotHideADeadPort) {
  const auto on_one_subnet = [](MemoryRun run) {
    Finding check{.symptom = Symptom::config, .check = misdirected_traffic_check};
    for (const Endpoint& port : run.run_info.endpoints) check.subjects.push_back(port.name());
    run.run_info.checks.findings = {check};
    return run;
  };
  const auto config = testing::EndsWith("config");
  EXPECT_THAT(headlines(on_one_subnet(swept(6, 2, dead(2)))), ElementsAre("port h1/d0:1: dead", config));
  const Script many_dead =
      bandwidth_times([](Row row) { return row.src % 2 == 0 || std::min(row.src, row.dst) > 5; });
  EXPECT_THAT(headlines(on_one_subnet(swept(6, 2, many_dead))), ElementsAre(config));

  MemoryRun few = on_one_subnet(swept(3, 2, dead(2)));
  ASSERT_THAT(headlines(few), ElementsAre(config));
  EXPECT_THAT(analyze_run(few).assessment.findings[0].advice, HasSubstr("h1/d0:1"));
  few.event_log = {{EventKind::port_down, 2, 0}};
  EXPECT_THAT(headlines(few), ElementsAre("port h1/d0:1: dead", config));
}

}  // namespace
}  // namespace fabscope::scripted
