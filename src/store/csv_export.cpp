#include "fabscope/store/csv_export.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "fabscope/core/text.hpp"

namespace fabscope {
namespace {

constexpr std::string_view csv_header =
    "src,dst,test,bytes,round,phase,status,latency_us,bandwidth_gbps,src_rail,dst_rail,load,"
    "min_us,mean_us,p99_us,p999_us,max_us,samples,payload_bytes,messages,lost_messages,seconds,"
    "messages_per_second,queue_pairs,flow_label,stage,cause_kind,cause_code,faulty_end,cause,labels,run_"
    "state,memory\n";

class CsvLines {
 public:
  explicit CsvLines(const RunSource& run)
      : endpoints_(run.info().endpoints),
        of_run_(join(labels_of(run.info()), "+") + ',' + std::string(name_of(run.end().state)) + ',') {
    for (const Endpoint& endpoint : endpoints_) names_.push_back(csv_text_field(endpoint.name()));
  }

  std::string_view of(std::span<const Measurement> rows) {
    text_.clear();
    for (const Measurement& row : rows) add_row(row);
    return text_;
  }

 private:
  void add_row(const Measurement& row) {
    add_text(names_[row.src]);
    add_text(names_[row.dst]);
    add_text(name_of(row.test));
    add_number(row.size_bytes);
    add_number(row.round);
    add_text(name_of(row.phase));
    add_text(name_of(row.outcome.status));
    add_number(row.latency.median_us);
    add_number(static_cast<float>(row.transfer.gbps()));
    for (const EndpointId id : {row.src, row.dst})
      add_number(endpoints_[id].rail, endpoints_[id].rail != no_rail);
    add_text(name_of(row.load));
    add_statistics(row.latency, row.transfer);
    add_number(row.queue_pairs);
    add_number(row.flow_label);
    add_cause(row.outcome);
    text_.append(of_run_).append(name_of(row.memory)).push_back('\n');
  }

  void add_statistics(const Latency& latency, const Transfer& transfer) {
    for (const float us :
         {latency.min_us, latency.mean_us, latency.p99_us, latency.p999_us, latency.max_us}) {
      add_number(us);
    }
    add_number(latency.samples, latency.samples > 0);
    // An import that gave only a rate has no messages, and its bytes and seconds are only a ratio.
    const bool timed = transfer.messages > 0;
    add_number(transfer.bytes, timed);
    add_number(transfer.messages, timed);
    add_number(transfer.lost_messages, timed || transfer.lost_messages > 0);
    add_number(timed ? transfer.seconds : no_value);
    add_number(static_cast<float>(transfer.messages_per_second()), transfer.messages > 0);
  }

  void add_cause(const Outcome& outcome) {
    if (outcome.ok()) {
      text_ += ",,,,,";
      return;
    }
    add_text(name_of(outcome.stage));
    add_text(name_of(outcome.cause));
    add_number(outcome.code, outcome.cause != CauseKind::none);
    add_text(name_of(outcome.end));
    add_text(csv_text_field(describe(outcome)));
  }

  void add_text(std::string_view field) { text_.append(field).push_back(','); }

  template <class Number>
  void add_number(Number value, bool applies = true) {
    std::array<char, 32> digits{};
    char* end = digits.data();
    if (applies && std::isfinite(value)) end = std::to_chars(end, end + digits.size(), value).ptr;
    add_text({digits.data(), end});
  }

  const std::vector<Endpoint>& endpoints_;
  std::string of_run_;
  std::vector<std::string> names_;
  std::string text_;
};

}  // namespace

std::string csv_text_field(std::string_view text) {
  std::string field = text.find_first_of("=+-@\t\r'") == 0 ? "'" : "";
  field += text;
  // Spreadsheets also split at semicolons and tabs, and readers trim spaces.
  if (field.find_first_of(",;\t\"\r\n") == std::string::npos && trim(field) == field) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

void export_csv(const RunSource& run, const std::function<void(std::string_view)>& write) {
  write(csv_header);
  CsvLines lines(run);
  for (const Test test : run.tests()) {
    run.scan({.test = test}, [&](std::span<const Measurement> rows) { write(lines.of(rows)); });
  }
}

}  // namespace fabscope
