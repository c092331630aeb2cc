#include "lease.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "fabscope/core/error.hpp"
#include "fabscope/core/text.hpp"

namespace fabscope::store {
namespace {

std::string scratch_path(const std::string& result_path, const std::string& token) {
  return result_path + ".tmp-" + token;
}

// A lease is lines of "key value".
std::string lease_field(const std::string& lease, const std::string& key) {
  for (const std::string& line : split(lease, '\n')) {
    if (line.starts_with(key + ' ')) return line.substr(key.size() + 1);
  }
  return "";
}

std::string read_proc(const std::string& path) {
  try {
    return read_small_file("/proc/" + path).value_or("");
  } catch (const InputError&) {
    return "";
  }
}

// Where process ids mean the same as ours. Host names do not tell: containers and cloned images share them.
std::string process_space() {
  const std::string boot = read_proc("sys/kernel/random/boot_id");
  std::array<char, 64> space{};
  if (boot.empty() || readlink("/proc/self/ns/pid", space.data(), space.size() - 1) < 0) return "";
  return fmt::format("{}/{}", trim(boot), space.data());
}

struct ProcessStatus {
  std::string state;
  std::string started;  // tells a process from a later one with its id
};

std::optional<ProcessStatus> process_status(pid_t pid) {
  const std::string line = read_proc(fmt::format("{}/stat", pid));
  const std::vector<std::string> fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  constexpr std::size_t start_time = 20;  // proc(5)'s field 22, counted from the end of the name
  if (fields.size() <= start_time) return std::nullopt;
  return ProcessStatus{fields[1], fields[start_time]};
}

std::string own_identity(const std::string& token) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}{}\nhost {}\npid {}\nspace {}\nstarted {}\n", lease_start, token,
                     printable(host.data()), getpid(), process_space(),
                     process_status(getpid()).value_or(ProcessStatus{}).started);
}

enum class Owner : std::uint8_t { dead, stopped, running, out_of_sight };

Owner look_for_owner(const std::string& lease) {
  const std::string space = process_space();
  const auto pid = static_cast<pid_t>(std::strtol(lease_field(lease, "pid").c_str(), nullptr, 10));
  if (pid <= 0 || space.empty() || space != lease_field(lease, "space")) return Owner::out_of_sight;
  if (kill(pid, 0) != 0 && errno == ESRCH) return Owner::dead;
  const std::optional<ProcessStatus> status = process_status(pid);
  if (!status) return Owner::out_of_sight;
  if (status->state == "Z" || status->started != lease_field(lease, "started")) return Owner::dead;
  return lower_case(status->state) == "t" ? Owner::stopped : Owner::running;
}

[[noreturn]] void refuse_second_job(const std::string& result_path, const std::string& lease) {
  const std::string host = lease_field(lease, "host");
  const std::string who =
      host.empty() ? "" : fmt::format(" (process {} on {})", lease_field(lease, "pid"), host);
  throw InputError(fmt::format("'{}' is being written by another job{}; wait for it, or choose another file",
                               result_path, who));
}

// Returns the lease of an owner that is dead or silent, or nothing if there is no lease.
std::optional<std::string> wait_for_silence(const std::string& result_path, const LeaseRules& rules) {
  std::optional<std::string> first = read_small_file(lease_path(result_path));
  if (!first) return std::nullopt;
  const auto deadline = std::chrono::steady_clock::now() + rules.stale_after;
  while (std::chrono::steady_clock::now() < deadline) {
    const Owner owner = look_for_owner(*first);
    if (owner == Owner::dead) break;
    if (owner == Owner::stopped && !rules.take_from_stopped) refuse_second_job(result_path, *first);
    std::this_thread::sleep_for(rules.beat / 5);
    const std::optional<std::string> now = read_small_file(lease_path(result_path));
    if (!now) return std::nullopt;
    if (now != first) refuse_second_job(result_path, *now);
  }
  // Its heartbeat can hang in the file system.
  if (look_for_owner(*first) == Owner::running) refuse_second_job(result_path, *first);
  return first;
}

