#include "output_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <future>

#include "accepted_figures.hpp"
#include "fabscope/report/report.hpp"
#include "fabscope/spec/spec.hpp"
#include "fabscope/store/checksum.hpp"

namespace fabscope::cli {
namespace {

// Of every file that the verdict rests on, but for pipes and folders.
std::vector<FileChecksum> checksums_of(const JudgedSet& judged) {
  std::vector<std::string> paths;
  for (const std::string& path : judged.files.paths) paths.insert(paths.end(), {path, path + ".journal"});
  const AnalysisFlags& flags = judged.files.flags;
  paths.insert(paths.end(),
               {flags.spec, flags.topology, flags.routes, flags.node_name_map, flags.cabling, flags.excluded,
                flags.doctor, judged.waivers_path, accepted_figures_path(judged.waivers_path)});
  std::vector<FileChecksum> sums;
  for (const std::filesystem::path path : paths) {
    if (std::filesystem::is_regular_file(path)) sums.push_back({path.filename(), sha256_of_file(path)});
  }
  return sums;
}

}  // namespace

// A slip such as `-o run.h5` must not cost a result file, or a spec.
void check_page_path(const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty() || fs::is_directory(path))
    throw InputError(fmt::format("-o: '{}' is not a file's name", path));
  if (char first = '<'; fs::is_regular_file(path) && std::ifstream(path).get(first) && first != '<') {
    throw InputError(fmt::format("-o: '{}' exists and is not HTML; name another file", path));
  }
  if (access((fs::exists(path) ? fs::path(path) : fs::absolute(path).parent_path()).c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write '{}': {}", path, std::strerror(errno)));
  }
}

void write_whole(const std::string& path, const std::string& text) {
  namespace fs = std::filesystem;
  const bool in_place = fs::is_symlink(path) || (fs::exists(path) && !fs::is_regular_file(path));
  const std::string scratch = in_place ? path : fmt::format("{}.tmp-{}", path, getpid());
  std::ofstream file(scratch, std::ios::binary);
  file << text;
  if (file.is_open()) file.close();
  if (file && (in_place || std::rename(scratch.c_str(), path.c_str()) == 0)) return;
  const std::string cause = std::strerror(errno);
  if (!in_place) unlink(scratch.c_str());
  throw InputError(fmt::format("cannot write '{}': {}", path, cause));
}

std::string report_page(const JudgedSet& judged, const Invocation& invocation) {
  ReportInput input{
      .analysis = judged.analysis,
      .command_line = invocation.command_line,
      .spec_name = judged.options.spec ? judged.options.spec->name : "",
      .checksums = std::async(std::launch::async | std::launch::deferred, checksums_of, std::cref(judged))};
  for (std::size_t index = 0; index < judged.runs.named.size(); ++index) {
    const NamedRun& run = judged.runs.named[index];
    input.runs.push_back(
        {std::filesystem::path(run.name).filename(), run.source, judged.analysis.runs[index]});
  }
  if (judged.changes) input.baseline = {judged.compared_with()->files.name, *judged.changes};
  return report_html(input);
}

}  // namespace fabscope::cli
