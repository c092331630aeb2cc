#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "fabscope/core/memory.hpp"

// GPU memory, through the vendors' own libraries. They are loaded at run time, so the build needs no toolkit.
namespace fabscope::gpu {

// Its text is for the user.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Device {
  Memory vendor = Memory::cuda;
  std::int32_t ordinal = 0;  // among those that the launcher allows
  std::string pci_address;
  std::string name;
  bool integrated = false;  // its memory is the host's
};

// The caller closes the descriptor.
struct DmaBuf {
  int descriptor = -1;
  std::uint64_t offset = 0;
};

// One allocation. The CPU must never touch its addresses. Any thread may use it; calls throw Failure.
class Block {
 public:
  virtual ~Block() = default;
  [[nodiscard]] virtual std::uint64_t address() const = 0;
  // None where the driver cannot.
  virtual std::optional<DmaBuf> export_dma_buf() = 0;
  // How much of the host's memory the GPU's driver has taken, where it may move a block there unasked.
  [[nodiscard]] virtual std::uint64_t spilled_bytes() const { return 0; }
  // Both return once the copy is complete.
  virtual void write(std::uint64_t to, std::span<const std::uint8_t> bytes) = 0;
  virtual void read(std::uint64_t from, std::span<std::uint8_t> bytes) = 0;
};

class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual std::vector<Device> devices() = 0;
  virtual std::unique_ptr<Block> allocate(std::int32_t ordinal, std::size_t size_bytes) = 0;
};

// GPUs map their memory for other devices in pages of this size.
inline constexpr std::size_t page_bytes = 64U << 10;

// Of `cuda` or `rocm`, for the life of the process. Throws Failure.
Allocator& allocator_of(Memory vendor);

// This process's GPUs of one vendor, or for `gpu` of the first that has any. Throws Failure if there is none.
std::vector<Device> visible_devices(Memory wanted);

}  // namespace fabscope::gpu