// Renames before it deletes, to see what it got: another job may have been quicker with the same stale lease.
void evict(const std::string& result_path, const std::string& stale, const std::string& own_token) {
  const std::string aside = scratch_path(result_path, own_token);
  if (std::rename(lease_path(result_path).c_str(), aside.c_str()) != 0) {
    if (errno == ENOENT) return;
    throw_errno("take over", lease_path(result_path));
  }
  const std::string taken = read_small_file(aside).value_or("");
  if (taken != stale) {
    std::rename(aside.c_str(), lease_path(result_path).c_str());
    refuse_second_job(result_path, taken);
  }
  unlink(aside.c_str());
  const std::string token = lease_field(stale, "token");
  if (token.find_first_not_of("0123456789abcdef") == std::string::npos) {
    unlink(scratch_path(result_path, token).c_str());
  }
}

}  // namespace

std::string lease_path(const std::string& result_path) { return result_path + ".lease"; }

Lease::Lease(std::string result_path, const LeaseRules& rules)
    : result_path_(std::move(result_path)), identity_(own_identity(token_)) {
  const std::string path = lease_path(result_path_);
  if (const auto stale = wait_for_silence(result_path_, rules)) evict(result_path_, *stale, token_);
  file_ = PosixFile::try_open(path, O_WRONLY | O_CREAT | O_EXCL);
  if (!file_) refuse_second_job(result_path_, read_small_file(path).value_or(""));
  try {
    write_beat(0);
  } catch (const InputError&) {
    unlink(path.c_str());
    throw;
  }
  heartbeat_ = std::thread([this, interval = rules.beat] { keep_beating(interval); });
}

Lease::~Lease() {
  {
    const std::lock_guard lock(mutex_);
    released_ = true;
  }
  wake_.notify_one();
  heartbeat_.join();
  file_.reset();  // NFS keeps a deleted file that is open under another name
  try {
    if (held()) unlink(lease_path(result_path_).c_str());
  } catch (const InputError&) {
    return;  // The lease stays, and goes stale.
  }
}

void Lease::check_free(const std::string& result_path, LeaseRules rules) {
  rules.stale_after = 4 * rules.beat;
  wait_for_silence(result_path, rules);
}

// Opens the file anew each time, which is what makes an NFS client ask the server.
bool Lease::held() const {
  return read_small_file(lease_path(result_path_)).value_or("").starts_with(identity_);
}

void Lease::require_held() const {
  if (held()) return;
  throw InputError(
      fmt::format("this job has lost its lease on '{}', to another job or by deletion, and writes no more",
                  result_path_));
}

void Lease::publish(const std::string& path, const std::function<void(const std::string&)>& write) const {
  const std::string scratch = scratch_path(result_path_, token_);
  try {
    write(scratch);
    PosixFile::open(scratch, O_RDONLY).sync();
    require_held();
    if (std::rename(scratch.c_str(), path.c_str()) != 0) throw_errno("replace", path);
  } catch (...) {
    unlink(scratch.c_str());
    require_held();
    throw;
  }
  sync_folder_of(path);
}

// Always the same length and in place, so that it works on a full disk.
void Lease::write_beat(std::uint64_t beat) const {
  if (!file_) return;
  file_->write_at(0, fmt::format("{}beat {:020}\n", identity_, beat));
  file_->sync();
}

void Lease::keep_beating(std::chrono::milliseconds interval) {
  std::unique_lock lock(mutex_);
  for (std::uint64_t beat = 1; !wake_.wait_for(lock, interval, [this] { return released_; }); ++beat) {
    try {
      write_beat(beat);
    } catch (const std::exception&) {
      continue;  // A missed beat matters only if another job takes over, and require_held() sees that.
    }
  }
}

}  // namespace fabscope::store
