#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace fabscope::store {

// Throws InputError: "cannot ACTION 'PATH': " and errno in words.
[[noreturn]] void throw_errno(std::string_view action, const std::string& path);

// Owns a file descriptor. Failures are InputErrors that name the file.
class PosixFile {
 public:
  // Nothing if the file does not exist or, with O_EXCL, if it does.
  static std::optional<PosixFile> try_open(const std::string& path, int flags);
  static PosixFile open(const std::string& path, int flags);

  PosixFile(PosixFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  PosixFile& operator=(PosixFile&& other) noexcept;
  ~PosixFile();

  // Fewer bytes than asked for only at the end of the file.
  [[nodiscard]] std::size_t read_at(std::uint64_t offset, std::span<char> bytes) const;
  void write_at(std::uint64_t offset, std::span<const char> bytes) const;
  void sync() const;
  [[nodiscard]] std::uint64_t size_bytes() const;
  void rename_in_errors(std::string path) { path_ = std::move(path); }

 private:
  PosixFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

// Up to 4 KiB of a file, or nothing if it does not exist.
std::optional<std::string> read_small_file(const std::string& path);
// Makes a rename last through a power cut, where the file system can.
void sync_folder_of(const std::string& path);
// Follows symbolic links, so that every name of a result file leads to the same journal and lease.
std::string resolved_path(const std::string& path);
// 16 random hexadecimal digits.
std::string random_token();

}  // namespace fabscope::store
