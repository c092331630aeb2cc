#pragma once

#include <set>
#include <string>
#include <vector>

#include "fabscope/core/measurement.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {

struct PairList {
  std::vector<std::string> names;  // source, destination, source, ...
  std::vector<std::size_t> lines;  // of each pair
  std::set<Test> tests;            // those that a column `test` names
  std::vector<std::string> notes;  // what was skipped
  bool needs_gpu = false;          // a column `memory` says so
};

// A --pairs file: a source and a destination on each line, or a table whose header names those two columns.
// Throws InputError with the line.
PairList parse_pair_list(const TextFile& file);

}  // namespace fabscope
