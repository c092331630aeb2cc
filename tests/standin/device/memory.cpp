#include "memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "settings.hpp"

namespace standin {
namespace {

// A buffer's offset in the file is its address. Other allocations lie above every address.
constexpr uint64_t first_allocation = uint64_t{1} << 57;
constexpr int read_write = PROT_READ | PROT_WRITE;

struct Span {
  uint64_t begin;
  uint64_t end;
  bool operator==(const Span&) const = default;
};

struct SharedBuffers {
  std::mutex mutex;
  std::vector<Span> spans;
};

SharedBuffers& shared_buffers() {
  static auto* const buffers = new SharedBuffers;  // outlives the program's own static objects
  return *buffers;
}

uint64_t page_bytes() { return sysconf(_SC_PAGESIZE); }
uint64_t round_up_to_page(uint64_t bytes) { return (bytes + page_bytes() - 1) / page_bytes() * page_bytes(); }

int memory_file() {
  static const int file = [] {
    const int made = memfd_create("standin", MFD_CLOEXEC);
    if (made < 0 || ftruncate(made, 2 * first_allocation) != 0) give_up("cannot make shared memory");
    return made;
  }();
  return file;
}

void discard(uint64_t offset, uint64_t bytes) {
  fallocate(memory_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);
}

std::vector<Span> parts_not_shared(Span wanted) {
  std::vector<Span>& shared = shared_buffers().spans;
  std::ranges::sort(shared, {}, &Span::begin);
  std::vector<Span> parts;
  for (const Span& span : shared) {
    if (span.begin >= wanted.end) break;
    if (span.begin > wanted.begin) parts.push_back({wanted.begin, span.begin});
    wanted.begin = std::max(wanted.begin, span.end);
  }
  if (wanted.begin < wanted.end) parts.push_back(wanted);
  return parts;
}

// Nothing may be allocated between the copy and the move: the pages may hold part of the heap.
void replace_pages(Span span, int flags, int file) {
  const size_t bytes = span.end - span.begin;
  auto* old_pages = reinterpret_cast<uint64_t*>(span.begin);
  void* new_pages = mmap(nullptr, bytes, read_write, flags, file, file < 0 ? 0 : span.begin);
  if (new_pages == MAP_FAILED) give_up("out of memory");
  // Word by word: zero pages stay unallocated, and no sanitizer sees the neighbours of a buffer being read.
  for (size_t word = 0; word < bytes / sizeof(uint64_t); ++word) {
    if (old_pages[word] != 0) static_cast<uint64_t*>(new_pages)[word] = old_pages[word];
  }
  if (mremap(new_pages, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, old_pages) == MAP_FAILED) {
    give_up("cannot move the pages of a memory region");
  }
}

bool is_mapped(Span span) {
  return msync(reinterpret_cast<void*>(span.begin), span.end - span.begin, MS_ASYNC) == 0;
}

}  // namespace

void Unmap::operator()(std::byte* start) const { munmap(start, bytes); }

Mapping map_range(const SharedRange& range) {
  const std::string path = "/proc/" + std::to_string(range.owner) + "/fd/" + std::to_string(range.file);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return {};
  void* start = mmap(nullptr, range.bytes, read_write, MAP_SHARED, file, range.offset);
  close(file);
  if (start == MAP_FAILED) give_up("cannot map a peer's memory");
  return {static_cast<std::byte*>(start), Unmap{range.bytes}};
}

SharedRange share_pages(void* address, size_t length) {
  const auto start = reinterpret_cast<uint64_t>(address);
  const Span pages{start - start % page_bytes(), round_up_to_page(start + length)};
  const std::lock_guard lock(shared_buffers().mutex);
  for (const Span& part : parts_not_shared(pages)) {
    discard(part.begin, part.end - part.begin);
    replace_pages(part, MAP_SHARED, memory_file());
  }
  shared_buffers().spans.push_back(pages);
  return {getpid(), memory_file(), pages.begin, pages.end - pages.begin};
}

void unshare_pages(const SharedRange& range) {
  const Span pages{range.offset, range.offset + range.bytes};
  const std::lock_guard lock(shared_buffers().mutex);
  shared_buffers().spans.erase(std::ranges::find(shared_buffers().spans, pages));
  for (const Span& part : parts_not_shared(pages)) {
    if (is_mapped(part)) replace_pages(part, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    discard(part.begin, part.end - part.begin);
  }
}

int stub_gpu_file(const void* address) {
  const std::string name = "/memfd:stub-gpu-" + std::to_string(reinterpret_cast<uint64_t>(address)) + ' ';
  std::error_code closed;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    if (std::filesystem::read_symlink(entry, closed).string().starts_with(name))
      return std::stoi(entry.path().filename());
  }
  return -1;
}

SharedRange allocate_shared(size_t bytes) {
  static std::atomic<uint64_t> next_offset = first_allocation;
  bytes = round_up_to_page(bytes);
  return {getpid(), memory_file(), next_offset.fetch_add(bytes), bytes};
}

void release_shared(const SharedRange& range) { discard(range.offset, range.bytes); }

}  // namespace standin
