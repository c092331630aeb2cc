#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "fabscope/core/run.hpp"
#include "lease.hpp"
#include "posix_file.hpp"

namespace fabscope::store {

struct JournalEntry {
  std::vector<Measurement> rows;
  std::vector<Event> events;
  std::vector<CounterSnapshot> snapshots;
  std::optional<RunEnd> end;
};

// Encodes and writes entries on a thread of its own. After a failed write it writes nothing more, so the
// journal has no gap, and every later call throws that failure.
class JournalWriter {
 public:
  // `rail_of` gives each endpoint's rail. The lease must outlive the writer.
  JournalWriter(const std::string& path, const std::string& journal_id, std::vector<std::int32_t> rail_of,
                const Lease& lease);
  // Writes what is queued.
  ~JournalWriter();
  JournalWriter(const JournalWriter&) = delete;
  JournalWriter& operator=(const JournalWriter&) = delete;

  // Waits only while the disk is behind, which bounds both memory and what a kill can lose.
  void queue(JournalEntry entry);
  void flush();
  // Spent on encoding and writing so far, without syncing.
  [[nodiscard]] double busy_seconds() const { return busy_seconds_; }

 private:
  using Clock = std::chrono::steady_clock;

  void write_until_closed();
  void write(const std::vector<JournalEntry>& entries);

  const Lease& lease_;
  std::vector<std::int32_t> rail_of_;
  PosixFile file_;
  std::uint64_t size_bytes_;
  std::vector<char> encoded_;
  std::atomic<double> busy_seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<JournalEntry> queued_;
  std::size_t queued_bytes_ = 0;
  Clock::time_point queued_since_;
  bool writing_ = false;
  bool closed_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace fabscope::store
