#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "posix_file.hpp"
#include "row_columns.hpp"

// The journal's bytes, as docs/format.md specifies them.
namespace fabscope::store {

std::string journal_path(const std::string& result_path);
// The bytes that a journal begins with. The id ties it to one state of one result file.
std::string journal_header(const std::string& journal_id);

// Records count only once a `commit` follows them, so one append is stored whole or not at all.
enum class RecordType : std::uint8_t { rows = 1, events = 2, counters = 3, end = 4, commit = 5 };

struct RecordHeader {
  std::uint32_t checksum = 0;  // CRC-32 of the rest of the header and the payload
  std::uint32_t payload_bytes = 0;
  std::uint32_t rows = 0;
  std::int16_t rail = 0;
  Test test = Test::send_lat;
  RecordType type = RecordType::rows;
};
static_assert(sizeof(RecordHeader) == 16);

// Adds one record to `bytes`.
void encode_record(std::vector<char>& bytes, RecordType type, const Table& table, RowGroup group = {});

// The committed records of a journal, up to the first that is torn or fails its checksum.
class JournalReader {
 public:
  using Visitor = std::function<void(ColumnSource& columns, std::size_t rows)>;

  static bool belongs_to(const PosixFile& file, const std::string& journal_id);
  explicit JournalReader(PosixFile file);

  // Empty if the records end as a kill would leave them. Otherwise it says where they end and what is kept.
  [[nodiscard]] const std::string& damage() const { return damage_; }
  [[nodiscard]] std::vector<RowGroup> row_groups() const;
  void visit(RecordType type, const Visitor& visitor, RowGroup group = {}) const;

 private:
  bool load(std::uint64_t offset, RecordHeader& header, std::vector<char>& payload) const;
  [[nodiscard]] bool has_commit_after(std::uint64_t offset) const;

  PosixFile file_;
  std::uint64_t size_bytes_;
  std::string damage_;
  std::map<std::pair<RecordType, RowGroup>, std::vector<std::uint64_t>> offsets_;
};

}  // namespace fabscope::store
