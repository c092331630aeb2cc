#include <fmt/core.h>
#include <unistd.h>

#include "fabscope/core/text.hpp"
#include "library.hpp"
#include "vendor_calls.hpp"

namespace fabscope::gpu {
namespace {

struct Cuda {
  Library library{"libcuda.so.1"};
  FABSCOPE_CUDA_CALLS(FABSCOPE_LOADED_CALL)

  void check(int status, const char* what) const {
    if (status == 0) return;
    const char* text = nullptr;
    if (error_text == nullptr || error_text(status, &text) != 0 || text == nullptr) text = "an error";
    throw Failure(fmt::format("CUDA cannot {}: {} (status {})", what, text, status));
  }
  [[nodiscard]] int device_at(int ordinal) const {
    int handle = 0;
    check(device(&handle, ordinal), "open a GPU");
    return handle;
  }
  [[nodiscard]] bool has(int handle, int which) const {
    int value = 0;
    return attribute != nullptr && attribute(&value, which, handle) == 0 && value != 0;
  }
};

class PrimaryContext {
 public:
  PrimaryContext(const Cuda& cuda, int ordinal) : cuda_(cuda), device_(cuda.device_at(ordinal)) {
    cuda_.check(cuda_.retain(&context_, device_), "make a context");
  }
  ~PrimaryContext() {
    if (cuda_.release != nullptr) cuda_.release(device_);
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  [[nodiscard]] int device() const { return device_; }
  // For the calling thread.
  [[nodiscard]] int enter() const { return cuda_.set_context(context_); }

 private:
  const Cuda& cuda_;
  int device_;
  void* context_ = nullptr;
};

class CudaBlock final : public Block {
 public:
  CudaBlock(const Cuda& cuda, int ordinal, std::size_t size_bytes)
      : cuda_(cuda), context_(cuda, ordinal), size_bytes_(size_bytes) {
    enter();
    cuda_.check(cuda_.allocate(&address_, size_bytes), "allocate memory");
    // Otherwise a copy from the host may return before its bytes are on the GPU, where an adapter reads them.
    const unsigned on = 1;
    if (cuda_.set_pointer_attribute != nullptr)
      cuda_.set_pointer_attribute(&on, cuda_pointer_sync_memops, address_);
  }
  ~CudaBlock() override {
    if (context_.enter() == 0) cuda_.free(address_);
  }
  CudaBlock(const CudaBlock&) = delete;
  CudaBlock& operator=(const CudaBlock&) = delete;

  [[nodiscard]] std::uint64_t address() const override { return address_; }

  std::optional<DmaBuf> export_dma_buf() override {
    if (cuda_.export_range == nullptr ||
        (cuda_.attribute != nullptr && !cuda_.has(context_.device(), cuda_attribute_dma_buf)))
      return std::nullopt;
    enter();
    // The range must be whole pages of the host, and small allocations need not begin one.
    const std::uint64_t host_page_bytes = sysconf(_SC_PAGESIZE);
    DmaBuf buffer{.offset = address_ % host_page_bytes};
    const std::size_t range_bytes = size_bytes_ + (buffer.offset == 0 ? 0 : host_page_bytes);
    if (cuda_.export_range(&buffer.descriptor, address_ - buffer.offset, range_bytes, cuda_handle_dma_buf,
                           0) != 0)
      return std::nullopt;
    return buffer;
  }

  void write(std::uint64_t to, std::span<const std::uint8_t> bytes) override {
    enter();
    cuda_.check(cuda_.to_device(to, bytes.data(), bytes.size()), "copy to the GPU");
  }
  void read(std::uint64_t from, std::span<std::uint8_t> bytes) override {
    enter();
    cuda_.check(cuda_.to_host(bytes.data(), from, bytes.size()), "copy from the GPU");
  }

 private:
  void enter() const { cuda_.check(context_.enter(), "enter its context"); }

  const Cuda& cuda_;
  PrimaryContext context_;
  std::size_t size_bytes_;
  unsigned long long address_ = 0;
};

class CudaAllocator final : public Allocator {
 public:
  std::vector<Device> devices() override {
    const int status = cuda_.init(0);
    if (status == no_device_status) return {};
    cuda_.check(status, "start");
    int count = 0;
    cuda_.check(cuda_.count(&count), "count the GPUs");
    std::vector<Device> found;
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      const int handle = cuda_.device_at(ordinal);
      found.push_back({Memory::cuda, ordinal, lower_case(text_from(cuda_.bus_id, handle)),
                       text_from(cuda_.name, handle), cuda_.has(handle, cuda_attribute_integrated)});
    }
    return found;
  }

  std::unique_ptr<Block> allocate(std::int32_t ordinal, std::size_t size_bytes) override {
    return std::make_unique<CudaBlock>(cuda_, ordinal, size_bytes);
  }

 private:
  Cuda cuda_;
};

}  // namespace

std::unique_ptr<Allocator> load_cuda() { return std::make_unique<CudaAllocator>(); }

}  // namespace fabscope::gpu
