// nccl-tests and rccl-tests between two hosts. The figure is the bus bandwidth out of place.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cells.hpp"
#include "fabscope/core/text.hpp"
#include "logs.hpp"

namespace fabscope {
namespace {

class NcclReader {
 public:
  void read(const Line& line) {
    const std::vector<std::string> words = words_in(line.text);
    const auto holds = [&](std::string_view text) { return line.text.find(text) != std::string_view::npos; };
    if (holds("Collective test starting:")) {
      close_test();
      test_.name = words.back();
    } else if (holds("# nThread") || holds("Using devices")) {
      if (test_.listed_ranks) close_test();
      test_.listed_ranks = holds("Using devices");
      test_.start = line;
    } else if (words.size() > 1 && words[0] == "#" && words[1] == "Rank") {
      add_rank(words);
    } else if (holds("Avg bus bandwidth")) {
      test_.ended = true;
    } else if (holds("Out of bounds values") && holds("FAILED")) {
      test_.status = Status::corrupt;
    } else if (holds("Test NCCL failure") || holds("Test CUDA failure") || holds("Test HIP failure") ||
               holds("Test timeout")) {
      test_.failed = true;
    } else if (!words.empty() && !test_.ended) {
      add_row(line, words);
    }
  }

  Log finish() {
    close_test();
    return std::move(log_);
  }

 private:
  struct Collective {
    std::string name;
    Line start;
    std::vector<std::string> hosts;
    std::size_t ranks = 0;
    std::vector<LoggedReading> rows;
    Status status = Status::ok;
    bool listed_ranks = false;
    bool failed = false;
    bool ended = false;
  };

  void add_rank(const std::vector<std::string>& words) {
    const auto on = std::ranges::find(words, "on");
    if (words.end() - on < 2) return;
    ++test_.ranks;
    if (std::ranges::count(test_.hosts, on[1]) == 0) test_.hosts.push_back(on[1]);
  }

  // Versions differ in the columns before the time. After it come two rates, which alone always have
  // decimals, and the errors.
  void add_row(const Line& line, const std::vector<std::string>& words) {
    constexpr double gbps_per_gigabyte = 8;
    const auto number = [](const std::string& word) { return parse_decimal(word, DecimalMark::point); };
    const auto is_rate = [&](const std::string& word) {
      return word.find('.') != std::string::npos && word.find('e') == std::string::npos && number(word);
    };
    const std::optional<std::uint64_t> size_bytes = bytes_in(words[0]);
    if (!size_bytes || words.size() < 7 || !number(words[1])) return;
    for (std::size_t at = 5; at + 1 < words.size(); ++at) {
      if (!is_rate(words[at - 1]) || !is_rate(words[at]) || is_rate(words[at + 1])) continue;
      if (index_in(words[at + 1]) > 0) test_.status = Status::corrupt;
      if (test_.name.empty()) test_.name = words[3] == "none" || number(words[3]) ? "no reduction" : words[3];
      // Tiny messages round to 0.00.
      const double gbps = gbps_per_gigabyte * number(words[at]).value_or(0);
      if (gbps > 0 && *size_bytes > 0)
        test_.rows.push_back({.line = line, .size_bytes = *size_bytes, .value = gbps});
      return;
    }
  }

  void close_test() {
    Collective test = std::exchange(test_, {});
    if (test.start.number == 0) return;
    const std::string place = fmt::format("{}, line {}", printable(test.start.file), test.start.number);
    if (test.hosts.empty()) return log_.gaps.push_back(place + ": the test names no host");
    if (test.hosts.size() != 2) {
      return log_.notes.push_back(fmt::format("{}: the test ran on {}, so it measures no pair", place,
                                              counted(test.hosts.size(), "host")));
    }
    if (test.failed && test.status == Status::ok && !test.ended) test.status = Status::completion_error;
    if (test.status != Status::ok)
      test.rows = {{.line = test.start, .status = test.status}};
    else if (!test.ended || test.rows.empty())
      log_.gaps.push_back(place + ": the test did not finish");
    for (LoggedReading& row : test.rows) {
      row.memory = Memory::gpu;
      row.meaning =
          fmt::format("{} ({}, {})", bus_bandwidth, printable(test.name), counted(test.ranks, "rank"));
      for (const int side : {0, 1}) {
        row.src = test.hosts[side];
        row.dst = test.hosts[1 - side];
        log_.readings.push_back(row);
      }
    }
  }

  Log log_{.form = "nccl-tests' log"};
  Collective test_;
};

}  // namespace

std::optional<Log> read_nccl_log(const TextFile& file) {
  if (file.text.find("# Using devices") == std::string::npos &&
      file.text.find("# nThread") == std::string::npos)
    return std::nullopt;
  NcclReader reader;
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  return reader.finish();
}

}  // namespace fabscope
