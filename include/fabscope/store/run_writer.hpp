#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "fabscope/core/run_source.hpp"
#include "fabscope/store/run_inputs.hpp"

namespace fabscope {

enum class WriteMode : std::uint8_t {
  create,     // refuses a file that exists
  overwrite,  // --force; replaces only a result file
  resume,     // keeps the file's rows, events and counters; takes the lease over from a dead owner
};

// Owns a result file by a lease, and journals to it from a thread of its own. Dropping it without finish()
// leaves what a kill leaves: a readable, unfinished run.
class RunWriter {
 public:
  // The file exists when this returns. Throws InputError for a bad path, an existing file or a live owner.
  // On resume `run` replaces the stored one, whose endpoints it must begin with, `inputs` replace
  // the stored ones, and the stored verdict goes.
  RunWriter(const std::filesystem::path& path, const RunInfo& run, WriteMode mode, RunInputs inputs = {});
  ~RunWriter();
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;

  // Throws as the constructor would, and changes nothing.
  static void check_path(const std::filesystem::path& path, WriteMode mode);

  // Each call is stored whole or not at all. These queue and return, unless the disk is half a second behind.
  // After a failed write, such as a full disk, the next call throws.
  void append(std::vector<Measurement> rows);
  void append(std::vector<Event> events);
  void append(std::vector<CounterSnapshot> snapshots);

  // It reaches the file with finish().
  void add_survey(std::shared_ptr<const Survey> survey);

  // Waits until open_run() would see everything appended so far, and could scan it quickly. It compresses
  // nothing.
  void checkpoint();
  // What the journal's thread has spent on encoding and writing so far.
  [[nodiscard]] double writing_seconds();
  // Journals how the run ended and gives up the lease, without compacting: for the second a signal leaves.
  void close_quickly(const RunEnd& end);
  // Compacts the journal into the file and gives up the lease. The file gets the verdict that `judge` gives
  // on the ended run, if any. Until then the journal holds all, so a kill or a throw in `judge` loses
  // nothing.
  void finish(const RunEnd& end,
              const std::function<std::optional<Assessment>(const RunSource&)>& judge = {});

 private:
  struct State;
  State& open_state();

  std::unique_ptr<State> state_;
};

// Writes a whole run at once, under the same lease and with no journal.
void write_run(const std::filesystem::path& path, const RunSource& source, WriteMode mode,
               std::optional<Assessment> verdict = {}, const RunInputs& inputs = {});

}  // namespace fabscope
