#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fabscope/import/import.hpp"

namespace fabscope {

enum class CellKind : std::uint8_t {
  empty,
  missing,  // "nan", "N/A", "-"
  failed,   // "timeout", "FAIL"
  number,
  text,
};

CellKind kind_of_cell(std::string_view cell);
// fabscope's own names of failures, and other tools' words.
std::optional<Status> failure_named(std::string_view cell);
// "Total", "mean": a row or column that a spreadsheet user added.
bool is_summary_label(std::string_view name);
// "12.0", as data frames write the rank 12, without its ".0"; any other text as it is.
std::string_view plain_rank(std::string_view name);
// A whole number from 0, or -1.
long index_in(std::string_view cell);
// A message size in plain digits, of any magnitude.
std::optional<std::uint64_t> bytes_in(std::string_view cell);
// A name with each run of digits as '#': hosts of one cluster share it, and the words of a title do not.
std::string name_shape(std::string_view name);

// Reads a file's numbers. "1,234" alone could be either of two, so it first sees them all for a clear case.
class NumberReader {
 public:
  NumberReader(const ImportOptions& options, char separator)
      : chosen_(options.decimal_mark), separator_(separator) {}

  void observe(std::string_view cell, std::optional<ImportMetric> metric);
  // Throws for text, and where the decimal mark stays open.
  [[nodiscard]] double read(std::string_view cell, const Line& line) const;

 private:
  [[nodiscard]] std::optional<DecimalMark> likely_mark(std::string_view cell) const;

  std::optional<DecimalMark> chosen_;
  char separator_;
  bool saw_point_ = false;
  bool saw_comma_ = false;
  bool saw_latency_ = false;
};

}  // namespace fabscope
