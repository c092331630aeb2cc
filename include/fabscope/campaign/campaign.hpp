#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "fabscope/campaign/judge.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/plan/round.hpp"

// One run from the empty file to the verdict. `sweep` and `simulate` differ only in their RoundRunner.
namespace fabscope {

struct CampaignOptions {
  std::string output_path;
  bool force = false;
  bool resume = false;
  std::string retest_path;  // --retest OLD.h5
  bool retest_suspects = true;
  bool prefers_cover = false;  // to the settings' pattern, in a new run with routes
  bool dry_run = false;
  double time_limit_seconds = 0;  // by the runner's clock; 0: none
  // What a soak stores after its first pass. A row takes about 40 bytes of journal and 16 of the file.
  std::uint64_t most_soak_rows = 48'000'000;
  // Those given now; an earlier run's file supplies the others. Routes also keep a round's flows apart.
  RunInputs inputs;
  std::shared_ptr<const Judge> judge;  // required
  // Optional. Called before planning and after measuring.
  std::function<std::shared_ptr<const Survey>(bool baseline)> take_survey;
};

// A runner throws this from submit(), collect() or read_counters() when it cannot go on.
class RunInterrupted : public std::runtime_error {
 public:
  enum class TimeLeft : std::uint8_t { enough, one_second };

  RunInterrupted(const std::string& reason, TimeLeft left, std::vector<Event> last_events = {})
      : std::runtime_error(reason), time_left(left), events(std::move(last_events)) {}

  TimeLeft time_left;  // with one second the file is closed without compacting, and there is no verdict
  std::vector<Event> events;
};

struct CampaignHooks {
  // Asked before each round. A reason ends the run once the outstanding rounds are stored.
  std::function<std::optional<std::string>()> stop_reason;
  // Called once, however the run ends, when the runner is no longer needed: before analysis and compaction.
  std::function<void()> measuring_over;
  std::FILE* results = stdout;
  std::FILE* progress = stderr;
};

// Empty for a new run. That includes --resume without a file, so that a requeued job needs only one command.
std::string earlier_run_path(const CampaignOptions& options);

// Refuses an output path that the run could not use. Changes nothing.
void check_output(const CampaignOptions& options);

struct EarlierSettings {
  Settings settings;
  std::map<std::string, std::string> flags;  // as they were given
};

// Those of the run that --resume or --retest goes on with, if there is one. They replace `wanted`, and flags
// in `given` that contradict them are refused by name.
std::optional<EarlierSettings> earlier_settings(const Settings& wanted,
                                                const std::map<std::string, std::string>& given,
                                                const CampaignOptions& options);

class Campaign {
 public:
  // Merges `found` into the earlier run, if there is one, and checks that there is something to measure.
  // Touches no file. Throws InputError.
  Campaign(RunInfo found, CampaignOptions options);
  ~Campaign();
  Campaign(const Campaign&) = delete;
  Campaign& operator=(const Campaign&) = delete;

  // The run as it is stored. Rounds name these endpoints, and never one whose state is `missing`.
  [[nodiscard]] const RunInfo& info() const;
  // For each endpoint of `found`, its id in info(). They differ only with --resume and --retest.
  [[nodiscard]] const std::vector<EndpointId>& ids_of_found() const;

  [[nodiscard]] std::string dry_run_text() const;

  // Creates the file, or takes it over. Throws InputError. run() calls it if the caller has not.
  void open();
  // Measures, retests, closes the file, and prints the summary and the verdict.
  ExitStatus run(RoundRunner& runner, const CampaignHooks& hooks = {});
  // After run(): the time that journalling took, on its own thread.
  [[nodiscard]] double writing_seconds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabscope
