#include "fabscope/campaign/pair_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "fabscope/input/table.hpp"

namespace fabscope {
namespace {

struct PairColumns {
  std::size_t src = 0;
  std::size_t dst = 1;
  std::optional<std::size_t> test;
  std::optional<std::size_t> memory;
};

std::optional<std::size_t> column_titled(const Row& row, std::initializer_list<std::string_view> titles) {
  for (std::size_t column = 0; column < row.fields.size(); ++column) {
    if (std::find(titles.begin(), titles.end(), column_key(row.fields[column])) != titles.end())
      return column;
  }
  return std::nullopt;
}

std::optional<PairColumns> pair_header(const Row& row) {
  const auto src = column_titled(row, {"src", "source", "from", "sender"});
  const auto dst = column_titled(row, {"dst", "dest", "destination", "to", "target", "receiver"});
  if (!src || !dst) return std::nullopt;
  return PairColumns{*src, *dst, column_titled(row, {"test"}), column_titled(row, {"memory"})};
}

}  // namespace

PairList parse_pair_list(const TextFile& file) {
  const std::vector<Row> rows = read_table(file);
  const auto header =
      std::find_if(rows.begin(), rows.end(), [](const Row& row) { return pair_header(row).has_value(); });
  const bool has_header = header != rows.end();
  const PairColumns columns = has_header ? pair_header(*header).value_or(PairColumns{}) : PairColumns{};

  PairList list;
  SkippedLines skipped;
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    if (has_header && row < header) skipped.add(row->line);
    if (has_header && (row < header || row->fields == header->fields)) continue;
    const std::string_view src = without_formula_guard(row->field(columns.src));
    const std::string_view dst = without_formula_guard(row->field(columns.dst));
    if (src.empty() || dst.empty() || (!has_header && row->fields.size() > 2)) {
      row->line.fail(
          fmt::format("{} is not a source and a destination{}", excerpt(row->line.text),
                      has_header ? "" : "; titles and more columns need a header that names src and dst"));
    }
    list.lines.push_back(row->line.number);
    list.names.emplace_back(src);
    list.names.emplace_back(dst);
    // A table of the user's own may mean something else by that title.
    if (const auto test = columns.test ? from_name<Test>(row->field(*columns.test)) : std::nullopt)
      list.tests.insert(*test);
    const auto memory = columns.memory ? from_name<Memory>(row->field(*columns.memory)) : std::nullopt;
    list.needs_gpu = list.needs_gpu || on_gpu(memory.value_or(Memory::host));
  }
  if (list.names.empty()) fail_in(file.name, "lists no pair; write a source and a destination on each line");
  skipped.report("a pair", list.notes);
  return list;
}

}  // namespace fabscope
