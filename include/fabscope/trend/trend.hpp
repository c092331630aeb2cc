#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/verdict/analysis.hpp"

// Each port and rail over many runs.
namespace fabscope {

// Readings are followed only while all of this stays the same.
struct TrendSeries {
  Test test = Test::send_lat;
  std::uint32_t size_bytes = 0;
  Memory memory = Memory::host;
  bool bidirectional = false;
  Direction direction = Direction::none;

  auto operator<=>(const TrendSeries&) const = default;
};

// A port or a rail.
struct TrendTrack {
  std::string name;  // its latest
  std::size_t rail = 0;
  std::vector<std::string> history;                  // renamings and replacements
  std::map<TrendSeries, std::vector<float>> values;  // by run; NaN where it has none
  std::optional<std::size_t> dead_since_run;         // and in every later run that had it
};

struct Decline {
  bool of_rail = false;
  std::size_t track = 0;
  TrendSeries series;
  std::size_t since_run = 0;
  double before = 0;
  double now = 0;              // NaN for a port that has died
  double change_each_run = 0;  // -0.01 is 1% less
};

struct TrendRun {
  std::string name;
  std::string started_utc;
  std::vector<std::string> labels;
  Verdict verdict = Verdict::pass;
};

class Trend {
 public:
  static constexpr std::size_t least_runs = 4;

  // The earliest first. Throws InputError for a run that shares no port with those before.
  void add(const std::string& name, const RunInfo& run, const Analysis& analysis);
  void find_declines();

  [[nodiscard]] const TrendTrack& track_of(const Decline& decline) const {
    return (decline.of_rail ? rails : ports)[decline.track];
  }

  std::vector<TrendRun> runs;
  std::vector<TrendTrack> ports;
  std::vector<TrendTrack> rails;
  std::vector<Decline> declines;  // the worst first
  bool judged = false;            // some figure has `least_runs` readings

 private:
  // The track of each of the run's endpoints.
  std::vector<std::size_t> follow(const std::string& name, const RunInfo& run);

  RunInfo roster_;  // each track's port as it was last seen
};

// "write_bw at 64 KiB (tx)"
std::string describe(const TrendSeries& series);
std::string describe(const Trend& trend, const Decline& decline);
std::string trend_text(const Trend& trend);
std::string trend_json(const Trend& trend);

}  // namespace fabscope
