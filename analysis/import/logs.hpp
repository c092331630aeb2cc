#pragma once

#include <string>
#include <vector>

#include "fabscope/import/import.hpp"

// Other tools' logs, as they print them.
namespace fabscope {

struct LoggedReading {
  Line line;
  std::string src;
  std::string dst;
  Test test = Test::write_bw;
  std::uint64_t size_bytes = 0;
  double value = 0;  // in microseconds or Gb/s
  Status status = Status::ok;
  Memory memory = Memory::host;
  // What a bandwidth is, if not one flow's payload. Figures of different meanings do not mix.
  std::string meaning;
  // That the run printed or was given, where `src` and `dst` name none. It may be of one end only.
  std::string device;
};

inline constexpr std::string_view bus_bandwidth = "bus bandwidth";
inline constexpr std::string_view both_ways_at_once = "both ways at once";

struct Log {
  std::string form;  // "mpiGraph's log"
  std::vector<LoggedReading> readings;
  std::vector<std::string> notes;
  std::vector<std::string> gaps;  // why it may hold results that were not read
  bool loopback = false;
};

// Each gives nothing for a file that is not of its tool, and throws InputError for one that is broken.
std::optional<Log> read_mpigraph_log(const TextFile& file);
std::optional<Log> read_nccl_log(const TextFile& file);
// OSU's, perftest's and like tables by message size, each under a line that names its two hosts.
std::optional<Log> read_size_tables(const TextFile& file);

// Adds a gap for the first line that tells of a run which failed or was skipped, or names a pair without a
// reading.
void note_lost_runs(const TextFile& file, Log& log);

// Between blanks.
std::vector<std::string> words_in(std::string_view text);

inline constexpr std::size_t longest_pair_line = 400;

using Names = std::vector<std::string>;

// The words that may be names. Paths are left out, and a hostlist of two gives both.
Names names_in(std::string_view line);
// The adapters that a line names, each once: "mlx5_0:1", or "rail2:1" for "rail 2".
std::vector<std::string> devices_in(std::string_view line);

// A line that names the two ends of the runs below it, or the first of two that do.
struct PairLine {
  Line line;
  std::string src;  // both are empty where the log ends after naming one
  std::string dst;
  std::string src_device;  // with its port; may be empty
  std::string dst_device;
  std::size_t last_number = line.number;
  bool src_is_client = false;

  [[nodiscard]] bool is_named() const { return !src.empty(); }
};

// `stretches` holds the lines of prose before each table, and those after the last.
std::vector<PairLine> find_pair_lines(const std::vector<std::vector<Line>>& stretches);
[[noreturn]] void refuse_lone_host(const Line& line);

}  // namespace fabscope
