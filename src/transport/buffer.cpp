#include "buffer.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "channel.hpp"
#include "fabscope/core/random.hpp"
#include "fabscope/inventory/placement.hpp"

namespace fabscope::transport {
namespace {

std::uint8_t payload_byte(std::size_t offset) {
  const auto byte = static_cast<std::uint8_t>(mix_bits(offset / 8 + 1) >> (offset % 8 * 8));
  return byte == 0 ? 0xa5 : byte;
}

}  // namespace

Buffer::Buffer(std::size_t size_bytes, std::int32_t numa_node, bool huge_pages) {
  size_bytes = round_up(size_bytes, huge_pages ? 2U << 20 : 4096);
  void* pages = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | (huge_pages ? MAP_HUGETLB : 0), -1, 0);
  if (pages == MAP_FAILED)
    throw SetupFailure(errno_failure(Status::no_resources, Stage::setup, errno, End::source));
  pages_ = {static_cast<std::uint8_t*>(pages), Unmap{size_bytes}};
  bind_memory(pages, size_bytes, numa_node);
  std::memset(pages, 0, size_bytes);
}

void Buffer::Unmap::operator()(std::uint8_t* pages) const { munmap(pages, size_bytes); }

void fill_payload(std::span<std::uint8_t> bytes, std::size_t offset) {
  for (std::uint8_t& byte : bytes) byte = payload_byte(offset++);
}

bool is_payload(std::span<const std::uint8_t> bytes, std::size_t offset) {
  for (const std::uint8_t byte : bytes) {
    if (byte != payload_byte(offset++)) return false;
  }
  return true;
}

}  // namespace fabscope::transport
