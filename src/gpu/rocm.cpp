#include <fmt/core.h>

#include <fstream>

#include "fabscope/core/text.hpp"
#include "library.hpp"
#include "vendor_calls.hpp"

namespace fabscope::gpu {
namespace {

struct Hip {
  Library library{"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                  "/opt/rocm/lib/libamdhip64.so"};
  FABSCOPE_HIP_CALLS(FABSCOPE_LOADED_CALL)
  FABSCOPE_HSA_CALLS(FABSCOPE_LOADED_CALL)
};

void check_hip(int status, const char* what) {
  if (status != 0) throw Failure(fmt::format("ROCm cannot {} (status {})", what, status));
}

class HipBlock final : public Block {
 public:
  HipBlock(const Hip& hip, int ordinal, std::size_t size_bytes)
      : hip_(hip), ordinal_(ordinal), size_bytes_(size_bytes) {
    enter();
    check_hip(hip_.allocate(&start_, size_bytes), "allocate memory");
  }
  ~HipBlock() override { hip_.free(start_); }
  HipBlock(const HipBlock&) = delete;
  HipBlock& operator=(const HipBlock&) = delete;

  [[nodiscard]] std::uint64_t address() const override { return reinterpret_cast<std::uintptr_t>(start_); }

  std::optional<DmaBuf> export_dma_buf() override {
    DmaBuf buffer;
    if (hip_.export_range == nullptr ||
        hip_.export_range(start_, size_bytes_, &buffer.descriptor, &buffer.offset) != 0)
      return std::nullopt;
    return buffer;
  }

  [[nodiscard]] std::uint64_t spilled_bytes() const override {
    std::uint64_t bytes = 0;
    std::ifstream("/sys/bus/pci/devices/" + lower_case(text_from(hip_.bus_id, ordinal_)) +
                  "/mem_info_gtt_used") >>
        bytes;
    return bytes;
  }

  void write(std::uint64_t to, std::span<const std::uint8_t> bytes) override {
    enter();
    check_hip(hip_.copy(reinterpret_cast<void*>(to), bytes.data(), bytes.size(), hip_copy_to_device),
              "copy to the GPU");
    if (hip_.synchronize != nullptr) check_hip(hip_.synchronize(), "finish a copy");
  }
  void read(std::uint64_t from, std::span<std::uint8_t> bytes) override {
    enter();
    check_hip(hip_.copy(bytes.data(), reinterpret_cast<const void*>(from), bytes.size(), hip_copy_to_host),
              "copy from the GPU");
  }

 private:
  void enter() const { check_hip(hip_.set_device(ordinal_), "open a GPU"); }

  const Hip& hip_;
  int ordinal_;
  std::size_t size_bytes_;
  void* start_ = nullptr;
};

class HipAllocator final : public Allocator {
 public:
  std::vector<Device> devices() override {
    int count = 0;
    const int status = hip_.count(&count);
    if (status == no_device_status) return {};
    check_hip(status, "count the GPUs");
    std::vector<Device> found;
    for (int ordinal = 0; ordinal < count; ++ordinal)
      found.push_back({Memory::rocm, ordinal, lower_case(text_from(hip_.bus_id, ordinal)),
                       text_from(hip_.name, ordinal)});
    return found;
  }

  std::unique_ptr<Block> allocate(std::int32_t ordinal, std::size_t size_bytes) override {
    return std::make_unique<HipBlock>(hip_, ordinal, size_bytes);
  }

 private:
  Hip hip_;
};

}  // namespace

std::unique_ptr<Allocator> load_rocm() { return std::make_unique<HipAllocator>(); }

}  // namespace fabscope::gpu
