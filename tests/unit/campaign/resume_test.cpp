#include "campaign_fixture.hpp"

namespace fabscope::scripted {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

class Resume : public CampaignTest {
 protected:
  // Leaves four of the rounds in the file.
  void begin_and_stop(const RunInfo& run) {
    options.time_limit_seconds = 0.14;
    const Job job = run_job(run);
    ASSERT_EQ(job.status, ExitStatus::incomplete);
    ASSERT_EQ(job.rounds, 4U);
    options.time_limit_seconds = 0;
    options.resume = true;
  }
};

TEST_F(Resume, MeasuresOnlyWhatIsMissingThoughRanksDevicesAndRailsMoved) {
  RunInfo run = cluster(10, 2);
  begin_and_stop(run);
  std::swap(run.endpoints[4].device, run.endpoints[5].device);
  for (Endpoint& port : run.endpoints) port.rail = 1 - port.rail;
  std::reverse(run.endpoints.begin(), run.endpoints.end());
  const std::vector<EndpointId> ids = Campaign(run, options).ids_of_found();
  for (EndpointId at = 0; at < 20; ++at) EXPECT_EQ(ids[at], 19 - at);

  const Job job = run_job(run);
  EXPECT_EQ(job.status, ExitStatus::passed) << job.results;
  EXPECT_EQ(job.rounds, 5U);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 180}}));
  EXPECT_EQ(stored()->info().endpoints[4].name(), "cn2/mlx5_1:1");
  EXPECT_EQ(stored()->info().endpoints[4].rail, 0);
  EXPECT_GE(events_of(EventKind::resumed).at(0).round, 4U);
  EXPECT_EQ(run_job(run).rounds, 0U);
}

TEST_F(Resume, StartsARunThatDoesNotExist) {
  options.resume = true;
  EXPECT_THAT(run_job(cluster(2, 1)).progress, HasSubstr("starting a new run"));
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 2}}));
}

TEST_F(Resume, AnAbsentHostStaysAFindingUntilItIsBack) {
  begin_and_stop(cluster(10, 2));
  const Job without = run_job(cluster(9, 2));
  EXPECT_EQ(without.status, ExitStatus::failed);
  EXPECT_THAT(without.results, HasSubstr("host cn9"));
  EXPECT_EQ(stored()->info().endpoints[19].state, PortState::missing);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 160}}));

  const Job with = run_job(cluster(10, 2));
  EXPECT_EQ(with.status, ExitStatus::passed) << with.results;
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 180}}));
}

TEST_F(Resume, AHostKeepsItsFindingsThroughAnAbsence) {
  const Job first = run_job(cluster(10, 1), [](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.gbps = [](EndpointId src, EndpointId /*unused*/) { return src == 9 ? 100 : 390; };
  });
  ASSERT_EQ(first.status, ExitStatus::failed);
  options.resume = true;
  EXPECT_THAT(run_job(cluster(9, 1)).results, HasSubstr("cn9"));
  EXPECT_THAT(run_job(cluster(10, 1)).results,
              AllOf(HasSubstr("fail, 1 finding"), HasSubstr("cn9/mlx5_0:1: slow")));
}

TEST_F(Resume, AdaptersThatChangedPlacesAreBothMeasuredAgain) {
  RunInfo run = cluster(10, 2);
  for (Endpoint& port : run.endpoints) port.pci_address = port.rail == 0 ? "0000:1a:00.0" : "0000:9b:00.0";
  begin_and_stop(run);
  std::swap(run.endpoints[2].guid, run.endpoints[3].guid);
  std::swap(run.endpoints[4].guid, run.endpoints[6].guid);
  EXPECT_EQ(run_job(run).status, ExitStatus::passed);
  EXPECT_EQ(events_of(EventKind::replaced).size(), 4U);
  EXPECT_EQ(stored()->info().endpoints[2].guid, run.endpoints[2].guid);
}

TEST_F(Resume, PortsWhoseCablesWerePutRightAreMeasuredOnTheirNewRails) {
  RunInfo swapped = cluster(10, 2);
  std::swap(swapped.endpoints[2].rail, swapped.endpoints[3].rail);
  begin_and_stop(swapped);
  const Job job = run_job(cluster(10, 2));
  EXPECT_EQ(job.status, ExitStatus::passed) << job.results;
  EXPECT_EQ(events_of(EventKind::replaced).size(), 2U);
  EXPECT_EQ(stored()->info().endpoints[2].rail, 0);
}

TEST_F(Resume, AnInterruptedSweepHasReadItsCountersOnTheWay) {
  const Job job = run_job(cluster(10, 1), [](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.on_round = [&runner](const Round& round) {
      runner.now_seconds += 10;
      if (round.index == 7) throw RunInterrupted("SIGTERM", RunInterrupted::TimeLeft::one_second);
    };
  });
  EXPECT_EQ(job.status, ExitStatus::incomplete);
  std::size_t later_readings = 0;
  stored()->scan_counters(
      [&](const CounterSnapshot& snapshot) { later_readings += snapshot.baseline ? 0 : 1; });
  EXPECT_GE(later_readings, 10U);
}

