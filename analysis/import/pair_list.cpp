#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "device_census.hpp"
#include "fabscope/core/text.hpp"
#include "readers.hpp"
#include "row_details.hpp"

namespace fabscope {
namespace {

// A first pass learns the names, so that the second can tell a broken row of data from a launcher's chatter.
class PairListReader {
 public:
  PairListReader(const ImportTable& table, const ListColumns& columns)
      : table_(table),
        columns_(columns),
        numbers_(table.options, table.separator),
        builder_(table.file, table.options) {}

  ImportedRun read() {
    table_.for_each([&](const Row& row) { survey(row); });
    for (const auto& [name, uses] : name_uses_) ++shape_uses_[name_shape(name)];
    builder_.run().rows.reserve(std::min(data_rows_, max_import_rows));
    table_.for_each([&](const Row& row) { take(row); });
    leave_out(builder_.take_outsized_rows());
    for (const auto& [labels, row] : labelled_rows_)
      RowDetails(row, columns_, numbers_).label(builder_.run());
    if (builder_.run().rows.empty() && first_skipped_) explain_row(*first_skipped_);
    refuse_mostly_skipped(skipped_, data_rows_);
    skipped_.report("a measurement", builder_.notes());
    self_pairs_.report("two different endpoints", builder_.notes());
    return builder_.finish("a pair list");
  }

 private:
  void leave_out(const std::set<std::size_t>& indices) {
    std::vector<Measurement>& rows = builder_.run().rows;
    std::size_t kept = 0;
    for (std::size_t at = 0; at < rows.size(); ++at) {
      if (!indices.contains(at)) rows[kept++] = rows[at];
    }
    rows.resize(kept);
  }

  static bool is_comment(const Row& row) { return trim(row.line.text).starts_with('#'); }

  [[nodiscard]] std::string name_in(const Row& row, Field host, Field device) const {
    std::string name(row.field(columns_[host]));
    if (name.empty()) return name;
    if (const std::string_view own = row.field(columns_[device]); !own.empty())
      return name.append("/").append(own);
    if (name.find('/') != std::string::npos) return name;
    if (const std::string_view both = row.field(columns_[Field::device]);
        !both.empty() && devices_.shows_rails())
      return name.append("/").append(both);
    const std::string_view rail = row.field(columns_[Field::rail]);
    return rail.empty() ? name : name.append(index_in(rail) >= 0 ? "/rail" : "/").append(rail);
  }

  // Blanks cannot mark an empty cell, so there every column must be filled.
  [[nodiscard]] bool has_right_width(const Row& row) const {
    if (table_.separator == ' ') return row.fields.size() == columns_.count;
    return std::all_of(row.fields.begin() + std::min(columns_.count, row.fields.size()), row.fields.end(),
                       [](const std::string& field) { return field.empty(); });
  }

  [[nodiscard]] bool looks_like_data(const Row& row) const {
    const std::string_view src = row.field(columns_[Field::src]);
    if (src.empty() || row.field(columns_[Field::dst]).empty() || !has_right_width(row)) return false;
    const std::string_view status = row.field(columns_[Field::status]);
    return std::any_of(columns_.values.begin(), columns_.values.end(),
                       [&](const ValueColumn& column) {
                         const CellKind kind = kind_of_cell(row.field(column.index));
                         return kind == CellKind::number || kind == CellKind::failed;
                       }) ||
           (!status.empty() && failure_named(status)) || fails_by_its_own_verdict(row);
  }

  [[nodiscard]] bool fails_by_its_own_verdict(const Row& row) const {
    return kind_of_cell(row.field(columns_.verdict)) == CellKind::failed;
  }

