#include "run_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "cells.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/core/version.hpp"

namespace fabscope {
namespace {

constexpr std::uint64_t most_row_bytes = std::numeric_limits<decltype(Measurement::size_bytes)>::max();

// "host/device:port" or "host/device"; any other name is a host.
Endpoint endpoint_named(const std::string& name) {
  const std::size_t slash = name.rfind('/');
  if (slash == std::string::npos || slash == 0 || slash + 1 == name.size()) return {.host = name};
  Endpoint endpoint{.host = name.substr(0, slash), .device = name.substr(slash + 1)};
  const std::size_t colon = endpoint.device.rfind(':');
  if (colon == std::string::npos)
    return endpoint.device.find_first_of(" <>&;") == std::string::npos ? endpoint : Endpoint{.host = name};
  const std::string port = endpoint.device.substr(colon + 1);
  if (colon == 0 || port.empty() || port.size() > 3 ||
      port.find_first_not_of("0123456789") != std::string::npos)
    return {.host = name};
  endpoint.port = std::stoul(port);
  endpoint.device.resize(colon);
  return endpoint;
}

}  // namespace

EndpointId RunBuilder::endpoint(const Line& line, const std::string& name, bool exact) {
  if (const auto known = by_spelling_.find(name); known != by_spelling_.end()) return known->second;
  if (name.size() > 2 * max_host_name_bytes) {
    line.fail(fmt::format("the name {} is longer than the limit of {} bytes", excerpt(name),
                          2 * max_host_name_bytes));
  }
  std::vector<Endpoint>& endpoints = imported_.run.run_info.endpoints;
  Endpoint parsed = endpoint_named(std::string(without_formula_guard(exact ? name : plain_rank(trim(name)))));
  const auto [entry, is_new] =
      by_lower_name_.emplace(exact ? parsed.name() : lower_case(parsed.name()), endpoints.size());
  if (is_new) endpoints.push_back(std::move(parsed));
  if (endpoints.size() > max_import_endpoints)
    line.fail(fmt::format("more endpoints than the limit of {}", max_import_endpoints));
  return by_spelling_[name] = entry->second;
}

Measurement RunBuilder::blank_row(EndpointId src, EndpointId dst, ImportMetric metric) const {
  return {.src = src,
          .dst = dst,
          .size_bytes = options_.size_bytes,
          .test = metric == ImportMetric::latency ? Test::send_lat : Test::write_bw,
          .memory = options_.memory};
}

// A file gives only the rate. 1,024 seconds keep slow links exact, and are exact in a float.
void set_rate(Measurement& row, double gbps) {
  row.transfer.seconds = 1024;
  row.transfer.bytes = std::llround(gbps * 1e9 / 8 * row.transfer.seconds);
}

bool RunBuilder::set_value(const Line& line, Measurement& row, double value, ValueUnit unit) {
  const bool latency = unit.metric == ImportMetric::latency;
  const double scaled = value * unit.scale;
  if (value < 0)
    line.fail(
        fmt::format("{} is negative; write 'failed' for a pair that failed, or leave the cell empty", value));
  if (scaled > (latency ? 1e12 : 1e7) || (scaled != 0 && scaled < 1e-9)) {
    line.fail(fmt::format("{} {} is no plausible {}; is the unit right?", scaled, latency ? "us" : "Gb/s",
                          name_of(unit.metric)));
  }
  if (value == 0 && latency) {
    count_cell_without_value(line);
    return false;
  }
  if (value == 0) {
    zero_bandwidths_.add(line);
    row.outcome = failure(Status::timeout, Stage::none);
  } else if (latency) {
    row.latency.median_us = static_cast<float>(scaled);
  } else {
    set_rate(row, scaled);
  }
  return true;
}

std::size_t RunBuilder::add(const Line& line, const Measurement& row, std::uint64_t size_bytes) {
  std::vector<Measurement>& rows = imported_.run.rows;
  if (rows.size() == max_import_rows)
    line.fail(fmt::format("more measurements than the limit of {}", max_import_rows));
  // A failure counts at any size.
  if (size_bytes > most_row_bytes && row.outcome.ok()) large_bytes_[rows.size()] = size_bytes;
  rows.push_back(row);
  if (size_bytes > 0)
    rows.back().size_bytes = static_cast<std::uint32_t>(std::min(size_bytes, most_row_bytes));
  return rows.size() - 1;
}

std::set<std::size_t> RunBuilder::take_outsized_rows() {
  std::map<std::pair<Test, Memory>, std::uint64_t> largest;
  const auto largest_like = [&](std::size_t index) -> std::uint64_t& {
    return largest[{imported_.run.rows[index].test, imported_.run.rows[index].memory}];
  };
  for (const auto& [index, bytes] : large_bytes_) largest_like(index) = std::max(largest_like(index), bytes);
  std::set<std::size_t> outsized;
  for (const auto& [index, bytes] : large_bytes_) {
    const bool is_largest = bytes == largest_like(index);
    (is_largest ? stored_large_bytes_ : left_out_bytes_).insert(bytes);
    if (!is_largest) outsized.insert(index);
  }
  large_bytes_.clear();
  return outsized;
}

void RunBuilder::report_large_sizes() {
  if (stored_large_bytes_.empty()) return;
  const auto listed = [](const std::set<std::uint64_t>& sizes) {
    std::vector<std::string> words;
    for (const std::uint64_t bytes : sizes) words.push_back(format_bytes(bytes));
    return join(words, ", ");
  };
  notes().push_back(
      fmt::format("the readings at {} are stored as {} bytes{}", listed(stored_large_bytes_), most_row_bytes,
                  left_out_bytes_.empty() ? "" : "; left out those at " + listed(left_out_bytes_)));
}

void RunBuilder::count_cell_without_value(const Line& line) { without_value_.add(line); }

void RunBuilder::report(const Tally& tally, std::string_view what) {
  if (tally.count == 0) return;
  notes().push_back(fmt::format("{}: {} {}; the first is on line {}", printable(file_.name),
                                counted(tally.count, "cell"), what, tally.first_line));
}

void RunBuilder::sort_endpoints() {
  std::vector<Endpoint>& endpoints = imported_.run.run_info.endpoints;
  std::vector<std::string> names;
  for (const Endpoint& endpoint : endpoints) names.push_back(endpoint.name());
  std::vector<EndpointId> order(endpoints.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](EndpointId left, EndpointId right) { return natural_less(names[left], names[right]); });
  std::vector<EndpointId> new_ids(order.size());
  std::vector<Endpoint> sorted;
  for (const EndpointId id : order) {
    new_ids[id] = sorted.size();
    sorted.push_back(std::move(endpoints[id]));
  }
  endpoints = std::move(sorted);
  for (Measurement& row : imported_.run.rows) {
    row.src = new_ids[row.src];
    row.dst = new_ids[row.dst];
  }
}

