#include <pty.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "../../../src/campaign/progress.hpp"
#include "campaign_fixture.hpp"
#include "fabscope/campaign/pair_list.hpp"

namespace fabscope::scripted {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

std::vector<CounterSnapshot> snapshots_of_first_port(const RunSource& run) {
  std::vector<CounterSnapshot> snapshots;
  run.scan_counters([&snapshots](const CounterSnapshot& snapshot) {
    if (snapshot.endpoint == 0) snapshots.push_back(snapshot);
  });
  return snapshots;
}

TEST_F(CampaignTest, AHealthyFabricPassesWithCountersBeforeAndAfter) {
  const Job job = run_job(cluster(6, 2));
  EXPECT_EQ(job.status, ExitStatus::passed) << job.results;
  EXPECT_THAT(job.results, AllOf(HasSubstr("Verdict: pass"), HasSubstr("modelled"), HasSubstr("run.h5")));
  EXPECT_EQ(job.measuring_over_calls, 1);
  EXPECT_EQ(stored()->end().state, RunState::complete);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 60}}));
  const std::vector<CounterSnapshot> snapshots = snapshots_of_first_port(*stored());
  ASSERT_EQ(snapshots.size(), 2U);
  EXPECT_TRUE(snapshots[0].baseline && !snapshots[1].baseline);
  EXPECT_EQ(snapshots[1].round, 5U);
}

TEST_F(CampaignTest, ASlowPortIsRetestedUnlessThatIsSwitchedOff) {
  options.force = true;
  for (const bool retest : {true, false}) {
    options.retest_suspects = retest;
    const Job job = run_job(cluster(8, 1), [](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
      runner.gbps = [](EndpointId /*unused*/, EndpointId dst) { return dst == 3 ? 100 : 390; };
    });
    EXPECT_EQ(job.status, ExitStatus::failed);
    EXPECT_THAT(job.results, HasSubstr("port cn3/mlx5_0:1: slow (rx)"));
    EXPECT_EQ(job.rounds > 7, retest);
  }
}

TEST_F(CampaignTest, OneCutCableAddsAtMostTenSecondsWithTheRetest) {
  double last_round_seconds = 0;
  const Job job = run_job(cluster(3, 2), [&](ScriptedRunner& runner, CampaignHooks& hooks) {
    runner.probe = ScriptedRunner::cut({2});
    runner.probe_seconds = [] { return 0.2; };
    hooks.measuring_over = [&] { last_round_seconds = runner.now_seconds; };
  });
  EXPECT_EQ(job.status, ExitStatus::failed);
  EXPECT_THAT(job.results, HasSubstr("port cn1/mlx5_0:1: dead"));
  EXPECT_THAT(job.progress, HasSubstr("cn1/mlx5_0:1 is set aside"));
  EXPECT_LT(last_round_seconds - 3 * 0.247, 10);
}

TEST_F(CampaignTest, AStopRequestStoresTheOutstandingRoundsAndClosesTheFile) {
  const Job job = run_job(cluster(10, 1), [](ScriptedRunner& runner, CampaignHooks& hooks) {
    hooks.stop_reason = [&runner] {
      return runner.rounds < 4 ? std::nullopt : std::optional<std::string>("SIGUSR1");
    };
  });
  EXPECT_EQ(job.status, ExitStatus::incomplete);
  EXPECT_THAT(job.progress, AllOf(HasSubstr("Stopped: SIGUSR1"), HasSubstr("--resume")));
  EXPECT_EQ(stored()->end().reason, "SIGUSR1");
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 40}}));
  EXPECT_EQ(snapshots_of_first_port(*stored()).size(), 2U);
}

TEST_F(CampaignTest, AnInterruptionKeepsTheRowsAndItsEvents) {
  options.force = true;
  for (const auto left : {RunInterrupted::TimeLeft::enough, RunInterrupted::TimeLeft::one_second}) {
    const Job job = run_job(cluster(10, 1), [left](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
      runner.on_round = [left](const Round& round) {
        if (round.index == 4)
          throw RunInterrupted("cn7 is silent", left, {{.kind = EventKind::rank_silent, .endpoint = 7}});
      };
    });
    EXPECT_EQ(job.status, ExitStatus::incomplete) << job.results;
    EXPECT_EQ(job.results.empty(), left == RunInterrupted::TimeLeft::one_second);
    EXPECT_THAT(job.progress, HasSubstr("cn7 is silent"));
    EXPECT_EQ(job.measuring_over_calls, 1);
    EXPECT_EQ(stored()->end().state, RunState::stopped);
    EXPECT_EQ(events_of(EventKind::rank_silent).size(), 1U);
    EXPECT_EQ(pairs_by_rows(), (Counts{{1, 30}}));
  }
}

