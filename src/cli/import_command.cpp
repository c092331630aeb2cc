#include <fmt/core.h>

#include <memory>

#include "fabscope/cli/analysis_judge.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/import/import.hpp"
#include "fabscope/store/run_writer.hpp"

namespace fabscope::cli {
namespace {

struct ImportRequest {
  std::string input;
  std::string output;
  bool force = false;
  ImportOptions options;
};

DecimalMark parse_decimal_mark(const std::string& text) {
  if (text == "point" || text == ".") return DecimalMark::point;
  if (text == "comma" || text == ",") return DecimalMark::comma;
  throw InputError(excerpt(text) + " is not one of point, comma");
}

ExitStatus import_file(const ImportRequest& request, const Invocation& invocation) {
  const WriteMode mode = request.force ? WriteMode::overwrite : WriteMode::create;
  RunWriter::check_path(request.output, mode);
  std::error_code no_such_file;
  if (std::filesystem::equivalent(request.input, request.output, no_such_file)) {
    throw InputError("the result file would replace its own input, " + printable(request.input));
  }
  const std::string path = request.input == "-" ? "/dev/stdin" : request.input;
  ImportedRun imported = import_results(read_text_file(path, max_import_bytes), request.options);
  for (const std::string& note : imported.notes) fmt::print(stderr, "fabscope: warning: {}\n", note);

  RunInfo& info = imported.run.run_info;
  info.command_line = invocation.command_line;
  info.requested.insert(invocation.given.begin(), invocation.given.end());
  write_run(request.output, imported.run, mode, analysis_judge()->judge(imported.run, {}).assessment);
  fmt::print("Imported {} of {} into {}, from {}.\n", counted(imported.run.rows.size(), "measurement"),
             counted(info.endpoints.size(), "endpoint"), printable(request.output), imported.form);
  return ExitStatus::passed;
}

}  // namespace

Command import_command() {
  const auto request = std::make_shared<ImportRequest>();
  ImportOptions* options = &request->options;
  return {
      .name = "import",
      .summary = "Make a result file of another tool's pair list or matrix, or of an export",
      .options =
          {{"file", "FILE", "A list of pairs or a matrix, as CSV or other text; - is standard input",
            store_in(request->input), true},
           {"-o,--output", "RUN.h5", "The result file to write", store_in(request->output), true},
           {"--metric", "NAME", "What the values are: latency or bandwidth",
            [options](const std::string& value) {
              options->metric = parse_choice<ImportMetric>(lower_case(value));
            }},
           {"--unit", "UNIT", "The values' unit: ns, us, ms, MB/s, MiB/s, GB/s, GiB/s, Mb/s or Gb/s",
            [options](const std::string& value) { options->unit = parse_value_unit(value); }},
           {"--columns", "LIST",
            "A pair list's columns, such as src,dst,latency_us,bandwidth_MBps; - passes one over",
            store_in(options->columns)},
           {"--decimal", "MARK", "The decimal mark, where 1,234 could be either: point or comma",
            [options](const std::string& value) { options->decimal_mark = parse_decimal_mark(value); }},
           {"--diagonal", "WHICH",
            "Whether a matrix without names holds each endpoint's value with itself: present or absent",
            [options](const std::string& value) { options->diagonal = parse_choice<MatrixDiagonal>(value); }},
           {"-s,--size", "BYTES", "The message size, where the file does not say",
            [options](const std::string& value) {
              const std::vector<std::uint32_t> sizes = parse_message_sizes(value);
              if (sizes.size() != 1) throw InputError("give one size");
              options->size_bytes = sizes.front();
            }},
           {"--force", "", "Replace the result file if it exists", switch_to(request->force)}},
      .run = [request](const Invocation& invocation) { return import_file(*request, invocation); }};
}

}  // namespace fabscope::cli
