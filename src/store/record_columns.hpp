#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "column.hpp"
#include "fabscope/core/endpoint.hpp"

// Turns structs that have `fields(self, visit)` into columns and back. A field is a column of its name, an
// enum is stored as its name, and a list is a column "count" beside the columns of all its items end to end.
// A field whose column is absent keeps its default, so releases can add fields.
namespace fabscope::store {

std::string address_text(const AddressBytes& address);
AddressBytes parse_address(std::string_view text);
[[noreturn]] void reject_value(const Column& column, std::string_view value);

namespace detail {

template <class Value>
concept Textual =
    std::is_same_v<Value, std::string> || std::is_same_v<Value, AddressBytes> || NamedEnum<Value>;
template <class Value>
concept Scalar = Textual<Value> || std::is_arithmetic_v<Value>;
template <class Value>
concept List = !Scalar<Value> && requires {
  typename Value::value_type;
};

using Octets = std::vector<std::uint8_t>;  // long, so copied at once
using TextMap = std::map<std::string, std::string>;
template <class Items>
using ItemOf = std::conditional_t<std::is_same_v<Items, TextMap>, std::pair<std::string, std::string>,
                                  typename Items::value_type>;

template <class Record, class Visit>
void visit_fields(Record& record, Visit&& visit) {
  if constexpr (requires { record.second; }) {
    visit("name", record.first);
    visit("value", record.second);
  } else {
    std::remove_const_t<Record>::fields(record, visit);
  }
}

template <class Value>
void declare(Table& table, const std::string& name, std::size_t counted_by) {
  const std::string prefix = name.empty() ? name : name + '/';
  if constexpr (Textual<Value>) {
    table.push_back({name, Kind::text, 1, counted_by});
  } else if constexpr (Scalar<Value>) {
    table.push_back({name, kind_of<Value>(), sizeof(Value), counted_by});
  } else if constexpr (List<Value>) {
    using Item = ItemOf<Value>;
    declare<std::uint32_t>(table, prefix + "count", counted_by);
    declare<Item>(table, Scalar<Item> || List<Item> ? prefix + "values" : name, table.size() - 1);
  } else {
    const Value prototype{};
    visit_fields(prototype, [&]<class Field>(const char* field, const Field& /*unused*/) {
      declare<Field>(table, prefix + field, counted_by);
    });
  }
}

template <class Value>
std::size_t column_count() {
  static const std::size_t count = [] {
    Table table;
    declare<Value>(table, "", Column::top_level);
    return table.size();
  }();
  return count;
}

// Adds `value` to the columns from `column` on, and returns the column after them.
template <class Value>
Column* put(Column* column, const Value& value) {
  if constexpr (NamedEnum<Value>) {
    column->push_text(name_of(value));
  } else if constexpr (std::is_same_v<Value, AddressBytes>) {
    column->push_text(address_text(value));
  } else if constexpr (Textual<Value>) {
    column->push_text(value);
  } else if constexpr (Scalar<Value>) {
    column->push(value);
  } else if constexpr (std::is_same_v<Value, Octets>) {
    column->push(static_cast<std::uint32_t>(value.size()));
    column[1].bytes.insert(column[1].bytes.end(), value.begin(), value.end());
    return column + 2;
  } else if constexpr (List<Value>) {
    column->push(static_cast<std::uint32_t>(value.size()));
    for (const auto& item : value) put(column + 1, item);
    return column + 1 + column_count<ItemOf<Value>>();
  } else {
    visit_fields(value, [&](const char* /*name*/, const auto& field) { column = put(column, field); });
    return column;
  }
  return column + 1;
}

struct Cursor {
  const Column* column = nullptr;
  std::size_t next = 0;
};

template <Scalar Value>
Value scalar_at(const Column& column, std::size_t index) {
  if constexpr (NamedEnum<Value>) {
    if (const std::optional<Value> named = from_name<Value>(column.text_at(index))) return *named;
    reject_value(column, column.text_at(index));
  } else if constexpr (std::is_same_v<Value, AddressBytes>) {
    return parse_address(column.text_at(index));
  } else if constexpr (Textual<Value>) {
    return std::string(column.text_at(index));
  } else if constexpr (std::is_same_v<Value, bool>) {
    return column.at<std::uint8_t>(index) != 0;
  } else {
    return column.at<Value>(index);
  }
}

template <class Value>
Cursor* get(Cursor* cursor, Value& value) {
  if constexpr (Scalar<Value>) {
    if (!cursor->column->bytes.empty()) value = scalar_at<Value>(*cursor->column, cursor->next++);
    return cursor + 1;
  } else if constexpr (List<Value>) {
    std::uint32_t count = 0;
    get(cursor, count);
    // Items without their first column are a claim that nothing backs.
    if (count > 0 && cursor[1].column->bytes.empty()) reject_value(*cursor->column, std::to_string(count));
    if (!cursor->column->bytes.empty()) value.clear();
    if constexpr (std::is_same_v<Value, Octets>) {
      const auto first = cursor[1].column->bytes.begin() + static_cast<std::ptrdiff_t>(cursor[1].next);
      value.insert(value.end(), first, first + count);
      cursor[1].next += std::exchange(count, 0);
    }
    for (; count > 0; --count) {
      ItemOf<Value> item{};
      get(cursor + 1, item);
      value.insert(value.end(), std::move(item));
    }
    return cursor + 1 + column_count<ItemOf<Value>>();
  } else {
    visit_fields(value, [&](const char* /*name*/, auto& field) { cursor = get(cursor, field); });
    return cursor;
  }
}

}  // namespace detail

template <class Record>
Table empty_table() {
  Table table;
  detail::declare<Record>(table, "", Column::top_level);
  return table;
}

template <class Record>
void add_record(Table& table, const Record& record) {
  detail::put(table.data(), record);
}

template <class Record>
Table to_table(std::span<const Record> records) {
  Table table = empty_table<Record>();
  for (const Record& record : records) add_record(table, record);
  return table;
}

template <class Record>
std::vector<Record> read_records(ColumnSource& source, std::size_t count) {
  Table table = empty_table<Record>();
  read_table(source, table, count);
  if (count > 0 && table.front().bytes.empty()) throw StoreError("'" + table.front().name + "' is missing");
  std::vector<detail::Cursor> cursors;
  for (const Column& column : table) cursors.push_back({&column});
  std::vector<Record> records(count);
  for (Record& record : records) detail::get(cursors.data(), record);
  return records;
}

}  // namespace fabscope::store
