#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace fabscope::transport {

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// Zeroed pages on one NUMA node, already touched so that no fault falls into a timed loop.
class Buffer {
 public:
  Buffer() = default;
  // Throws SetupFailure.
  Buffer(std::size_t size_bytes, std::int32_t numa_node, bool huge_pages);

  [[nodiscard]] std::uint8_t* data() const { return pages_.get(); }
  [[nodiscard]] std::size_t size_bytes() const { return pages_ ? pages_.get_deleter().size_bytes : 0; }

 private:
  struct Unmap {
    std::size_t size_bytes;
    void operator()(std::uint8_t* pages) const;
  };
  std::unique_ptr<std::uint8_t, Unmap> pages_{nullptr, Unmap{0}};
};

// The bytes that every message carries. They never repeat, so a shifted or swapped packet shows, and none is
// 0, so a missing one does. `offset` is the place of the first in its message.
void fill_payload(std::span<std::uint8_t> bytes, std::size_t offset = 0);
bool is_payload(std::span<const std::uint8_t> bytes, std::size_t offset = 0);

}  // namespace fabscope::transport
