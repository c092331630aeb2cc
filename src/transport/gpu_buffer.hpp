#pragma once

#include "connection_memory.hpp"
#include "fabscope/gpu/allocator.hpp"
#include "rdma_device.hpp"

namespace fabscope::transport {

// Memory on a port's GPU, registered with its adapter. Every call throws gpu::Failure.
class GpuBuffer {
 public:
  GpuBuffer(const RdmaDevice& device, std::size_t size_bytes);

  [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] Registration registration() const { return registration_; }
  [[nodiscard]] Region start(std::uint32_t ibv_mr::*key) const {
    return {block_->address(), (*region_).*key};
  }
  [[nodiscard]] gpu::Block& block() const { return *block_; }

 private:
  std::size_t size_bytes_;
  Registration registration_ = Registration::none;
  std::unique_ptr<gpu::Block> block_;
  Owner<ibv_mr, ibv_dereg_mr> region_;
};

}  // namespace fabscope::transport
