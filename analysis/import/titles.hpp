#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/import/import.hpp"

namespace fabscope {

// What a title such as "lat(us)" or "BW average[MB/sec]" says about its values.
struct ValueTitle {
  std::string text;
  std::optional<ImportMetric> metric;
  std::optional<ValueUnit> unit;
  bool unit_unclear = false;  // "mb/s": bits or bytes
  int preference = 0;         // among columns of one metric; 0 for a minimum, a peak or a deviation
};

ValueTitle read_value_title(std::string_view title);
// Joins the title with --metric and --unit. Throws where they leave the unit open or contradict each other.
ValueUnit settle_unit(const ValueTitle& title, const ImportOptions& options, const Line& line);

// The columns beside the values. From `test` on they are those of `export`.
enum class Field : std::uint8_t {
  src,
  dst,
  src_device,
  dst_device,
  device,  // of both ends
  rail,
  test,
  bytes,
  round,
  phase,
  status,
  src_rail,
  dst_rail,
  load,
  min_us,
  mean_us,
  p99_us,
  p999_us,
  max_us,
  samples,
  payload_bytes,
  messages,
  lost_messages,
  seconds,
  queue_pairs,
  flow_label,
  stage,
  cause_kind,
  cause_code,
  faulty_end,
  labels,
  run_state,
  memory,
};
constexpr auto enum_names(Field /*unused*/) {
  return std::array{"src",         "dst",        "src_device",    "dst_device", "device",        "rail",
                    "test",        "bytes",      "round",         "phase",      "status",        "src_rail",
                    "dst_rail",    "load",       "min_us",        "mean_us",    "p99_us",        "p999_us",
                    "max_us",      "samples",    "payload_bytes", "messages",   "lost_messages", "seconds",
                    "queue_pairs", "flow_label", "stage",         "cause_kind", "cause_code",    "faulty_end",
                    "labels",      "run_state",  "memory"};
}

struct ValueColumn {
  std::size_t index = 0;
  ValueUnit unit;
};

// Which column of a pair list holds what.
struct ListColumns {
  static constexpr std::size_t absent = SIZE_MAX;

  std::array<std::size_t, enum_names(Field{}).size()> fields{};
  std::vector<ValueColumn> values;  // at most one of each metric
  std::size_t count = 0;
  bool from_export = false;
  std::size_t verdict = absent;  // PASS or FAIL, by the site's own limits

  [[nodiscard]] std::size_t operator[](Field field) const { return fields[static_cast<std::size_t>(field)]; }
  [[nodiscard]] bool has(Field field) const { return (*this)[field] != absent; }
};

// Whether the row has titles for a source, a destination and something else.
bool is_list_header(const Row& row);
ListColumns columns_of_header(const Row& header, const ImportOptions& options);
ListColumns columns_of_option(const ImportOptions& options, std::string_view file);

}  // namespace fabscope
