#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>

// Each process has one anonymous file behind all the memory that it shares. A peer maps the part it needs and
// copies the data itself, so the passive side of a transfer may be asleep, as it may with a real adapter.
namespace standin {

struct SharedRange {
  pid_t owner;
  int file;
  uint64_t offset;
  uint64_t bytes;
};

struct Unmap {
  size_t bytes;
  void operator()(std::byte* start) const;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// Null if the owner has died.
Mapping map_range(const SharedRange& range);

// Moves the pages under a buffer into the file and back, keeping their address and contents. Ranges may
// overlap.
SharedRange share_pages(void* address, size_t length);
void unshare_pages(const SharedRange& range);

// The file behind an allocation of a stub GPU that begins at this address, or -1.
int stub_gpu_file(const void* address);

// Zeroed memory whose place is never used again: a peer that still maps it after its release reads zeros.
SharedRange allocate_shared(size_t bytes);
void release_shared(const SharedRange& range);

}  // namespace standin
