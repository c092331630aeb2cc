#pragma once

#include <functional>

#include "fabscope/import/import.hpp"
#include "titles.hpp"

namespace fabscope {

// A file with its separator found.
struct ImportTable {
  const TextFile& file;
  const ImportOptions& options;
  char separator;

  void for_each(const std::function<void(const Row&)>& visit) const { for_each_row(file, separator, visit); }
};

ImportedRun import_pair_list(const ImportTable& table, const ListColumns& columns);
// Throws InputError if more lines of figures were passed over than read: the layout is then another.
void refuse_mostly_skipped(const SkippedLines& skipped, std::size_t lines_read);
ImportedRun import_matrix(const ImportTable& table);

}  // namespace fabscope
