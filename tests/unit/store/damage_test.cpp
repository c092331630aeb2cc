#include "sample_runs.hpp"

namespace fabscope::store_tests {
namespace {

class Damage : public InFolder {
 protected:
  // Leaves an unfinished run, and returns the journal's size after each round.
  std::vector<std::size_t> journal_rounds(std::uint32_t rounds) {
    std::vector<std::size_t> sizes;
    RunWriter writer(path, info, WriteMode::overwrite);
    for (std::uint32_t round = 0; round < rounds; ++round) {
      writer.append(round_of(info, round));
      writer.checkpoint();
      sizes.push_back(std::filesystem::file_size(journal));
    }
    return sizes;
  }
};

TEST_F(Damage, ATornOrSpoiledJournalGivesTheWholeRoundsBeforeIt) {
  const std::vector<std::size_t> sizes = journal_rounds(3);
  const std::string whole = contents_of(journal);
  constexpr std::size_t header_bytes = 32;
  Random random(1);
  for (int attempt = 0; attempt < 40; ++attempt) {
    const std::size_t at = attempt < 2 ? sizes[attempt] : random.below(whole.size());
    std::string spoiled = whole;
    spoiled[at] ^= 0x10;
    put_file(journal, attempt % 2 == 0 ? whole.substr(0, at) : spoiled);
    const auto rounds = std::ranges::upper_bound(sizes, at) - sizes.begin();
    EXPECT_TRUE(row_bytes(*open_run(path)) == row_bytes(run_of(info, rounds))) << "at byte " << at;
    if (at < header_bytes) continue;
    const std::string kept = std::to_string(run_of(info, rounds).rows.size()) + " measurements";
    EXPECT_EQ(open_run(path)->end().reason.find(kept) != std::string::npos, attempt % 2 == 1)
        << "at byte " << at;
  }
}

TEST_F(Damage, AResultFileDeletedDuringTheRunIsWrittenAgain) {
  RunWriter writer(path, info, WriteMode::create);
  writer.append(round_of(info, 0));
  std::filesystem::remove(path);
  writer.append(round_of(info, 1));
  testing::internal::CaptureStderr();
  writer.finish(completed);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("was deleted"));
  EXPECT_TRUE(row_bytes(*open_run(path)) == row_bytes(run_of(info, 2)));
}

TEST_F(Damage, NotEvenForceReplacesAForeignFile) {
  for (const std::string& name : {path, journal, path + ".lease"}) {
    put_file(name, "notes");
    EXPECT_THAT([this] { RunWriter(path, info, WriteMode::overwrite); }, refused_with("choose another name"));
    EXPECT_THAT([this] { write_run(path, run_of(info, 1), WriteMode::overwrite); },
                refused_with("choose another name"));
    EXPECT_EQ(contents_of(name), "notes");
    EXPECT_EQ(files().size(), 1U);
    std::filesystem::remove(name);
  }
  write_run(path, run_of(info, 1), WriteMode::create);
  put_file(path, contents_of(path).substr(0, 5000));
  write_run(path, run_of(info, 2), WriteMode::overwrite);
  EXPECT_TRUE(row_bytes(*open_run(path)) == row_bytes(run_of(info, 2)));
}

TEST_F(Damage, AJournalIsNeverReplayedTwiceOrOntoAnotherRun) {
  journal_rounds(2);
  const std::string old_journal = contents_of(journal);
  { const RunWriter resumed(path, info, WriteMode::resume); }
  put_file(journal, old_journal);
  EXPECT_TRUE(row_bytes(*open_run(path)) == row_bytes(run_of(info, 2)));

  journal_rounds(0);
  put_file(journal, old_journal);
  EXPECT_EQ(row_count(*open_run(path)), 0U);
  EXPECT_THAT(open_run(path)->end().reason, testing::HasSubstr("journal"));
}

TEST_F(Damage, AJournalDeletedDuringTheRunDoesNotBecomeACompleteFile) {
  RunWriter writer(path, info, WriteMode::create);
  std::filesystem::remove(journal);
  EXPECT_THAT([&] { writer.finish(completed); }, refused_with("deleted or damaged"));
  EXPECT_EQ(open_run(path)->end().state, RunState::unfinished);
}

TEST_F(Damage, AChangedByteIsRefusedOrChangesNothingAndNothingIsPrinted) {
  const MemoryRun run = run_of(info, 50);
  write_run(path, run, WriteMode::create);
  const std::string whole = contents_of(path);
  const std::string expected = row_bytes(run);
  Random random(2);
  int refused = 0;
  testing::internal::CaptureStderr();
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::string spoiled = whole;
    spoiled[random.below(whole.size())] ^= 0x55;
    const std::string copy = path + std::to_string(attempt);
    put_file(copy, spoiled);
    try {
      EXPECT_TRUE(row_bytes(*open_run(copy)) == expected);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 0);
}

TEST_F(Damage, FilesThatAreNoResultsAreNamedForWhatTheyAre) {
  const auto open = [this] { open_run(path); };
  EXPECT_THAT(open, refused_with("No such file"));
  EXPECT_THAT([this] { open_run(folder); }, refused_with("directory"));
  write_run(path, run_of(info, 1), WriteMode::create);
  put_file(path, contents_of(path).substr(0, 5000));
  EXPECT_THAT(open, refused_with("cut short"));
  put_file(path, "");
  EXPECT_THAT(open, refused_with("empty"));
  put_file(path, "src,dst,latency_us\n");
  EXPECT_THAT(open, refused_with("fabscope import"));
}

TEST_F(Damage, BadOutputPathsAreRefusedAndNothingChanges) {
  const auto check = [](const std::string& target, WriteMode mode) {
    return [=] { RunWriter::check_path(target, mode); };
  };
  EXPECT_THAT(check(folder, WriteMode::overwrite), refused_with("directory"));
  EXPECT_THAT(check(folder + "/no/run.h5", WriteMode::create), refused_with("No such file"));
  EXPECT_THAT(check(path, WriteMode::resume), refused_with("cannot resume"));
  put_file(path, "notes");
  EXPECT_THAT([this] { RunWriter(path, info, WriteMode::create); }, refused_with("--force"));
  EXPECT_THAT([this] { RunWriter(path, info, WriteMode::resume); }, refused_with("not a fabscope result"));
  EXPECT_EQ(contents_of(path), "notes");
  EXPECT_THAT(files(), testing::ElementsAre("run.h5"));
}

}  // namespace
}  // namespace fabscope::store_tests

#ifdef FABSCOPE_SANITIZED
// HDF5 itself leaks an object header whose checksum is wrong, from a pool that any earlier call may have
// filled.
extern "C" const char* __lsan_default_suppressions() { return "leak:libhdf5"; }
#endif
