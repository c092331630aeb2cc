// mpiGraph prints a matrix as the senders timed it, and one as the receivers did. The first is taken.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cells.hpp"
#include "fabscope/core/text.hpp"
#include "logs.hpp"

namespace fabscope {
namespace {

class MpiGraphReader {
 public:
  void read(const Line& line) {
    const std::vector<std::string> words = words_in(line.text);
    if (words.size() < 2) return;
    if (words[0] == "MsgSize") size_bytes_ = bytes_in(words[1]).value_or(0);
    if (words[0] == "START" && words[1] == "mpiGraph") started_ = true, ++runs_;
    if (words[0] == "Send" && words.size() > 2 &&
        std::ranges::all_of(words.begin() + 1, words.end(), is_rank)) {
      refuse_short_matrix();
      header_ = line;
      name_ranks({words.begin() + 1, words.end()});
      ++matrices_;
    } else if (words[1] == "to" && rows_ < ranks_.size() && is_rank(words[0])) {
      read_row(line, words);
    }
  }

  std::optional<Log> finish(const TextFile& file) {
    if (!started_ && rows_ == 0) return std::nullopt;
    refuse_short_matrix();
    if (matrices_ == 0) fail_in(file.name, "mpiGraph started, and printed no matrix; it did not finish");
    if (matrices_ < runs_) log_.gaps.push_back(printable(file.name) + ": a run of mpiGraph did not finish");
    return std::move(log_);
  }

 private:
  static bool is_rank(const std::string& word) {
    const std::size_t colon = word.rfind(':');
    return colon != std::string::npos && colon > 0 && index_in(word.substr(colon + 1)) >= 0;
  }
  static std::string host_of(const std::string& rank) { return rank.substr(0, rank.rfind(':')); }

  // Several ranks on a host are its ports, in their order. On one host they stand in for hosts.
  void name_ranks(std::vector<std::string> ranks) {
    std::map<std::string, std::size_t> on_host;
    for (const std::string& rank : ranks) ++on_host[host_of(rank)];
    const bool one_each = on_host.size() == ranks.size();
    log_.loopback = on_host.size() == 1;
    on_host.clear();
    names_.clear();
    for (const std::string& rank : ranks) {
      names_.push_back(log_.loopback ? rank
                       : one_each    ? host_of(rank)
                                     : fmt::format("{}/rank{}:1", host_of(rank), on_host[host_of(rank)]++));
    }
    ranks_ = std::move(ranks);
    rows_ = 0;
  }

  void read_row(const Line& line, const std::vector<std::string>& words) {
    constexpr double gbps_per_mebibyte = 8 * 1048576 / 1e9;  // what it calls MB/s
    if (words[0] != ranks_[rows_] || words.size() != ranks_.size() + 2)
      line.fail(fmt::format("the row of {} with {} belongs here", excerpt(ranks_[rows_]),
                            counted(ranks_.size(), "value")));
    for (std::size_t column = 0; column < ranks_.size(); ++column) {
      if (column == rows_ || (!log_.loopback && host_of(ranks_[column]) == host_of(words[0]))) continue;
      const std::optional<double> value = parse_decimal(words[column + 2], DecimalMark::point);
      if (!value) line.fail(excerpt(words[column + 2]) + " is no number");
      log_.readings.push_back(
          {line, names_[rows_], names_[column], Test::write_bw, size_bytes_, *value * gbps_per_mebibyte});
    }
    ++rows_;
  }

  void refuse_short_matrix() const {
    if (rows_ < ranks_.size())
      header_.fail(
          fmt::format("this matrix has {} of its {} rows; the log looks cut short", rows_, ranks_.size()));
  }

  Log log_{.form = "mpiGraph's matrix of sends"};
  bool started_ = false;
  std::size_t runs_ = 0;
  std::size_t matrices_ = 0;
  std::uint64_t size_bytes_ = 0;
  Line header_;
  std::vector<std::string> ranks_;  // "host:rank"
  std::vector<std::string> names_;
  std::size_t rows_ = 0;
};

}  // namespace

std::optional<Log> read_mpigraph_log(const TextFile& file) {
  if (file.text.find("mpiGraph") == std::string::npos && file.text.find("Send") == std::string::npos)
    return std::nullopt;
  MpiGraphReader reader;
  for_each_line(file, [&](const Line& line) { reader.read(line); });
  return reader.finish(file);
}

}  // namespace fabscope
