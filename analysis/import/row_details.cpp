#include "row_details.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"

namespace fabscope {

std::string_view RowDetails::text(Field field) const { return trim(row_.field(columns_[field])); }

std::uint64_t RowDetails::whole(Field field, std::uint64_t otherwise, std::uint64_t most) const {
  const std::string_view cell = text(field);
  if (cell.empty()) return otherwise;
  std::uint64_t plain = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), plain);
  if (error == std::errc() && end == cell.data() + cell.size() && plain <= most) return plain;
  if (kind_of_cell(cell) == CellKind::missing) return otherwise;
  // "65,536", "65.536" and "2.0" are whole in only one reading each.
  for (const DecimalMark mark : {DecimalMark::point, DecimalMark::comma}) {
    const double value = parse_decimal(cell, mark).value_or(-1);
    if (value >= 0 && value <= static_cast<double>(most) && value == std::floor(value))
      return static_cast<std::uint64_t>(value);
  }
  if (field == Field::bytes) {
    try {
      if (const std::uint64_t bytes = parse_bytes(cell); bytes <= most) return bytes;
    } catch (const InputError& cause) {
      row_.line.fail(cause.what());
    }
  }
  row_.line.fail(
      fmt::format("{} must be a whole number up to {}, not {}", name_of(field), most, excerpt(cell)));
}

float RowDetails::real(Field field) const {
  const std::string_view cell = text(field);
  if (cell.empty() || kind_of_cell(cell) == CellKind::missing) return no_value;
  const double value = numbers_.read(cell, row_.line);
  if (value < 0 || value > 1e12)
    row_.line.fail(fmt::format("{} is no plausible {}", excerpt(cell), name_of(field)));
  return static_cast<float>(value);
}

// Another tool's column may have the same title and words of its own.
template <class Enum>
Enum RowDetails::choice(Field field, Enum otherwise) const {
  const std::string_view cell = text(field);
  if (cell.empty()) return otherwise;
  const std::optional<Enum> chosen = from_name<Enum>(lower_case(cell));
  if (!chosen && columns_.from_export && kind_of_cell(cell) != CellKind::missing) {
    row_.line.fail(
        fmt::format("the {} {} is not one of {}", name_of(field), excerpt(cell), all_names<Enum>()));
  }
  return chosen.value_or(otherwise);
}

std::optional<Test> RowDetails::test() const {
  const std::string name = lower_case(text(Field::test));
  const std::optional<Test> known =
      from_name<Test>(std::string_view(name).substr(name.starts_with("ib_") ? 3 : 0));
  if (!known && !name.empty() && columns_.from_export) return choice(Field::test, Test::send_lat);
  return known;
}

Outcome RowDetails::outcome() const {
  const std::string word = lower_case(text(Field::status));
  static constexpr std::array<std::string_view, 6> good{"", "ok", "pass", "passed", "success", "good"};
  if (std::find(good.begin(), good.end(), word) != good.end()) return {};
  const std::optional<Status> status = failure_named(word);
  if (!status)
    row_.line.fail(fmt::format("the status {} is not one of failed, {}", excerpt(word), all_names<Status>()));
  return {.status = *status,
          .stage = choice(Field::stage, Stage::none),
          .cause = choice(Field::cause_kind, CauseKind::none),
          .end = choice(Field::faulty_end, End::unknown),
          .code = static_cast<std::uint16_t>(whole(Field::cause_code, 0, UINT16_MAX))};
}

std::uint64_t RowDetails::size_bytes() const { return whole(Field::bytes, 0, INT64_MAX); }

void RowDetails::fill(Measurement& measurement) const {
  measurement.round = whole(Field::round, 0, INT32_MAX);
  measurement.phase = choice(Field::phase, Phase::sweep);
  measurement.load = choice(Field::load, measurement.phase == Phase::retest ? Load::quiet : Load::concurrent);
  measurement.memory = choice(Field::memory, measurement.memory);
  measurement.queue_pairs = whole(Field::queue_pairs, 1, UINT16_MAX);
  measurement.flow_label = whole(Field::flow_label, 0, UINT32_MAX);
  measurement.transfer.lost_messages = whole(Field::lost_messages, 0, UINT32_MAX);
  if (!is_latency(measurement.test)) return;
  Latency& latency = measurement.latency;
  latency.min_us = real(Field::min_us);
  latency.mean_us = real(Field::mean_us);
  latency.p99_us = real(Field::p99_us);
  latency.p999_us = real(Field::p999_us);
  latency.max_us = real(Field::max_us);
  latency.samples = whole(Field::samples, 0, UINT32_MAX);
}

bool RowDetails::restore_transfer(Measurement& measurement, double gbps) const {
  if (!columns_.from_export) return false;
  Transfer transfer = measurement.transfer;
  transfer.bytes = whole(Field::payload_bytes, 0, INT64_MAX);
  transfer.messages = whole(Field::messages, 0, INT64_MAX);
  transfer.seconds = real(Field::seconds);
  if (!(std::abs(transfer.gbps() - gbps) <= 1e-6 * gbps)) return false;
  measurement.transfer = transfer;
  return true;
}

void RowDetails::set_rails(RunBuilder& builder, EndpointId src, EndpointId dst) const {
  constexpr std::uint64_t most_rail = max_import_rails - 1;
  if (!text(Field::src_rail).empty()) builder.set_rail(src, whole(Field::src_rail, 0, most_rail));
  if (!text(Field::dst_rail).empty()) builder.set_rail(dst, whole(Field::dst_rail, 0, most_rail));
}

void RowDetails::label(MemoryRun& run) const {
  if (!columns_.from_export) return;
  if (const RunState state = choice(Field::run_state, RunState::complete); state != RunState::complete) {
    run.run_end = {.state = state, .reason = "the exported run had not finished"};
  }
  for (const std::string& word : split(lower_case(text(Field::labels)), '+')) {
    if (word == "modelled") run.run_info.requested["source-origin"] = word;
    if (word == "bus bandwidth") run.run_info.requested["source-figures"] = word;
    if (word == "loopback") run.run_info.loopback = true;
    if (word == "tcp") run.run_info.settings.measure.transport = Transport::tcp;
    if (word != "software devices") continue;
    for (Endpoint& endpoint : run.run_info.endpoints) endpoint.software = true;
  }
}

}  // namespace fabscope
