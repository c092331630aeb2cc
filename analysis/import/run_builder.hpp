#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "fabscope/import/import.hpp"

namespace fabscope {

// Collects endpoints and rows, and makes a run of them.
class RunBuilder {
 public:
  RunBuilder(const TextFile& file, const ImportOptions& options) : file_(file), options_(options) {}

  // Names that differ only in letter case are one endpoint, unless `exact`.
  EndpointId endpoint(const Line& line, const std::string& name, bool exact = false);
  void set_rail(EndpointId id, std::int32_t rail) { imported_.run.run_info.endpoints[id].rail = rail; }

  // A row of the metric's default test, without a value.
  [[nodiscard]] Measurement blank_row(EndpointId src, EndpointId dst, ImportMetric metric) const;
  // Gives the row another tool's figure. False where that means "not measured".
  bool set_value(const Line& line, Measurement& row, double value, ValueUnit unit);
  // Returns the row's index. A size other than 0 replaces the row's.
  std::size_t add(const Line& line, const Measurement& row, std::uint64_t size_bytes = 0);
  // A row's size has 32 bits, so all larger ones are stored as one, and the best would hide the rest. Call
  // this after each file, and leave out the rows whose indices it gives: those below their test's largest
  // size.
  std::set<std::size_t> take_outsized_rows();
  void count_cell_without_value(const Line& line);

  MemoryRun& run() { return imported_.run; }
  std::vector<std::string>& notes() { return imported_.notes; }
  ImportedRun finish(std::string form);

 private:
  struct Tally {
    std::size_t count = 0;
    std::size_t first_line = 0;

    void add(const Line& line) { first_line = count++ == 0 ? line.number : first_line; }
  };

  void report(const Tally& tally, std::string_view what);
  void report_large_sizes();
  void sort_endpoints();
  void describe_plan();

  const TextFile& file_;
  const ImportOptions& options_;
  ImportedRun imported_;
  std::unordered_map<std::string, EndpointId> by_spelling_;
  std::unordered_map<std::string, EndpointId> by_lower_name_;
  Tally without_value_;
  Tally zero_bandwidths_;
  std::map<std::size_t, std::uint64_t> large_bytes_;  // of this file, by row
  std::set<std::uint64_t> stored_large_bytes_;
  std::set<std::uint64_t> left_out_bytes_;
};

void set_rate(Measurement& row, double gbps);
// Gives a rail to each endpoint that has none.
void assign_imported_rails(MemoryRun& run);

}  // namespace fabscope