  void survey(const Row& row) {
    if (is_comment(row) || !looks_like_data(row)) return;
    ++data_rows_;
    devices_.see(row.field(columns_[Field::src]), row.field(columns_[Field::dst]),
                 row.field(columns_[Field::device]));
    for (const Field end : {Field::src, Field::dst})
      most_uses_ = std::max(most_uses_, ++name_uses_[row.fields[columns_[end]]]);
    if (name_uses_.size() > 2 * max_import_endpoints)
      row.line.fail(fmt::format("more endpoints than the limit of {}", max_import_endpoints));
    for (const ValueColumn& column : columns_.values)
      numbers_.observe(row.field(column.index), column.unit.metric);
    for (const Field field : {Field::mean_us, Field::seconds})
      numbers_.observe(row.field(columns_[field]), std::nullopt);
  }

  // A name that recurs, or that is built like the others.
  [[nodiscard]] bool is_familiar(std::string_view name, std::size_t own_uses) const {
    const auto uses = name_uses_.find(std::string(name));
    if (uses != name_uses_.end() && uses->second > own_uses) return true;
    const auto shaped = shape_uses_.find(name_shape(name));
    return shaped != shape_uses_.end() && shaped->second > own_uses;
  }

  void take(const Row& row) {
    if (row.blank()) return;
    const std::string_view src = row.field(columns_[Field::src]);
    const std::string_view dst = row.field(columns_[Field::dst]);
    if (!is_comment(row) && looks_like_data(row)) {
      // "Total ranks: 16" has the form of a row.
      const bool stranger =
          most_uses_ > 1 && !columns_.from_export && !is_familiar(src, 1) && !is_familiar(dst, 1);
      if (stranger || (is_summary_label(src) && !is_familiar(src, 1))) return skipped_.add(row.line);
      return take_data(row);
    }
    if (is_list_header(row)) return check_header(row);
    if (is_comment(row)) return skipped_.add(row.line);
    const bool has_number = std::any_of(
        columns_.values.begin(), columns_.values.end(),
        [&](const ValueColumn& column) { return kind_of_cell(row.field(column.index)) == CellKind::number; });
    const int known_ends = (is_familiar(src, 0) ? 1 : 0) + (is_familiar(dst, 0) ? 1 : 0);
    if (known_ends == 2 && has_right_width(row)) return take_data(row);
    const bool lacks_an_end =
        known_ends == 1 && (src.empty() || dst.empty()) && (has_number || ends_the_file(row));
    if (known_ends == 2 || lacks_an_end) explain_row(row);
    if (!first_skipped_ || row.fields.size() > first_skipped_->fields.size()) first_skipped_ = row;
    skipped_.add(row.line);
  }

  // Files that were joined repeat their header; they must agree.
  void check_header(const Row& row) {
    if (!table_.options.columns.empty() || table_.separator == ' ' || is_comment(row)) return;
    const ListColumns other = columns_of_header(row, table_.options);
    const auto same = [](const ValueColumn& left, const ValueColumn& right) {
      return left.index == right.index && left.unit == right.unit;
    };
    if (other.fields != columns_.fields ||
        !std::equal(other.values.begin(), other.values.end(), columns_.values.begin(), columns_.values.end(),
                    same)) {
      row.line.fail("this header differs from the one before; import each table on its own");
    }
  }

  [[nodiscard]] bool ends_the_file(const Row& row) const {
    return row.line.text.data() + row.line.text.size() == table_.file.text.data() + table_.file.text.size();
  }

  [[noreturn]] void explain_row(const Row& row) const {
    if (!has_right_width(row)) {
      const bool commas = table_.separator == ',' && row.fields.size() > columns_.count;
      row.line.fail(fmt::format("{} has {} where {} are named{}", excerpt(row.line.text),
                                counted(row.fields.size(), "field"), columns_.count,
                                commas ? "; numbers with a comma need quotes or another separator" : ""));
    }
    if (row.field(columns_[Field::src]).empty())
      row.line.fail("the source is empty in " + excerpt(row.line.text));
    if (row.field(columns_[Field::dst]).empty())
      row.line.fail("the destination is empty in " + excerpt(row.line.text));
    row.line.fail(excerpt(row.field(columns_.values.front().index)) + " is no number");
  }

