#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Text files: UTF-8 unless the user names another encoding, with any line ends.
namespace fabscope {

inline constexpr std::uint64_t default_max_file_bytes = 256ULL << 20;
inline constexpr std::size_t max_line_bytes = 16ULL << 20;

// Throw InputError: "plan.csv, line 7: cause" and "plan.csv: cause".
[[noreturn]] void fail_at(std::string_view file, std::size_t line, std::string_view cause);
[[noreturn]] void fail_in(std::string_view file, std::string_view cause);
// A user's text for a message: in quotes, printable, and cut short.
std::string excerpt(std::string_view text);

struct Line {
  std::string_view file;
  std::size_t number = 0;  // from 1
  std::string_view text;   // UTF-8, without the line end

  [[noreturn]] void fail(std::string_view cause) const { fail_at(file, number, cause); }
};

struct TextFile {
  std::string name;
  std::string text;  // UTF-8; every line end is '\n'
};

// From now on this file, or those in this folder, are read in the encoding; "" is every other file. Throws
// InputError for a name that iconv does not know.
void name_encoding(const std::string& path, const std::string& encoding);

// These throw InputError for a file that is unreadable, too large or not text. Pipes are fine.
TextFile read_text_file(const std::string& path, std::uint64_t max_bytes = default_max_file_bytes);
// At least so many bytes, if the file has them.
std::string read_text_start(const std::string& path, std::size_t bytes);
TextFile decode_text(std::string name, std::string bytes);

using LineVisitor = std::function<void(const Line&)>;
void for_each_line(const TextFile& file, const LineVisitor& visit);
// Holds only a piece of the file at a time.
void stream_lines(const std::string& path, std::uint64_t max_bytes, const LineVisitor& visit);

// The path itself or, for a folder, the files in it that are not hidden, in natural order.
std::vector<std::string> files_at(const std::string& path);

// Counts the lines that a reader passes over, so that it can say so.
class SkippedLines {
 public:
  void add(const Line& line);
  [[nodiscard]] std::size_t count() const { return count_; }
  // Those that hold more digits than letters.
  [[nodiscard]] std::size_t count_of_figures() const { return count_of_figures_; }
  [[nodiscard]] const std::string& file() const { return file_; }
  // Appends "F: skipped 3 lines without DATA; the first is line 1: '...'", if there were any.
  void report(std::string_view data, std::vector<std::string>& notes) const;

 private:
  std::size_t count_ = 0;
  std::size_t count_of_figures_ = 0;
  std::string file_;
  std::string first_;
};

// The word that `word` is most likely a slip for, or "".
std::string closest_word(std::string_view word, const std::vector<std::string>& known);

}  // namespace fabscope
