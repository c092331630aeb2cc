#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

// What both stubs share. Every function returns a status, as the vendors' do.
namespace stub {

inline constexpr int invalid_value = 1;
inline constexpr int no_device = 100;
inline constexpr int invalid_context = 201;

inline std::vector<int> visible_gpus(const char* variable) {
  const char* count = std::getenv("STUB_GPUS");
  std::vector<int> gpus;
  if (const char* listed = std::getenv(variable)) {
    std::istringstream numbers(listed);
    for (std::string number; std::getline(numbers, number, ',');) gpus.push_back(std::stoi(number));
    return gpus;
  }
  for (int gpu = 0; gpu < (count == nullptr ? 2 : std::stoi(count)); ++gpu) gpus.push_back(gpu);
  return gpus;
}

inline int write_bus_id(char* text, int size, int gpu) {
  return std::snprintf(text, size, "0000:F%X:00.0", gpu) > 0 ? 0 : invalid_value;
}

class Memory {
 public:
  int allocate(std::uint64_t& address, std::size_t bytes) {
    address =
        reinterpret_cast<std::uintptr_t>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    // The stand-in finds it by this name, as a peer-memory module would by its address.
    const int file = memfd_create(("stub-gpu-" + std::to_string(address)).c_str(), MFD_CLOEXEC);
    const std::scoped_lock lock(mutex_);
    blocks_[address] = {file, bytes};
    // Fresh GPU memory is not zeroed.
    const std::string litter(bytes, '\x5a');
    return pwrite(file, litter.data(), bytes, 0) == static_cast<ssize_t>(bytes) ? 0 : invalid_value;
  }

  int free(std::uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto block = blocks_.find(address);
    if (block == blocks_.end()) return invalid_value;
    munmap(reinterpret_cast<void*>(address), block->second.bytes);
    close(block->second.file);
    blocks_.erase(block);
    return 0;
  }

  int write(std::uint64_t to, const void* from, std::size_t bytes) {
    return within(to, bytes, [&](int file, off_t offset) { return pwrite(file, from, bytes, offset) >= 0; });
  }
  int read(void* to, std::uint64_t from, std::size_t bytes) {
    return within(from, bytes, [&](int file, off_t offset) { return pread(file, to, bytes, offset) >= 0; });
  }
  int export_range(int* descriptor, std::uint64_t address, std::size_t bytes) {
    return within(address, bytes,
                  [&](int file, off_t offset) { return offset == 0 && (*descriptor = dup(file)) >= 0; });
  }

 private:
  struct Block {
    int file;
    std::size_t bytes;
  };

  template <class Use>
  int within(std::uint64_t address, std::size_t bytes, Use use) {
    const std::scoped_lock lock(mutex_);
    auto block = blocks_.upper_bound(address);
    if (block == blocks_.begin()) return invalid_value;
    --block;
    const std::uint64_t offset = address - block->first;
    return offset + bytes <= block->second.bytes && use(block->second.file, offset) ? 0 : invalid_value;
  }

  std::mutex mutex_;
  std::map<std::uint64_t, Block> blocks_;
};

inline Memory& memory() {
  static auto* const all = new Memory;  // outlives the program's own static objects
  return *all;
}

}  // namespace stub
