#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/fabric/survey.hpp"
#include "fabscope/input/text_file.hpp"

// Surveys from the files that administrators have. The readers throw InputError with file, line and cause.
namespace fabscope {

// A folder's files are taken in this order: the cabling, the richest last, and then what joins it.
enum class SiteFileKind : std::uint8_t {
  ibnetdiscover,
  ports_report,
  iblinkinfo,
  db_csv,
  lldp,
  ibqueryerrors,
  net_dump_ext,
  routes,
  folder,
  other
};
constexpr auto enum_names(SiteFileKind /*unused*/) {
  return std::array{"ibnetdiscover", "ibnetdiscover -p", "iblinkinfo",        "db_csv", "lldpctl",
                    "ibqueryerrors", "net_dump_ext",     "forwarding tables", "folder", "other"};
}

// A file whose first lines have told its kind.
class SiteFile {
 public:
  // A pipe can be read only once, so it is read whole, up to the limit.
  explicit SiteFile(std::string path, std::uint64_t max_pipe_bytes = default_max_file_bytes);
  explicit SiteFile(TextFile text);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] SiteFileKind kind() const { return kind_; }
  // Call one of these, once.
  TextFile take_text(std::uint64_t max_bytes);
  void stream(std::uint64_t max_bytes, const LineVisitor& visit) const;

 private:
  std::string path_;
  SiteFileKind kind_ = SiteFileKind::other;
  std::optional<TextFile> text_;
};

struct ImportedSurveys {
  Surveys surveys;                 // at least one; their fabrics' notes say what was passed over
  std::vector<std::string> paths;  // of the files that were read
  std::vector<std::string> forms;  // their kinds, each once
};

// Give the files in the order in which they were taken. Counters, bit error rates and routes join the latest
// cabling before them, or else the first. Whatever a survey has already starts the next one.
ImportedSurveys import_surveys(std::vector<SiteFile> files,
                               const std::optional<TextFile>& node_name_map = {});

}  // namespace fabscope