TEST_F(CampaignTest, AFailedWriteEndsIncompleteWithAFileThatOpens) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  const Job job = run_job(cluster(40, 2), [&usual](ScriptedRunner& runner, CampaignHooks& /*unused*/) {
    runner.on_round = [tight = rlimit{8192, usual.rlim_max}](const Round& /*unused*/) {
      setrlimit(RLIMIT_FSIZE, &tight);
    };
  });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, usual_handler);
  EXPECT_EQ(job.status, ExitStatus::incomplete);
  EXPECT_THAT(job.progress, AllOf(HasSubstr("cannot be written"), HasSubstr("File too large")));
  EXPECT_EQ(job.measuring_over_calls, 1);
  EXPECT_NE(stored()->end().state, RunState::complete);

  options.resume = true;
  EXPECT_EQ(run_job(cluster(40, 2)).status, ExitStatus::passed);
  EXPECT_EQ(pairs_by_rows(), (Counts{{1, 40 * 39 * 2}}));
}

TEST_F(CampaignTest, ASoakRecordsCountersOverTimeAndResumesForTheTimeLeft) {
  RunInfo run = cluster(4, 1);
  run.settings.plan.soak_seconds = 48;
  options.time_limit_seconds = 30;
  EXPECT_EQ(run_job(run).status, ExitStatus::incomplete);
  EXPECT_NEAR(snapshots_of_first_port(*stored()).size(), 16, 1);

  options.resume = true;
  const Job job = run_job(run);
  EXPECT_EQ(job.status, ExitStatus::passed) << job.results;
  EXPECT_NEAR(job.rounds * 0.05, 18, 0.2);
}

TEST_F(CampaignTest, FlowLabelsAreStoredOnlyOnRoce) {
  RunInfo run = cluster(2, 2);
  run.endpoints[1].link_layer = run.endpoints[3].link_layer = LinkLayer::roce;
  EXPECT_EQ(run_job(run).status, ExitStatus::passed);
  int seen = 0;
  stored()->scan({}, [&seen](std::span<const Measurement> rows) {
    for (const Measurement& row : rows) {
      EXPECT_EQ(row.flow_label != 0, row.src % 2 == 1);
      seen += row.phase == Phase::sweep ? 1 : 0;
    }
  });
  EXPECT_EQ(seen, 4);
}

TEST_F(CampaignTest, ADryRunFoldsLikeHostsAndWritesNothing) {
  RunInfo run = cluster(100, 3);
  for (Endpoint& port : run.endpoints) {
    if (port.rail != 2) continue;
    port.rail = no_rail;
    port.excluded_because = "storage";
  }
  run.endpoints[3].state = PortState::down;
  EXPECT_THAT(
      Campaign(run, options).dry_run_text(),
      AllOf(HasSubstr("cn[0,2-99]\n    mlx5_0:1  rail 0\n"), HasSubstr("cn1\n    mlx5_0:1  rail 0, down"),
            HasSubstr("excluded on cn[0-99]: mlx5_2:1 (storage)"),
            HasSubstr("Rounds: 99, with 19800 pairs and 39600 measurements"),
            HasSubstr("Expected time: 5.3 s")));
  EXPECT_FALSE(std::filesystem::exists(options.output_path));
}

TEST(Progress, TellsTheTimeLeftFromThePaceSoFar) {
  EXPECT_EQ(progress_line("sweep", 10, 30, 5, 8), "sweep [##------] 25%, round 10 of 40, 15 s left");
  EXPECT_EQ(progress_line("retest", 3, 1, 300, 0), "retest: 75%, round 3 of 4, 1 min 40 s left");
}

TEST(Progress, DrawsABarOnATerminalAndNoneInALog) {
  const auto show = [](std::FILE* stream) {
    Progress progress(stream);
    progress.begin("sweep");
    progress.count_round(1);
    progress.say("a\033name");
  };
  CapturedStream log;
  show(log.stream());
  EXPECT_THAT(log.text(), AllOf(HasSubstr("name\n"), Not(HasSubstr("\033")), Not(HasSubstr("\r"))));

  int screen = -1;
  int line = -1;
  ASSERT_EQ(openpty(&screen, &line, nullptr, nullptr, nullptr), 0);
  setenv("TERM", "xterm", 1);
  std::FILE* terminal = fdopen(line, "w");
  show(terminal);
  std::string text(200, '\0');
  EXPECT_GT(read(screen, text.data(), text.size()), 0);
  EXPECT_THAT(text, HasSubstr("\r\033[Ksweep [############------------] 50%"));
  std::fclose(terminal);
  close(screen);
}

TEST(PairList, ReadsPlainLinesAndTablesWithAHeader) {
  for (const char* text : {"a b\n\n# spare\nc/mlx5_0:1  d\n", "a,b\r\nc/mlx5_0:1,d",
                           "Pairs to check\nNote;To;From\nx;b;a\n;d;c/mlx5_0:1\n"}) {
    EXPECT_THAT(parse_pair_list(decode_text("p.txt", text)).names, ElementsAre("a", "b", "c/mlx5_0:1", "d"))
        << text;
  }
}

TEST(PairList, NamesTheLineThatIsNoPair) {
  const auto refused = [](const char* text, const char* words) {
    EXPECT_THAT([&] { parse_pair_list(decode_text("p.txt", text)); },
                ThrowsMessage<InputError>(HasSubstr(words)));
  };
  refused("a b\nc\n", "p.txt, line 2");
  refused("a b c\n", "p.txt, line 1");
  refused("src,dst\n", "lists no pair");
}

}  // namespace
}  // namespace fabscope::scripted
