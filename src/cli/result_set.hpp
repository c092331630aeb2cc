#pragma once

#include <string>
#include <vector>

#include "analysis_options.hpp"

namespace fabscope::cli {

// The files of one verdict. A job's folder stands for all that is in it.
struct ResultSet {
  // Throws InputError for a folder without a result file.
  ResultSet(const std::vector<std::string>& files_and_folders, AnalysisFlags given);

  std::string name;
  std::vector<std::string> paths;  // result files, the main one first
  bool is_one_folder = false;
  AnalysisFlags flags;               // with the folder's own where none was given
  std::string waivers;               // the folder's
  std::string followed;              // the folder of the job that this one follows
  bool is_job = false;               // it says which stages it owes
  std::vector<std::string> lacking;  // those of them that left no file

 private:
  void add_folder(const std::filesystem::path& folder);
};

}  // namespace fabscope::cli
