#pragma once

#include <cstddef>
#include <cstdint>

// The vendors' functions that fabscope calls: CALL(need, member, symbol, parameters...). All return a status,
// 0 for success. Enums are ints, and opaque handles pointers. tests/gpu/declarations.cpp holds these to the
// vendors' own headers.

#define FABSCOPE_CUDA_CALLS(CALL)                                                                          \
  CALL(required, init, cuInit, unsigned)                                                                   \
  CALL(required, count, cuDeviceGetCount, int*)                                                            \
  CALL(required, device, cuDeviceGet, int*, int)                                                           \
  CALL(optional, bus_id, cuDeviceGetPCIBusId, char*, int, int)                                             \
  CALL(optional, name, cuDeviceGetName, char*, int, int)                                                   \
  CALL(optional, attribute, cuDeviceGetAttribute, int*, int, int)                                          \
  CALL(required, retain, cuDevicePrimaryCtxRetain, void**, int)                                            \
  CALL(optional, release, cuDevicePrimaryCtxRelease_v2, int)                                               \
  CALL(required, set_context, cuCtxSetCurrent, void*)                                                      \
  CALL(required, allocate, cuMemAlloc_v2, unsigned long long*, std::size_t)                                \
  CALL(required, free, cuMemFree_v2, unsigned long long)                                                   \
  CALL(required, to_device, cuMemcpyHtoD_v2, unsigned long long, const void*, std::size_t)                 \
  CALL(required, to_host, cuMemcpyDtoH_v2, void*, unsigned long long, std::size_t)                         \
  CALL(optional, set_pointer_attribute, cuPointerSetAttribute, const void*, int, unsigned long long)       \
  CALL(optional, export_range, cuMemGetHandleForAddressRange, void*, unsigned long long, std::size_t, int, \
       unsigned long long)                                                                                 \
  CALL(optional, error_text, cuGetErrorString, int, const char**)

#define FABSCOPE_HIP_CALLS(CALL)                                        \
  CALL(required, count, hipGetDeviceCount, int*)                        \
  CALL(optional, bus_id, hipDeviceGetPCIBusId, char*, int, int)         \
  CALL(optional, name, hipDeviceGetName, char*, int, int)               \
  CALL(required, set_device, hipSetDevice, int)                         \
  CALL(required, allocate, hipMalloc, void**, std::size_t)              \
  CALL(required, free, hipFree, void*)                                  \
  CALL(required, copy, hipMemcpy, void*, const void*, std::size_t, int) \
  CALL(optional, synchronize, hipDeviceSynchronize, void)

// In the HSA runtime, which HIP's library loads.
#define FABSCOPE_HSA_CALLS(CALL) \
  CALL(optional, export_range, hsa_amd_portable_export_dmabuf, const void*, std::size_t, int*, std::uint64_t*)

namespace fabscope::gpu {

inline constexpr int no_device_status = 100;  // of both vendors
inline constexpr int cuda_attribute_integrated = 18;
inline constexpr int cuda_attribute_dma_buf = 124;
inline constexpr int cuda_pointer_sync_memops = 6;
inline constexpr int cuda_handle_dma_buf = 1;
inline constexpr int hip_copy_to_device = 1;
inline constexpr int hip_copy_to_host = 2;

}  // namespace fabscope::gpu
