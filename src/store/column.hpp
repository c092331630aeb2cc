#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// Everything stored is a table of named columns, in the HDF5 file and in the journal alike.
namespace fabscope::store {

static_assert(std::endian::native == std::endian::little, "stored numbers are copied as little-endian");

// What is wrong inside a file. Whoever knows the file's name turns it into an InputError.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The letters are NumPy's, and go into the journal.
enum class Kind : char {
  unsigned_integer = 'u',
  signed_integer = 'i',
  real = 'f',
  boolean = 'b',
  text = 'S'
};

template <class Number>
constexpr Kind kind_of() {
  if (std::is_same_v<Number, bool>) return Kind::boolean;
  if (std::is_floating_point_v<Number>) return Kind::real;
  return std::is_signed_v<Number> ? Kind::signed_integer : Kind::unsigned_integer;
}

// No column is read in a larger piece, whatever a file claims.
inline constexpr std::size_t max_column_bytes = std::size_t{1} << 28;

struct Column {
  static constexpr std::size_t top_level = SIZE_MAX;

  std::string name;  // a path below the table: "gids/vlan"
  Kind kind = Kind::unsigned_integer;
  std::size_t width = 1;  // bytes a value; text is padded with NUL to the longest
  // The column whose sum is this one's length: the "count" of the list that it belongs to.
  std::size_t counted_by = top_level;
  std::vector<std::string> code_names;  // where the values are an enum's codes
  std::string units;
  bool repeats = false;  // sequences of values recur, so a search for them pays when compressing
  std::vector<char> bytes;

  [[nodiscard]] std::size_t size() const { return bytes.size() / width; }
  [[nodiscard]] bool constant() const;
  // Makes room for values about to be read.
  void resize(std::size_t count);

  template <class Number>
  void push(Number value) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(bytes.data() + bytes.size() - sizeof value, &value, sizeof value);
  }
  template <class Number>
  [[nodiscard]] Number at(std::size_t index) const {
    Number value{};
    std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
    return value;
  }

  void push_text(std::string_view text);
  [[nodiscard]] std::string_view text_at(std::size_t index) const;
};

using Table = std::vector<Column>;

class ColumnSource {
 public:
  virtual ~ColumnSource() = default;
  // Fills `column` with the next `count` values stored under its name. False if there is no such column.
  virtual bool read(Column& column, std::size_t count) = 0;
};

// Reads the next `rows` rows, with the lists that belong to them. Absent columns are left empty.
void read_table(ColumnSource& source, Table& table, std::size_t rows);
// Keeps the widths of text.
void clear_values(Table& table);

}  // namespace fabscope::store
