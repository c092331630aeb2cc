#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabscope/core/error.hpp"
#include "fabscope/core/run_source.hpp"
#include "fabscope/verdict/analysis.hpp"

namespace fabscope {

// Endpoints are matched by GUID, then by name. Each list holds names.
struct EndpointChanges {
  struct Move {
    std::string old_name;
    std::string new_name;
  };
  std::size_t matched = 0;
  std::vector<std::string> replaced;  // the same name with another GUID
  std::vector<Move> moved;            // the same GUID under another name
  std::vector<std::string> added;
  std::vector<std::string> removed;
  // These had readings in the old run.
  std::vector<std::string> lost;          // down, excluded or absent now, and not by choice
  std::vector<std::string> not_compared;  // left out by choice, or without a reading
};

struct LastingFinding {
  Finding before;
  Finding after;       // the same fault, what remains of it, or a wider one that may hide it
  bool worse = false;  // it has become dead, or spread to more of its pairs
};

// What the new run lacks to show that a fault is gone. docs/investigating.md explains each.
enum class MissingProof : std::uint8_t {
  readings,
  settings,
  load,
  soak,
  verify,
  counters,
  routes,
  checks,
  criteria,
  suspects,
  survey
};
constexpr auto enum_names(MissingProof /*unused*/) {
  return std::array{"readings", "settings", "load",     "soak",     "verify", "counters",
                    "routes",   "checks",   "criteria", "suspects", "survey"};
}

struct UnverifiedFinding {
  Finding finding;
  MissingProof missing = MissingProof::readings;
};

// A change in the readings of the same pairs that is beyond the noise and large enough to matter.
struct Shift {
  std::string endpoint;  // empty: the whole rail
  std::int32_t rail = 0;
  Direction direction = Direction::none;  // of an endpoint's bandwidth
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  std::uint64_t pairs = 0;
  double before = 0;  // medians, in microseconds or Gb/s
  double after = 0;
  double change = 0;  // the median pair's: -0.2 is a fifth less
  bool worse = false;
  Memory memory = Memory::host;
};

struct RunDiff {
  Verdict old_verdict = Verdict::pass;
  Verdict new_verdict = Verdict::pass;
  std::vector<std::string> old_labels;
  std::vector<std::string> new_labels;
  EndpointChanges endpoints;
  std::vector<Finding> fixed;
  std::vector<Finding> introduced;
  std::vector<LastingFinding> lasting;
  std::vector<UnverifiedFinding> unverified;  // gone, but perhaps only unseen
  std::vector<Shift> shifts;                  // worst first
  std::uint64_t common_readings = 0;          // of the same pair, test and size
  std::vector<std::string> notes;

  // A new finding, a lasting one that died, a lost port, or a shift for the worse.
  [[nodiscard]] bool regressed() const;
  // Whether some of what the old run showed was not looked at again.
  [[nodiscard]] bool is_partial() const;
  // Failed on a regression; else incomplete if the new run is.
  [[nodiscard]] ExitStatus exit_status() const;
};

// Each side is the runs of one verdict, such as the stages of an acceptance. Throws InputError if they have
// no endpoint in common.
RunDiff diff_runs(const std::vector<NamedRun>& old_runs, const Analysis& old_analysis,
                  const std::vector<NamedRun>& new_runs, const Analysis& new_analysis);
inline RunDiff diff_runs(const RunSource& old_run, const Analysis& old_analysis, const RunSource& new_run,
                         const Analysis& new_analysis) {
  return diff_runs({{"", &old_run}}, old_analysis, {{"", &new_run}}, new_analysis);
}

// "cn7/mlx5_0:1 write_bw at 64 KiB (rx): 391 Gb/s to 350 Gb/s (-10%, 63 pairs)"; not escaped.
std::string describe(const Shift& shift);
std::string_view describe(MissingProof missing);
// The findings by what is missing for them.
std::map<MissingProof, std::vector<Finding>> by_missing_proof(
    const std::vector<UnverifiedFinding>& unverified);
std::string diff_text(const RunDiff& diff);
std::string diff_json(const RunDiff& diff);
// The verdict's JSON, with the diff's as `changes`.
std::string assessment_json(const Assessment& assessment, const RunDiff& changes);

}  // namespace fabscope
