#include "progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {
namespace {

constexpr double first_line_seconds = 5;
constexpr double longest_silence_seconds = 300;
constexpr double redraw_seconds = 0.1;
constexpr std::string_view erase_line = "\r\033[K";
constexpr std::size_t usual_columns = 80;

// mpirun gives each rank a pipe for standard error, and copies it to its own.
bool launcher_has_terminal(int descriptor) {
  struct stat own {};
  const bool launched = std::getenv("OMPI_COMM_WORLD_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
  if (!launched || descriptor != STDERR_FILENO || fstat(descriptor, &own) != 0 || !S_ISFIFO(own.st_mode))
    return false;
  std::array<char, 32> target{};
  const std::string link = fmt::format("/proc/{}/fd/{}", getppid(), STDERR_FILENO);
  return readlink(link.c_str(), target.data(), target.size() - 1) > 0 &&
         std::string_view(target.data()).starts_with("/dev/pts/");
}

bool can_redraw(std::FILE* stream) {
  const char* kind = std::getenv("TERM");
  if (kind != nullptr && std::string_view(kind) == "dumb") return false;
  return isatty(fileno(stream)) != 0 || launcher_has_terminal(fileno(stream));
}

std::size_t terminal_columns(std::FILE* stream) {
  winsize size{};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual_columns;
}

}  // namespace

std::string progress_line(std::string_view phase, std::uint64_t done, std::uint64_t left, double seconds,
                          std::size_t bar_width) {
  const std::uint64_t total = std::max<std::uint64_t>(1, done + left);
  const std::size_t filled = bar_width * done / total;
  const std::string bar =
      bar_width == 0 ? ":" : fmt::format(" [{:#<{}}{:-<{}}]", "", filled, "", bar_width - filled);
  const double seconds_left = seconds * left / std::max<std::uint64_t>(1, done);
  return fmt::format("{}{} {}%, round {} of {}, {} left", phase, bar, 100 * done / total, done, total,
                     format_seconds(std::max(1.0, std::round(seconds_left))));
}

Progress::Progress(std::FILE* stream) : stream_(stream), terminal_(can_redraw(stream)) {}

void Progress::begin(std::string_view phase) {
  phase_ = phase;
  done_ = 0;
  began_ = std::chrono::steady_clock::now();
  next_seconds_ = terminal_ ? 0 : first_line_seconds;
}

void Progress::count_round(std::uint64_t rounds_left) {
  ++done_;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count();
  if (seconds < next_seconds_) return;
  if (!terminal_) {
    next_seconds_ = seconds + std::clamp(seconds / 2, 2 * first_line_seconds, longest_silence_seconds);
    return say(progress_line(phase_, done_, rounds_left, seconds, 0));
  }
  next_seconds_ = seconds + redraw_seconds;
  // A line that wraps cannot be drawn over.
  const std::string line = progress_line(phase_, done_, rounds_left, seconds, 24);
  write(std::string(erase_line) + line.substr(0, terminal_columns(stream_) - 1));
  bar_shown_ = true;
}

void Progress::say(std::string_view text) {
  erase_bar();
  write(printable(text) + '\n');
}

void Progress::erase_bar() {
  if (bar_shown_) write(std::string(erase_line));
  bar_shown_ = false;
}

void Progress::write(const std::string& text) {
  std::fputs(text.c_str(), stream_);
  std::fflush(stream_);
}

}  // namespace fabscope
