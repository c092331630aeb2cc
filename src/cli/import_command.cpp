#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "fabscope/cli/analysis_judge.hpp"
#include "fabscope/cli/command.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/survey_files.hpp"
#include "fabscope/import/import.hpp"
#include "fabscope/store/run_writer.hpp"
#include "survey_file.hpp"

namespace fabscope::cli {
namespace {

struct ImportRequest {
  std::vector<std::string> inputs;
  std::string node_name_map;
  std::string output;
  bool force = false;
  ImportOptions options;
};

DecimalMark parse_decimal_mark(const std::string& text) {
  if (text == "point" || text == ".") return DecimalMark::point;
  if (text == "comma" || text == ",") return DecimalMark::comma;
  throw InputError(excerpt(text) + " is not one of point, comma");
}

void refuse_to_replace(const std::string& input, const std::string& output) {
  std::error_code no_such_file;
  if (std::filesystem::equivalent(input, output, no_such_file)) {
    throw InputError("the result file would replace its own input, " + printable(input));
  }
}

ExitStatus import_survey_files(const ImportRequest& request, std::vector<SiteFile> files, WriteMode mode,
                               const Invocation& invocation) {
  for (const char* flag : {"metric", "unit", "columns", "decimal", "diagonal", "zeros", "size"}) {
    if (invocation.given.contains(flag))
      throw InputError(fmt::format("--{} is for measurements, and not for files about the switches", flag));
  }
  std::optional<TextFile> names;
  if (invocation.given.contains("node-name-map")) names = read_text_file(request.node_name_map);
  const ImportedSurveys imported = import_surveys(std::move(files), names);
  refuse_to_replace(request.node_name_map, request.output);
  for (const std::string& path : imported.paths) refuse_to_replace(path, request.output);
  for (const auto& survey : imported.surveys) {
    for (const std::string& note : survey->fabric.notes) fmt::print(stderr, "fabscope: warning: {}\n", note);
    if (!survey->cut_short.empty()) fmt::print(stderr, "fabscope: warning: {}\n", survey->cut_short);
  }
  write_survey_file(request.output, mode, RunInputs{.surveys = imported.surveys}, invocation, false);
  const Fabric& last = imported.surveys.back()->fabric;
  fmt::print("Imported {}{} of {} and {} into {}, from {}.\n", counted(imported.surveys.size(), "survey"),
             imported.surveys.size() > 1 ? ", the last" : "",
             counted(last.count(NodeKind::network_switch), "switch"), counted(last.cables.size(), "cable"),
             printable(request.output), join(imported.forms, ", "));
  return ExitStatus::passed;
}

bool tells_of_switches(const SiteFile& file) {
  if (file.kind() != SiteFileKind::folder) return file.kind() != SiteFileKind::other;
  return std::ranges::any_of(files_at(file.path()), [](const std::string& path) {
    return SiteFile(path).kind() != SiteFileKind::other;
  });
}

ExitStatus import_files(const ImportRequest& request, const Invocation& invocation) {
  const WriteMode mode = request.force ? WriteMode::overwrite : WriteMode::create;
  RunWriter::check_path(request.output, mode);
  std::vector<SiteFile> files;
  for (const std::string& input : request.inputs) {
    refuse_to_replace(input, request.output);
    files.emplace_back(input == "-" ? "/dev/stdin" : input, max_import_bytes);
  }
  if (std::ranges::any_of(files, tells_of_switches))
    return import_survey_files(request, std::move(files), mode, invocation);
  if (invocation.given.contains("node-name-map"))
    throw InputError("--node-name-map is for files about the switches, and " +
                     printable(files.front().path()) + " is none");
  const bool is_one_file = files.size() == 1 && files.front().kind() == SiteFileKind::other;
  const auto is_pipe = [](const SiteFile& file) {
    return file.kind() == SiteFileKind::other && !std::filesystem::is_regular_file(file.path());
  };
  if (!is_one_file && std::ranges::any_of(files, is_pipe))
    throw InputError("a pipe can be imported only by itself");
  ImportedRun imported = is_one_file
                             ? import_results(files.front().take_text(max_import_bytes), request.options)
                             : import_results(request.inputs, request.options);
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
      .summary =
          "Make a result file of other tools' logs, pair lists or matrices, of an export, or of files about "
          "the switches",
      .options =
          {{"file", "FILE",
            "Logs of mpiGraph, nccl-tests, OSU or perftest, lists of pairs or matrices, or a folder of them; "
            "or files and folders from ibnetdiscover, "
            "iblinkinfo, ibqueryerrors, ibdiagnet, dump_fts or lldpctl, the earliest first. - is standard "
            "input",
            [request](const std::string& value) { request->inputs.push_back(value); }, true, true},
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
           {"--zeros", "WHICH", "What scattered bandwidths of 0 in a matrix are: failed or unmeasured",
            [options](const std::string& value) { options->zeros = parse_choice<MatrixZeros>(value); }},
           {"-s,--size", "BYTES", "The message size, where the file does not say",
            [options](const std::string& value) {
              const std::vector<std::uint32_t> sizes = parse_message_sizes(value);
              if (sizes.size() != 1) throw InputError("give one size");
              options->size_bytes = sizes.front();
            }},
           {"--memory", "NAME",
            "Where the payload lived, where the file does not say: host (the default), cuda, rocm or gpu",
            choose_in(options->memory)},
           {"--node-name-map", "FILE", "Names by GUID, as ibnetdiscover takes them",
            store_in(request->node_name_map)},
           encoding_option(),
           {"--force", "", "Replace the result file if it exists", switch_to(request->force)}},
      .run = [request](const Invocation& invocation) { return import_files(*request, invocation); }};
}

}  // namespace fabscope::cli
