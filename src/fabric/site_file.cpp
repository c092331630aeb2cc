#include <algorithm>
#include <filesystem>
#include <fstream>

#include "fabscope/core/error.hpp"
#include "readers.hpp"

namespace fabscope {
namespace {

// Far more than the prompts and warnings that precede a tool's output, and little of a large result list.
constexpr std::size_t telling_bytes = 1U << 20;

SiteFileKind kind_of_file(const std::string& path) {
  if (!std::ifstream(path)) read_text_file(path);  // says why not
  try {
    return kind_of_text(read_text_start(path, telling_bytes));
  } catch (const InputError&) {
    return SiteFileKind::other;  // it is not text
  }
}

}  // namespace

SiteFileKind kind_of_line(std::string_view text) {
  if (is_ibnetdiscover_line(text)) return SiteFileKind::ibnetdiscover;
  if (is_ports_report_line(text)) return SiteFileKind::ports_report;
  if (is_ibqueryerrors_line(text)) return SiteFileKind::ibqueryerrors;
  if (is_iblinkinfo_line(text)) return SiteFileKind::iblinkinfo;
  if (is_db_csv_line(text)) return SiteFileKind::db_csv;
  if (is_net_dump_ext_line(text)) return SiteFileKind::net_dump_ext;
  if (is_routes_line(text)) return SiteFileKind::routes;
  return is_lldp_line(text) ? SiteFileKind::lldp : SiteFileKind::other;
}

SiteFileKind kind_of_text(std::string_view text) {
  for (text = text.substr(0, telling_bytes); !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (const SiteFileKind kind = kind_of_line(line); kind != SiteFileKind::other) return kind;
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return SiteFileKind::other;
}

SiteFile::SiteFile(std::string path, std::uint64_t max_pipe_bytes) : path_(std::move(path)) {
  std::error_code unreadable;
  const std::filesystem::file_status status = std::filesystem::status(path_, unreadable);
  if (std::filesystem::is_directory(status)) {
    kind_ = SiteFileKind::folder;
  } else if (std::filesystem::is_regular_file(status)) {
    kind_ = kind_of_file(path_);
  } else {
    kind_ = kind_of_text(text_.emplace(read_text_file(path_, max_pipe_bytes)).text);
  }
}

SiteFile::SiteFile(TextFile text)
    : path_(text.name), kind_(kind_of_text(text.text)), text_(std::move(text)) {}

TextFile SiteFile::take_text(std::uint64_t max_bytes) {
  return text_ ? std::move(*text_) : read_text_file(path_, max_bytes);
}

void SiteFile::stream(std::uint64_t max_bytes, const LineVisitor& visit) const {
  if (text_) return for_each_line(*text_, visit);
  stream_lines(path_, max_bytes, visit);
}

}  // namespace fabscope
