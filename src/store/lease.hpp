#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "posix_file.hpp"

namespace fabscope::store {

struct LeaseRules {
  // A process of this host that exists but is stopped loses the lease only to --resume.
  bool take_from_stopped = false;
  std::chrono::milliseconds beat{500};
  std::chrono::milliseconds stale_after{10000};
};

std::string lease_path(const std::string& result_path);
// What every lease begins with.
inline constexpr std::string_view lease_start = "token ";

// The right to write one result file: the file RESULT.lease, created exclusively and rewritten by a
// heartbeat. It needs no locks, which NFS and Lustre may lack, and no agreement between clocks.
class Lease {
 public:
  // Waits out the heartbeat of an owner that may be dead. Throws InputError if the owner lives.
  Lease(std::string result_path, const LeaseRules& rules);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Throws InputError if an owner shows itself within a few beats. Changes nothing.
  static void check_free(const std::string& result_path, LeaseRules rules);

  // Throws InputError if another job has taken the lease over.
  void require_held() const;
  // Has `write` fill a scratch file, then renames that to `path`. A job that takes the lease over deletes the
  // scratch file, so an owner that was stopped at any point in here cannot publish later.
  void publish(const std::string& path, const std::function<void(const std::string& scratch)>& write) const;

 private:
  [[nodiscard]] bool held() const;
  void write_beat(std::uint64_t beat) const;
  void keep_beating(std::chrono::milliseconds interval);

  std::string result_path_;
  std::string token_ = random_token();
  std::string identity_;
  std::optional<PosixFile> file_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool released_ = false;
  std::thread heartbeat_;
};

}  // namespace fabscope::store
