#include "column.hpp"

#include <fmt/core.h>

namespace fabscope::store {

bool Column::constant() const {
  return size() < 2 || std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) == 0;
}

void Column::resize(std::size_t count) {
  if (width == 0 || count > max_column_bytes / width) {
    throw StoreError(fmt::format("'{}' claims {} values of {} bytes", name, count, width));
  }
  bytes.resize(count * width);
}

void Column::push_text(std::string_view text) {
  if (text.size() > width) {
    std::vector<char> wider(size() * text.size());
    for (std::size_t index = 0; index < size(); ++index) {
      std::memcpy(wider.data() + index * text.size(), bytes.data() + index * width, width);
    }
    bytes = std::move(wider);
    width = text.size();
  }
  bytes.resize(bytes.size() + width);
  text.copy(bytes.data() + bytes.size() - width, text.size());
}

std::string_view Column::text_at(std::size_t index) const {
  const std::string_view padded(bytes.data() + index * width, width);
  return padded.substr(0, padded.find_last_not_of('\0') + 1);
}

void read_table(ColumnSource& source, Table& table, std::size_t rows) {
  for (Column& column : table) {
    std::size_t count = rows;
    if (column.counted_by != Column::top_level) {
      const Column& counts = table[column.counted_by];
      count = 0;
      for (std::size_t row = 0; row < counts.size(); ++row) count += counts.at<std::uint32_t>(row);
    }
    if (count == 0 || !source.read(column, count)) column.bytes.clear();
  }
}

void clear_values(Table& table) {
  for (Column& column : table) column.bytes.clear();
}

}  // namespace fabscope::store
