#include "row_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fabscope::store {
namespace {

struct RowField {
  Column column;
  std::size_t offset = 0;
  bool optional = false;  // a field that is added to the format must be: files without it read as 0
};

template <class Value>
RowField row_field(const char* name, std::size_t offset, const char* units = "") {
  Column column{.name = name, .kind = kind_of<Value>(), .width = sizeof(Value), .units = units};
  if constexpr (NamedEnum<Value>) {
    for (const char* code_name : enum_names(Value{})) column.code_names.emplace_back(code_name);
  }
  return {std::move(column), offset};
}

#define ROW_FIELD(name, member, units) \
  row_field<decltype(Measurement{}.member)>(name, offsetof(Measurement, member), units)

std::vector<RowField> list_row_fields(bool latency) {
  std::vector<RowField> fields{ROW_FIELD("src", src, ""),
                               ROW_FIELD("dst", dst, ""),
                               ROW_FIELD("round", round, ""),
                               ROW_FIELD("bytes", size_bytes, "bytes"),
                               ROW_FIELD("flow_label", flow_label, ""),
                               ROW_FIELD("queue_pairs", queue_pairs, ""),
                               ROW_FIELD("phase", phase, ""),
                               ROW_FIELD("load", load, ""),
                               ROW_FIELD("status", outcome.status, ""),
                               ROW_FIELD("stage", outcome.stage, ""),
                               ROW_FIELD("cause_kind", outcome.cause, ""),
                               ROW_FIELD("cause_code", outcome.code, ""),
                               ROW_FIELD("faulty_end", outcome.end, ""),
                               ROW_FIELD("memory", memory, "")};
  fields.back().optional = true;
  if (latency) {
    fields.insert(fields.end(), {ROW_FIELD("latency_us", latency.median_us, "microseconds"),
                                 ROW_FIELD("min_us", latency.min_us, "microseconds"),
                                 ROW_FIELD("mean_us", latency.mean_us, "microseconds"),
                                 ROW_FIELD("p99_us", latency.p99_us, "microseconds"),
                                 ROW_FIELD("p999_us", latency.p999_us, "microseconds"),
                                 ROW_FIELD("max_us", latency.max_us, "microseconds"),
                                 ROW_FIELD("samples", latency.samples, ""),
                                 ROW_FIELD("lost_messages", transfer.lost_messages, "")});
    fields.back().optional = true;
  } else {
    fields.insert(fields.end(), {ROW_FIELD("payload_bytes", transfer.bytes, "bytes"),
                                 ROW_FIELD("messages", transfer.messages, ""),
                                 ROW_FIELD("lost_messages", transfer.lost_messages, ""),
                                 ROW_FIELD("seconds", transfer.seconds, "seconds")});
  }
  return fields;
}

#undef ROW_FIELD

const std::vector<RowField>& row_fields(Test test) {
  static const std::vector<RowField> latency = list_row_fields(true);
  static const std::vector<RowField> bandwidth = list_row_fields(false);
  return is_latency(test) ? latency : bandwidth;
}

bool is_minor_statistic(const RowField& field) {
  return field.offset == offsetof(Measurement, latency.min_us) ||
         field.offset == offsetof(Measurement, latency.mean_us) ||
         field.offset == offsetof(Measurement, latency.max_us);
}

template <std::size_t Width>
void copy_strided(char* to, std::size_t to_step, const char* from, std::size_t from_step, std::size_t count) {
#pragma GCC unroll 8
  for (; count > 0; --count, to += to_step, from += from_step) std::memcpy(to, from, Width);
}

auto strided_copier(std::size_t width) {
  if (width <= 2) return width == 1 ? copy_strided<1> : copy_strided<2>;
  return width == 4 ? copy_strided<4> : copy_strided<8>;
}

// So many rows stay in the first-level cache while all their columns are copied.
constexpr std::size_t cached_rows = 256;

bool impossible_figure(float figure) { return figure < 0 || std::isinf(figure); }

void blank_impossible_figures(Column& column) {
  for (std::size_t row = 0, count = column.size(); row < count; ++row) {
    if (impossible_figure(column.at<float>(row)))
      std::memcpy(&column.bytes[row * sizeof no_value], &no_value, 4);
  }
}

void check_row_values(const Column& column, std::size_t count) {
  if (column.kind == Kind::real) {
    bool impossible = false;
    for (std::size_t row = 0; row < count; ++row) impossible |= impossible_figure(column.at<float>(row));
    if (impossible) throw StoreError(fmt::format("'{}' holds a negative or infinite figure", column.name));
  } else if (!column.code_names.empty()) {
    std::uint8_t highest = 0;
    for (std::size_t row = 0; row < count; ++row) highest = std::max(highest, column.at<std::uint8_t>(row));
    if (highest < column.code_names.size()) return;
    throw StoreError(
        fmt::format("'{}' holds the code {}, which this version does not know", column.name, highest));
  }
}

}  // namespace

