#include "fabscope/input/text_file.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <numeric>

#include "encoding.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {
namespace {

struct HandleCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(DIR* folder) const { closedir(folder); }
};

class PieceReader {
 public:
  PieceReader(const std::string& path, std::uint64_t max_bytes)
      : path_(path), max_bytes_(max_bytes), file_(std::fopen(path.c_str(), "rb")), decoder_(path) {
    struct stat status {};
    if (!file_ || fstat(fileno(file_.get()), &status) != 0) fail_to_read();
    if (S_ISDIR(status.st_mode)) fail_in(path_, "it is a folder, where a file belongs");
    known_bytes_ = status.st_size;
    check_size(known_bytes_);
  }

  // False at the end of the file.
  bool append_piece(std::string& text) {
    const std::size_t before = bytes_.size();
    bytes_.resize(before + piece_bytes);
    const std::size_t got = std::fread(bytes_.data() + before, 1, piece_bytes, file_.get());
    if (std::ferror(file_.get()) != 0) fail_to_read();
    bytes_.resize(before + got);
    if (bytes_read_ == 0) refuse_binary_formats(path_, bytes_);
    check_size(bytes_read_ += got);
    decoder_.append(bytes_, got == 0, text);
    return got != 0;
  }

  std::string read(std::size_t enough_bytes) {
    std::string text;
    text.reserve(std::min(known_bytes_, enough_bytes) + 4 * piece_bytes);
    while (text.size() < enough_bytes && append_piece(text)) {
    }
    return normalize_text(std::move(text));
  }

 private:
  static constexpr std::size_t piece_bytes = 1U << 18;

  [[noreturn]] void fail_to_read() const {
    fail_in(path_, fmt::format("cannot read it: {}", std::strerror(errno)));
  }

  void check_size(std::uint64_t bytes) const {
    if (bytes > max_bytes_) fail_in(path_, "it is larger than the limit of " + format_bytes(max_bytes_));
  }

  std::string path_;
  std::uint64_t max_bytes_;
  std::unique_ptr<std::FILE, HandleCloser> file_;
  Decoder decoder_;
  std::string bytes_;              // not yet decoded
  std::uint64_t known_bytes_ = 0;  // 0 for a pipe
  std::uint64_t bytes_read_ = 0;
};

void check_line_length(std::string_view file, std::size_t line, std::size_t bytes) {
  if (bytes > max_line_bytes)
    fail_at(file, line, "it is longer than the limit of " + format_bytes(max_line_bytes));
}

// Numbers the lines on from `line`.
void visit_lines(std::string_view text, Line& line, const LineVisitor& visit) {
  while (!text.empty()) {
    line.text = text.substr(0, text.find('\n'));
    check_line_length(line.file, ++line.number, line.text.size());
    text.remove_prefix(std::min(line.text.size() + 1, text.size()));
    visit(line);
  }
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t at = 1; at < costs.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = costs[at];
      costs[at] = std::min({replaced, costs[at] + 1, costs[at - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

void fail_at(std::string_view file, std::size_t line, std::string_view cause) {
  throw InputError(fmt::format("{}, line {}: {}", printable(file), line, cause));
}

void fail_in(std::string_view file, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", printable(file), cause));
}

std::string excerpt(std::string_view text) {
  std::size_t shown = std::min<std::size_t>(text.size(), 60);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xc0) == 0x80) --shown;
  return fmt::format("'{}{}'", printable(text.substr(0, shown)), shown < text.size() ? "..." : "");
}

TextFile read_text_file(const std::string& path, std::uint64_t max_bytes) {
  return {path, PieceReader(path, max_bytes).read(SIZE_MAX)};
}

std::string read_text_start(const std::string& path, std::size_t bytes) {
  return PieceReader(path, UINT64_MAX).read(bytes);
}

TextFile decode_text(std::string name, std::string bytes) {
  refuse_binary_formats(name, bytes);
  std::string text;
  Decoder(name).append(bytes, true, text);
  return {.name = std::move(name), .text = normalize_text(std::move(text))};
}

void for_each_line(const TextFile& file, const LineVisitor& visit) {
  Line line{.file = file.name};
  visit_lines(file.text, line, visit);
}

void stream_lines(const std::string& path, std::uint64_t max_bytes, const LineVisitor& visit) {
  PieceReader reader(path, max_bytes);
  std::string text;
  Line line{.file = path};
  while (reader.append_piece(text)) {
    // A CR in the last place may be half of a CRLF.
    const std::size_t cut =
        std::string_view(text).substr(0, text.size() - (text.ends_with('\r') ? 1 : 0)).find_last_of("\r\n") +
        1;
    visit_lines(normalize_text(text.substr(0, cut)), line, visit);
    text.erase(0, cut);
    check_line_length(path, line.number + 1, text.size());
  }
  visit_lines(normalize_text(std::move(text)), line, visit);
}

std::vector<std::string> files_at(const std::string& path) {
  const std::unique_ptr<DIR, HandleCloser> folder(opendir(path.c_str()));
  if (!folder) return {path};
  std::vector<std::string> files;
  while (const dirent* entry = readdir(folder.get())) {
    std::string file = path + (path.ends_with('/') ? "" : "/") + entry->d_name;
    struct stat status {};
    if (entry->d_name[0] != '.' && stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      files.push_back(std::move(file));
    }
  }
  std::sort(files.begin(), files.end(), natural_less);
  return files;
}

void SkippedLines::add(const Line& line) {
  const auto count_in = [&](int (*is_of_kind)(int)) {
    return std::ranges::count_if(line.text, [&](unsigned char letter) { return is_of_kind(letter) != 0; });
  };
  if (!trim(line.text).starts_with('#') && count_in(isdigit) > count_in(isalpha)) ++count_of_figures_;
  if (count_++ != 0) return;
  file_ = printable(line.file);
  first_ = fmt::format("line {}: {}", line.number, excerpt(trim(line.text)));
}

void SkippedLines::report(std::string_view data, std::vector<std::string>& notes) const {
  if (count_ == 0) return;
  notes.push_back(fmt::format("{}: skipped {} without {}; {} {}", file_, counted(count_, "line"), data,
                              count_ == 1 ? "it is" : "the first is", first_));
}

std::string closest_word(std::string_view word, const std::vector<std::string>& known) {
  const std::string wanted = lower_case(word.substr(0, 64));
  std::string closest;
  std::size_t least = wanted.size() / 3 + 2;
  for (const std::string& candidate : known) {
    const std::size_t distance = edit_distance(wanted, lower_case(candidate));
    if (distance < least && distance < wanted.size()) {
      least = distance;
      closest = candidate;
    }
  }
  return closest;
}

}  // namespace fabscope
