#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "../../../src/store/lease.hpp"
#include "sample_runs.hpp"

namespace fabscope::store_tests {
namespace {

using namespace std::chrono_literals;

// A process of the test's own, which reports through a number in shared memory.
class Job {
 public:
  using Progress = std::atomic<std::uint32_t>;

  explicit Job(const std::function<int(Progress&)>& work)
      : progress_(new (mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
                            0)) Progress(0)),
        pid_(fork()) {
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ > 0) return;
    alarm(60);
    try {
      _exit(work(*progress_));
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      _exit(99);
    }
  }
  ~Job() {
    if (pid_ > 0) kill_now();
    munmap(progress_, sizeof(Progress));
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] std::uint32_t progress() const { return *progress_; }
  void await(std::uint32_t least) const {
    for (int waits = 0; progress() < least && waits < 60000; ++waits) std::this_thread::sleep_for(1ms);
  }
  void send(int signal) const { kill(pid_, signal); }
  void stop() const {
    send(SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }
  void kill_now() {
    send(SIGKILL);
    exit_status();
  }
  int exit_status() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  Progress* progress_;
  pid_t pid_;
};

class Ownership : public InFolder {
 protected:
  // The rounds in the file, which must be whole, in order, and there once.
  std::uint32_t stored_rounds() {
    const auto run = open_run(path);
    const auto rounds = static_cast<std::uint32_t>(row_count(*run) / round_of(info, 0).size());
    EXPECT_TRUE(row_bytes(*run) == row_bytes(run_of(info, rounds)));
    return rounds;
  }

  // Appends until a write fails, and returns whether the error says `words`.
  bool append_until_refused(RunWriter& writer, Job::Progress& progress, std::string_view words) {
    try {
      for (std::uint32_t round = 0;; progress = ++round) {
        writer.append(round_of(info, round));
        writer.checkpoint();
      }
    } catch (const InputError& error) {
      return std::string_view(error.what()).find(words) != std::string_view::npos;
    }
  }

  const store::LeaseRules quick{.take_from_stopped = true, .beat = 10ms, .stale_after = 100ms};
};

// Each job resumes, appends and compacts over and over, so that kills land in every part of the cycle.
TEST_F(Ownership, SeededKillsLoseNoCheckpointedRoundAndRepeatNone) {
  write_run(path, run_of(info, 0), WriteMode::create);
  Random random(3);
  std::uint32_t rounds = 0;
  for (int kills = 0; kills < 60; ++kills) {
    Job job([&](Job::Progress& progress) -> int {
      for (std::uint32_t round = rounds;;) {
        RunWriter writer(path, info, WriteMode::resume);
        for (int step = 0; step < 3; ++step) {
          writer.append(round_of(info, round));
          writer.checkpoint();
          progress = ++round;
        }
        writer.finish(completed);
      }
    });
    if (kills % 4 != 0) job.await(rounds + 1);
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(random.below(2) == 0 ? 1000 : 50000)));
    job.kill_now();
    const std::uint32_t promised = std::max(rounds, job.progress());
    rounds = stored_rounds();
    ASSERT_GE(rounds, promised) << "kill " << kills;
  }
  EXPECT_GE(rounds, 45U);
  RunWriter(path, info, WriteMode::resume).finish(completed);
  EXPECT_THAT(files(), testing::Contains(testing::AnyOf("run.h5.journal", "run.h5.lease")).Times(0));
}

TEST_F(Ownership, RowsReachTheDiskWithoutACheckpoint) {
  Job job([&](Job::Progress& progress) {
    RunWriter writer(path, info, WriteMode::create);
    writer.append(round_of(info, 0));
    progress = 1;
    return pause();
  });
  job.await(1);
  std::this_thread::sleep_for(2s);
  job.kill_now();
  EXPECT_EQ(stored_rounds(), 1U);
  EXPECT_EQ(open_run(path)->end().state, RunState::unfinished);
}

// A limit on file size fails writes as a full disk does, and needs no privilege.
void limit_file_size(rlim_t bytes) {
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{bytes, RLIM_INFINITY};
  setrlimit(RLIMIT_FSIZE, &limit);
}

TEST_F(Ownership, AFailedWriteIsReportedAndKeepsTheRoundsBeforeIt) {
  Job job([&](Job::Progress& progress) {
    RunWriter writer(path, info, WriteMode::create);
    limit_file_size(50000);
    return append_until_refused(writer, progress, "File too large") ? 0 : 1;
  });
  EXPECT_EQ(job.exit_status(), 0);
  EXPECT_GT(job.progress(), 0U);
  EXPECT_EQ(stored_rounds(), job.progress());
}

