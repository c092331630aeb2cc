#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/core/memory_run.hpp"
#include "fabscope/input/table.hpp"

// Other tools' results, and fabscope's own export, as a run.
namespace fabscope {

inline constexpr std::uint64_t max_import_bytes = 8ULL << 30;
inline constexpr std::size_t max_import_endpoints = 131072;
inline constexpr std::size_t max_import_rails = 4096;
inline constexpr std::size_t max_import_rows = 1U << 26;

enum class ImportMetric : std::uint8_t { latency, bandwidth };
constexpr auto enum_names(ImportMetric /*unused*/) { return std::array{"latency", "bandwidth"}; }

struct ValueUnit {
  ImportMetric metric = ImportMetric::latency;
  double scale = 1;  // to microseconds or Gb/s

  bool operator==(const ValueUnit&) const = default;
};

// "ns", "us", "MB/s", "MiB/s", "GB/s", "Gb/s" and other spellings of them. Throws InputError.
ValueUnit parse_value_unit(std::string_view text);

// Whether a matrix holds each endpoint's value with itself.
enum class MatrixDiagonal : std::uint8_t { present, absent };
constexpr auto enum_names(MatrixDiagonal /*unused*/) { return std::array{"present", "absent"}; }

// What a bandwidth of 0 in a matrix stands for.
enum class MatrixZeros : std::uint8_t { failed, unmeasured };
constexpr auto enum_names(MatrixZeros /*unused*/) { return std::array{"failed", "unmeasured"}; }

// For what a file does not say.
struct ImportOptions {
  Memory memory = Memory::host;
  std::optional<ImportMetric> metric;
  std::optional<ValueUnit> unit;
  std::string columns;  // "src,dst,latency_us,-,bandwidth_MBps"
  std::optional<DecimalMark> decimal_mark;
  std::optional<MatrixDiagonal> diagonal;
  std::uint32_t size_bytes = 0;
  std::optional<MatrixZeros> zeros;
};

struct ImportedRun {
  MemoryRun run;
  std::string form;                // "a pair list", "a lower triangular matrix"
  std::vector<std::string> notes;  // what was skipped or changed
};

// Throws InputError, with the line and the cause, for what is broken or ambiguous.
ImportedRun import_results(const TextFile& file, const ImportOptions& options);
// Files and folders, as one run. A few files that cannot be read keep it from passing; most of them are an
// error.
ImportedRun import_results(const std::vector<std::string>& paths, const ImportOptions& options);

}  // namespace fabscope
