#include "journal_writer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "journal.hpp"
#include "record_columns.hpp"

namespace fabscope::store {
namespace {

constexpr std::size_t max_queued_bytes = std::size_t{16} << 20;
// A kill loses the batch being written and the one queued behind it: twice this, at most.
constexpr std::chrono::milliseconds max_queued_time{500};
// A killed process loses nothing that it wrote; a host that dies loses what was not synced.
constexpr std::chrono::milliseconds sync_interval{500};

PosixFile start_journal(const std::string& path, const std::string& journal_id, const Lease& lease) {
  std::optional<PosixFile> file;
  lease.publish(path, [&](const std::string& scratch) {
    file = PosixFile::open(scratch, O_WRONLY | O_CREAT | O_EXCL);
    file->rename_in_errors(path);
    file->write_at(0, journal_header(journal_id));
  });
  return std::move(file).value();  // NOLINT(bugprone-unchecked-optional-access): publish throws or calls
}

std::size_t bytes_held(const JournalEntry& entry) {
  std::size_t bytes =
      sizeof entry + entry.rows.size() * sizeof(Measurement) + entry.events.size() * sizeof(Event);
  for (const CounterSnapshot& snapshot : entry.snapshots) bytes += snapshot.counters.size() * sizeof(Counter);
  return bytes;
}

template <class Item, class Visit>
void in_batches(const std::vector<Item>& items, std::size_t batch, Visit visit) {
  for (std::size_t first = 0; first < items.size(); first += batch) {
    visit(std::span(items).subspan(first, std::min(batch, items.size() - first)));
  }
}

template <class Record>
void encode_records(std::vector<char>& bytes, RecordType type, const std::vector<Record>& records) {
  constexpr std::size_t batch_records = 1024;
  in_batches(records, batch_records, [&](auto batch) { encode_record(bytes, type, to_table(batch)); });
}

// One record holds one rail of one test, so that a reader can pick out a rail.
void encode_rows(std::vector<char>& bytes, const std::vector<Measurement>& rows,
                 const std::vector<std::int32_t>& rail_of) {
  std::map<RowGroup, std::vector<Measurement>> groups;
  for (const Measurement& row : rows) groups[{row.test, rail_of[row.src]}].push_back(row);
  for (const auto& group : groups) {
    Table table = empty_row_table(group.first.test);
    in_batches(group.second, batch_rows, [&](auto batch) {
      fill_row_table(table, group.first.test, batch);
      encode_record(bytes, RecordType::rows, table, group.first);
    });
  }
}

}  // namespace

JournalWriter::JournalWriter(const std::string& path, const std::string& journal_id,
                             std::vector<std::int32_t> rail_of, const Lease& lease)
    : lease_(lease),
      rail_of_(std::move(rail_of)),
      file_(start_journal(path, journal_id, lease)),
      size_bytes_(file_.size_bytes()),
      thread_([this] { write_until_closed(); }) {}

JournalWriter::~JournalWriter() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void JournalWriter::queue(JournalEntry entry) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] {
    return failure_ || queued_.empty() ||
           (queued_bytes_ < max_queued_bytes && Clock::now() - queued_since_ < max_queued_time);
  });
  if (failure_) std::rethrow_exception(failure_);
  if (queued_.empty()) queued_since_ = Clock::now();
  queued_bytes_ += bytes_held(entry);
  queued_.push_back(std::move(entry));
  lock.unlock();
  changed_.notify_all();
}

void JournalWriter::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return failure_ || (queued_.empty() && !writing_); });
  if (failure_) std::rethrow_exception(failure_);
}

void JournalWriter::write_until_closed() {
  Clock::time_point synced = Clock::now();
  std::uint64_t synced_bytes = size_bytes_;
  std::unique_lock lock(mutex_);
  while (!failure_ && !(closed_ && queued_.empty())) {
    changed_.wait_for(lock, sync_interval / 2, [this] { return closed_ || !queued_.empty(); });
    const std::vector<JournalEntry> entries = std::exchange(queued_, {});
    queued_bytes_ = 0;
    writing_ = !entries.empty();
    const bool sync_due = !closed_ && Clock::now() - synced >= sync_interval;
    lock.unlock();
    changed_.notify_all();
    std::exception_ptr failure;
    try {
      if (!entries.empty()) write(entries);
      if (sync_due && synced_bytes != size_bytes_) {
        file_.sync();
        synced = Clock::now();
        synced_bytes = size_bytes_;
      }
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    writing_ = false;
    changed_.notify_all();
  }
}

// Should the lease pass to another job between the check and the write, the bytes go to a journal that the
// new owner replaces with its own.
void JournalWriter::write(const std::vector<JournalEntry>& entries) {
  const Clock::time_point began = Clock::now();
  encoded_.clear();
  for (const JournalEntry& entry : entries) {
    encode_rows(encoded_, entry.rows, rail_of_);
    encode_records(encoded_, RecordType::events, entry.events);
    encode_records(encoded_, RecordType::counters, entry.snapshots);
    if (entry.end) encode_records(encoded_, RecordType::end, std::vector{*entry.end});
    encode_record(encoded_, RecordType::commit, {});
  }
  lease_.require_held();
  file_.write_at(size_bytes_, encoded_);
  size_bytes_ += encoded_.size();
  busy_seconds_ = busy_seconds_ + std::chrono::duration<double>(Clock::now() - began).count();
}

}  // namespace fabscope::store
