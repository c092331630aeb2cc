#include "gpu_buffer.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "socket.hpp"

namespace fabscope::transport {
namespace {

// An integrated GPU works in the host's memory.
class HostBlock final : public gpu::Block {
 public:
  HostBlock(std::size_t size_bytes, std::int32_t numa_node) : buffer_(size_bytes, numa_node, false) {}

  [[nodiscard]] std::uint64_t address() const override {
    return reinterpret_cast<std::uintptr_t>(buffer_.data());
  }
  std::optional<gpu::DmaBuf> export_dma_buf() override { return std::nullopt; }
  void write(std::uint64_t to, std::span<const std::uint8_t> bytes) override {
    std::memcpy(Region{to}.bytes(), bytes.data(), bytes.size());
  }
  void read(std::uint64_t from, std::span<std::uint8_t> bytes) override {
    std::memcpy(bytes.data(), Region{from}.bytes(), bytes.size());
  }

 private:
  Buffer buffer_;
};

// Looked up at run time, since rdma-core has it only from release 34.
ibv_mr* register_dma_buf(ibv_pd* domain, const gpu::DmaBuf& buffer, std::size_t size_bytes,
                         std::uint64_t address, int access) {
  using Register = ibv_mr*(ibv_pd*, std::uint64_t, std::size_t, std::uint64_t, int, int);
  const Socket descriptor(buffer.descriptor);  // the region holds the memory from here on
  auto* const call = reinterpret_cast<Register*>(dlsym(RTLD_DEFAULT, "ibv_reg_dmabuf_mr"));
  errno = EOPNOTSUPP;
  return call == nullptr ? nullptr
                         : call(domain, buffer.offset, size_bytes, address, buffer.descriptor, access);
}

}  // namespace

GpuBuffer::GpuBuffer(const RdmaDevice& device, std::size_t size_bytes)
    : size_bytes_(round_up(size_bytes, gpu::page_bytes)) {
  const GpuPath& path = device.endpoint.gpu;
  const bool integrated = path.registration == Registration::host;
  const auto allocate = [&]() -> std::unique_ptr<gpu::Block> {
    if (integrated) return std::make_unique<HostBlock>(size_bytes_, device.endpoint.numa_node);
    return gpu::allocator_of(path.vendor).allocate(path.ordinal, size_bytes_);
  };
  block_ = allocate();
  const unsigned access = device.access_flags(true, true);
  std::string of_dma_buf = "the GPU's driver does not export it";
  const std::uint64_t spilled_bytes = block_->spilled_bytes();
  if (const std::optional<gpu::DmaBuf> buffer = block_->export_dma_buf()) {
    region_.reset(register_dma_buf(device.domain(), *buffer, size_bytes_, block_->address(), access));
    registration_ = Registration::dma_buf;
    of_dma_buf = std::strerror(errno);
    // Where the kernel allows no peer-to-peer DMA, amdgpu moves the block to the host and reports success.
    if (region_ && block_->spilled_bytes() < spilled_bytes + size_bytes_) return;
    if (region_) {
      of_dma_buf =
          "the driver moves it to host memory; the kernel needs CONFIG_PCI_P2PDMA and "
          "CONFIG_DMABUF_MOVE_NOTIFY";
      region_.reset();
      block_.reset();
      block_ = allocate();
    }
  }
  region_.reset(ibv_reg_mr_iova2(device.domain(), Region{block_->address()}.bytes(), size_bytes_,
                                 block_->address(), access));
  registration_ = integrated ? Registration::host : Registration::peer_memory;
  if (region_) return;
  throw gpu::Failure(
      fmt::format("the adapter cannot register GPU memory, as dma-buf ({}) or as peer memory ({})",
                  of_dma_buf, std::strerror(errno)));
}

}  // namespace fabscope::transport
