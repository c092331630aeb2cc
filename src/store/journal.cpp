#include "journal.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>

#include "fabscope/core/text.hpp"

namespace fabscope::store {
namespace {

constexpr std::size_t journal_header_bytes = 32;

// Followed by the name and the values. One value stands for a column whose values are all the same.
struct ColumnHeader {
  std::uint32_t values = 0;
  std::uint32_t width = 0;
  std::uint16_t name_bytes = 0;
  Kind kind = Kind::text;
  std::uint8_t unused = 0;
};
static_assert(sizeof(ColumnHeader) == 12);

void append_bytes(std::vector<char>& bytes, const void* data, std::size_t size_bytes) {
  bytes.insert(bytes.end(), static_cast<const char*>(data), static_cast<const char*>(data) + size_bytes);
}

std::uint32_t record_checksum(const RecordHeader& header, std::span<const char> payload) {
  constexpr std::size_t skipped = sizeof header.checksum;
  const uLong start = crc32(0, reinterpret_cast<const Bytef*>(&header) + skipped, sizeof header - skipped);
  return payload.empty() ? start
                         : crc32(start, reinterpret_cast<const Bytef*>(payload.data()), payload.size());
}

class RecordColumns : public ColumnSource {
 public:
  explicit RecordColumns(std::string_view payload) {
    while (!payload.empty()) {
      Stored stored;
      std::memcpy(&stored.header, take(payload, sizeof stored.header).data(), sizeof stored.header);
      stored.name = take(payload, stored.header.name_bytes);
      stored.values = take(payload, std::size_t{stored.header.values} * stored.header.width);
      columns_.push_back(stored);
    }
  }

  bool read(Column& column, std::size_t count) override {
    const auto stored = std::ranges::find(columns_, std::string_view(column.name), &Stored::name);
    if (stored == columns_.end()) return false;
    const ColumnHeader& header = stored->header;
    if (column.kind == Kind::text) column.width = header.width;
    if (header.kind != column.kind || header.width != column.width ||
        (header.values != 1 && header.values != count)) {
      throw StoreError(fmt::format("'{}' has the wrong type or length in the journal", column.name));
    }
    column.resize(count);
    char* const values = column.bytes.data();
    std::size_t filled = stored->values.copy(values, column.bytes.size());
    for (; filled < column.bytes.size(); filled *= 2) {
      std::memcpy(values + filled, values, std::min(filled, column.bytes.size() - filled));
    }
    return true;
  }

 private:
  struct Stored {
    ColumnHeader header;
    std::string_view name;
    std::string_view values;
  };

  static std::string_view take(std::string_view& rest, std::size_t size_bytes) {
    if (size_bytes > rest.size()) throw StoreError("a column overruns its record in the journal");
    const std::string_view taken = rest.substr(0, size_bytes);
    rest.remove_prefix(size_bytes);
    return taken;
  }

  std::vector<Stored> columns_;
};

}  // namespace

std::string journal_path(const std::string& result_path) { return result_path + ".journal"; }

std::string journal_header(const std::string& journal_id) { return "fabscope journal" + journal_id; }

void encode_record(std::vector<char>& bytes, RecordType type, const Table& table, RowGroup group) {
  const std::size_t start = bytes.size();
  bytes.resize(start + sizeof(RecordHeader));
  for (const Column& column : table) {
    const ColumnHeader header{
        static_cast<std::uint32_t>(column.size() > 1 && column.constant() ? 1 : column.size()),
        static_cast<std::uint32_t>(column.width), static_cast<std::uint16_t>(column.name.size()),
        column.kind};
    append_bytes(bytes, &header, sizeof header);
    append_bytes(bytes, column.name.data(), column.name.size());
    append_bytes(bytes, column.bytes.data(), header.values * column.width);
  }
  const auto payload = std::span(bytes).subspan(start + sizeof(RecordHeader));
  RecordHeader header{.payload_bytes = static_cast<std::uint32_t>(payload.size()),
                      .rows = static_cast<std::uint32_t>(table.empty() ? 0 : table.front().size()),
                      .rail = static_cast<std::int16_t>(group.rail),
                      .test = group.test,
                      .type = type};
  header.checksum = record_checksum(header, payload);
  std::memcpy(&bytes[start], &header, sizeof header);
}

bool JournalReader::belongs_to(const PosixFile& file, const std::string& journal_id) {
  std::string header(journal_header_bytes, '\0');
  return file.read_at(0, header) == header.size() && header == journal_header(journal_id);
}

JournalReader::JournalReader(PosixFile file) : file_(std::move(file)), size_bytes_(file_.size_bytes()) {
  RecordHeader header;
  std::vector<char> payload;
  std::vector<std::pair<RecordHeader, std::uint64_t>> uncommitted;
  std::uint64_t kept_rows = 0;
  std::uint64_t offset = journal_header_bytes;
  for (; load(offset, header, payload) && header.checksum == record_checksum(header, payload);
       offset += sizeof header + payload.size()) {
    if (header.type == RecordType::commit) {
      for (const auto& [record, start] : std::exchange(uncommitted, {})) {
        offsets_[{record.type, {record.test, record.rail}}].push_back(start);
        if (record.type == RecordType::rows) kept_rows += record.rows;
      }
      continue;
    }
    if (header.rows == 0 || header.rows > batch_rows ||
        static_cast<std::size_t>(header.test) >= enum_names(Test{}).size()) {
      throw StoreError(
          fmt::format("the journal's record at byte {} is of no kind that this version knows", offset));
    }
    uncommitted.emplace_back(header, offset);
  }
  // A changed length makes a record look cut short, but then whole ones follow.
  if (!load(offset, header, payload) && !has_commit_after(offset)) return;
  damage_ = fmt::format(
      "its journal is damaged at byte {} of {}: what came before is kept ({}), and the rest is lost", offset,
      size_bytes_, counted(kept_rows, "measurement"));
}

bool JournalReader::has_commit_after(std::uint64_t offset) const {
  std::vector<char> commit;
  encode_record(commit, RecordType::commit, {});
  std::string block;
  for (; offset + commit.size() <= size_bytes_; offset += block.size() - commit.size() + 1) {
    block.resize(std::min<std::uint64_t>(1U << 20, size_bytes_ - offset));
    if (file_.read_at(offset, block) < block.size()) return false;
    if (block.find(commit.data(), 0, commit.size()) != std::string::npos) return true;
  }
  return false;
}

bool JournalReader::load(std::uint64_t offset, RecordHeader& header, std::vector<char>& payload) const {
  if (file_.read_at(offset, {reinterpret_cast<char*>(&header), sizeof header}) != sizeof header) return false;
  if (header.payload_bytes > max_column_bytes ||
      offset + sizeof header + header.payload_bytes > size_bytes_) {
    return false;
  }
  payload.resize(header.payload_bytes);
  return file_.read_at(offset + sizeof header, payload) == payload.size();
}

std::vector<RowGroup> JournalReader::row_groups() const {
  std::vector<RowGroup> groups;
  for (const auto& entry : offsets_) {
    if (entry.first.first == RecordType::rows) groups.push_back(entry.first.second);
  }
  return groups;
}

void JournalReader::visit(RecordType type, const Visitor& visitor, RowGroup group) const {
  const auto found = offsets_.find({type, group});
  if (found == offsets_.end()) return;
  RecordHeader header;
  std::vector<char> payload;
  for (const std::uint64_t offset : found->second) {
    if (!load(offset, header, payload)) throw StoreError("the journal was cut short while it was being read");
    RecordColumns columns({payload.data(), payload.size()});
    visitor(columns, header.rows);
  }
}

}  // namespace fabscope::store
