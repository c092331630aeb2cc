#include "result_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fabscope/core/text.hpp"
#include "fabscope/store/run_reader.hpp"
#include "row_columns.hpp"
#include "stored_inputs.hpp"
#include "stored_records.hpp"

namespace fabscope::store {
namespace {

struct StoredVerdict {
  bool judged = false;
  Assessment assessment;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("judged", self.judged);
    Assessment::fields(self.assessment, visit);
  }
};

// Every file has the group, so that the `pass` of /checks is never its only verdict.
void write_verdict(hid_t file, const std::optional<Assessment>& verdict) {
  const Assessment unjudged{.verdict = Verdict::incomplete,
                            .notes = {"The run has not been judged; 'fabscope analyze' gives its verdict."}};
  write_record(file, "/verdict", StoredVerdict{verdict.has_value(), verdict.value_or(unjudged)});
  Table scope{{.name = "scope", .kind = Kind::text}};
  scope.front().push_text("only the host checks before measuring; the run's verdict is /verdict");
  write_single(file, "/checks", scope);
}

// The names of the codes, for readers of a journal whose tests have no table yet.
void write_codes(hid_t file) {
  Table codes;
  const auto add = [&codes](const std::string& name, const auto& code_names) {
    codes.push_back({.name = name, .kind = Kind::text});
    for (const auto& code_name : code_names) codes.back().push_text(code_name);
  };
  add("test", enum_names(Test{}));
  for (const Column& column : empty_row_table(Test::send_lat)) {
    if (!column.code_names.empty()) add(column.name, column.code_names);
  }
  write_table(file, "/codes", codes);
}

void write_test(hid_t file, const RunSource& source, Test test, std::vector<Stretch>& index) {
  const std::vector<Endpoint>& endpoints = source.info().endpoints;
  std::set<std::int32_t> rails;
  for (const Endpoint& endpoint : endpoints) rails.insert(endpoint.rail);

  Table table = empty_row_table(test);
  TableWriter writer(file, measurements_group(test), table);
  std::uint64_t written = 0;
  for (const std::int32_t rail : rails) {
    const std::uint64_t first_row = written;
    source.scan({.test = test, .rail = rail}, [&](std::span<const Measurement> rows) {
      for (const Measurement& row : rows) check_endpoint_id(row.dst, endpoints.size(), "a measurement");
      for (std::size_t first = 0; first < rows.size(); first += batch_rows) {
        fill_row_table(table, test, rows.subspan(first, std::min(batch_rows, rows.size() - first)));
        writer.append(table);
      }
      written += rows.size();
    });
    if (written > first_row) index.push_back({test, rail, first_row, written - first_row});
  }
  writer.finish();
}

// A soak's counters do not fit in memory: one pass finds the widths of the text, and a second writes.
void write_counters(hid_t file, const RunSource& source) {
  Table table = empty_table<CounterSnapshot>();
  source.scan_counters([&](const CounterSnapshot& snapshot) {
    check_endpoint_id(snapshot.endpoint, source.info().endpoints.size(), "a counter");
    add_record(table, snapshot);
    clear_values(table);
  });
  TableWriter writer(file, "/snapshots", table);
  source.scan_counters([&](const CounterSnapshot& snapshot) {
    add_record(table, snapshot);
    writer.append(table);
    clear_values(table);
  });
  writer.finish();
}

}  // namespace

void check_endpoints(const RunInfo& run) {
  if (run.endpoints.size() > max_stored_endpoints) {
    throw StoreError(
        fmt::format("it has {} endpoints, and the limit is {}", run.endpoints.size(), max_stored_endpoints));
  }
  for (const Endpoint& endpoint : run.endpoints) {
    if (endpoint.rail >= no_rail && endpoint.rail < max_stored_rails) continue;
    throw StoreError(fmt::format("{} is on rail {}, and rails are 0 to {}", endpoint.name(), endpoint.rail,
                                 max_stored_rails - 1));
  }
}

void check_endpoint_id(EndpointId id, std::size_t endpoint_count, std::string_view holder) {
  if (id < endpoint_count) return;
  throw StoreError(fmt::format("{} names endpoint {}, and there are {}", holder, id, endpoint_count));
}

void write_result_file(const std::string& path, const FileContents& contents, const std::string& journal_id) {
  const Hdf5Lock lock;
  const RunSource& source = contents.source;
  const RunInfo& run = source.info();
  check_endpoints(run);
  for (const Event& event : source.events()) {
    if (event.endpoint != no_endpoint) check_endpoint_id(event.endpoint, run.endpoints.size(), "an event");
  }
  Handle file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, file_access()), "");
  write_record(file, "/",
               FileHeader{std::string(format_name),
                          run.settings.plan.measures_gpu() ? format_version : host_memory_format_version,
                          journal_id, join(labels_of(run), ", "),
                          "latency: microseconds; bandwidth: decimal Gb/s of payload; sizes: bytes"});
  write_record(file, "/", run);
  write_record(file, "/end", source.end());
  write_inputs(file, contents.inputs);
  write_verdict(file, contents.verdict);
  write_codes(file);
  write_table(file, "/events", to_table(std::span(source.events())));
  write_counters(file, source);
  std::vector<Stretch> index;
  for (const Test test : source.tests()) write_test(file, source, test, index);
  write_table(file, "/index", to_table<Stretch>(index));
  checked(H5Fflush(file, H5F_SCOPE_LOCAL), "");
  file.close("");
}

}  // namespace fabscope::store
