#pragma once

#include <cstdint>
#include <string>

#include "fabscope/core/run_source.hpp"
#include "fabscope/store/run_inputs.hpp"

// The layout of the HDF5 file, as docs/format.md specifies it.
namespace fabscope::store {

struct FileHeader {
  std::string format;
  std::uint32_t format_version = 0;
  std::string journal_id;  // only a journal that begins with it continues this file
  std::string labels;
  std::string units;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("format", self.format);
    visit("format_version", self.format_version);
    visit("journal_id", self.journal_id);
    visit("labels", self.labels);
    visit("units", self.units);
  }
};

inline constexpr std::string_view format_name = "fabscope";

// One row of /index: the stretch of a test's table whose sources are on one rail.
struct Stretch {
  Test test = Test::send_lat;
  std::int32_t rail = no_rail;
  std::uint64_t first_row = 0;
  std::uint64_t rows = 0;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("test", self.test);
    visit("rail", self.rail);
    visit("first_row", self.first_row);
    visit("rows", self.rows);
  }
};

inline std::string measurements_group(Test test) { return "/measurements/" + std::string(name_of(test)); }

// These throw StoreError. The writer checks what the reader will, so that it leaves no file that cannot be
// read.
void check_endpoints(const RunInfo& run);
void check_endpoint_id(EndpointId id, std::size_t endpoint_count, std::string_view holder);

// Whether this existing file holds something other than a run. An empty one does not, nor damaged HDF5.
bool is_foreign_file(const std::string& path);

struct FileContents {
  const RunSource& source;
  const RunInputs& inputs;
  std::optional<Assessment> verdict;
};

// Writes a new file, with the rows, events and counters a batch at a time.
void write_result_file(const std::string& path, const FileContents& contents, const std::string& journal_id);

}  // namespace fabscope::store