void RunBuilder::describe_plan() {
  RunInfo& info = imported_.run.run_info;
  std::set<Test> tests;
  std::set<Memory> memories;
  for (const Measurement& row : imported_.run.rows) {
    if (row.phase != Phase::sweep) continue;
    tests.insert(row.test);
    memories.insert(row.memory);
    if (info.endpoints[row.src].rail != info.endpoints[row.dst].rail)
      info.settings.plan.rails = RailMode::cross;
  }
  info.settings.plan.tests.assign(tests.begin(), tests.end());
  const bool has_host = memories.erase(Memory::host) > 0;
  if (memories.empty()) return;
  if (!has_host) info.settings.plan.memories.clear();
  info.settings.plan.memories.push_back(memories.size() == 1 ? *memories.begin() : Memory::gpu);
}

ImportedRun RunBuilder::finish(std::string form) {
  if (imported_.run.rows.empty())
    fail_in(file_.name, fmt::format("read as {}, it holds no measurement between two endpoints", form));
  report(without_value_, "without a value, taken as not measured");
  report(zero_bandwidths_, "with a bandwidth of 0, taken as failed");
  report_large_sizes();
  sort_endpoints();
  assign_imported_rails(imported_.run);
  for (const Endpoint& endpoint : imported_.run.run_info.endpoints) {
    if (endpoint.rail >= std::int32_t{max_import_rails})
      fail_in(file_.name, fmt::format("its devices make more rails than the limit of {}", max_import_rails));
  }
  describe_plan();
  RunInfo& info = imported_.run.run_info;
  info.origin = Origin::imported;
  info.started_utc = utc_now();
  info.versions["fabscope"] = program_version();
  imported_.form = std::move(form);
  return std::move(imported_);
}

}  // namespace fabscope
