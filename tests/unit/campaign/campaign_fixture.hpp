#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/cli/analysis_judge.hpp"
#include "fabscope/store/run_reader.hpp"
#include "unit/plan/scripted_runner.hpp"

namespace fabscope::scripted {

// A stream whose text a test can read.
class CapturedStream {
 public:
  CapturedStream() : stream_(open_memstream(&data_, &size_)) {}
  ~CapturedStream() {
    std::fclose(stream_);
    std::free(data_);
  }
  CapturedStream(const CapturedStream&) = delete;
  CapturedStream& operator=(const CapturedStream&) = delete;

  [[nodiscard]] std::FILE* stream() const { return stream_; }
  std::string text() {
    std::fflush(stream_);
    return {data_, size_};
  }

 private:
  char* data_ = nullptr;
  std::size_t size_ = 0;
  std::FILE* stream_;
};

// Runs jobs on scripted fabrics, in a folder of its own.
class CampaignTest : public ::testing::Test {
 protected:
  using Prepare = std::function<void(ScriptedRunner&, CampaignHooks&)>;

  struct Job {
    ExitStatus status = ExitStatus::bad_input;
    std::string results;
    std::string progress;
    std::size_t rounds = 0;
    int measuring_over_calls = 0;
  };

  void SetUp() override {
    folder_ = ::testing::TempDir() + "fabscope-campaign-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    options.output_path = path("run.h5");
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + '/' + name; }
  [[nodiscard]] std::unique_ptr<RunSource> stored() const { return open_run(options.output_path); }

  [[nodiscard]] Job run_job(const RunInfo& found, const Prepare& prepare = {}) const {
    Campaign campaign(found, options);
    ScriptedRunner runner(campaign.info());
    CapturedStream results;
    CapturedStream progress;
    Job job;
    CampaignHooks hooks{.measuring_over = [&job] { ++job.measuring_over_calls; },
                        .results = results.stream(),
                        .progress = progress.stream()};
    if (prepare) prepare(runner, hooks);
    job.status = campaign.run(runner, hooks);
    job.results = results.text();
    job.progress = progress.text();
    job.rounds = runner.rounds;
    return job;
  }

  // How many pairs have one sweep row of write_bw, how many two, and so on.
  [[nodiscard]] std::map<int, int> pairs_by_rows() const {
    std::map<std::pair<EndpointId, EndpointId>, int> rows_by_pair;
    stored()->scan({.test = fabscope::Test::write_bw}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) {
        if (row.phase == Phase::sweep) ++rows_by_pair[{row.src, row.dst}];
      }
    });
    std::map<int, int> counts;
    for (const auto& entry : rows_by_pair) ++counts[entry.second];
    return counts;
  }

  [[nodiscard]] std::vector<Event> events_of(EventKind kind) const {
    std::vector<Event> events = stored()->events();
    std::erase_if(events, [kind](const Event& event) { return event.kind != kind; });
    return events;
  }

  CampaignOptions options{.judge = cli::analysis_judge()};

 private:
  std::string folder_;
};

using Counts = std::map<int, int>;

}  // namespace fabscope::scripted