TEST_F(Resume, ARailThatWasCabledSinceIsMeasured) {
  RunInfo dark = cluster(10, 2);
  for (Endpoint& port : dark.endpoints) {
    if (port.rail == 0) port.excluded_because = "down on every host";
    --port.rail;
  }
  begin_and_stop(dark);
  EXPECT_EQ(run_job(cluster(10, 2)).status, ExitStatus::passed);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 180}}));
}

TEST_F(Resume, ANewHostJoinsItsRails) {
  begin_and_stop(cluster(10, 2));
  EXPECT_EQ(run_job(cluster(11, 2)).status, ExitStatus::passed);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 220}}));
}

TEST_F(Resume, AReplacedAdapterIsMeasuredAgainEvenUnderAnotherName) {
  RunInfo run = cluster(10, 2);
  begin_and_stop(run);
  run.endpoints[3].guid = 0xabc;
  run.endpoints[3].device = "mlx5_9";
  EXPECT_EQ(run_job(run).status, ExitStatus::passed);
  EXPECT_EQ(stored()->info().endpoints.size(), 20U);
  EXPECT_EQ(events_of(EventKind::replaced).at(0).endpoint, 3U);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 172}, {2, 8}}));
}

TEST_F(Resume, SoftwareDevicesWithChangedOrEqualGuidsMatchByName) {
  RunInfo run = cluster(10, 1);
  for (Endpoint& port : run.endpoints) port.software = true;
  begin_and_stop(run);
  for (Endpoint& port : run.endpoints) port.guid = 0x1002;
  EXPECT_EQ(run_job(run).rounds, 5U);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 90}}));
}

TEST_F(Resume, RefusesAnotherCluster) {
  RunInfo run = cluster(10, 1);
  begin_and_stop(run);
  for (Endpoint& port : run.endpoints) {
    port.host += "x";
    port.guid += 100;
  }
  EXPECT_THAT([&] { Campaign(run, options); }, ThrowsMessage<InputError>(HasSubstr("same hosts")));
}

TEST_F(Resume, TakesTheFilesSettingsAndRefusesOthersByName) {
  RunInfo run = cluster(10, 1);
  run.settings.plan.sizes_bytes = {4096};
  run.settings.measure.timeout_seconds = 5;
  run.requested = {{"size", "4K"}, {"timeout", "5s"}};
  begin_and_stop(run);

  Settings wanted;
  EXPECT_EQ(earlier_settings(wanted, {}, options).value().settings.measure.timeout_seconds, 5);
  wanted.plan.sizes_bytes = {4096};
  wanted.address.service_level = 3;
  const std::map<std::string, std::string> given{
      {"size", "4096"}, {"timeout", "2s"}, {"sl", "3"}, {"device", "mlx5_0"}};
  EXPECT_THAT([&] { earlier_settings(wanted, given, options); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("--timeout (then 5s, now 2s)"),
                                              HasSubstr("--sl (then not given, now 3)"),
                                              HasSubstr("--device"), Not(HasSubstr("--size")))));
}

TEST_F(Resume, RetestMeasuresTheSuspectsAndAScreenAndARepairedFabricPasses) {
  const RunInfo run = cluster(12, 2);
  const auto slow_port = [](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.gbps = [](EndpointId src, EndpointId /*unused*/) { return src == 7 ? 100 : 390; };
  };
  const Job broken = run_job(run, [&slow_port](ScriptedRunner& runner, CampaignHooks& hooks) {
    slow_port(runner, hooks);
    runner.probe = ScriptedRunner::cut({4});
  });
  EXPECT_THAT(broken.results, HasSubstr("Verdict: fail, 2 findings"));

  options.retest_path = options.output_path;
  options.output_path = path("half.h5");
  const Job half = run_job(run, slow_port);
  EXPECT_THAT(half.results,
              AllOf(HasSubstr("Verdict: fail, 1 finding"), HasSubstr("port cn3/mlx5_1:1: slow")));
  // Each suspect's 22 pairs, and the 40 others of its rail's screen.
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 140}, {2, 2 * (22 + 40)}}));
  EXPECT_TRUE(open_run(options.retest_path)->events().size() < stored()->events().size());

  options.retest_path = options.output_path;
  const Job whole = run_job(run);
  EXPECT_EQ(whole.status, ExitStatus::passed) << whole.results;
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 140}, {2, 14}, {3, 22 + 40 + 48}}));
}

TEST_F(Resume, RetestKeepsAPortThatIsStillDeadAndResumesWhenStopped) {
  const RunInfo run = cluster(12, 1);
  const auto cut = [](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.probe = ScriptedRunner::cut({4});
  };
  EXPECT_EQ(run_job(run, cut).status, ExitStatus::failed);
  options.retest_path = options.output_path;
  EXPECT_THAT(run_job(run, cut).results,
              AllOf(HasSubstr("fail, 1 finding"), HasSubstr("port cn4/mlx5_0:1: dead")));

  options.time_limit_seconds = 0.14;
  const Job stopped = run_job(run);
  EXPECT_NE(stopped.status, ExitStatus::passed);
  EXPECT_THAT(stopped.progress, HasSubstr("--resume in place of --retest"));
  options = {.output_path = options.output_path, .resume = true, .judge = options.judge};
  const Job job = run_job(run);
  EXPECT_EQ(job.status, ExitStatus::passed) << job.results;
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 70}, {3, 22 + 40}}));
}

}  // namespace
}  // namespace fabscope::scripted
