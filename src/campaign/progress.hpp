#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace fabscope {

// "sweep [######------]  50%  round 12 of 24, 3 s left"; without a bar if `bar_width` is 0.
std::string progress_line(std::string_view phase, std::uint64_t done, std::uint64_t left, double seconds,
                          std::size_t bar_width);

// A bar that redraws itself on a terminal, and elsewhere plain lines that grow rarer.
class Progress {
 public:
  explicit Progress(std::FILE* stream);
  ~Progress() { erase_bar(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void begin(std::string_view phase);
  void count_round(std::uint64_t rounds_left);
  // A line of its own.
  void say(std::string_view text);
  void erase_bar();

 private:
  void write(const std::string& text);

  std::FILE* stream_;
  bool terminal_;
  bool bar_shown_ = false;
  std::string phase_;
  std::uint64_t done_ = 0;
  std::chrono::steady_clock::time_point began_;
  double next_seconds_ = 0;
};

}  // namespace fabscope