  void take_data(const Row& row) {
    if (ends_the_file(row) && row.fields.size() < least_width_ && least_width_ != SIZE_MAX) {
      row.line.fail(
          "the last line is shorter than every other and has no line end; the file looks cut short");
    }
    least_width_ = std::min(least_width_, row.fields.size());
    const EndpointId src =
        builder_.endpoint(row.line, name_in(row, Field::src, Field::src_device), columns_.from_export);
    const EndpointId dst =
        builder_.endpoint(row.line, name_in(row, Field::dst, Field::dst_device), columns_.from_export);
    if (src == dst && !columns_.from_export) return self_pairs_.add(row.line);
    const RowDetails details(row, columns_, numbers_);
    details.set_rails(builder_, src, dst);
    if (columns_.has(Field::labels) || columns_.has(Field::run_state)) {
      labelled_rows_.try_emplace(
          fmt::format("{},{}", row.field(columns_[Field::labels]), row.field(columns_[Field::run_state])),
          row);
    }
    for (const ValueColumn& column : columns_.values)
      take_value(row, details, column, builder_.blank_row(src, dst, column.unit.metric));
  }

  void take_value(const Row& row, const RowDetails& details, const ValueColumn& column,
                  Measurement measurement) {
    const std::string_view cell = row.field(column.index);
    const CellKind kind = kind_of_cell(cell);
    const std::optional<Test> test = details.test();
    const bool of_this_test = test && is_latency(*test) == is_latency(measurement.test);
    if (test && !of_this_test && (kind == CellKind::empty || kind == CellKind::missing)) return;
    if (test && of_this_test) measurement.test = *test;
    measurement.outcome = details.outcome();
    details.fill(measurement);
    if (kind == CellKind::number || kind == CellKind::text) {
      const double value = numbers_.read(cell, row.line);
      const bool restored =
          !is_latency(measurement.test) && details.restore_transfer(measurement, value * column.unit.scale);
      const bool failed_without_value = value == 0 && !measurement.outcome.ok();
      if (!restored && !failed_without_value &&
          !builder_.set_value(row.line, measurement, value, column.unit))
        return;
      // The figure says what is wrong, if anything; but what the site failed cannot pass.
      if (fails_by_its_own_verdict(row) && builder_.run().run_end.state == RunState::complete)
        builder_.run().run_end = {RunState::stopped,
                                  fmt::format("the file itself calls line {} a failure", row.line.number)};
    } else if (measurement.outcome.ok()) {
      const std::optional<Status> status =
          failure_named(fails_by_its_own_verdict(row) ? row.field(columns_.verdict) : cell);
      if (!status) return builder_.count_cell_without_value(row.line);
      measurement.outcome = failure(*status, Stage::none);
    }
    builder_.add(row.line, measurement, details.size_bytes());
  }

  const ImportTable& table_;
  const ListColumns& columns_;
  NumberReader numbers_;
  RunBuilder builder_;
  DeviceCensus devices_;
  std::unordered_map<std::string, std::size_t> name_uses_;
  std::unordered_map<std::string, std::size_t> shape_uses_;  // in different names
  std::size_t most_uses_ = 0;
  std::size_t data_rows_ = 0;
  std::size_t least_width_ = SIZE_MAX;
  std::map<std::string, Row> labelled_rows_;
  std::optional<Row> first_skipped_;  // of the widest
  SkippedLines skipped_;
  SkippedLines self_pairs_;
};

}  // namespace

void refuse_mostly_skipped(const SkippedLines& skipped, std::size_t lines_read) {
  if (skipped.count_of_figures() <= lines_read) return;
  throw InputError(
      fmt::format("{}: its layout is not known: {} of figures would be passed over, and only {} read",
                  skipped.file(), counted(skipped.count_of_figures(), "line"), lines_read));
}

ImportedRun import_pair_list(const ImportTable& table, const ListColumns& columns) {
  return PairListReader(table, columns).read();
}

}  // namespace fabscope
