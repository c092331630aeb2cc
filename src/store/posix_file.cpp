#include "posix_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "fabscope/core/error.hpp"

namespace fabscope::store {

void throw_errno(std::string_view action, const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot {} '{}': {}", action, path, cause));
}

std::optional<PosixFile> PosixFile::try_open(const std::string& path, int flags) {
  // O_NONBLOCK: a FIFO under the name must not hang us. Regular files ignore it.
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor >= 0) return PosixFile(descriptor, path);
  if (errno == ((flags & O_EXCL) != 0 ? EEXIST : ENOENT)) return std::nullopt;
  throw_errno((flags & O_CREAT) != 0 ? "create" : "open", path);
}

PosixFile PosixFile::open(const std::string& path, int flags) {
  std::optional<PosixFile> file = try_open(path, flags);
  if (!file) throw_errno("open", path);
  return std::move(*file);
}

PosixFile& PosixFile::operator=(PosixFile&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

PosixFile::~PosixFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::size_t PosixFile::read_at(std::uint64_t offset, std::span<char> bytes) const {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t got =
        pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno("read", path_);
    if (got > 0) done += got;
  }
  return done;
}

void PosixFile::write_at(std::uint64_t offset, std::span<const char> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t put =
        pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (put < 0 && errno != EINTR) throw_errno("write", path_);
    if (put > 0) done += put;
  }
}

void PosixFile::sync() const {
  // EINVAL: this file system has no such thing.
  if (fdatasync(descriptor_) != 0 && errno != EINVAL && errno != EINTR) throw_errno("write", path_);
}

std::uint64_t PosixFile::size_bytes() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) throw_errno("examine", path_);
  return status.st_size;
}

std::optional<std::string> read_small_file(const std::string& path) {
  const std::optional<PosixFile> file = PosixFile::try_open(path, O_RDONLY);
  if (!file) return std::nullopt;
  std::string text(4096, '\0');
  text.resize(file->read_at(0, text));
  return text;
}

void sync_folder_of(const std::string& path) {
  try {
    PosixFile::open(std::filesystem::absolute(path).parent_path(), O_RDONLY).sync();
  } catch (const InputError&) {
    return;  // A folder may be writable and not readable. The rename itself has happened.
  }
}

std::string resolved_path(const std::string& path) {
  constexpr int max_links = 40;  // as in Linux; a longer chain fails when it is opened
  std::filesystem::path target = path;
  std::error_code error;
  for (int links = 0; links < max_links && std::filesystem::is_symlink(target, error); ++links) {
    target = target.parent_path() / std::filesystem::read_symlink(target, error);
  }
  return target;
}

std::string random_token() {
  std::uint64_t bits = 0;
  while (getrandom(&bits, sizeof bits, 0) != sizeof bits) {
    if (errno != EINTR) throw_errno("read", "the kernel's random numbers");
  }
  return fmt::format("{:016x}", bits);
}

}  // namespace fabscope::store