TEST_F(Ownership, AFailedCompactionLeavesTheCompleteRunInItsJournal) {
  write_run(path, run_of(info, 1), WriteMode::create);
  const auto full_size = std::filesystem::file_size(path);
  for (const rlim_t room_bytes : {full_size / 10, full_size / 2, full_size - 100}) {
    Job job([&](Job::Progress& /*unused*/) {
      RunWriter writer(path, info, WriteMode::overwrite);
      writer.append(round_of(info, 0));
      limit_file_size(room_bytes);
      const bool refused = testing::Value([&] { writer.finish(completed); }, refused_with("nothing is lost"));
      return refused && stored_rounds() == 1 ? 0 : 1;
    });
    EXPECT_EQ(job.exit_status(), 0) << room_bytes;
    EXPECT_EQ(open_run(path)->end().state, RunState::complete);
    EXPECT_THAT(files(), testing::UnorderedElementsAre("run.h5", "run.h5.journal"));
  }
}

TEST_F(Ownership, AFailedWriteInMidScanIsNotBlamedOnTheFileBeingRead) {
  write_run(path, run_of(cluster(64, 1), 520), WriteMode::create);
  Job job([&](Job::Progress& /*unused*/) {
    limit_file_size(200000);
    const auto copy = [&] { write_run(folder + "/copy.h5", *open_run(path), WriteMode::create); };
    return testing::Value(copy, refused_with("copy.h5': File too large")) ? 0 : 1;
  });
  EXPECT_EQ(job.exit_status(), 0);
}

TEST_F(Ownership, ASecondJobIsRefusedEvenWithForceOrThroughALink) {
  RunWriter first(path, info, WriteMode::create);
  first.append(round_of(info, 0));
  const std::string link = folder + "/link.h5";
  std::filesystem::create_symlink("run.h5", link);
  EXPECT_THAT([&] { RunWriter(link, info, WriteMode::overwrite); }, refused_with("another job"));
  EXPECT_THAT([&] { RunWriter(path, info, WriteMode::resume); }, refused_with("another job"));
  first.finish(completed);
  EXPECT_EQ(stored_rounds(), 1U);
}

TEST_F(Ownership, AnOwnerOnAnotherHostIsWaitedOut) {
  put_file(path + ".lease", "token 12ab\nhost far\npid 1\nspace other\nstarted 5\nbeat 7\n");
  put_file(path + ".tmp-12ab", "half a file");
  const auto start = std::chrono::steady_clock::now();
  const store::Lease lease(path, quick);
  EXPECT_GE(std::chrono::steady_clock::now() - start, quick.stale_after);
  EXPECT_THAT(files(), testing::ElementsAre("run.h5.lease"));
}

TEST_F(Ownership, ALiveOwnerOnThisHostKeepsItsFileThoughItsHeartbeatHangs) {
  Job job([&](Job::Progress& progress) {
    const store::Lease lease(path, {.beat = 24h});
    progress = 1;
    return pause();
  });
  job.await(1);
  EXPECT_THAT([&] { store::Lease(path, quick); }, refused_with("another job"));
}

TEST_F(Ownership, ADeadOwnerOnThisHostIsNotWaitedFor) {
  Job job([&](Job::Progress& progress) {
    const store::Lease lease(path, quick);
    progress = 1;
    return pause();
  });
  job.await(1);
  job.kill_now();
  Job heir([&](Job::Progress& /*unused*/) {
    store::Lease(path, {.stale_after = 24h}).require_held();
    return 0;
  });
  EXPECT_EQ(heir.exit_status(), 0);
}

TEST_F(Ownership, AStoppedOwnerThatLostItsLeaseWritesNoMore) {
  Job job([&](Job::Progress& progress) {
    RunWriter writer(path, info, WriteMode::create);
    return append_until_refused(writer, progress, "lost its lease") ? 0 : 1;
  });
  job.await(2);
  job.stop();
  EXPECT_THAT([&] { RunWriter(path, info, WriteMode::overwrite); }, refused_with("another job"));
  store::Lease(path, quick).require_held();
  RunWriter heir(path, info, WriteMode::resume);
  const std::uint32_t rounds = stored_rounds();
  job.send(SIGCONT);
  EXPECT_EQ(job.exit_status(), 0);
  heir.finish(completed);
  EXPECT_EQ(stored_rounds(), rounds);
}

TEST_F(Ownership, AnOwnerThatLosesItsLeaseWhileCompactingDoesNotPublish) {
  const store::Lease slow(path, {.beat = 1h});
  const auto write = [&](const std::string& scratch) {
    put_file(scratch, "late");
    // As another host sees it: its owner cannot be looked up.
    put_file(path + ".lease", "token 12ab\nhost far\npid 1\nspace other\nstarted 5\nbeat 7\n");
    store::Lease(path, quick).require_held();
  };
  EXPECT_THAT([&] { slow.publish(path, write); }, refused_with("lost its lease"));
  EXPECT_THAT(files(), testing::IsEmpty());
}

}  // namespace
}  // namespace fabscope::store_tests
