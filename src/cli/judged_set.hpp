#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/diff/diff.hpp"
#include "result_set.hpp"

namespace fabscope::cli {

// What `analyze` and `report` both take.
struct VerdictRequest {
  std::vector<std::string> paths;
  AnalysisFlags flags;
  std::string waivers;
  std::string baseline;
  std::vector<std::string> hosts;
  bool lists_switches = false;
};

// The request must outlive the command.
Option result_files_option(VerdictRequest& request);
void add_verdict_options(std::vector<Option>& options, VerdictRequest& request);

// One verdict, with the earlier ones that it rests on.
struct JudgedSet {
  // `spec`, if any, replaces the set's own: a looser one repairs nothing. `others` lend the inputs that it
  // lacks.
  explicit JudgedSet(const VerdictRequest& request, const std::shared_ptr<const Spec>& spec = {},
                     const std::vector<std::string>& others = {});

  // --baseline, else the job that this one follows; or null.
  [[nodiscard]] const JudgedSet* compared_with() const { return baseline ? baseline.get() : followed_.get(); }
  // Refuses surveys alone.
  [[nodiscard]] RunDiff changes_since(const JudgedSet& earlier) const;
  // Those that were out of service, or were to be judged, and are shown to be sound.
  [[nodiscard]] std::vector<std::string> hosts_to_resume() const;
  // Keeps the figures at which findings were waived, for later runs.
  void record_waivers() const;

  ResultSet files;
  std::string waivers_path;
  AnalysisOptions options;
  OpenRuns runs;
  std::unique_ptr<JudgedSet> baseline;
  Analysis analysis;
  std::optional<RunDiff> changes;  // since compared_with()

 private:
  void read_waivers();
  void owe_the_stages();
  void owe_the_repairs();
  void hold_to_the_baseline();

  std::unique_ptr<JudgedSet> followed_;
  std::vector<UnverifiedFinding> unverified_;  // of the jobs that it follows
  std::vector<std::string> held_back_;
};

}  // namespace fabscope::cli
