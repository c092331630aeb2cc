#include "../../../src/store/migration.hpp"
#include "fabscope/core/check_words.hpp"
#include "fabscope/fabric/files.hpp"
#include "sample_runs.hpp"

namespace fabscope::store_tests {
namespace {

using Inputs = InFolder;

std::string tables_of(const Fabric& fabric) {
  std::string text;
  write_dump_fts(fabric, [&text](std::string_view table) { text += table; });
  return text;
}

TEST_F(Inputs, AreInTheFileBeforeTheFirstRowAndAfterTheLast) {
  const auto fabric = std::make_shared<Fabric>(read_fabric(
      {.topology = "tests/samples/topology/plain.txt", .routes = "tests/samples/routes/dump_fts.txt"}));
  const RunInputs given{.spec = TextFile{"spec.toml", "name = \"n\xc3\xa9\"\n"},
                        .fabric = fabric,
                        .excluded = Assessment{.findings = {{.subjects = {"cn9"}}}}};
  const auto expect_given = [&] {
    const RunInputs stored = read_run_inputs(path);
    EXPECT_EQ(stored.spec.value().name, "spec.toml");
    EXPECT_EQ(stored.spec.value().text, given.spec.value().text);
    EXPECT_EQ(ibnetdiscover_text(*stored.fabric), ibnetdiscover_text(*fabric));
    EXPECT_EQ(tables_of(*stored.fabric), tables_of(*fabric));
    EXPECT_EQ(stored.fabric->notes, fabric->notes);
    EXPECT_THAT(stored.excluded.value().findings.at(0).subjects, testing::ElementsAre("cn9"));
    EXPECT_FALSE(stored.cabling || stored.doctor);
  };
  RunWriter writer(path, info, WriteMode::create, given);
  expect_given();
  writer.finish(completed);
  expect_given();
}

TEST_F(Inputs, ACableToNowhereIsDamage) {
  const auto fabric = std::make_shared<Fabric>();
  fabric->add_switch(1, "leaf");
  fabric->cables.push_back({.ends = {PortRef{0, 0}, PortRef{7, 1}}});
  RunWriter(path, info, WriteMode::create, {.fabric = fabric}).finish(completed);
  EXPECT_THAT([&] { read_run_inputs(path); }, refused_with("damaged"));
}

TEST_F(Inputs, AKillWhileTheRunIsJudgedLosesNothing) {
  RunWriter writer(path, info, WriteMode::create);
  writer.append(round_of(info, 0));
  writer.finish(completed, [&](const RunSource& /*run*/) {
    const std::unique_ptr<RunSource> left_by_a_kill = open_run(path);
    EXPECT_EQ(left_by_a_kill->end().state, RunState::complete);
    EXPECT_EQ(row_count(*left_by_a_kill), 16U);
    return Assessment{};
  });
  EXPECT_EQ(files().size(), 1U);
}

TEST(Migration, TellsFromFlagsAndWordsWhatLaterFilesState) {
  RunInfo run{.requested = {{"routes", "fts.txt"}}};
  run.checks.findings = {{.evidence = std::string("so ") + misdirected_traffic_words}, {.evidence = "other"}};
  store::migrate_description(run, {{.kind = EventKind::resumed, .round = 7}});
  EXPECT_TRUE(run.flows_kept_apart);
  EXPECT_EQ(run.later_jobs.at(0).first_round, 7U);
  EXPECT_EQ(run.checks.findings[0].check, misdirected_traffic_check);
  EXPECT_EQ(run.checks.findings[1].check, "");
  EXPECT_FALSE(run.soaked_in_order);
  run.settings.plan.soak_seconds = 60;
  store::migrate_description(run, {});
  EXPECT_TRUE(run.soaked_in_order);
  run.settings.plan.pattern = Pattern::ring;
  store::migrate_description(run, {});
  EXPECT_FALSE(run.soaked_in_order);
  EXPECT_FALSE(run.flows_kept_apart);
}

}  // namespace
}  // namespace fabscope::store_tests
