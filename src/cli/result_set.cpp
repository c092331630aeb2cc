#include "result_set.hpp"

#include <algorithm>
#include <utility>

#include "fabscope/core/text.hpp"

namespace fabscope::cli {
namespace {

namespace fs = std::filesystem;

// Empty if it is absent. The jobs write UTF-8, whatever --encoding says of the user's files.
std::string own_file(const fs::path& folder, const char* name) {
  const fs::path path = folder / name;
  if (!fs::exists(path)) return "";
  name_encoding(path, "UTF-8");
  return path;
}

// The files that the job meant to write. One that does not list them has finished if it gave a verdict.
std::vector<std::string> owed_files(const fs::path& folder) {
  std::string list = own_file(folder, "stages.txt");
  if (list.empty()) list = own_file(folder / "before", "stages.txt");
  if (list.empty())
    return fs::exists(folder / "hosts.txt") ? std::vector<std::string>{"verdict.json"}
                                            : std::vector<std::string>{};
  std::vector<std::string> names = split(read_text_file(list).text, '\n');
  std::erase(names, "");
  return names;
}

}  // namespace

ResultSet::ResultSet(const std::vector<std::string>& files_and_folders, AnalysisFlags given)
    : flags(std::move(given)) {
  for (const std::string& path : files_and_folders)
    fs::is_directory(path) ? add_folder(path) : paths.push_back(path);
  const std::string& first = files_and_folders.front();
  is_one_folder = files_and_folders.size() == 1 && fs::is_directory(first);
  name = fs::is_directory(first) ? fs::canonical(first).filename() : fs::path(first).filename();
}

void ResultSet::add_folder(const fs::path& folder) {
  std::vector<std::string> files = files_at(folder);
  std::erase_if(files, [](const std::string& file) { return !file.ends_with(".h5"); });
  if (files.empty()) fail_in(folder.string(), "this folder holds no result file (*.h5)");
  const std::vector<std::string> owed = owed_files(folder);
  std::ranges::stable_sort(files, {}, [&](const fs::path& file) {
    const bool is_closing_survey = file.filename() == "survey-after.h5";
    return std::pair(is_closing_survey, std::ranges::find(owed, file.filename().string()) - owed.begin());
  });
  paths.insert(paths.end(), files.begin(), files.end());
  is_job = is_job || !owed.empty();
  for (const std::string& file : owed) {
    if (!fs::exists(folder / file) && std::ranges::count(lacking, file) == 0) lacking.push_back(file);
  }
  const auto take = [](std::string& flag, const std::string& path) {
    if (flag.empty() && !path.empty() && fs::exists(path)) flag = path;
  };
  take(flags.excluded, own_file(folder, "excluded.tsv"));
  take(flags.doctor, own_file(folder, "doctor.json"));
  take(flags.survey_names, folder / "node-name-map.txt");
  take(waivers, folder / "waivers.txt");
  take(followed, folder / "before");
}

}  // namespace fabscope::cli