Table empty_row_table(Test test) {
  Table table;
  for (const RowField& field : row_fields(test)) table.push_back(field.column);
  // Follows from the others. It is stored for readers that are not fabscope.
  if (!is_latency(test)) table.push_back(row_field<float>("bandwidth_gbps", 0, "Gb/s").column);
  return table;
}

void fill_row_table(Table& table, Test test, std::span<const Measurement> rows) {
  const std::vector<RowField>& fields = row_fields(test);
  for (Column& column : table) column.resize(rows.size());
  for (std::size_t first = 0; first < rows.size(); first += cached_rows) {
    const auto* block = reinterpret_cast<const char*>(&rows[first]);
    for (std::size_t index = 0; index < fields.size(); ++index) {
      Column& column = table[index];
      strided_copier(column.width)(&column.bytes[first * column.width], column.width,
                                   block + fields[index].offset, sizeof(Measurement),
                                   std::min(cached_rows, rows.size() - first));
    }
  }
  for (std::size_t row = 0; !is_latency(test) && row < rows.size(); ++row) {
    const auto gbps = static_cast<float>(rows[row].transfer.gbps());
    std::memcpy(&table.back().bytes[row * sizeof gbps], &gbps, sizeof gbps);
  }
  for (Column& column : table) {
    if (column.kind == Kind::real) blank_impossible_figures(column);
  }
}

RowDecoder::RowDecoder(const RowFilter& filter, const std::vector<Endpoint>& endpoints) : test_(filter.test) {
  for (const Endpoint& endpoint : endpoints) rail_of_.push_back(endpoint.rail);
  for (const RowField& field : row_fields(test_)) {
    if (filter.every_statistic || !is_minor_statistic(field)) wanted_.push_back(table_.size());
    table_.push_back(field.column);
  }
}

std::span<const Measurement> RowDecoder::read(ColumnSource& source, std::int32_t rail, std::size_t count) {
  const std::vector<RowField>& fields = row_fields(test_);
  if (count != rows_.size()) uniform_.assign(fields.size(), {});
  // Half the columns hold one value throughout, which the rows keep from the batch before.
  std::vector<std::size_t> changed;
  for (const std::size_t index : wanted_) {
    Column& column = table_[index];
    if (!source.read(column, count)) {
      if (!fields[index].optional)
        throw StoreError(fmt::format("{} lacks the column '{}'", name_of(test_), column.name));
      column.bytes.assign(count * column.width, 0);
    }
    const std::string value = column.constant() ? std::string(column.bytes.data(), column.width) : "";
    check_row_values(column, value.empty() ? count : 1);
    if (std::exchange(uniform_[index], value) != value || value.empty()) changed.push_back(index);
  }
  check_endpoints(rail);
  rows_.resize(count, Measurement{.test = test_});
  for (std::size_t first = 0; first < count; first += cached_rows) {
    auto* block = reinterpret_cast<char*>(&rows_[first]);
    for (const std::size_t index : changed) {
      const Column& column = table_[index];
      strided_copier(column.width)(block + fields[index].offset, sizeof(Measurement),
                                   &column.bytes[first * column.width], column.width,
                                   std::min(cached_rows, count - first));
    }
  }
  return rows_;
}

void RowDecoder::check_endpoints(std::int32_t rail) const {
  const Column& sources = table_[0];
  const Column& destinations = table_[1];
  for (std::size_t row = 0, count = sources.size(); row < count; ++row) {
    const auto src = sources.at<EndpointId>(row);
    const EndpointId highest = std::max(src, destinations.at<EndpointId>(row));
    if (highest >= rail_of_.size()) {
      throw StoreError(
          fmt::format("{} names endpoint {}, and there are {}", name_of(test_), highest, rail_of_.size()));
    }
    if (rail_of_[src] != rail) {
      throw StoreError(
          fmt::format("{} files endpoint {} under rail {}, not its own", name_of(test_), src, rail));
    }
  }
}

}  // namespace fabscope::store
